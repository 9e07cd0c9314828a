"""The final allocation and the VCG payments, from the reports alone."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Market, Mask, Reports


@dataclass(frozen=True, eq=False)
class Outcome:
    """Who wins what, and at what price.

    Attributes:
        allocation: [bidders, goods]; each bundle is one that its bidder reported, or empty.
        values: The reported values of those bundles, [bidders].
        payments: [bidders], or None if they were not asked for.
    """

    allocation: Counts
    values: Floats
    payments: Floats | None


def vcg(market: Market, reports: Reports, solver: Solver, *, payments: bool = True) -> Outcome:
    """Maximises the reported welfare, and charges each winner the loss that it causes the rest."""
    bidder, slot = np.nonzero(reports.mask & (reports.values > 0))
    bundles, values = reports.bundles[bidder, slot], reports.values[bidder, slot]
    owner = sparse.csr_array(np.arange(market.bidders)[:, None] == bidder, dtype=float)
    rows = sparse.vstack([owner, sparse.csr_array(bundles.T)])
    limit = np.r_[np.ones(market.bidders), market.catalogue.supply]

    def best(allowed: Mask) -> Mask:
        solution = solver.maximise(Milp(values, rows, row_upper=limit, upper=1.0 * allowed))
        if not solution.proved:
            raise SolverError("the allocation could not be proved optimal")
        return solution.x > 0

    won = best(bidder >= 0)
    allocation, worth = np.zeros_like(market.caps), np.zeros(market.bidders)
    allocation[bidder[won]], worth[bidder[won]] = bundles[won], values[won]
    if not payments:
        return Outcome(allocation, worth, None)
    paid = np.zeros(market.bidders)
    for winner in bidder[won]:
        others = bidder != winner
        paid[winner] = math.fsum([*values[best(others)], *-values[won & others]])
    return Outcome(allocation, worth, paid.clip(0, worth))
