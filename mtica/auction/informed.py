"""The query rule of `mtica`: first learn what matters, then ask the predicted allocation."""

import math
from typing import Annotated, Literal

import jax
import numpy as np
from pydantic import Field, NonNegativeFloat

from mtica.allocation import tables
from mtica.allocation.groups import demands, table_problem
from mtica.allocation.network_milp import best_allocation
from mtica.allocation.search import RAID_SWEEPS, anneal
from mtica.auction.information import draw, most_informative
from mtica.auction.mechanism import Economy
from mtica.errors import InputError
from mtica.learning.group_network import GroupNetwork
from mtica.learning.hierarchical import HierarchicalEstimate
from mtica.learning.misfit import Misfit, OptimisticSurface, misfit_of
from mtica.learning.unit_network import UnitSurface, unit_surface
from mtica.market import Counts, Floats
from mtica.settings import settings

_TABLE_LIMITS = {"max_nodes": 20, "max_columns": 600}
# The annealer gets about this many pairs of a bidder and a lot, within a bound on its sweeps.
_SEARCH_WORK, _MAX_SWEEPS, _SWEEPS_PER_RUN = 2_000_000, 480, 30
_GROUP_TARGETS, _UNIT_TARGETS = 48, 8


@settings
class InformedQueries:
    """Opens with all lots, asks for information, and ends with shares of the best allocation.

    Attributes:
        allocation_rounds: The fraction of the rounds, at the end, that ask an allocation. At least
            the last round does, every marginal economy, and every round after the bidders have
            answered as many queries as there are lots.
        method: `auto` solves a group network's MILP from a searched start, within a limit on
            work, and anneals a unit network. `milp` proves the gap for both.
        gap: Relative, for the MILP.
    """

    allocation_rounds: Annotated[float, Field(ge=0, le=1)] = 0.2
    method: Literal["auto", "milp"] = "auto"
    gap: NonNegativeFloat = 1e-3

    @jax.enable_x64(True)
    def __call__(
        self, economy: Economy, estimate: HierarchicalEstimate | None, rng: np.random.Generator
    ) -> Counts:
        if estimate is None:
            return _opening(economy, rng)
        if not isinstance(estimate, HierarchicalEstimate):
            raise InputError("InformedQueries needs the HierarchicalLearner")
        draws = draw(economy, estimate, rng)
        informing = self._is_informing(economy)
        grouped = isinstance(estimate.network, GroupNetwork)
        misfit = None if informing or grouped else misfit_of(estimate, economy.reports)
        targets = _targets(economy, estimate, np.asarray(draws), misfit, rng)
        bundles = most_informative(economy, estimate, draws, targets, rng)
        if informing:
            return economy.market.trim(bundles, rng)
        # A bidder whose share is empty or known is asked a bundle that it nearly won, if any.
        for choice in (*targets.swapaxes(0, 1), self.allocate(economy, estimate, rng, misfit)):
            bundles = np.where(economy.is_known(choice)[:, None], bundles, choice)
        return economy.market.trim(bundles, rng)

    def _is_informing(self, economy: Economy) -> bool:
        late = max(math.ceil(self.allocation_rounds * economy.rounds), 1)
        # One answer per lot would settle additive values. What is left after so many is mostly
        # the networks' misfit, and that matters only near the best allocation.
        few = economy.reports.mask.sum(axis=1).mean() < economy.market.catalogue.items
        # A marginal economy is there to set a payment, and only its allocation can do that.
        return bool(economy.rounds - economy.round > late and few and economy.present.all())

    @jax.enable_x64(True)
    def allocate(
        self,
        economy: Economy,
        estimate: HierarchicalEstimate,
        rng: np.random.Generator,
        misfit: Misfit | None = None,
    ) -> Counts:
        """The allocation [bidders, goods] of the highest expected welfare.

        With a `misfit`, the search for unit networks hopes for more from unasked bundles.
        """
        network, market, present = estimate.network, economy.market, economy.present
        if isinstance(network, GroupNetwork):
            problem = table_problem(network, estimate.weights, market.caps * present[:, None])
            limits = _TABLE_LIMITS if self.method == "auto" else {}
            return tables.solve(problem, economy.solver, gap=self.gap, **limits)[0]
        surface = unit_surface(network, estimate.weights)
        if self.method == "auto":
            return _anneal(economy, surface, misfit, _optimism(economy, rng), rng)
        return best_allocation(surface.layers(), market, present, economy.solver, gap=self.gap)[0]


def _opening(economy: Economy, rng: np.random.Generator) -> Counts:
    """All that a bidder may win, which gives its scale; after that, about half of the groups."""
    market, part = economy.market, economy.market.catalogue.part_of_good
    half = (rng.random((market.bidders, part.max() + 1)) < 0.5)[:, part]
    return market.trim(market.caps * (half | (economy.asked.sum(axis=(1, 2)) == 0)[:, None]), rng)


def _targets(
    economy: Economy,
    estimate: HierarchicalEstimate,
    draws: Floats,
    misfit: Misfit | None,
    rng: np.random.Generator,
) -> Counts:
    """Bundles that each bidder might win, [bidders, targets, goods], one per draw of weights."""
    network, caps = estimate.network, economy.market.caps * economy.present[:, None]
    if isinstance(network, GroupNetwork):
        draws = draws[:, :_GROUP_TARGETS].clip(0).astype(float)
        # Expected values are less spread out than true ones, so prices come from a draw.
        prices, _ = tables.prices(table_problem(network, draws[:, 0], caps))
        return np.asarray(demands(network, estimate.weights, draws, caps, prices), np.int32)
    draws = draws[:, :_UNIT_TARGETS].clip(0).astype(float)
    # The boldest come first, so a bidder falls back on them only if the others are known.
    optimisms = (1 + _optimism(economy, rng)) * np.linspace(2, 0.25, _UNIT_TARGETS)
    shares = [
        _anneal(economy, unit_surface(network, weights), misfit, optimism, rng, _UNIT_TARGETS)
        for weights, optimism in zip(draws.swapaxes(0, 1), optimisms.tolist(), strict=True)
    ]
    return np.stack(shares, axis=1)


def _optimism(economy: Economy, rng: np.random.Generator) -> float:
    """In deviations. The more rounds are left, the longer the odds that are worth a query.

    It is drawn afresh, as a steady high one would never ask the bundles that are merely likely.
    """
    return math.sqrt(economy.rounds - economy.round) ** rng.random() / 2


def _anneal(
    economy: Economy,
    networks: UnitSurface,
    misfit: Misfit | None,
    optimism: float,
    rng: np.random.Generator,
    searches: int = 1,
) -> Counts:
    """Searches with an equal part of the work that so many `searches` share."""
    market, seed = economy.market, int(rng.integers(2**31))
    work = min(_SEARCH_WORK // (market.bidders * market.catalogue.items), _MAX_SWEEPS) // searches
    # About a third goes to whole runs, and the rest to raids.
    sweeps, restarts = min(work, _SWEEPS_PER_RUN), max(work // (3 * _SWEEPS_PER_RUN), 1)
    effort = {"sweeps": sweeps, "restarts": restarts}
    raids = (work - sweeps * restarts) // RAID_SWEEPS
    surface = networks if misfit is None else OptimisticSurface(networks, misfit, optimism)
    return anneal(surface, market, economy.present, seed, raids=raids, **effort)
