"""Who takes the lots of a winner that leaves: a beam search over chains of changed bundles.

A MILP for each winner, over thousands of bundles that might be asked, would take too long.
"""

from typing import NamedTuple

import numpy as np

from mtica.market import Floats, Ints

_WIDTH, _LENGTH, _MOST_CHANGES = 12, 6, 400
# An unfinished chain expects so much of their price for spare lots, and to pay so much for others.
_SPARE, _SHORT = 0.7, 1.1


class Changes(NamedTuple):
    """Bundles that bidders could hold instead of their own.

    Attributes:
        bidder: [changes].
        lots: How many more it would hold, or fewer, [changes, goods].
        gain: In welfare, [changes].
    """

    bidder: Ints
    lots: Floats
    gain: Floats

    def at(self, rows: Ints) -> "Changes":
        return Changes(self.bidder[rows], self.lots[rows], self.gain[rows])


def best_chain(changes: Changes, free: Ints, prices: Floats) -> tuple[float, Ints]:
    """The gain and the rows of good changes, one per bidder, that need only the `free` lots.

    The prices [goods] must be positive, and should nearly clear the market.
    """
    spare: Floats = free[None].astype(changes.lots.dtype)
    prices = prices.astype(spare.dtype)
    promise = changes.gain + _outlook(spare - changes.lots, prices)
    rows = np.argsort(-promise, kind="stable")[:_MOST_CHANGES]
    bidder, lots, gain = changes.at(rows)
    takes, gives = ((sign * lots > 0).T.astype(np.float32) for sign in (1, -1))
    chains, gains = np.zeros((1, 0), int), np.zeros(1)
    best, best_gain = chains[0], 0.0
    for _ in range(_LENGTH):
        # The next bidder gives up a lot that is short or, if none is, takes a spare one.
        short = (spare < 0).any(axis=1, keepdims=True)
        helps = np.where(short, (spare < 0) @ gives, (spare > 0) @ takes) > 0
        chain, change = np.nonzero(helps & (bidder[chains][..., None] != bidder).all(axis=1))
        if not len(chain):
            break
        spare, gains = spare[chain] - lots[change], gains[chain] + gain[change]
        chains = np.column_stack([chains[chain], change])
        finished = np.where((spare >= 0).all(axis=1), gains, 0)
        if finished.max() > best_gain:
            best, best_gain = chains[finished.argmax()], finished.max()
        kept = np.argsort(-gains - _outlook(spare, prices), kind="stable")[: 2 * _WIDTH]
        first = np.unique(np.sort(chains[kept], axis=1), axis=0, return_index=True)[1]
        kept = kept[np.sort(first)[:_WIDTH]]
        spare, gains, chains = spare[kept], gains[kept], chains[kept]
    return float(best_gain), rows[best]


def _outlook(spare: Floats, prices: Floats) -> Floats:
    return _SPARE * (spare @ prices) + (_SHORT - _SPARE) * (np.minimum(spare, 0) @ prices)
