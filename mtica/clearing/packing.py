"""Exact winner determination over one list of bids, for any values, reusing earlier work."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mtica.allocation.solver import Solver
from mtica.clearing.amounts import Whole, whole_product
from mtica.clearing.conflicts import Conflicts
from mtica.clearing.relaxations import Simplex
from mtica.clearing.search import Search
from mtica.clearing.tree import Leaf
from mtica.market import Floats, Ints

_EVERYONE = np.array([-1])
# The work after which a search is looked at for independent parts.
_SHORT = 1_000
# The work after which the MILP solver gets its first turns, and its nodes: without and with cuts.
_TURNS = (15_000, 50_000), (80_000, 200)
# Economies share a tree if the first took this many nodes. It goes below the best welfare by at
# most this fraction of the gap above it.
_SHARED_NODES, _SHARED_DEPTH = 1_500, 0.6


class Best(NamedTuple):
    """The bids of the best allocation, and all that might be in one as good."""

    won: Ints
    contenders: Ints


class Estimate(NamedTuple):
    """The best allocation found, a bound unless it is proved, and the LP's prices, [goods]."""

    won: Ints
    bound: float | None
    prices: Floats


class Packing:
    """Finds the best allocation for whole values of any size; a negative one cannot win.

    Later solves start from the LP's basis and the allocations of earlier ones. Each raises
    `SolverError` at the solver's time limit, and calls `pulse` often until then.
    """

    def __init__(
        self, conflicts: Conflicts, solver: Solver, pulse: Callable[[], object] = lambda: None
    ) -> None:
        self.conflicts, self._solver, self._pulse = conflicts, solver, pulse
        self._simplex = Simplex(conflicts)
        self._found: list[Ints] = []
        self._first: Search | None = None
        self._deadline, self._turn, self._solver_won = math.inf, 0, False

    def best(self, values: Whole, floor: int = 0) -> Best:
        """The best allocation, if it is worth more than `floor`; otherwise any."""
        if not (values >= 0).any():
            return Best(_EVERYONE[:0], _EVERYONE[:0])
        return self._finish(values, self._start(values, floor), floor)

    def estimate(self, values: Whole, max_nodes: int | None) -> Estimate:
        """The best allocation that so many nodes find."""
        if not (values >= 0).any():
            return Estimate(_EVERYONE[:0], None, np.zeros(len(self.conflicts.supply)))
        self._simplex.hasty = max_nodes is not None
        search = self._start(values)
        prices = search.root.prices[: len(self.conflicts.supply)] * search.scale
        if max_nodes is None:
            return Estimate(self._finish(values, search).won, None, prices)
        bound = None if search.run(nodes=max_nodes) else search.bound * search.scale
        if len(won := search.record.won[0]):
            self._found.append(won)
        return Estimate(won, bound, prices)

    def better(self, values: Whole, than: int) -> list[Ints]:
        """Some allocations that are worth more; none only if there is none."""
        positive = values > 0

        def known() -> list[Ints]:
            gaining = (bids[positive[bids]] for bids in self._found)
            return [bids for bids in gaining if values[bids].sum() > than]

        if not (better := known()):
            self.best(values, than)
        return better or known()

    def without_each(self, values: Whole, bidders: Ints) -> Iterator[tuple[int, Ints]]:
        """The best allocation without each bidder, in any order, at the first solve's values."""

        def without(bidder: int) -> Whole:
            return np.where(self.conflicts.bidder == bidder, -1, values)

        waiting = dict.fromkeys(bidders.tolist())
        if self._first and self._first.nodes >= _SHARED_NODES and len(bidders) > 2:
            shared, floor = self._share(values, bidders, self._first)
            record = shared.record
            for economy, bidder in enumerate(bidders.tolist()):
                ended = shared.bound < record.best[economy] - record.margin
                if ended and values[record.won[economy]].sum() > floor:
                    del waiting[bidder]
                    yield bidder, self._settle(without(bidder), shared, economy)
        for bidder in waiting:
            yield bidder, self.best(without(bidder)).won

    def _share(self, values: Whole, bidders: Ints, first: Search) -> tuple[Search, int]:
        """Searches the economies in one tree for as long as that is likely to be cheaper.

        Where the LP's bound is loose, leaving out one bidder hardly changes the tree.
        """
        best = first.record.best[0]
        floor = _whole(max(best - _SHARED_DEPTH * (first.root.bound - best), 0), first.scale)
        search, waiting = self._start(values, floor, bidders), len(bidders)
        while waiting > 1 and search.nodes < first.nodes * min(len(bidders) / 2, 4 * waiting):
            self._wind_clock()
            if search.run(nodes=search.nodes + first.nodes // 4 + 1):
                break
            waiting = int((search.record.best <= search.bound).sum())
        self._found += search.record.found
        return search, floor

    def _start(self, values: Whole, floor: int = 0, absent: Ints = _EVERYONE) -> Search:
        self._wind_clock()
        known = self._found
        if len(known) > (most := 4 * len(absent)):
            floats = (np.maximum(values, 0) / (values.max() or 1)).astype(float)
            starts = np.cumsum([0, *map(len, known[:-1])])
            worth = np.add.reduceat(floats[np.concatenate(known)], starts)
            known = [known[index] for index in np.argsort(-worth, kind="stable")[:most]]
        problem = self.conflicts, self._simplex, values
        search = Search(*problem, absent, floor, known, self._seconds_left)
        self._first = self._first or search
        return search

    def _finish(self, values: Whole, search: Search, floor: int = 0) -> Best:
        if not search.run(work=_SHORT) and len(parts := search.parts()) > 2:
            answers = [self._part(self.conflicts.only(bids)).best(values[bids]) for bids in parts]
            won, contenders = (
                np.concatenate([bids[chosen] for bids, chosen in zip(parts, each, strict=True)])
                for each in zip(*answers, strict=True)
            )
        else:
            self._take_turns(search)
            won = self._settle(values, search, 0, floor)
            close = [bids for leaf in search.leaves(0) for bids in (leaf.accepted, leaf.free)]
            contenders = np.unique(np.concatenate([won, *close]))
        self._found += [bids for bids in (*search.record.found[-20:-1], won) if len(bids)]
        return Best(np.sort(won), contenders)

    def _take_turns(self, search: Search) -> None:
        """Ends the search. It is not always quicker than the MILP solver, so they take turns.

        The next solve skips the turns that were of no use, and goes early to one that was.
        """
        while True:
            level, cuts = divmod(self._turn, 2)
            work, nodes = (4**level * amount for amount in _TURNS[cuts])
            if search.run(work=_SHORT if self._solver_won else work):
                return
            # Branching alone, the solver beats the simplex method here, but not splitting.
            if cuts or self._solver_won or search.work >= 5 * search.nodes:
                self._solver_won = search.hand_over(self._solver, nodes, plain=not cuts)
                if self._solver_won:
                    return
            self._turn += 1

    def _settle(self, values: Whole, search: Search, economy: int, floor: int = 0) -> Ints:
        """The economy's best allocation, of those that floats could not tell apart."""
        won = search.record.won[economy]
        for leaf in [] if search.settled else search.leaves(economy):
            to_beat = max(floor, values[won].sum())
            room = leaf.bounds[economy] - to_beat / search.scale
            found = np.append(leaf.accepted, self._magnify(values, search, leaf, room, to_beat))
            if values[found].sum() > to_beat:
                won = found
        return won

    def _magnify(
        self, values: Whole, search: Search, leaf: Leaf, room: float, to_beat: int
    ) -> Ints:
        """The free bids of the leaf's best allocation, if that is worth more than `to_beat`.

        Such an allocation is within `room` of the bound, so it uses up every resource with a
        higher price. The excess of those prices can be taken out of the bids, in whole numbers,
        without changing which is best. That leaves the same problem with many digits fewer.
        """
        conflicts, free = self.conflicts, leaf.free[values[leaf.free] > 0]
        if not len(free):
            return free
        left = conflicts.supply - conflicts.lots[leaf.accepted].sum(axis=0)
        part = Conflicts(conflicts.bidder[free], conflicts.lots[free], left)
        if not part.scarce.any():
            return free
        utility = part.utility(search.record.values[free] - part.lots @ leaf.prices)
        excess = np.append(leaf.prices, utility) - max(room, 0) - 4 * search.record.margin
        taken = np.array([_whole(price, search.scale) for price in excess.clip(min=0)], object)
        floor = to_beat - values[leaf.accepted].sum() - taken @ part.limits.astype(int)
        rest = values[free] - whole_product(part.uses, taken)
        return free[self._part(part).best(rest, max(floor, 0)).won]

    def _part(self, conflicts: Conflicts) -> "Packing":
        return Packing(conflicts, self._solver, pulse=self._seconds_left)

    def _wind_clock(self) -> None:
        self._deadline = time.monotonic() + self._solver.time_limit

    def _seconds_left(self) -> float:
        self._pulse()
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self._solver.timed_out("the search for the best allocation")
        return left


def _whole(fraction: float, scale: int) -> int:
    """Rounded down; the scale may be past the range of floats."""
    return int(fraction * 2**60) * scale >> 60
