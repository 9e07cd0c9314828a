"""The MILP of values given by terms: for the optimum, and for any bidder's demand."""

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.market import Counts, Floats, Market, Mask
from mtica.simulation.terms import Terms


def solve(
    terms: Terms,
    market: Market,
    solver: Solver,
    present: Mask,
    prices: Floats,
    *,
    gap: float = 0.0,
    max_nodes: int | None = None,
) -> tuple[Counts, float]:
    """The allocation with the most value less prices [bidders, goods], and a bound on that."""
    goods = market.catalogue.goods
    options = np.flatnonzero(present[terms.bidder])
    needs = terms.needs[options]
    rows = np.unique(needs.indices)
    held = np.unique(terms.measures[rows].indices)
    bidder, good = np.divmod(held, goods)
    blocks = [
        [-terms.measures[rows][:, held], needs[:, rows].T],
        [None, _members(np.unique(terms.term[options], return_inverse=True)[1])],
        [_members(good, goods), None],
        [_members(bidder, market.bidders), None],
    ]
    most = [np.zeros(len(rows)), np.ones(blocks[1][1].shape[0])]
    milp = Milp(
        np.concatenate([-prices[bidder, good], terms.worth[options]]),
        sparse.block_array(blocks, format="csr"),
        row_upper=np.concatenate([*most, market.catalogue.supply, market.max_lots]),
        upper=np.concatenate([market.caps[bidder, good], np.ones(len(options))]),
        integer=np.concatenate([np.ones(len(held), bool), ~terms.divisible[options]]),
    )
    solution = solver.maximise(milp, gap=gap, max_nodes=max_nodes)
    allocation = np.zeros((market.bidders, goods), np.int32)
    allocation[bidder, good] = solution.x[: len(held)]
    return allocation, solution.bound


def _members(labels: Counts, size: int | None = None) -> sparse.csr_array:
    """A row for each label, with ones in the columns that bear it."""
    shape = labels.max(initial=-1) + 1 if size is None else size, len(labels)
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), shape)
