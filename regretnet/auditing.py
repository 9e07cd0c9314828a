"""Measures the revenue and the incentives of any auction that is given as a function.

A search can only bound regret from below, and weak searches understate it by an order of magnitude.
So discrete types are enumerated, and continuous ones are searched at finer and finer resolution
until the estimate stops rising. Nothing here is shared with the search used in training.
"""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from regretnet.distributions import Discrete
from regretnet.errors import RegretNetError
from regretnet.misreports import Cases, Search
from regretnet.outcomes import evaluate
from regretnet.sampling import Axes, midpoints, quantiles, support, support_size
from regretnet.setting import Auction, Setting

_MAX_ENUMERATED_PROFILES = 2**20
_MAX_ENUMERATED_LIES = 2**27
_REVENUE_REPLICATES = 8
_SETTLED_RISE = 0.03
_ROUNDING = 1e-6  # Regret below this share of the top value is float32 noise.


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean, its standard error (zero when enumerated), and the largest single case."""

    mean: float
    error: float
    largest: float


@dataclasses.dataclass(frozen=True)
class Audit:
    """What an audit found. All but revenue is per bidder; under BIC, regret and IR are interim.

    Attributes:
        revenue: The sum of payments under truthful reports.
        regret: The gain of the best misreport whose payment the true budget covers. Under BIC it
            must cover the interim payment, which permits more lies than covering each payment.
        conditional_regret: The same, when budgets cannot be overstated.
        ir_violation: How far the payment exceeds the value received.
        budget_violation: How far the payment exceeds the budget, at each profile.
        refinement: For each round of the search, its grid's size and the mean regret so far.
        exhaustive: Whether every possible misreport was tried.
        settled: Whether the search was exhaustive or its last round added under 3%.
    """

    revenue: Estimate
    regret: Estimate
    conditional_regret: Estimate
    ir_violation: Estimate
    budget_violation: Estimate
    refinement: tuple[tuple[int, float], ...]
    exhaustive: bool
    settled: bool


class _Tally(NamedTuple):
    """Amounts `[groups, cases]`, whose groups are independent unless all cases were enumerated."""

    amounts: np.ndarray
    weights: np.ndarray
    enumerated: bool


def audit(
    auction: Auction,
    setting: Setting,
    *,
    seed: int = 0,
    types: int = 2048,
    min_rounds: int = 3,
    max_rounds: int = 5,
) -> Audit:
    """Audits an auction on fresh profiles, which depend only on the setting and the seed.

    Args:
        auction: A function from `values[batch, bidders, items]` and `budgets[batch, bidders]`
            to `allocation[batch, bidders, items]` and `payments[batch, bidders]`.
        setting: The distribution of types and the notion of incentives.
        seed: Picks the profiles and the candidate misreports.
        types: About how many true types of each bidder are examined when there are too many to
            enumerate. Under BIC, where each costs a whole quadrature, it is a sixteenth of this.
        min_rounds: The fewest rounds of refinement. Each has four times the last one's grid.
        max_rounds: The most, after which the search ends even if it has not settled.
    """
    if seed < 0 or types < 64 or not 2 <= min_rounds <= max_rounds <= 7:
        raise RegretNetError(
            f"An audit needs seed >= 0, types >= 64 and 2 <= min_rounds <= max_rounds <= 7, "
            f"not {seed}, {types}, {min_rounds} and {max_rounds}."
        )
    profile_rng, *bidder_rngs = np.random.default_rng(seed).spawn(1 + setting.bidders)
    revenue, ex_post_ir, overspending = _truthful_play(auction, setting, profile_rng)
    searches = [
        Search(auction, setting, bidder, _draw_cases(setting, bidder, types, rng), rng)
        for bidder, rng in enumerate(bidder_rngs)
    ]

    def per_bidder(amounts: Iterator[np.ndarray]) -> Estimate:
        tallies = zip(amounts, (search.cases for search in searches), strict=True)
        return _estimate([_Tally(found, c.weights, c.enumerated) for found, c in tallies])

    refinement: list[tuple[int, float]] = []
    for level in range(max_rounds):
        grid_size = max([search.refine(level) for search in searches])
        regret = per_bidder(search.regret for search in searches)
        tolerance = _SETTLED_RISE * regret.mean + _ROUNDING * setting.top_value
        settled = setting.discrete or (
            level + 1 >= min_rounds and regret.mean - refinement[-1][1] <= tolerance
        )
        refinement.append((grid_size, regret.mean))
        if settled:
            break

    interim_ir = per_bidder(np.maximum(-search.truthful, 0) for search in searches)
    return Audit(
        revenue=revenue,
        regret=regret,
        conditional_regret=per_bidder(search.conditional_regret for search in searches),
        ir_violation=interim_ir if setting.interim else ex_post_ir,
        budget_violation=overspending,
        refinement=tuple(refinement),
        exhaustive=setting.discrete and all(search.cases.all_opponents for search in searches),
        settled=settled,
    )


def _truthful_play(
    auction: Auction, setting: Setting, rng: np.random.Generator
) -> tuple[Estimate, Estimate, Estimate]:
    """Revenue, ex post IR violation and budget violation."""
    axes = setting.profile_axes
    enumerated = support_size(axes) <= _MAX_ENUMERATED_PROFILES
    if enumerated:
        points, weights = support(axes)
    else:
        points, weights = _draw(axes, _REVENUE_REPLICATES, 2**15, rng)
    profiles = points.reshape(-1, setting.bidders, setting.items + 1)
    allocation, payments = evaluate(auction, profiles)
    _check_feasible(allocation, setting)
    weights = np.atleast_2d(weights)

    def estimate(amounts: np.ndarray) -> Estimate:
        columns = amounts.reshape(len(profiles), -1).T
        tally = _Tally(columns.mean(0).reshape(weights.shape), weights, enumerated)
        return dataclasses.replace(_estimate([tally]), largest=float(columns.max()))

    received = (profiles[..., :-1] * allocation).sum(-1)
    return (
        estimate(payments.sum(1)),
        estimate(np.maximum(payments - received, 0)),
        estimate(np.maximum(payments - profiles[..., -1], 0)),
    )


def _check_feasible(allocation: np.ndarray, setting: Setting) -> None:
    slack = 1e-5
    if allocation.min() < -slack or allocation.sum(1).max() > setting.units * (1 + slack):
        raise RegretNetError(
            f"The auction must allocate from 0 to {setting.units} of each item, and does not."
        )
    if setting.demand == "unit" and allocation.sum(2).max() > 1 + slack:
        raise RegretNetError("The auction gives a unit-demand bidder more than one unit.")


def _draw_cases(setting: Setting, bidder: int, count: int, rng: np.random.Generator) -> Cases:
    own, opposing = setting.axes(bidder), setting.opposing_axes(bidder)
    own_size, opposing_size = support_size(own), support_size(opposing)
    if setting.interim or not opposing:
        # All true types face the same opponents: nobody, or the nodes of one quadrature.
        all_opponents = opposing_size <= 4096
        nodes, node_weights = midpoints(opposing, 4096 if all_opponents else 800)
        if enumerated := all(isinstance(axis, Discrete) for axis in own):
            types, weights = (part[None] for part in support(own))
        else:
            types, weights = _draw(own, 4, count // (64 if opposing else 4), rng)
        return Cases(types, weights, nodes[None], node_weights, enumerated, all_opponents)

    if enumerated := opposing_size * own_size**2 <= _MAX_ENUMERATED_LIES:
        (points, masses), (opponents, odds) = support(own), support(opposing)
        types, weights = np.tile(points, (len(opponents), 1, 1)), np.outer(odds, masses)
    else:
        # Regret varies most with the opponents, but each of their profiles costs a whole grid.
        groups = count // 8
        opponents = _draw(opposing, 1, groups, rng)[0][0]
        types, weights = _draw(own, groups, 8, rng)
    return Cases(types, weights, opponents[:, None], np.ones(1), enumerated, all_opponents=True)


def _draw(
    axes: Axes, groups: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Independent shifts of one Sobol set, `[groups, count, axes]`, and their weights."""
    base = qmc.Sobol(len(axes), rng=rng).random_base2((count - 1).bit_length())[:count]
    levels = (base + rng.random((groups, 1, len(axes)))) % 1
    return np.asarray(quantiles(axes, levels)), np.full((groups, count), 1 / (groups * count))


def _estimate(tallies: list[_Tally]) -> Estimate:
    """The mean of independent tallies."""
    means = [(tally.amounts * tally.weights).sum() for tally in tallies]
    variances = [
        tally.amounts.mean(1).var(ddof=1) / len(tally.amounts)
        for tally in tallies
        if not tally.enumerated
    ]
    return Estimate(
        mean=float(np.mean(means)),
        error=float(np.sqrt(sum(variances)) / len(tallies)),
        largest=float(max(tally.amounts.max() for tally in tallies)),
    )
