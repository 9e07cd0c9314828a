"""`Valuations` for anything that has a `Surface`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import chex
import jax
import numpy as np

from mtica.allocation.annealing import anneal
from mtica.allocation.compiled import in_batches
from mtica.allocation.neighbours import next_best
from mtica.allocation.network_milp import best_allocation
from mtica.allocation.solver import Solver
from mtica.allocation.surface import Surface, values_on
from mtica.allocation.valuations import DEFAULT_EFFORT, Effort, Valuations
from mtica.market import Counts, Floats, Ints, Market, Mask
from mtica.market.sampling import new_bundle

# Each lot costs this fraction of its bidder's mean value per lot more, so none is taken idly.
_HANDLING = 1e-4


@dataclass(frozen=True, eq=False)
class SurfaceValuations(Valuations):
    """Allocations and demands by annealing, or by the MILP where the surface has layers.

    Attributes:
        surface: It is searched in the precision of its own arrays.
        value_scale: The amount of money that its value of 1 stands for.
    """

    surface: Surface
    value_scale: float

    def precision(self) -> Any:
        leaves = jax.tree.leaves(self.surface)
        return jax.enable_x64(any(getattr(leaf, "dtype", None) == np.float64 for leaf in leaves))

    def values(self, bundles: Ints) -> Floats:
        chex.assert_rank(bundles, 3)
        with self.precision():
            return self.value_scale * in_batches(
                partial(values_on, self.surface), np.asarray(bundles)
            )

    def demand(self, prices: Floats, market: Market) -> Counts:
        """The best that a search finds."""
        handling = _HANDLING * self.values(market.reach[:, None]) / market.catalogue.items
        costs = (prices + handling) / self.value_scale
        with self.precision():
            return anneal(self.surface, market, costs, 0, DEFAULT_EFFORT, compete=False)

    def allocate(
        self,
        market: Market,
        present: Mask,
        solver: Solver,
        rng: np.random.Generator,
        effort: Effort = DEFAULT_EFFORT,
    ) -> Counts:
        market = market.only(present)
        if not effort.exact:
            return self.search(market, rng, effort)
        reserve = market.reserve / self.value_scale
        with self.precision():
            return best_allocation(self.surface.layers(), market, reserve, solver, effort.gap)[0]

    def search(
        self, market: Market, rng: np.random.Generator, effort: Effort, start: Counts | None = None
    ) -> Counts:
        """An annealed allocation, at least as good as `start`."""
        reserve, seed = market.reserve / self.value_scale, int(rng.integers(2**31))
        with self.precision():
            return anneal(self.surface, market, reserve, seed, effort, start=start)

    def next_best(
        self,
        market: Market,
        allocation: Counts,
        asked: Counts,
        who: Mask,
        solver: Solver,
        rng: np.random.Generator,
        effort: Effort = DEFAULT_EFFORT,
    ) -> Counts:
        """For each bidder in `who`, its share of the best allocation that gives it a new bundle.

        `asked` [bidders, slots, goods] are not new. The other bidders keep their shares.
        """
        reserve = market.reserve / self.value_scale
        with self.precision():
            if not effort.exact:
                return next_best(self.surface, market, reserve, allocation, asked, who)
            bundles, layers = allocation.copy(), self.surface.layers()
        for i in np.flatnonzero(who).tolist():
            if new_bundle(market, i, asked[i], rng).any():
                best, _ = best_allocation(
                    layers, market, reserve, solver, effort.gap, (i, asked[i])
                )
                bundles[i] = best[i]
        return bundles
