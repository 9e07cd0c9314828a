"""Everything that is known about a live auction. Items and bidders are referred to by position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, Self

from mtica.formats.amounts import places
from mtica.formats.bundles import Bundle, Item
from mtica.formats.rules import Rules
from mtica.formats.sale import Cap

# Per lot of each item.
Prices = tuple[Decimal, ...]


class Settings(NamedTuple):
    """The auctioneer's choices. The three counts are queries per bidder, and they add up."""

    mechanism: str
    queries: int
    first_round: int
    per_round: int
    seed: int
    solver: str
    payments: str


class Bidder(NamedTuple):
    """The secret code marks the bidder's files and queries."""

    name: str
    code: str


class Round(NamedTuple):
    """A round of value queries or, if it has prices, of demand queries.

    Attributes:
        cost: In queries per bidder. A demand costs 1, or 2 with its value.
        prices: One list for everyone, or one for each bidder.
        certified: The efficiency that the answers before this round proved, if any.
    """

    cost: int
    prices: tuple[Prices, ...] = ()
    certified: float | None = None

    @property
    def asks_value(self) -> bool:
        return not self.prices or self.cost > 1

    def prices_for(self, bidder: int) -> Prices:
        return self.prices[bidder % len(self.prices)]


class Query(NamedTuple):
    """A question, or a bundle that the bidder added as its `own`. Rounds count from 1.

    Attributes:
        bundle: None asks for the bidder's best package at the round's prices.
    """

    id: str
    round: int
    bidder: int
    bundle: Bundle | None
    own: bool


class Answer(NamedTuple):
    """Only an answer to a demand query has a `bundle`, and it alone may lack a value."""

    query: str
    value: Decimal | None
    source: str
    bundle: Bundle | None = None

    @property
    def content(self) -> tuple[str, Decimal | None, Bundle | None]:
        return self.query, self.value, self.bundle


class Bid(NamedTuple):
    """The bundle and the value that stand for a query."""

    query: Query
    bundle: Bundle
    value: Decimal


class Award(NamedTuple):
    """The query whose bundle a bidder wins, if any, and its payment."""

    bidder: int
    query: str | None
    payment: Decimal


class Outcome(NamedTuple):
    """How the auction ended.

    Attributes:
        awards: One per bidder.
        tied: Whether the draw decided. None if it was settled in format version 1, without a draw.
        certified: The efficiency that the answers prove, if any.
    """

    awards: tuple[Award, ...]
    tied: bool | None
    certified: float | None


@dataclass(frozen=True)
class Record:
    """An auction so far. It only grows: a correction is a later answer to the same query.

    Attributes:
        currency: The one that any amount has named, or empty.
        held: The latest round that waited for `close` although it had all its answers, or 0.
    """

    settings: Settings
    items: tuple[Item, ...]
    bidders: tuple[Bidder, ...]
    caps: tuple[Cap, ...] = ()
    currency: str = ""
    rounds: tuple[Round, ...] = ()
    queries: tuple[Query, ...] = ()
    answers: tuple[Answer, ...] = ()
    held: int = 0
    outcome: Outcome | None = None

    def with_round(self, round: Round, queries: Sequence[Query]) -> Self:
        return replace(self, rounds=(*self.rounds, round), queries=(*self.queries, *queries))

    @property
    def round(self) -> int:
        """The latest round that was asked."""
        return len(self.rounds)

    @property
    def spent(self) -> int:
        """Queries per bidder, those of the latest round included."""
        return sum(round.cost for round in self.rounds)

    @property
    def has_prices(self) -> bool:
        return any(round.prices for round in self.rounds)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.items, len(self.bidders), self.caps)

    @cached_property
    def standing(self) -> dict[str, Answer]:
        """The latest answer to each answered query."""
        return {answer.query: answer for answer in self.answers}

    @cached_property
    def bids(self) -> dict[str, Bid]:
        """By query, every valued bundle that was not withdrawn, whether or not it can win."""
        bids = {}
        for id, answer in self.standing.items():
            query = self.query_by_id[id]
            bundle = query.bundle or answer.bundle or ()
            withdrawn = self.is_voluntary(query) and not answer.value
            if any(bundle) and answer.value is not None and not withdrawn:
                bids[id] = Bid(query, bundle, answer.value)
        return bids

    @cached_property
    def bids_by_bidder(self) -> list[dict[Bundle, Bid]]:
        """Each bidder's highest bid on each bundle, in an order that no file's arrival affects."""
        grouped: list[dict[Bundle, Bid]] = [{} for _ in self.bidders]
        for query in sorted(self.queries, key=lambda q: (q.round, q.bundle if q.own else ())):
            if bid := self.bids.get(query.id):
                highest = grouped[query.bidder]
                if bid.value > highest.setdefault(bid.bundle, bid).value:
                    highest[bid.bundle] = bid
        return grouped

    @cached_property
    def decimals(self) -> int:
        """Decimal places of the most precise amount."""
        reserves = [item.reserve for item in self.items]
        return places([*reserves, *(bid.value for bid in self.bids.values())])

    @cached_property
    def query_by_id(self) -> dict[str, Query]:
        return {query.id: query for query in self.queries}

    @cached_property
    def queries_by_bidder(self) -> list[list[Query]]:
        grouped: list[list[Query]] = [[] for _ in self.bidders]
        for query in self.queries:
            grouped[query.bidder].append(query)
        return grouped

    @cached_property
    def open_queries(self) -> list[Query]:
        """What the open round asks, answered or not."""
        return [] if self.outcome else self.asked_in(self.round)

    @cached_property
    def owed(self) -> list[Query]:
        return [query for query in self.open_queries if query.id not in self.standing]

    def asked_in(self, round: int) -> list[Query]:
        return [query for query in self.queries if query.round == round and not query.own]

    def open_queries_of(self, bidder: int) -> list[Query]:
        return [q for q in self.queries_by_bidder[bidder] if self.is_open(q) and not q.own]

    def is_open(self, query: Query) -> bool:
        return query.round == self.round and not self.outcome

    def is_voluntary(self, query: Query) -> bool:
        """Whether nobody asked for this value, so that its bidder may withdraw it."""
        return query.own or not self.rounds[query.round - 1].asks_value

    def bundle_of(self, query: Query) -> Bundle:
        """The bundle that was asked or, for a demand, named; () if none has been named."""
        answer = self.standing.get(query.id)
        return query.bundle or (answer and answer.bundle) or ()

    def objections(self, query: Query) -> Iterator[str]:
        """Each reason why the standing answer to a query cannot win."""
        answer = self.standing.get(query.id)
        # A value of 0 is no bid.
        if answer and answer.value != 0 and any(bundle := self.bundle_of(query)):
            yield from self.rules.objections(query.bidder, bundle, answer.value)
