"""Value queries in three phases: open with all lots, learn what matters, ask the allocation."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from mtica.allocation.valuations import Effort
from mtica.auction.mechanism import Economy
from mtica.auction.phases import Phases, require
from mtica.learning.base import Learner, Posterior
from mtica.market import Counts, DemandQuery, Ints
from mtica.settings import settings

Fraction = Annotated[float, Field(ge=0, le=1)]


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

    Attributes:
        allocation_rounds: The fraction of the rounds, at the end, that it leaves to later phases.
            It also leaves the last round, every marginal economy, and every round after the
            bidders have answered as many queries as there are lots.
    """

    allocation_rounds: Fraction = 0.2

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "contenders", "informative")

    def applies(self, economy: Economy) -> bool:
        late = max(math.ceil(self.allocation_rounds * economy.rounds), 1)
        # One answer per lot would settle additive values. What is left after so many is mostly
        # the networks' misfit, and that matters only near the best allocation.
        few = economy.reports.mask.sum(axis=1).mean() < economy.market.catalogue.items
        # A marginal economy is there to set a payment, and only its allocation can do that.
        return bool(economy.rounds - economy.round > late and few and economy.present.all())

    def __call__(
        self, economy: Economy, estimate: Posterior | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return Opening()(economy, estimate, rng)
        market = economy.market.only(economy.present)
        targets = estimate.contenders(market, economy.solver, rng)
        return estimate.informative(market, economy.asked, targets, economy.wanted, rng)


@settings
class Allocation:
    """Asks each bidder its share of the allocation with the highest expected welfare.

    A bidder whose share is empty or known is asked a bundle that it nearly won, or else an
    informative one.

    Attributes:
        method: `auto` limits the work; `milp` proves the gap.
        gap: Relative, for the MILP.
    """

    method: Literal["auto", "milp"] = "auto"
    gap: NonNegativeFloat = 1e-3

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "optimistic", "contenders", "informative")

    def __call__(
        self, economy: Economy, estimate: Posterior | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return Opening()(economy, estimate, rng)
        market, solver = economy.market.only(economy.present), economy.solver
        effort = Effort(exact=self.method == "milp", gap=self.gap)
        valuations = estimate.optimistic(_optimism(economy, rng))
        bundles = valuations.allocate(market, economy.present, solver, rng, effort)
        if not (economy.wanted & economy.is_known(bundles)).any():
            return bundles
        targets = estimate.contenders(market, solver, rng, _optimism(economy, rng))
        for target in targets.swapaxes(0, 1)[::-1]:
            bundles = np.where(economy.is_known(bundles)[:, None], target, bundles)
        rest = economy.wanted & economy.is_known(bundles)
        informative = estimate.informative(market, economy.asked, targets, rest, rng)
        return np.where(rest[:, None], informative, bundles)


@settings
class InformedQueries:
    """`Opening`, `Information` and `Allocation` in turn, with their settings in one place."""

    allocation_rounds: Fraction = 0.2
    method: Literal["auto", "milp"] = "auto"
    gap: NonNegativeFloat = 1e-3

    @property
    def phases(self) -> Phases:
        information = Information(self.allocation_rounds)
        return Phases((Opening(), information, Allocation(self.method, self.gap)))

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "optimistic", "contenders", "informative")

    def __call__(
        self, economy: Economy, estimate: Posterior | None, rng: np.random.Generator
    ) -> Ints | DemandQuery:
        return self.phases(economy, estimate, rng)


def _optimism(economy: Economy, rng: np.random.Generator) -> float:
    """In deviations. The more rounds are left, the less likely a gain may be and be worth a query.

    It is drawn afresh, as a steady high one would never ask the bundles that are merely likely.
    """
    return math.sqrt(economy.rounds - economy.round) ** rng.random() / 2
