"""Exact winner determination over bids, of which each bidder wins at most one.

Most instances yield to a few warm-started LPs, in less time than a MILP solver takes to start.
What they leave undecided goes to the solver.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import highspy
import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Ints, Mask

# Values are counted in whole units, at most this many to the largest bid. That hides the rounding
# errors of a change of currency, which would otherwise decide ties.
_FINEST_UNITS = 2**44
_MAX_DENOMINATOR = 2**20
# Fractions of the largest bid: the least gain that counts, and the size below which bids are
# settled again among themselves.
_RESOLUTION = 1e-12
_SMALL = 1e-4
_LARGEST_LP_COST = 1e6
_MAX_LPS = 200


@dataclass(frozen=True, eq=False)
class Bids:
    """Bids ordered by bidder, each with a positive value and a bundle within the supply.

    Attributes:
        bidder: [bids].
        bundles: [bids, goods].
        values: [bids].
        supply: [goods].
    """

    bidder: Ints
    bundles: Counts
    values: Floats
    supply: Ints

    def only(self, kept: Mask) -> Self:
        return type(self)(self.bidder[kept], self.bundles[kept], self.values[kept], self.supply)

    @cached_property
    def first(self) -> Ints:
        """Each bidder's first bid."""
        return np.flatnonzero(np.diff(self.bidder, prepend=-1))

    @cached_property
    def owner(self) -> Ints:
        """As `bidder`, but numbered without gaps."""
        return np.unique(self.bidder, return_inverse=True)[1]

    @cached_property
    def lots(self) -> sparse.csr_array:
        return sparse.csr_array(self.bundles, dtype=float)

    @cached_property
    def rows(self) -> sparse.csc_array:
        """What each bid uses up, [goods + bidders, bids]: its lots, and its bidder's one win."""
        ends = np.arange(len(self.owner) + 1)
        wins = sparse.csr_array((np.ones(len(self.owner)), self.owner, ends))
        return sparse.hstack([self.lots, wins], format="csr").T

    @cached_property
    def limits(self) -> Floats:
        return np.append(self.supply, np.ones(len(self.first)))

    def fit_beside(self, won: Mask) -> Mask:
        """The bids that could each be accepted as well."""
        busy = np.logical_or.reduceat(won, self.first)[self.owner]
        left = self.supply - self.bundles[won].sum(axis=0)
        too_many = self.lots.data > left[self.lots.indices]
        return ~busy & ~np.logical_or.reduceat(too_many, self.lots.indptr[:-1])


def best_packing(bids: Bids, solver: Solver, start: Mask) -> Mask:
    """The bids to accept, [bids]: the feasible `start` unless something is better.

    Raises:
        SolverError: If that cannot be proved.
    """
    if not bids.values.size:
        return start
    whole = replace(bids, values=_whole_units(bids.values))
    step = max(1.0, _RESOLUTION * whole.values.max())
    top = np.arange(len(start)) == whole.values.argmax()
    won = max(start, top, key=whole.values.__matmul__).copy()

    kept = won | (_ceilings_of_large_bids(whole) >= whole.values @ won + step)
    won[kept], undecided = _branch(whole.only(kept), won[kept], step, solver.time_limit)
    if undecided.any():
        kept[kept] = undecided | won[kept]
        rest = whole.only(kept)
        milp = Milp(rest.values, rest.rows, row_upper=rest.limits)
        solution = solver.maximise(milp, start=won[kept].astype(float), plain=True)
        if not solution.proved:
            raise SolverError(f"{solver.name} could not prove the best allocation of the reports")
        won[kept] = solution.x > 0

    small = bids.values < _SMALL * bids.values.max()
    left = bids.supply - bids.bundles[won & ~small].sum(axis=0)
    small &= bids.fit_beside(won & ~small)
    won[small] = best_packing(replace(bids.only(small), supply=left), solver, won[small])
    return won


def _whole_units(values: Floats) -> Floats:
    """The values in their common unit if they have one, as round prices do, else in a tiny one."""
    ratios, units = values / values.max(), 1
    while units <= _MAX_DENOMINATOR:
        scaled = ratios * units
        broken = abs(scaled - scaled.round()) > 1e-14 * scaled
        if not broken.any():
            return scaled.round()
        fraction = Fraction(ratios[broken.argmax()]).limit_denominator(_MAX_DENOMINATOR)
        if units % fraction.denominator == 0:
            break
        units = math.lcm(units, fraction.denominator)
    return (ratios * _FINEST_UNITS).round()


def _ceilings_of_large_bids(bids: Bids) -> Floats:
    """A bound on the welfare with each bid accepted, [bids], from the bids that it leaves room for.

    An LP is no help where large bundles exclude each other, as it accepts a little of each.
    """
    ceilings = np.full(len(bids.values), np.inf)
    large = np.flatnonzero(4 * bids.bundles.sum(axis=1) > bids.supply.sum())
    if not large.size:
        return ceilings
    # Two bundles clash if they overlap when one takes each good's first lots and one its last.
    good = np.repeat(np.arange(len(bids.supply)), bids.supply)
    place = np.arange(len(good)) - (np.cumsum(bids.supply) - bids.supply)[good]
    counts = bids.bundles.astype(np.int16)[:, good]
    first_lots = np.packbits(counts > place, axis=1)
    last_lots = np.packbits(counts >= bids.supply[good] - place, axis=1).T.copy()
    for bid in large:
        clash = np.bitwise_or.reduce(first_lots[bid, :, None] & last_lots)
        others = np.maximum.reduceat(bids.values * (clash == 0), bids.first)
        ceilings[bid] = bids.values[bid] + others.sum() - others[bids.owner[bid]]
    return ceilings


def _branch(bids: Bids, won: Mask, step: float, seconds: float) -> tuple[Mask, Mask]:
    """A short branch and bound: the best bids found, and those that could still be in better ones.

    Bounds are recomputed from the LP's prices, so they hold whatever its tolerances.
    """
    relaxation = _Relaxation(bids, seconds)
    sizes, target = bids.bundles.sum(axis=1), bids.values @ won + step
    stack = [(np.zeros_like(won), np.full(len(won), np.inf))]
    for _ in range(_MAX_LPS):
        # A node is the bids accepted so far, and for every other a bound on accepting it too.
        stack = [node for node in stack if node[1].max() >= target]
        if not stack:
            break
        accepted, ceilings = stack.pop()
        free = ceilings >= target
        shares, prices = relaxation.solve(accepted, free)
        net = bids.values - bids.lots @ prices
        utility = np.maximum.reduceat(net * free, bids.first).clip(min=0)
        bound = prices @ bids.supply + net @ accepted + utility.sum()
        # The margin covers the rounding of these sums.
        ceilings = np.minimum(ceilings, bound + net - utility[bids.owner] + step / 8)

        bid = np.where(free, shares * sizes * (shares < 1 - 1e-6), -1).argmax()
        ceilings[bid] = -np.inf
        with_bid = accepted | (np.arange(len(won)) == bid)
        for found in (shares > 1 - 1e-6, with_bid):
            if bids.values @ found >= target and (bids.rows @ found <= bids.limits).all():
                won, target = found, bids.values @ found + step
        stack.append((accepted, ceilings))
        stack.append((with_bid, np.where(bids.fit_beside(with_bid), ceilings, -np.inf)))

    undecided = np.zeros_like(won)
    for accepted, ceilings in stack:
        if ceilings.max() >= target:
            undecided |= accepted | (ceilings >= target)
    return won, undecided


class _Relaxation:
    """The LP in which any share of a bid may be accepted. Each solve starts from the last."""

    def __init__(self, bids: Bids, seconds: float) -> None:
        count, rows = len(bids.values), bids.rows
        self._goods, self._seconds = len(bids.supply), seconds
        self._unit = (bids.values.max() or 1.0) / _LARGEST_LP_COST
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("time_limit", seconds)
        highs.addRows(rows.shape[0], np.full(rows.shape[0], -np.inf), bids.limits, 0, [], [], [])
        columns = rows.nnz, rows.indptr[:-1], rows.indices, rows.data
        highs.addCols(count, -bids.values / self._unit, np.zeros(count), np.ones(count), *columns)

    def solve(self, accepted: Mask, free: Mask) -> tuple[Floats, Floats]:
        """The shares [bids] and the prices [goods]."""
        every = np.arange(len(free), dtype=np.int32)
        lower, upper = accepted.astype(float), (accepted | free).astype(float)
        self._highs.changeColsBounds(len(free), every, lower, upper)
        self._highs.run()
        if self._highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
            raise SolverError(
                f"the best allocation of the reports was not found in {self._seconds:g} s; "
                "raise the solver's time_limit"
            )
        solution = self._highs.getSolution()
        prices = -self._unit * np.array(solution.row_dual[: self._goods])
        return np.array(solution.col_value), prices.clip(min=0)


@dataclass(frozen=True, eq=False)
class Best:
    won: Mask
    contenders: Mask
    bound: float
    proved: bool
    prices: Floats


class Packing:
    """Finds the best allocation of one list of bids, for any values. A negative one cannot win."""

    def __init__(self, bidder: Ints, lots: sparse.csr_array, supply: Ints, solver: Solver) -> None:
        self._bids = Bids(bidder, lots.toarray(), np.ones(len(bidder)), supply)
        self._solver = solver

    @property
    def rows(self) -> sparse.csc_array:
        return self._bids.rows

    def best(self, values: np.ndarray) -> Best:
        won, kept = np.zeros(len(values), bool), values >= 0
        bids = replace(self._bids, values=values.astype(float).clip(min=1e-30)).only(kept)
        won[kept] = best_packing(bids, self._solver, won[kept])
        return Best(
            won,
            won | (kept & np.isin(values, values[won])),
            values[won].sum(),
            True,
            np.zeros(len(bids.supply)),
        )

    def nearly_best(self, values: Ints, max_nodes: int | None) -> Best:
        if not len(values):
            return self.best(values)
        relaxation = _Relaxation(replace(self._bids, values=values), self._solver.time_limit)
        return replace(self.best(values), prices=relaxation.solve(values < 0, values >= 0)[1])

    def better(self, values: np.ndarray, than: Mask) -> list[Mask]:
        won = self.best(values).won
        return [won] if values[won].sum() > values[than].sum() else []
