"""The MILP of values given by terms: for the optimum, and for any bidder's demand."""

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp
from mtica.market import Counts, Floats, Ints, Market, Mask
from mtica.simulation.forms.terms import Terms


class Program:
    """Maximises the present bidders' values less the prices [bidders, goods] of their lots.

    The variables are the counts that some term measures, the options, and whether a bidder takes
    any of a good that has a minimum block.
    """

    def __init__(self, terms: Terms, market: Market, present: Mask, prices: Floats) -> None:
        self._shape, limits = market.caps.shape, market.rows
        options = np.flatnonzero(present[terms.bidder])
        measured = np.unique(terms.needs[options].indices)
        self._cells = cells = np.unique(terms.measures[measured].indices)
        bidder, good = np.divmod(cells, market.catalogue.goods)
        reach, minimum = market.reach[bidder, good], market.minimum[good]

        each = sparse.eye_array(len(cells), format="csr")[minimum > 1]
        own = _members(bidder, market.bidders)
        term = np.unique(terms.term[options], return_inverse=True)[1]
        groups = [
            ([-terms.measures[measured][:, cells], terms.needs[options][:, measured].T, None], 0),
            ([None, _members(term, term.max(initial=-1) + 1), None], 1),
            ([_members(good, market.catalogue.goods), None, None], market.catalogue.supply),
            ([each, None, -each @ sparse.diags_array(1.0 * reach) @ each.T], 0),
            ([-each, None, each @ sparse.diags_array(1.0 * minimum) @ each.T], 0),
        ]
        for weights, most in zip(limits.weights, limits.ceiling.T, strict=True):
            groups.append(([own * weights[good], None, None], most))
        heights = [next(part for part in row if part is not None).shape[0] for row, _ in groups]
        blocks = np.ones(each.shape[0], bool)
        self.milp = Milp(
            np.r_[-prices[bidder, good], terms.worth[options], 0 * blocks],
            sparse.block_array([row for row, _ in groups], format="csr"),
            row_upper=np.concatenate([*map(np.full, heights, (most for _, most in groups))]),
            upper=np.r_[reach, np.ones(len(options)), blocks],
            integer=np.r_[np.ones(len(cells), bool), ~terms.divisible[options], blocks],
        )

    def allocation(self, x: Floats) -> Counts:
        """The bundles [bidders, goods] of a solution."""
        allocation = np.zeros(self._shape, np.int32)
        allocation.flat[self._cells] = x[: len(self._cells)]
        return allocation


def _members(labels: Ints, size: int) -> sparse.csr_array:
    """A row for each label, with ones in the columns that bear it."""
    columns = np.arange(len(labels))
    return sparse.csr_array((np.ones(len(labels)), (labels, columns)), (size, len(labels)))
