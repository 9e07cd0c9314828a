"""One search for the best allocation, as far as floats can tell."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from mtica.allocation.solver import Milp, Solver
from mtica.clearing.amounts import Whole
from mtica.clearing.conflicts import Conflicts
from mtica.clearing.relaxations import Simplex
from mtica.clearing.tree import Leaf, Record, Root, Tree
from mtica.market import Ints

# For each search among the most promising bids alone.
_KERNEL_NODES = 1_000
# Of the largest bid: what the MILP solver is trusted to tell apart, with much to spare.
_SOLVER_RESOLUTION = 1e-7
_SOLVER_TIES = 4


class Search:
    """Solves the LP of all bids at once, and then searches for as long as it is asked to.

    Attributes:
        scale: The largest value; every float here is a fraction of it.
        root: The LP's answer.
        record: The best allocations so far.
        settled: Whether floats tell all different welfares apart.
        nodes: Searched so far.
        work: Likewise, weighted by their cost.
    """

    def __init__(
        self,
        conflicts: Conflicts,
        simplex: Simplex,
        values: Whole,
        absent: Ints,
        floor: int,
        known: list[Ints],
        seconds_left: Callable[[], float],
    ) -> None:
        """Looks only for allocations worth more than `floor`, and starts from the `known` ones."""
        self._conflicts, self._simplex, self._seconds_left = conflicts, simplex, seconds_left
        free, values = values >= 0, np.maximum(values, 0)
        self.scale, self.nodes, self.work = int(values.max()) or 1, 1, 0
        floats, goods = (values / self.scale).astype(float), len(conflicts.supply)

        simplex.revalue(floats)
        shares, bids = np.zeros(len(floats)), np.flatnonzero(free)
        shares[bids], prices = simplex.solve(bids[:0], bids, seconds_left())
        net = floats - conflicts.lots @ prices[:goods]
        utility = conflicts.utility(net * free)
        bound = prices[:goods] @ conflicts.supply + utility.sum()
        self.root = Root(shares, prices, bound)

        # The roundings of each utility and of their sum, and more for the LP's tolerances.
        bidders, longest = len(utility), np.diff(conflicts.lots.indptr).max()
        margin = 2.0**-52 * ((longest + 4) * bidders + (goods + bidders + 2_000) * (bound + 1))
        self._unit = math.gcd(floor, *values.tolist()) / self.scale or 1.0
        self.settled = self._unit > 16 * margin
        step = self._unit - 2 * margin if self.settled else 16 * margin
        best = np.full(len(absent), floor / self.scale)
        won: list[Ints] = [bids[:0]] * len(absent)
        self.record = record = Record(conflicts.bidder, floats, absent, best, won, margin, step)

        regret = np.where(free, utility[conflicts.owner] - net, np.inf)
        self._ranking = np.lexsort((-shares, regret.round(12)))[: len(bids)]
        self._width = 200 + 3 * np.count_nonzero(shares)
        for start in [*known, floats.argmax(keepdims=True)]:
            record.offer(start)
        record.found.clear()
        for start in [bids[:0], *record.won[: bool(known)]]:
            record.offer(conflicts.greedy(np.append(start, self._ranking[: self._width])))
        self._ceilings = bound - regret
        if bound >= record.best.min() + step and len(bids := np.sort(self._hopeful())):
            large = conflicts.only(bids).ceilings_of_large_bids(floats[bids])
            self._ceilings[bids] = np.minimum(self._ceilings[bids], large)
        self._tree: Tree | None = None
        self._plant()

    @property
    def bound(self) -> float:
        """Of what is not yet searched; minus infinity at the end."""
        if self._tree is None:
            return -math.inf
        return self._tree.bound if self._complete else self.root.bound

    def run(self, *, nodes: float = math.inf, work: float = math.inf) -> bool:
        """Searches until these totals are reached, and says whether it came to the end."""
        # On matrices this small, the threads of BLAS only wait for each other.
        with _blas().limit(limits=1):
            while (tree := self._tree) and self.nodes < nodes and self.work < work:
                if tree.bound > -math.inf and (self._complete or tree.nodes < _KERNEL_NODES):
                    before = tree.nodes, tree.work
                    tree.advance(nodes - self.nodes, self._seconds_left)
                    self.nodes += tree.nodes - before[0]
                    self.work += tree.work - before[1]
                elif self._complete:
                    break
                else:
                    self._width *= 3
                    self._plant()
        return self.bound == -math.inf

    def leaves(self, economy: int) -> list[Leaf]:
        """Those that may hold the economy's best allocation, or one as good."""
        least = self.record.best[economy] - self.record.margin
        return [leaf for leaf in self.record.leaves if leaf.bounds[economy] >= least]

    def parts(self) -> list[Ints]:
        """The hopeful bids in groups that do not compete. All that the LP settles make one."""
        bids = np.sort(self._hopeful())
        labels, shares = self._conflicts.only(bids).components(), self.root.shares[bids]
        labels[~np.isin(labels, labels[abs(shares - shares.round()) > 1e-6])] = -1
        return [bids[labels == label] for label in np.unique(labels)]

    def hand_over(self, solver: Solver, max_nodes: int, plain: bool) -> bool:
        """Lets the MILP solver try, and says whether it ended the search.

        Its best allocation must stay the best when every departure from it earns a small bonus.
        Those that then overtake it are too close to call, and are left for exact arithmetic.
        """
        record, bids = self.record, np.sort(self._hopeful())
        own, values = self._conflicts.only(bids), record.values[bids]
        no_prices = np.zeros(len(own.supply))
        solve = partial(solver.maximise, max_nodes=max_nodes, plain=plain)
        milp = Milp(values, own.rows, row_upper=own.limits)
        best = solution = solve(milp, start=np.isin(bids, record.won[0]).astype(float))
        record.offer(bids[best.x > 0])
        if best.proved and self.settled and self._unit > _SOLVER_RESOLUTION:
            record.leaves, self._tree = [Leaf(bids[:0], bids, no_prices, np.array([np.inf]))], None
            return True

        favoured = values + 2 * _SOLVER_RESOLUTION * (1 - 2 * best.x)
        milp = replace(milp, objective=favoured)
        leaves: list[Leaf] = []
        while solution.proved and len(leaves) < _SOLVER_TIES:
            record.offer(won := bids[solution.x > 0])
            leaves.append(Leaf(won, bids[:0], no_prices, np.array([values @ solution.x])))
            if solution is not best:
                # Every allocation but this one keeps to the new row.
                rows = sparse.vstack([milp.rows, sparse.csr_array([2 * solution.x - 1])])
                milp = Milp(favoured, rows, row_upper=np.append(milp.row_upper, len(won) - 1))
            solution = solve(milp, start=best.x)
            if solution.proved and solution.value < favoured @ best.x + _SOLVER_RESOLUTION:
                record.leaves, self._tree = leaves, None
                return True
        return False

    def _hopeful(self) -> Ints:
        """The bids that might be in an allocation as good as the best, the most promising first."""
        return self._ranking[self._ceilings[self._ranking] >= self.record.least]

    def _plant(self) -> None:
        """Starts a tree. Of many bids it takes only a kernel, whose allocations rule out others."""
        bids, record = self._hopeful(), self.record
        tight = self.root.bound < record.best.min() + record.step
        self._complete = tight or len(bids) <= 3 * self._width
        bids = np.sort(bids if self._complete else bids[: self._width])
        record.leaves.clear()
        self._tree = None
        if len(bids):
            self._tree = Tree(self._conflicts, bids, self.root, self._simplex, record)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
