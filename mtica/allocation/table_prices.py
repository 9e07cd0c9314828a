"""The Lagrangian dual of a table problem: prices for the goods, and the bound that they give.

A *plan* is a bidder's promise to miss at most so many groups, in return for that level's factor.
Factors do not rise with the level, so a bundle's value is that of the best plan that it keeps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mtica.allocation.table_problem import TableProblem
from mtica.allocation.table_shortlist import Shortlist
from mtica.market import Floats, Ints

# The first and the last temperature, as fractions of the bound; and the decrease, in temperatures,
# that a stage may leave undone.
_FINE, _ROUGH = (2e-3, 2e-6, 0.3), (6e-4, 4e-5, 6.0)
_COOLING = 4.0
_MAX_STAGES = 60
_NEWTON_STEPS = 8
# Of more options than these in a group, only a shortlist is priced in each step.
_ALL_OPTIONS = 800
# In temperatures: how far a step aims to move a price, and how far a stage may move a cost.
_STEP_RADIUS = 8.0
_STAGE_RADIUS = 120.0


@dataclass(frozen=True, eq=False)
class Plans:
    """Every plan that a laxer one does not beat, ordered by bidder.

    Attributes:
        bidder: [plans].
        may_miss: [plans].
        worth: [plans, groups, options]; hugely negative for option 0 and those not allowed.
    """

    bidder: Ints
    may_miss: Ints
    worth: Floats

    @classmethod
    def of(cls, problem: TableProblem) -> Self:
        groups, levels = problem.table.shape[1], problem.factor.shape[1]
        bidder, level = np.nonzero(np.diff(problem.factor, append=-1) < 0)
        worth = np.where(problem.allowed, problem.table, 0).astype(float)[bidder]
        worth *= problem.factor[bidder, level, None, None]
        # Finite, so that it can be subtracted again; no plan can make up for it.
        worth[~problem.allowed[bidder]] = -4 * (worth.max(axis=(0, 2)).sum() or 1.0)
        return cls(bidder, np.where(level < levels - 1, level.clip(max=groups), groups), worth)

    @cached_property
    def first(self) -> Ints:
        """Each bidder's first plan."""
        return np.flatnonzero(np.diff(self.bidder, prepend=-1))


@dataclass(frozen=True, eq=False)
class Dual:
    """What bidders would do at given prices, [groups, width].

    An allocation's welfare is at most `bound` less the losses of its plans and options.
    """

    problem: TableProblem
    plans: Plans
    prices: Floats

    @classmethod
    def of(cls, problem: TableProblem, prices: Floats) -> Self:
        return cls(problem, Plans.of(problem), prices)

    @cached_property
    def net(self) -> Floats:
        """Worth less cost, [plans, groups, options]."""
        return self.plans.worth - np.einsum("rok,rk->ro", self.problem.options, self.prices)

    @cached_property
    def gain(self) -> Floats:
        """The best net worth of covering a group, [plans, groups]."""
        return self.net.max(axis=-1)

    @cached_property
    def saving(self) -> Floats:
        """What each plan saves in the groups that it chooses to miss, [plans, groups]."""
        saving = (-self.gain).clip(min=0)
        rank = np.argsort(np.argsort(-saving, axis=1, kind="stable"), axis=1)
        return saving * (rank < self.plans.may_miss[:, None])

    @cached_property
    def utility(self) -> Floats:
        """[plans]."""
        return (self.gain + self.saving).sum(axis=1)

    @cached_property
    def best_utility(self) -> Floats:
        """[bidders]."""
        return np.maximum.reduceat(self.utility, self.plans.first)

    @cached_property
    def bound(self) -> float:
        return float(self.best_utility.sum() + (self.prices * self.problem.group_supply).sum())

    @cached_property
    def plan_loss(self) -> Floats:
        """[plans]."""
        return self.best_utility[self.plans.bidder] - self.utility

    @cached_property
    def option_loss(self) -> Floats:
        """The least that an option loses within its plan, [plans, groups, options]."""
        next_saving = (-self.gain - self.saving).max(axis=1, keepdims=True, initial=0)
        best = self.gain + (self.saving - next_saving).clip(min=0)
        return best[..., None] - self.net


def minimise_dual(problem: TableProblem) -> Dual:
    """Nearly optimal prices, and what the bidders would do at them."""
    dual = shortlisted_dual(problem)
    return dual if dual.problem is problem else Dual.of(problem, dual.prices)


def shortlisted_dual(problem: TableProblem, *, rough: bool = False) -> Dual:
    """As `minimise_dual`, but the dual of a large problem holds only the options that matter.

    It uses Newton's method on a softmax of the choices, as that cools. `rough` prices guide a
    search as well as the best ones, but their bound is looser.
    """
    supply, (first, last, tolerance) = problem.group_supply, _ROUGH if rough else _FINE
    shortlist = Shortlist(problem) if problem.table.shape[-1] > _ALL_OPTIONS else None
    most = np.max(problem.table, axis=-1, where=problem.allowed, initial=0)
    top = (problem.factor[:, :1] * most).max(axis=0)
    lot_price = (top + 1e-3 * top.max()) / supply.sum(axis=1).clip(min=1)
    prices = np.broadcast_to(lot_price[:, None], supply.shape)
    best = dual = Dual.of(shortlist.widened(prices) if shortlist else problem, prices)
    if not top.any():
        return best
    temperature, previous = first * dual.bound, None
    for _ in range(_MAX_STAGES):
        prices, converged = _Smoothed(dual, temperature).minimise(tolerance)
        cold, ahead = converged and temperature <= last * best.bound, prices
        # The minimiser is nearly linear in the temperature.
        if converged and not cold and previous is not None:
            ahead = np.maximum(prices + (prices - previous) / _COOLING, prices / _COOLING)
        dual = replace(dual, prices=ahead)
        if shortlist:
            listed, dual = dual, Dual.of(shortlist.widened(ahead), ahead)
            converged &= dual.bound - listed.bound < len(supply) * temperature
        best = min(best, dual, key=lambda each: each.bound)
        if converged and cold:
            break
        if converged:
            temperature, previous = temperature / _COOLING, prices
    return best


class _Smoothed:
    """The dual with soft maxima and a log barrier, in units of the temperature.

    Exponentials are taken once, at the centre's prices. Other prices only rescale the options,
    so an evaluation is one matrix product.
    """

    def __init__(self, centre: Dual, temperature: float) -> None:
        self.temperature, self.centre = temperature, centre.prices / temperature
        self.supply = centre.problem.group_supply.clip(min=1e-3)
        self.options = centre.problem.options.astype(float)
        self.plans = centre.plans
        self.gain = centre.gain / temperature
        exponent = (centre.net - centre.gain[..., None]) / temperature
        self.kernel = np.exp(exponent.clip(min=-3 * _STAGE_RADIUS, out=exponent), out=exponent)
        self.kernel = self.kernel.swapaxes(0, 1)
        self.moments = np.concatenate([np.ones_like(self.options[..., :1]), self.options], axis=-1)

    def minimise(self, tolerance: float) -> tuple[Floats, bool]:
        """Better prices, and whether they are close to the minimum."""
        prices = self.centre
        value, gradient, hessian = self.evaluate(prices)
        for _ in range(_NEWTON_STEPS):
            # Far from a tie the function is linear, and an undamped step would be endless.
            damping = np.diag(abs(gradient) / _STEP_RADIUS)
            step = -np.linalg.solve(hessian + damping, gradient)
            decrease = -gradient @ step
            if decrease < tolerance:
                return prices * self.temperature, True
            for length in 0.4 ** np.arange(8):
                trial = np.maximum(prices + length * step.reshape(prices.shape), prices / 4)
                if abs(self.options @ (trial - self.centre)[..., None]).max() > _STAGE_RADIUS:
                    continue
                result = self.evaluate(trial)
                if result[0] < value:
                    prices, (value, gradient, hessian) = trial, result
                    break
            else:
                break
        return prices * self.temperature, False

    def evaluate(self, prices: Floats) -> tuple[float, Floats, Floats]:
        """The value, gradient and Hessian; the last as if a plan missed groups independently."""
        bidder, first = self.plans.bidder, self.plans.first
        rescale = np.exp(self.options @ (self.centre - prices)[..., None])
        sums = self.kernel @ (rescale * self.moments)
        total, lots = sums[..., 0], sums[..., 1:] / sums[..., :1]
        gain = self.gain + np.log(total).T
        log_misses, covered = _soft_misses(-gain, self.plans.may_miss)
        utility = gain.sum(axis=1) + log_misses
        best_utility = np.logaddexp.reduceat(utility, first)
        chance = np.exp(utility - best_utility[bidder])

        demand = covered.T[..., None] * lots
        flat = demand.swapaxes(0, 1).reshape(len(bidder), -1)
        mean = np.add.reduceat(chance[:, None] * flat, first)
        spread = np.sqrt(chance[:, None]) * (flat - mean[bidder])
        hessian = spread.T @ spread + np.diag(prices.ravel() ** -2)
        taken = ((chance * covered.T / total)[:, None] @ self.kernel).mT * rescale
        within = self.options.mT @ (taken * self.options) - demand.mT @ (chance[:, None] * demand)
        group = np.arange(len(prices))
        hessian.reshape(*prices.shape, *prices.shape)[group, :, group] += within

        value = best_utility.sum() + (prices * self.supply - np.log(prices)).sum()
        return value, (self.supply - 1 / prices).ravel() - mean.sum(axis=0), hessian


def _soft_misses(saving: Floats, may_miss: Ints) -> tuple[Floats, Floats]:
    """Softmax over the sets of groups that a plan may miss.

    Returns:
        The soft maximum of the savings, [plans], and the chance of covering each group.
    """
    total, missed = np.zeros(len(saving)), np.full(saving.shape, -np.inf)
    for limit in set(may_miss.tolist()) - {0}:
        rows = np.flatnonzero(may_miss == limit)
        total[rows], missed[rows] = _at_most(limit, saving[rows])
    return total, -np.expm1(missed.clip(max=0))


def _at_most(limit: int, saving: Floats) -> tuple[Floats, Floats]:
    """The soft maximum over sets of at most so many groups, and each group's log chance."""
    if limit >= saving.shape[1]:
        free = np.logaddexp(0, saving)
        return free.sum(axis=1), saving - free
    if limit == 1:
        top = saving.max(axis=1, initial=0)
        total = top + np.log(np.exp(-top) + np.exp(saving - top[:, None]).sum(axis=1))
        return total, saving - total[:, None]
    before = _log_subset_sums(saving, limit)
    after = _log_subset_sums(saving[:, ::-1], limit - 1)[..., -2::-1]
    others = before[:limit, :, :-1] + np.logaddexp.accumulate(after)[::-1]
    total = np.logaddexp.reduce(before[..., -1])
    return total, saving + np.logaddexp.reduce(others) - total[:, None]


def _log_subset_sums(terms: Floats, largest: int) -> Floats:
    """[size, rows, n]: the soft maximum of the sums of `size` of a row's first n terms."""
    sums = np.full((largest + 1, len(terms), terms.shape[1] + 1), -np.inf)
    sums[0] = 0
    for size in range(largest):
        sums[size + 1, :, 1:] = np.logaddexp.accumulate(terms + sums[size, :, :-1], axis=1)
    return sums
