"""The allocation without a dominant bidder, whose lots are too many for a takeover.

A winner keeps the welfare less what the others could do without it. If they are asked only what
it leaves them, overstating shrinks their reports and so lowers its payment. What they are asked
in its absence does not shrink.
"""

import numpy as np

from mtica.allocation.valuations import Effort, Valuations
from mtica.auction.mechanism import Economy
from mtica.clearing.outcome import pack_reports
from mtica.market import Counts

# A payment is worth a round if it is expected to rise by this fraction of the welfare.
_LEAST_RISE = 0.01


def without_dominant(
    economy: Economy, valuations: Valuations, part: float, rng: np.random.Generator
) -> Counts | None:
    """Queries [bidders, goods] for the dominant bidder's payment that falls shortest, if any does.

    A bidder is dominant if its largest report is over this `part` of the sum of everyone's.
    """
    market, size = economy.market, economy.reports.values.max(axis=1)
    dominant = np.flatnonzero(size > part * size.sum())
    if not len(dominant):
        return None
    # The main economy comes last, as no bidder is numbered -1.
    present = np.arange(market.bidders) != np.append(dominant, -1)[:, None]
    solver, effort = economy.solver, Effort(searches=2)
    plans = np.stack([valuations.allocate(market, who, solver, rng, effort) for who in present], 1)
    expected = (valuations.values(plans) - plans @ market.reserve).sum(axis=0)
    reported = [pack_reports(market.only(who), economy.reports, solver).welfare for who in present]
    missing = expected - reported
    rises = missing[:-1] - missing[-1]
    first, *rest = np.argsort(-rises, kind="stable")
    if rises[first] <= _LEAST_RISE * expected[-1]:
        return None
    bundles = plans[:, first]
    # The absent bidder stands in for the next one, so the same answers serve two payments.
    if rest:
        bundles[dominant[first]] = bundles[dominant[rest[0]]]
    return market.trim(bundles, rng)
