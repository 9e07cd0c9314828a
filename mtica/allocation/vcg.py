"""The final allocation and the VCG payments, from the reports alone."""

from mtica.clearing import Bids, Outcome, Solver, clear
from mtica.market import Market, Reports


def vcg(market: Market, reports: Reports, solver: Solver, *, payments: bool = True) -> Outcome:
    """Maximises the reported welfare, and charges each winner the loss that it causes the rest.

    Raises:
        SolverError: If the allocation or a payment cannot be proved exact.
    """
    return clear(market, Bids.from_reports(reports), "vcg" if payments else None, solver)
