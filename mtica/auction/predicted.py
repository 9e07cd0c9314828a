"""The query rule of MLCA: ask each bidder its share of the predicted best allocation."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from mtica.allocation.network_milp import best_allocation
from mtica.allocation.search import anneal, next_best
from mtica.auction.mechanism import Economy
from mtica.auction.sampling import new_bundle, uniform_bundles
from mtica.learning import NetworkEstimate
from mtica.learning.surfaces import Surface
from mtica.market import Counts
from mtica.settings import settings


@settings
class PredictedAllocation:
    """Algorithm 2 of Maruo and Kashima, after an opening round of uniform bundles.

    A bidder whose share is empty or known gets its share of the best allocation that gives it a
    new bundle.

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

    def __call__(
        self, economy: Economy, estimate: NetworkEstimate | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return uniform_bundles(economy.market, rng)
        allocation = self.allocate(economy, estimate.surface, rng)
        return economy.market.trim(self.renew(economy, estimate.surface, allocation, rng), rng)

    def allocate(self, economy: Economy, surface: Surface, rng: np.random.Generator) -> Counts:
        """The allocation [bidders, goods] that the networks value most."""
        market, present = economy.market, economy.present
        if self.method == "milp":
            layers = surface.layers()
            return best_allocation(layers, market, present, economy.solver, gap=self.gap)[0]
        seed = int(rng.integers(2**31))
        return anneal(surface, market, present, seed, sweeps=self.sweeps, restarts=self.restarts)

    def renew(
        self, economy: Economy, surface: Surface, allocation: Counts, rng: np.random.Generator
    ) -> Counts:
        """The allocation with each known share replaced by a new bundle."""
        market, present, asked = economy.market, economy.present, economy.asked
        known = economy.wanted & economy.is_known(allocation)
        if self.method == "search":
            return next_best(surface, market, present, allocation, asked, known)
        bundles, layers = allocation.copy(), surface.layers()
        for i in np.flatnonzero(known).tolist():
            if new_bundle(market, i, asked[i], rng).any():
                bundles[i] = best_allocation(
                    layers, market, present, economy.solver, gap=self.gap, forbidden=(i, asked[i])
                )[0][i]
        return bundles
