"""The query rule of `mtica`: first learn what matters, then ask the predicted allocation."""

import math
from typing import Annotated, Literal

import jax
import numpy as np
from pydantic import Field, NonNegativeFloat

from mtica.allocation import tables
from mtica.allocation.groups import demands, table_problem
from mtica.allocation.network_milp import best_allocation
from mtica.allocation.search import anneal
from mtica.auction.information import draw, most_informative
from mtica.auction.mechanism import Economy
from mtica.auction.sampling import trim
from mtica.errors import InputError
from mtica.learning.catalogue_network import CatalogueNetwork
from mtica.learning.group_network import GroupNetwork
from mtica.learning.hierarchical import HierarchicalEstimate
from mtica.learning.unit_network import unit_surface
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
            the last round does, and every marginal economy.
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
        targets = _targets(economy, estimate, np.asarray(draws), rng)
        bundles = most_informative(economy, estimate, draws, targets, rng)
        rounds_left = economy.rounds - economy.round
        early = rounds_left > max(math.ceil(self.allocation_rounds * economy.rounds), 1)
        # A marginal economy is there to set a payment, and only its allocation can do that.
        if early and economy.present.all():
            return bundles
        # A bidder whose share is empty or known is asked a bundle that it nearly won, if any.
        for choice in (*targets.swapaxes(0, 1), self.allocate(economy, estimate, rng)):
            bundles = np.where(economy.is_known(choice)[:, None], bundles, choice)
        return bundles

    @jax.enable_x64(True)
    def allocate(
        self, economy: Economy, estimate: HierarchicalEstimate, rng: np.random.Generator
    ) -> Counts:
        """The allocation [bidders, goods] of the highest expected welfare."""
        network, market, present = estimate.network, economy.market, economy.present
        if isinstance(network, GroupNetwork):
            problem = table_problem(network, estimate.weights, market.caps * present[:, None])
            limits = _TABLE_LIMITS if self.method == "auto" else {}
            return tables.solve(problem, economy.solver, gap=self.gap, **limits)[0]
        if self.method == "auto":
            return _anneal(economy, network, estimate.weights, rng)
        layers = unit_surface(network, estimate.weights).layers()
        return best_allocation(layers, market, present, economy.solver, gap=self.gap)[0]


def _opening(economy: Economy, rng: np.random.Generator) -> Counts:
    """All that a bidder may win, which gives its scale; after that, about half of the groups."""
    market, part = economy.market, economy.market.catalogue.part_of_good
    half = (rng.random((market.bidders, part.max() + 1)) < 0.5)[:, part]
    return trim(
        market.caps * (half | (economy.asked.sum(axis=(1, 2)) == 0)[:, None]), market.max_lots, rng
    )


def _targets(
    economy: Economy, estimate: HierarchicalEstimate, draws: Floats, rng: np.random.Generator
) -> Counts:
    """Bundles that each bidder might win, [bidders, targets, goods], one per draw of weights."""
    network, caps = estimate.network, economy.market.caps * economy.present[:, None]
    if isinstance(network, GroupNetwork):
        draws = draws[:, :_GROUP_TARGETS].clip(0).astype(float)
        # Expected values are less spread out than true ones, so prices come from a draw.
        prices, _ = tables.prices(table_problem(network, draws[:, 0], caps))
        return np.asarray(demands(network, estimate.weights, draws, caps, prices), np.int32)
    draws = draws[:, :_UNIT_TARGETS].clip(0).astype(float)
    shares = [_anneal(economy, network, each, rng, _UNIT_TARGETS) for each in draws.swapaxes(0, 1)]
    return np.stack(shares, axis=1)


def _anneal(
    economy: Economy,
    network: CatalogueNetwork,
    weights: Floats,
    rng: np.random.Generator,
    searches: int = 1,
) -> Counts:
    """Searches with an equal part of the work that so many `searches` share."""
    market, seed = economy.market, int(rng.integers(2**31))
    sweeps = min(_SEARCH_WORK // (market.bidders * market.catalogue.items), _MAX_SWEEPS) // searches
    effort = {"sweeps": min(sweeps, _SWEEPS_PER_RUN), "restarts": max(sweeps // _SWEEPS_PER_RUN, 1)}
    return anneal(unit_surface(network, weights), market, economy.present, seed, **effort)
