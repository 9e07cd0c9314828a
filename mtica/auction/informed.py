"""Value queries in three phases: open with all lots, learn what matters, ask the allocation."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from mtica.allocation.valuations import Effort
from mtica.auction.dominance import dominant_pairs, without
from mtica.auction.mechanism import Economy, QueryRule
from mtica.auction.narrowing import Narrowing
from mtica.auction.phases import Phased, require
from mtica.auction.plans import marginal_allocations, plan
from mtica.auction.revisions import revisable, revised, worthwhile
from mtica.auction.shares import best_shares
from mtica.learning.base import CONTENDERS, Learner, Posterior
from mtica.market import Counts
from mtica.settings import settings

Fraction = Annotated[float, Field(ge=0, le=1)]
# With more queries left than this, some can be risked on bundles that may disappoint.
_FEW_QUERIES = 5
# An allocation is asked half-way through, and in a long auction in the round of this number.
_FIRST_SHARES = 5
# After demands, so many rounds of values ask the allocation before it may wait for takeovers.
_EARLY_ROUNDS = 2
# The part of the bidders that a round of information may move.
_MOVED = 0.5
# The revenue, over the welfare, that is taken to be lost if a round asks nobody a takeover.
_FORGONE = 0.06


@settings
class Opening:
    """Asks all that a bidder may win, which gives its scale; after that, half of the groups."""

    def applies(self, economy: Economy) -> bool:
        return economy.round == 0

    def needs_estimate(self, economy: Economy) -> bool:
        return False

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        market, part = economy.market, economy.market.catalogue.part_of_good
        half = (rng.random((market.bidders, part.max() + 1)) < 0.5)[:, part]
        first = economy.asked.sum(axis=(1, 2)) == 0
        return market.trim(market.caps * (half | first[:, None]), rng)


@settings
class Information:
    """Asks the bundle that tells most about the bundles that a bidder might win.

    Half-way through it asks the best allocation, which teaches about as much and leaves reports
    that fit together, should the auction end early. After that, valuations that are `Revisable`
    revise it for half of the bidders, or ask it without a dominant bidder, to set that one's
    payment. Others ask it in every round in which it is fairly clear, and always if the estimate
    has too `few_draws` to tell what would teach more.

    Attributes:
        allocation_rounds: The fraction of the rounds, at the end, that it leaves to later phases.
            It also leaves the last round, every marginal economy, and every round after the
            bidders have answered as many queries as there are lots.
        regret: The allocation is clear if it loses less than this fraction under a posterior draw.
        dominance: A bidder is dominant if its largest report is over this fraction of the sum of
            everyone's.
    """

    allocation_rounds: Fraction = 0.2
    regret: Fraction = 0.07
    dominance: Fraction = 0.125

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "draw", "contenders", "informative")

    def applies(self, economy: Economy) -> bool:
        # One answer per lot would settle additive values. What is left after so many is mostly
        # the networks' misfit, and that matters only near the best allocation.
        few = economy.reports.mask.sum(axis=1).mean() < economy.market.catalogue.items
        # A marginal economy is there to set a payment, and only its allocation can do that.
        return bool(few and economy.present.all()) and not _late(economy, self.allocation_rounds)

    def __call__(
        self, economy: Economy, estimate: Posterior | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return Opening()(economy, estimate, rng)
        market, mean = economy.market.only(economy.present), estimate.mean()
        since = economy.round - min(economy.rounds // 2, _FIRST_SHARES)
        bundles, targets = np.zeros_like(market.caps), []
        if not since or getattr(estimate, "few_draws", False):
            bundles = best_shares(economy, mean, rng, Effort(searches=2))
        elif (valuations := revisable(economy, mean)) is None:
            shares, drawn = best_shares(economy, mean, rng, Effort(searches=2)), estimate.draw(rng)
            other = best_shares(economy, drawn, rng, Effort(searches=CONTENDERS))
            targets = [both := np.stack([shares, other], axis=1)]
            expected, best = (drawn.values(both) - both @ market.reserve).sum(axis=0)
            bundles = shares * (expected >= (1 - self.regret) * best)
        elif 0 < since <= len(pairs := dominant_pairs(economy.reports, self.dominance)):
            bundles = without(economy, valuations, pairs[since - 1], rng)
        elif since > 0:
            bundles = revised(economy, valuations, _MOVED)
        if not (economy.wanted & economy.is_known(bundles)).any():
            return bundles
        targets.append(estimate.contenders(market, economy.solver, rng))
        return _filled(economy, estimate, bundles, np.hstack(targets), rng)


@settings
class Allocation:
    """Asks each bidder its share of the allocation with the highest expected welfare.

    A bidder whose share is empty or known is asked a takeover, which sets a winner's payment, or
    else one of its demands, a bundle that it nearly won, or an informative one.

    Attributes:
        method: `auto` limits the work; `milp` proves the gap.
        gap: Relative, for the MILP.
        takeover_rounds: The fraction of the rounds, at the end, that ask takeovers.
        revenue_weight: Such a round asks more bidders a takeover, and fewer or none a share, if
            that is expected to raise the welfare plus so much of the revenue. Unless the valuations
            are `Revisable`, it may ask the allocation without a large winner instead.
    """

    method: Literal["auto", "milp"] = "auto"
    gap: NonNegativeFloat = 1e-3
    takeover_rounds: Fraction = 0.2
    revenue_weight: NonNegativeFloat = 0.2

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "optimistic", "cautious", "contenders", "informative")

    def __call__(
        self, economy: Economy, estimate: Posterior | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return Opening()(economy, estimate, rng)
        effort = Effort(exact=self.method == "milp", gap=self.gap)
        market, demands = economy.market.only(economy.present), economy.history.demands
        # Demands have explored already, and leave few value queries to be wrong with.
        explored, valued = demands.mask.any(), economy.round - demands.mask.shape[1]
        late = _late(economy, self.takeover_rounds) and not (explored and valued < _EARLY_ROUNDS)
        if explored:
            hopeful = estimate.cautious(fallback=valued > 0)
        else:
            hopeful = estimate.optimistic(_optimism(economy, rng))
        bundles = best_shares(economy, hopeful, rng, effort)
        if explored and economy.left > _FEW_QUERIES and economy.is_known(bundles).all():
            hopeful = estimate.optimistic(2 * _optimism(economy, rng))
            bundles = best_shares(economy, hopeful, rng, effort)
        if self.takeover_rounds and economy.present.all() and (late or explored):
            bundles = self._with_takeovers(economy, estimate, bundles, late, rng)
        for demand in demands.bundles.swapaxes(0, 1)[::-1]:
            bundles = np.where(economy.is_known(bundles)[:, None], demand, bundles)
        if not (economy.wanted & economy.is_known(bundles)).any():
            return bundles
        targets = estimate.contenders(market, economy.solver, rng, _optimism(economy, rng))
        for target in targets.swapaxes(0, 1)[::-1]:
            bundles = np.where(economy.is_known(bundles)[:, None], target, bundles)
        return _filled(economy, estimate, bundles, targets, rng)

    def _with_takeovers(
        self,
        economy: Economy,
        estimate: Posterior,
        shares: Counts,
        late: bool,
        rng: np.random.Generator,
    ) -> Counts:
        if revising := revisable(economy, estimate.mean()) if late else None:
            shares = worthwhile(economy, revising, shares, self.revenue_weight * _FORGONE)
        cautious = estimate.cautious()
        plans = [plan(economy, shares, estimate.mean(), cautious, rng)]
        if late and not revising:
            rivals = [] if economy.is_known(shares).all() else [np.zeros_like(shares)]
            rivals += marginal_allocations(economy, cautious, rng)
            plans += [plan(economy, each, cautious, cautious, rng) for each in rivals]
        best = max(plans, key=lambda each: each.welfare + self.revenue_weight * each.revenue)
        return np.where(best.bundles.any(axis=1, keepdims=True), best.bundles, shares)


@settings
class InformedQueries(Phased):
    """`Opening`, `Narrowing` or `Information`, and `Allocation`, with their settings."""

    allocation_rounds: Fraction = Information().allocation_rounds
    method: Literal["auto", "milp"] = Allocation().method
    gap: NonNegativeFloat = Allocation().gap
    regret: Fraction = Information().regret
    takeover_rounds: Fraction = Allocation().takeover_rounds
    revenue_weight: NonNegativeFloat = Allocation().revenue_weight
    dominance: Fraction = Information().dominance

    @property
    def phases(self) -> tuple[QueryRule, ...]:
        allocation = Allocation(self.method, self.gap, self.takeover_rounds, self.revenue_weight)
        information = Information(self.allocation_rounds, self.regret, self.dominance)
        return Opening(), Narrowing(), information, allocation


def _late(economy: Economy, fraction: float) -> bool:
    """Whether the round is the last, or in that last fraction of the rounds."""
    return economy.rounds - economy.round <= max(math.ceil(fraction * economy.rounds), 1)


def _filled(
    economy: Economy,
    estimate: Posterior,
    bundles: Counts,
    targets: Counts,
    rng: np.random.Generator,
) -> Counts:
    """The bundles, with an informative one in place of each that is empty or known."""
    market, rest = economy.market.only(economy.present), economy.wanted & economy.is_known(bundles)
    if not rest.any():
        return bundles
    informative = estimate.informative(market, economy.asked, targets, rest, rng)
    return np.where(rest[:, None], informative, bundles)


def _optimism(economy: Economy, rng: np.random.Generator) -> float:
    """In deviations. The more rounds are left, the less likely a gain may be and be worth a query.

    It is drawn afresh, as a steady high one would never ask the bundles that are merely likely.
    """
    return math.sqrt(economy.rounds - economy.round) ** rng.random() / 2
