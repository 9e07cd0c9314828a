"""Everything that is known about a live auction. Items and bidders are referred to by position."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from mtica.formats.bundles import Bundle, Item


class Settings(NamedTuple):
    """The auctioneer's choices. The three counts are queries per bidder, and they add up."""

    mechanism: str
    queries: int
    first_round: int
    per_round: int
    seed: int
    solver: str

    @property
    def rounds(self) -> int:
        return 1 + (self.queries - self.first_round) // self.per_round


class Bidder(NamedTuple):
    """The code marks the bidder's files and queries. Unlike a number, it tells of no rival."""

    name: str
    code: str


class Query(NamedTuple):
    """A bundle that was asked, or that the bidder added as its `own`. Rounds count from 1."""

    id: str
    round: int
    bidder: int
    bundle: Bundle
    own: bool


class Answer(NamedTuple):
    query: str
    value: Decimal
    source: str


class Award(NamedTuple):
    """The query whose bundle a bidder wins, if any, and its payment."""

    bidder: int
    query: str | None
    payment: Decimal


@dataclass(frozen=True)
class Record:
    """An auction so far. It only grows: a correction is a later answer to the same query.

    Attributes:
        outcome: One award per bidder once the auction is settled, and empty until then.
    """

    settings: Settings
    items: tuple[Item, ...]
    bidders: tuple[Bidder, ...]
    queries: tuple[Query, ...] = ()
    answers: tuple[Answer, ...] = ()
    outcome: tuple[Award, ...] = ()

    @cached_property
    def round(self) -> int:
        """The latest round that was asked."""
        return max((query.round for query in self.queries), default=0)

    @cached_property
    def values(self) -> dict[str, Decimal]:
        """The answer that stands, for each answered query."""
        return {answer.query: answer.value for answer in self.answers}

    @cached_property
    def decimals(self) -> int:
        """Decimal places of the most precise answer."""
        return max((len(f"{v:f}".partition(".")[2]) for v in self.values.values()), default=0)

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
        return [query for query in self.open_queries if query.id not in self.values]

    def asked_in(self, round: int) -> list[Query]:
        return [query for query in self.queries if query.round == round and not query.own]

    def is_open(self, query: Query) -> bool:
        return query.round == self.round and not self.outcome
