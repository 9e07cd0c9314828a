"""Measures the revenue and the incentives of any auction that is given as a function.

A search can only bound regret from below, and weak searches understate it by an order of magnitude.
So discrete types are enumerated, and continuous ones are searched at finer and finer resolution
until the estimate stops rising. Nothing here is shared with the search used in training.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regretnet.auditing.probe import Cases, LieSearch, Probe
from regretnet.auditing.searches import SEARCHES, grid
from regretnet.auditing.slopes import differentiate
from regretnet.errors import RegretNetError
from regretnet.problem.outcomes import evaluate
from regretnet.problem.sampling import (
    Axes,
    fresh_profiles,
    midpoints,
    quantiles,
    shifted_sobol,
    support,
    support_size,
)
from regretnet.problem.setting import Auction, Setting

MAX_TYPES = 2**16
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
    searches: Sequence[LieSearch] = SEARCHES,
    progress: Callable[[float], None] | None = None,
) -> Audit:
    """Audits an auction on fresh profiles, which depend only on the setting and the seed.

    Args:
        auction: A function from `values[batch, bidders, items]` and `budgets[batch, bidders]`
            to `allocation[batch, bidders, items]` and `payments[batch, bidders]`.
        setting: The distribution of types and the notion of incentives.
        seed: Picks the profiles and the candidate misreports.
        types: About how many true types of each bidder are examined when there are too many to
            enumerate. Under BIC, where each costs a whole quadrature, it is a sixteenth of this,
            and with dependent types, which share no opponents, a half. Over three bidders share
            three times this many.
        min_rounds: The fewest rounds of refinement. Each has a finer grid and fresh starts.
        max_rounds: The most, after which the search ends even if it has not settled.
        searches: What each round tries, in order. To add one, pass `(*SEARCHES, yours)`.
        progress: Hears the share of the work that is done. It falls if a round must be added.
    """
    check_effort(types, min_rounds, max_rounds)
    if seed < 0:
        raise RegretNetError(f"An audit's seed must not be negative, as {seed} is.")
    profile_rng, *bidder_rngs = np.random.default_rng(seed).spawn(1 + setting.bidders)
    revenue, ex_post_ir, overspending = _truthful_play(auction, setting, profile_rng)
    slopes = functools.cache(lambda: differentiate(auction, setting))
    # The mean over bidders is as precise from fewer types of each, when there are many.
    types = max(64, types * 3 // max(3, setting.bidders))
    probes = [
        Probe(auction, slopes, setting, bidder, _draw_cases(setting, bidder, types, rng), rng)
        for bidder, rng in enumerate(bidder_rngs)
    ]

    def per_bidder(amounts: Iterator[np.ndarray]) -> Estimate:
        tallies = zip(amounts, (probe.cases for probe in probes), strict=True)
        return _estimate([_Tally(found, c.weights, c.enumerated) for found, c in tallies])

    # Only the grid is sure to try every discrete report.
    enumerating = setting.discrete and grid in searches
    tasks = [(probe, search) for probe in probes for search in searches]
    refinement: list[tuple[int, float]] = []
    for level in range(max_rounds):
        rounds = 1 if enumerating else max(min_rounds, level + 1)
        for done, (probe, search) in enumerate(tasks, 1):
            search(probe, level)
            if progress:
                progress((level + done / len(tasks)) / rounds)
        regret = per_bidder(probe.best.utility - probe.truthful for probe in probes)
        tolerance = _SETTLED_RISE * regret.mean + _ROUNDING * setting.scale
        settled = enumerating or (
            level + 1 >= min_rounds and regret.mean - refinement[-1][1] <= tolerance
        )
        refinement.append((max(probe.shared for probe in probes), regret.mean))
        if settled:
            break

    interim_ir = per_bidder(np.maximum(-probe.truthful, 0) for probe in probes)
    return Audit(
        revenue=revenue,
        regret=regret,
        conditional_regret=per_bidder(p.best_understating.utility - p.truthful for p in probes),
        ir_violation=interim_ir if setting.interim else ex_post_ir,
        budget_violation=overspending,
        refinement=tuple(refinement),
        exhaustive=enumerating and all(probe.cases.all_opponents for probe in probes),
        settled=settled,
    )


def check_effort(types: int, min_rounds: int, max_rounds: int) -> None:
    if not (64 <= types <= MAX_TYPES and 2 <= min_rounds <= max_rounds <= 7):
        raise RegretNetError(
            f"An audit needs 64 <= types <= {MAX_TYPES} and 2 <= min_rounds <= max_rounds <= 7, "
            f"not {types}, {min_rounds} and {max_rounds}."
        )


def _truthful_play(
    auction: Auction, setting: Setting, rng: np.random.Generator
) -> tuple[Estimate, Estimate, Estimate]:
    """Revenue, ex post IR violation and budget violation."""
    axes = setting.profile_axes
    enumerated = setting.independent and support_size(axes) <= _MAX_ENUMERATED_PROFILES
    if enumerated:
        points, weights = support(axes)
    else:
        points = fresh_profiles(setting, _REVENUE_REPLICATES, 2**15, rng)
        weights = _even(points)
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
    if not setting.independent:
        profiles = fresh_profiles(setting, count // 2, 1, rng)
        others = np.delete(profiles, bidder, axis=2).reshape(len(profiles), 1, -1)
        if setting.bidders == 1:  # All face the same nobody, and can share every outcome.
            profiles, others = (
                profiles[: len(profiles) // 2 * 2].reshape(2, -1, 1, setting.items + 1),
                others[:1],
            )
        return Cases(profiles[:, :, bidder], _even(profiles), others, np.ones(1), False, True)

    own, opposing = setting.axes(bidder), setting.opposing_axes(bidder)
    own_size, opposing_size = support_size(own), support_size(opposing)
    if setting.interim or not opposing:
        # All true types face the same opponents: nobody, or the nodes of one quadrature.
        all_opponents = opposing_size <= 4096
        nodes, node_weights = midpoints(opposing, 4096 if all_opponents else 800)
        if enumerated := own_size < np.inf:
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
    points = quantiles(axes, shifted_sobol(len(axes), groups, count, rng))
    return points, _even(points)


def _even(points: np.ndarray) -> np.ndarray:
    return np.full(points.shape[:2], 1 / (points.shape[0] * points.shape[1]))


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
