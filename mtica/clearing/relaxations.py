"""Two ways to price the resources by the LP in which any share of a bid may be accepted.

Neither has to be accurate: the search works out its bounds from the prices, and any prices of 0
or more give true ones.
"""

from typing import Any

import highspy
import numpy as np
from numpy.typing import NDArray

from mtica.clearing.conflicts import Conflicts
from mtica.clearing.frontier import Nodes
from mtica.market import Floats, Ints, Mask

# HiGHS's tolerances are absolute, and come to 1e-13 of a value of this size.
_LP_SCALE = 1e6
_LOADED_AT_ONCE = 500
# Simplex steps times the LP's entries: a few seconds.
_HASTY_WORK = 15 * 10**8
_ROUGH_STEPS = 300
_SWEEPS = 24
_OVERRELAXATION = 1.7
_SLACK_STEP = 0.5


class Simplex:
    """One LP at a time, each from the basis of the last. Bids are loaded once they price in.

    Attributes:
        hasty: Whether an LP that takes too much work may be solved roughly, as are all after it.
    """

    def __init__(self, conflicts: Conflicts) -> None:
        self.hasty = self._rough = False
        self._conflicts, self._loaded = conflicts, np.zeros(0, np.intp)
        self._column = np.full(len(conflicts), -1)
        self._values = np.zeros(len(conflicts))
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("threads", 1)
        self._uses, limits = conflicts.uses[:, conflicts.scarce], conflicts.limits[conflicts.scarce]
        highs.addRows(len(limits), np.full(len(limits), -np.inf), limits, 0, [], [], [])

    def revalue(self, values: Floats) -> None:
        """Sets the values of all bids, which are at most 1."""
        self._values, every = values, np.arange(len(self._loaded), dtype=np.int32)
        self._highs.changeColsCost(len(every), every, -_LP_SCALE * values[self._loaded])

    def solve(self, accepted: Ints, free: Ints, seconds: float) -> tuple[Floats, Floats]:
        """The shares of the `free` bids, and the prices, [resources]."""
        conflicts, highs = self._conflicts, self._highs
        self._load(accepted[self._column[accepted] < 0])
        batch = max(_LOADED_AT_ONCE, 2 * len(conflicts.supply))
        if len(waiting := free[self._column[free] < 0]) <= batch:
            self._load(waiting)
            waiting = waiting[:0]
        elif not len(self._loaded):
            per_lot = self._values[waiting] / conflicts.lots.sum(axis=1)[waiting]
            self._load(waiting[np.argsort(-per_lot, kind="stable")[:batch]])
        # The last place takes the bids that are not loaded.
        lower, upper = np.zeros((2, len(self._loaded) + 1))
        lower[self._column[accepted]] = upper[self._column[accepted]] = 1
        upper[self._column[free]] = 1
        every = np.arange(len(self._loaded), dtype=np.int32)
        highs.changeColsBounds(len(every), every, lower[:-1], upper[:-1])
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
        while True:
            shares, prices = self._run_briefly() if self.hasty else self._run()
            if not len(waiting := waiting[self._column[waiting] < 0]):
                break
            net = (self._values - self._uses @ prices)[waiting]
            gaining = np.flatnonzero(net > 1e-13)
            if not len(gaining) or highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                break
            self._load(waiting[gaining[np.argsort(-net[gaining], kind="stable")[:batch]]])
        every_price = np.zeros(len(conflicts.limits))
        every_price[conflicts.scarce] = prices
        return np.append(shares, 0)[self._column[free]], every_price

    def _load(self, bids: Ints) -> None:
        if count := len(bids):
            uses, costs = self._uses[bids], -_LP_SCALE * self._values[bids]
            columns = uses.nnz, uses.indptr[:-1], uses.indices, uses.data
            self._highs.addCols(count, costs, np.zeros(count), np.ones(count), *columns)
            self._column[bids] = len(self._loaded) + np.arange(count)
            self._loaded = np.append(self._loaded, bids)

    def _run_briefly(self) -> tuple[Floats, Floats]:
        """A basis that is stopped early is of no use, so a first-order method takes over."""
        highs = self._highs
        highs.setOptionValue("simplex_iteration_limit", _HASTY_WORK // (highs.getNumNz() or 1))
        answer = self._run()
        if self._rough or highs.getModelStatus() != highspy.HighsModelStatus.kIterationLimit:
            return answer
        highs.setOptionValue("solver", "pdlp")
        highs.setOptionValue("pdlp_iteration_limit", _ROUGH_STEPS)
        self._rough = True
        self._load(np.flatnonzero((self._column < 0) & (self._values > 0)))
        return self._run()

    def _run(self) -> tuple[Floats, Floats]:
        if self._highs.run() == highspy.HighsStatus.kError:
            # HiGHS refuses to run if another user of it has started threads already.
            self._highs.setOptionValue("threads", 0)
            self._highs.run()
        solution = self._highs.getSolution()
        if not solution.dual_valid:
            return np.zeros(len(self._loaded)), np.zeros(self._uses.shape[1])
        prices = np.array(solution.row_dual) / -_LP_SCALE
        return np.array(solution.col_value).clip(0, 1), np.fmax(prices, 0)


class Splitting:
    """Many LPs at once and roughly, by a few sweeps of Douglas-Rachford splitting (ADMM).

    The nodes of a search differ only in their bounds, so they share one projection on
    `uses + slack = limits`, and a sweep of them all is two matrix products.
    """

    def __init__(self, conflicts: Conflicts, values: Floats, root_prices: Floats) -> None:
        self._conflicts, self._values, self._scarce = conflicts, values, conflicts.scarce
        self._uses = conflicts.rows[self._scarce].T.astype(np.float32).toarray(order="C")
        self._root_prices = root_prices * self._scarce
        self._lot_price = (self._uses @ root_prices[self._scarce]).sum() / self._uses.sum()
        sizes = np.square(self._uses).sum(axis=1) + 1
        self._steps = sizes.mean() / sizes
        self._last: tuple[NDArray[Any], ...] = (np.zeros(0, np.intp),)

    def improve(self, nodes: Nodes, left: Floats, gap: float) -> tuple[NDArray[Any], Floats]:
        """Better shares [nodes, bids] and prices [nodes, resources] than the nodes have.

        Args:
            nodes: Their free bids fit.
            left: What they have left for those, [nodes, resources].
            gap: From the bound at the root down to the best allocation.
        """
        # Prices move by less than the gap, so the rest of them is kept out of single precision,
        # and counted in about as much as a whole share moves them.
        fixed = np.maximum(self._root_prices - 2 * gap, 0)
        unit = np.clip(0.6 * self._lot_price, 0.01 * gap, 0.15 * gap)
        bids, *projection = self._projection(np.any(nodes.free, axis=0), len(left))
        problem = (
            (self._values - self._conflicts.uses @ fixed)[bids] / unit,
            nodes.free[:, bids],
            left[:, self._scarce],
            nodes.shares[:, bids],
            (nodes.prices - fixed)[:, self._scarce] / unit,
        )
        single = [array.astype(np.float32, order="C") for array in problem]
        share, price = _sweeps(*projection, *single)
        shares, prices = np.zeros(nodes.free.shape, np.float32), np.tile(fixed, (len(left), 1))
        shares[:, bids] = np.fmax(share, 0)
        prices[:, self._scarce] += unit * np.fmax(price, 0)
        return shares, prices

    def _projection(self, wanted: Mask, nodes: int) -> tuple[NDArray[Any], ...]:
        """Some bids, with these among them, and their matrices. A few nodes share the last."""
        bids = self._last[0]
        spare = len(bids) - wanted.sum()
        if wanted[bids].sum() < wanted.sum() or spare * nodes > 20 * self._uses.shape[1]:
            bids = np.flatnonzero(wanted)
            uses, steps = self._uses[bids], self._steps[bids]
            moved = np.ascontiguousarray(uses.T * steps)
            slack = _SLACK_STEP * np.eye(len(moved), dtype=np.float32)
            self._last = bids, uses, steps, moved, np.linalg.inv(moved @ uses + slack)
        return self._last


def _sweeps(*arrays: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """In turn clips the point to its bounds, and projects its reflection, pulled by the values."""
    uses, steps, moved, inverse, values, allowed, left, shares, prices = arrays
    pull = steps * values
    point = shares + pull - prices @ moved
    slack = np.maximum(left - shares @ uses, 0) * (prices <= 0) - _SLACK_STEP * prices
    for _ in range(_SWEEPS):
        shares, spare = np.minimum(np.maximum(point, 0), allowed), np.maximum(slack, 0)
        move, slack_move = shares - point, spare - slack
        move += pull
        prices = ((move + shares) @ uses + (slack_move + spare - left)) @ inverse
        move -= prices @ moved
        move *= _OVERRELAXATION
        point += move
        slack += _OVERRELAXATION * (slack_move - _SLACK_STEP * prices)
    return shares, prices
