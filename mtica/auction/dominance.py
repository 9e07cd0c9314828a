"""The allocation without a dominant bidder, whose lots are too many for a takeover.

A winner keeps the welfare less what the others could do without it. If they are asked only what
it leaves them, overstating shrinks their reports and so lowers its payment. What they are asked
in its absence does not shrink.
"""

import numpy as np

from mtica.allocation.valuations import Effort, Valuations
from mtica.auction.mechanism import Economy
from mtica.market import Counts, Ints, Reports


def dominant_pairs(reports: Reports, part: float) -> list[Ints]:
    """Those whose largest report is over this `part` of the sum of everyone's, in twos by size.

    An odd one shares the one before it. Were the order that of the expected rise in payments, a
    bluffer could make the learner overrate it, and so draw all rounds to the others' payments.
    """
    size = reports.values.max(axis=1)
    order = np.argsort(-size, kind="stable")[: (size > part * size.sum()).sum()]
    return [np.r_[order[n:], order[n - 1]][:2] for n in range(0, len(order), 2)]


def without(
    economy: Economy, valuations: Valuations, pair: Ints, rng: np.random.Generator
) -> Counts:
    """The best allocation [bidders, goods] without the first of the pair, which is asked too.

    It stands in for the second, so that the others' answers serve both payments.
    """
    market, (absent, second) = economy.market, pair
    present = np.arange(market.bidders) != absent
    bundles = valuations.allocate(market, present, economy.solver, rng, Effort(searches=2)).copy()
    bundles[absent] = bundles[second]
    return market.trim(bundles, rng)
