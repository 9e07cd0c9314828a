"""Finds answers that look like slips of the hand, such as 6000 for 60."""

from collections.abc import Iterator, Set
from decimal import Decimal

import numpy as np

from mtica.formats.amounts import money
from mtica.formats.rules import weighed
from mtica.formats.text import quoted
from mtica.live.record import Bid, Record

# People choose only nearly best. A better package counts as a sign of a slip if it would have
# added this share of the larger of the two values.
_GROSS = 0.5
_OUTLIER = 20


def slips(record: Record, new: Set[str]) -> dict[int, list[str]]:
    """By bidder, what is odd about the answers to the `new` queries, to follow its name."""
    found = {}
    for bidder in dict.fromkeys(query.bidder for query in record.queries if query.id in new):
        if (bids := _Bids(record, bidder, new)).bids:
            found[bidder] = [*bids.inversions(), *bids.poor_choices()]
    if new and not record.owed and (bid := _outlier(record)):
        note = f"values {_words(record, bid)}, over {_OUTLIER} times any other bid"
        found.setdefault(bid.query.bidder, []).append(note)
    return {bidder: notes for bidder, notes in found.items() if notes}


class _Bids:
    """One bidder's bids as arrays."""

    def __init__(self, record: Record, bidder: int, new: Set[str]) -> None:
        self.record, self.bidder, self.new = record, bidder, new
        self.queries = record.queries_by_bidder[bidder]
        self.bids = [record.bids[query.id] for query in self.queries if query.id in record.bids]
        self.bundles = np.array([bid.bundle for bid in self.bids])
        self.values = np.array([bid.value for bid in self.bids], float)
        self.is_new = np.array([bid.query.id in new for bid in self.bids])

    def inversions(self) -> Iterator[str]:
        """Bundles that are valued below a part of themselves."""
        bundles, values, is_new = self.bundles, self.values, self.is_new
        held = (bundles > 0).astype(np.float32)
        # One product rules out nearly all pairs: those in which the part has an item of its own.
        pairs = ((1 - held) @ held.T == 0) & (values[:, None] < values) & (is_new[:, None] | is_new)
        for cheap in np.flatnonzero(pairs.any(axis=1)):
            parts = np.flatnonzero(pairs[cheap])
            if not len(parts := parts[(bundles[parts] <= bundles[cheap]).all(axis=1)]):
                continue
            dear = parts[values[parts].argmax()]
            low, high = (_words(self.record, self.bids[each]) for each in (cheap, dear))
            if (bundles[cheap] != bundles[dear]).any():
                yield f"values the larger bundle {low}, below the smaller {high}"
            elif values[cheap] < _GROSS * values[dear]:
                yield f"values one package as {low} and as {high}; the higher bid stands"

    def poor_choices(self) -> Iterator[str]:
        """Demands that make a loss, or far less profit than another bundle that was asked."""
        record = self.record
        # A bundle that the bidder adds later need not have been on its mind.
        asked = np.array([not bid.query.own for bid in self.bids])
        asked &= record.rules.market.permits(self.bundles, self.bidder)
        for query in self.queries:
            chosen, bid = record.bundle_of(query), record.bids.get(query.id)
            if query.bundle or not chosen or (any(chosen) and not bid):
                continue
            prices = record.rounds[query.round - 1].prices_for(self.bidder)
            value, cost = bid.value if bid else Decimal(0), weighed(prices, chosen)
            if bid and query.id in self.new and value < cost:
                yield f"values {_words(record, bid)}, below its price of {money(cost)}"
                continue
            missed = self.values - self.bundles @ np.array(prices, float) - float(value - cost)
            missed *= asked & (self.is_new | (query.id in self.new))
            missed *= (self.bundles != chosen).any(axis=1)
            if (gross := missed > _GROSS * np.maximum(self.values, float(value))).any():
                better = _words(record, self.bids[(missed * gross).argmax()])
                yield (
                    f"chose {_words(record, bid) if bid else 'nothing'} in round {query.round}, "
                    f"although {better} was far more profitable"
                )


def _outlier(record: Record) -> Bid | None:
    """The open round's highest bid, if it dwarfs all others in all and per lot.

    A first bid has no other of its bidder's to be compared with.
    """
    bids = [bid for bid in record.bids.values() if bid.value]
    top = max(bids, key=lambda bid: bid.value, default=None)
    if top is None or not record.is_open(top.query):
        return None
    others = [b for b in bids if b.query.bidder != top.query.bidder or not record.is_open(b.query)]
    dwarfs = all(
        top.value > _OUTLIER * bid.value * Decimal(max(1, sum(top.bundle) / sum(bid.bundle)))
        for bid in others
    )
    return top if dwarfs and len(others) > 1 else None


def _words(record: Record, bid: Bid) -> str:
    bundle = quoted(record.rules.notation.write(bid.bundle))
    return f"{bid.query.id} ({bundle}) at {money(bid.value)}"
