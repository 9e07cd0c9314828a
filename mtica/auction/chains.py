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


def promise(changes: Changes, free: Ints, prices: Floats) -> Floats:
    """What each change may gain as the first of a chain, [changes]."""
    dtype = changes.lots.dtype
    return changes.gain + _outlook(free.astype(dtype) - changes.lots, prices.astype(dtype))[0]


def most_promising(promises: Floats) -> Ints:
    """The rows that are worth searching. A promise of minus infinity rules one out."""
    rows = _largest(promises, _MOST_CHANGES)
    return rows[promises[rows] > -np.inf]


def best_chain(changes: Changes, free: Ints, prices: Floats) -> tuple[float, Ints]:
    """The gain and the rows of good changes, one per bidder, that need only the `free` lots.

    The prices [goods] must be positive, and should nearly clear the market.
    """
    spare: Floats = free[None].astype(changes.lots.dtype)
    prices = prices.astype(spare.dtype)
    bidder, lots, gain = changes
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
        # `take` is several times as fast as indexing.
        spare, gains = spare.take(chain, 0) - lots.take(change, 0), gains[chain] + gain[change]
        chains = np.column_stack([chains.take(chain, 0), change])
        outlook, lacking = _outlook(spare, prices)
        finished = np.where(lacking == 0, gains, 0)
        if finished.max() > best_gain:
            best, best_gain = chains[finished.argmax()], finished.max()
        kept = _largest(gains + outlook, 2 * _WIDTH)
        alike = [frozenset(each) for each in chains[kept].tolist()]
        kept = kept[[alike.index(each) for each in dict.fromkeys(alike)][:_WIDTH]]
        spare, gains, chains = spare[kept], gains[kept], chains[kept]
    return float(best_gain), best


def _largest(scores: Floats, count: int) -> Ints:
    """Their rows, best first and ties in order, without sorting the rest."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    rows = np.flatnonzero(scores >= least)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def _outlook(spare: Floats, prices: Floats) -> tuple[Floats, Floats]:
    """What the spare lots may still gain, and minus the price of those that are short."""
    lacking = np.minimum(spare, 0) @ prices
    return _SPARE * (spare @ prices) + (_SHORT - _SPARE) * lacking, lacking
