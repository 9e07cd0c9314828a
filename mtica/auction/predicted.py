"""The query rule of MLCA: ask each bidder its share of the predicted best allocation."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from mtica.allocation.valuations import Effort
from mtica.auction.mechanism import Economy
from mtica.auction.phases import require
from mtica.learning.base import Estimate, Learner
from mtica.market import Counts
from mtica.market.sampling import uniform_bundles
from mtica.settings import settings


@settings
class PredictedAllocation:
    """Algorithm 2 of Maruo and Kashima, after an opening round of uniform bundles.

    A bidder whose share is empty or known gets its share of the best allocation that gives it a
    new bundle, if the valuations have `next_best`.

    Attributes:
        method: `milp` solves every problem to within `gap`; `search` anneals.
        gap: Relative, for the MILP.
        sweeps: Passes over all lots in one run of the search.
        restarts: Runs of the search.
    """

    method: Literal["search", "milp"] = "search"
    gap: NonNegativeFloat = 1e-4
    sweeps: PositiveInt = 60
    restarts: PositiveInt = 2

    @property
    def effort(self) -> Effort:
        return Effort(self.method == "milp", self.gap, self.sweeps, self.restarts)

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "mean")

    def __call__(
        self, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return uniform_bundles(economy.market, rng)
        market, solver, mean = economy.market.only(economy.present), economy.solver, estimate.mean()
        shares = mean.allocate(market, economy.present, solver, rng, self.effort)
        if not hasattr(mean, "next_best"):
            return shares
        known = economy.wanted & economy.is_known(shares)
        return mean.next_best(market, shares, economy.asked, known, solver, rng, self.effort)
