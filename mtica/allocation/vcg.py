"""The final allocation and the VCG payments, from the reports alone."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mtica.clearing import Outcome, Solver
from mtica.clearing.packing import Bids, best_packing
from mtica.errors import SolverError
from mtica.market import Market, Reports


def vcg(market: Market, reports: Reports, solver: Solver, *, payments: bool = True) -> Outcome:
    """Maximises the reported welfare, and charges each winner the loss that it causes the rest.

    Each bidder wins one bundle that it reported above 0 and may win, or nothing.

    Raises:
        SolverError: If the allocation or a payment cannot be proved exact.
    """
    bids = _bids(market, reports)
    won = best_packing(bids, solver, start=np.zeros(len(bids.values), bool))
    winners = bids.bidder[won]
    allocation, values = np.zeros(market.caps.shape, np.int32), np.zeros(market.bidders)
    allocation[winners], values[winners] = bids.bundles[won], bids.values[won]
    if not market.is_feasible(allocation):
        raise SolverError("the allocation found breaks the supply or a bidder's limits")
    if not payments:
        return Outcome(allocation, values, None)

    def payment(winner: int) -> float:
        others = bids.bidder != winner
        rivals = bids.only(others)
        without = best_packing(rivals, solver, start=won[others])
        # Summed exactly, so that large values cancel and leave a small payment intact.
        return math.fsum([*rivals.values[without], *-rivals.values[won[others]]])

    paid = np.zeros(market.bidders)
    with ThreadPoolExecutor(_threads()) as pool:
        paid[winners] = list(pool.map(payment, winners))
    return Outcome(allocation, values, paid.clip(0, values))


def _threads() -> int:
    """The cores to use; launchers of parallel runs give each its share in `OMP_NUM_THREADS`."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return (int(share) if share.isdigit() else os.cpu_count()) or 1


def _bids(market: Market, reports: Reports) -> Bids:
    """The reports that can win: not those whose bidder values a part of the bundle as highly."""
    supply = market.catalogue.supply
    useful = reports.mask & (reports.values > 0) & reports.bundles.any(axis=-1)
    useful &= market.permits(reports.bundles.swapaxes(0, 1)).T
    useful &= (reports.bundles <= supply).all(axis=-1)
    for bundles, values, own in zip(reports.bundles, reports.values, useful, strict=True):
        beats = own[:, None] & (values[:, None] >= values)
        beats &= (bundles[:, None] <= bundles).all(axis=-1)
        # Of two equal reports the first stays.
        own &= ~(beats & (~beats.T | ~np.tri(len(own), dtype=bool))).any(axis=0)
    return Bids(np.nonzero(useful)[0], reports.bundles[useful], reports.values[useful], supply)
