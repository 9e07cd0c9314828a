"""An allocation that changes only some bidders' bundles, and so leaves the others a free query.

Most of what the best allocation of the reports loses is due to a few bidders. Dealing their lots
anew among them gains most of it back.
"""

from typing import cast

import numpy as np

from mtica.allocation.valuations import Revisable, Valuations
from mtica.auction.mechanism import Economy
from mtica.auction.takeovers import pack
from mtica.market import Counts, Floats, Mask
from mtica.market.contradictions import wild_reports

# The parts of the bidders that may be moved, each bidder counted by its largest report.
_PARTS = 0.5, 0.25


def revisable(economy: Economy, valuations: Valuations) -> Revisable | None:
    """The valuations, if they can revise. They would deal the lots of a wild bid to others."""
    able = isinstance(valuations, Revisable)
    return cast(Revisable, valuations) if able and not wild_reports(economy.history).any() else None


def revised(economy: Economy, valuations: Revisable, part: float) -> Counts:
    """The best allocation that moves only this part of the bidders, those with most regret."""
    market, held = economy.market, pack(economy, economy.reports).allocation
    movers = _first(valuations.regrets(market, held), np.ones(market.bidders), part)
    return valuations.reallocate(market, held, movers, economy.solver)


def worthwhile(economy: Economy, valuations: Revisable, shares: Counts, cost: float) -> Counts:
    """The `shares`, a revision or the reports' own allocation: whichever is best net of queries.

    Asking everyone costs the fraction `cost` of the welfare, and large bidders bear most of it.
    """
    market, held = economy.market, pack(economy, economy.reports).allocation
    size = economy.reports.values.max(axis=1)
    size = size / (size.max() or 1) + 1e-9
    urgency = valuations.regrets(market, held) / size
    movers = (_first(urgency, size, part) for part in _PARTS)
    revisions = (valuations.reallocate(market, held, each, economy.solver) for each in movers)
    plans = np.stack([held, *revisions, shares], axis=1)
    welfare = (valuations.values(plans) - plans @ market.reserve).sum(axis=0)
    asked = np.array([size @ ~economy.is_known(plan) for plan in plans.swapaxes(0, 1)])
    return plans[:, (welfare - cost * welfare.max() * asked / size.sum()).argmax()]


def _first(urgency: Floats, size: Floats, part: float) -> Mask:
    """The most urgent bidders that make up this part of the total size; at least two."""
    order = np.argsort(-urgency, kind="stable")
    count = max((size[order].cumsum() <= part * size.sum()).sum(), 2)
    return np.isin(np.arange(len(order)), order[:count])
