"""The MILP and the search against enumeration of the Flax networks' own forward pass."""

import itertools
from dataclasses import replace
from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mtica.allocation import tables
from mtica.allocation.groups import demands, table_problem
from mtica.allocation.network_milp import best_allocation
from mtica.allocation.search import anneal, next_best
from mtica.allocation.solver import Solver
from mtica.learning import MVNN
from mtica.learning.group_network import GroupNetwork
from mtica.learning.surfaces import DenseSurface
from mtica.learning.unit_network import UnitNetwork, unit_surface
from mtica.market import Catalogue, Market

CATALOGUE = Catalogue.of_goods([2, 1, 1, 2], groups="aabc", kinds="xyxy")
OPEN = Market.open(CATALOGUE, bidders=3)
CAPS = np.array([[2, 1, 1, 2], [1, 0, 1, 2], [2, 1, 1, 2]], np.int32)
LIMITED = replace(OPEN, caps=CAPS, max_lots=np.array([2, 6, 3], np.int32))
EVERYONE = np.ones(3, bool)
OWNERS = np.array(list(itertools.product(range(4), repeat=CATALOGUE.items)))
ALLOCATIONS = np.unique(CATALOGUE.count(OWNERS[:, None] == np.arange(3)[:, None]), axis=0)


def dense(seed):
    """Networks with units that are off, rising and saturated: a surface, and every value."""
    network, rng = MVNN((5, 4), 0.8, "additive"), np.random.default_rng(seed)
    variables = network.init(jax.random.key(0), np.ones(4))
    variables["params"] = {
        name: rng.exponential(0.4 if "kernel" in name else 0.3, (3, *leaf.shape))
        * (1 if "kernel" in name else -1)
        for name, leaf in variables["params"].items()
    }
    values = jax.vmap(lambda p, x: network.apply(variables | {"params": p}, x), (0, 1), 1)(
        variables["params"], ALLOCATIONS / CATALOGUE.supply
    )
    return network.surface(variables, CATALOGUE.supply, np.ones(3)), np.asarray(values)


def random_weights(network, seed):
    typical = network.layout().typical
    weights = typical * np.random.default_rng(seed).exponential(size=(3, len(typical)))
    forward = jax.vmap(lambda w, x: network.apply(network.variables_of(w), x), (0, 1), 1)
    return weights, np.asarray(forward(weights, ALLOCATIONS))


def units(seed):
    weights, values = random_weights(UnitNetwork(CATALOGUE), seed)
    return unit_surface(UnitNetwork(CATALOGUE), weights), values


def welfare(values, allocation):
    return values[(allocation == ALLOCATIONS).all(axis=(1, 2))].sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("market", [OPEN, LIMITED], ids=["open", "limited"])
@pytest.mark.parametrize("networks", [dense, units])
def test_milp_objective_equals_forward_pass_equals_enumeration(networks, market, seed):
    surface, values = networks(seed)
    best = values.sum(axis=1)[market.permits(ALLOCATIONS).all(axis=1)].max()
    for solver in (Solver("cbc"), Solver("highs")):
        allocation, objective = best_allocation(surface.layers(), market, EVERYONE, solver)
        assert market.is_feasible(allocation)
        chex.assert_trees_all_close(objective, welfare(values, allocation), best, rtol=1e-4)
    found = anneal(surface, market, EVERYONE, seed, sweeps=30, restarts=8, raids=4)
    assert market.is_feasible(found)
    chex.assert_trees_all_close(welfare(values, found), best, rtol=1e-4)


@pytest.mark.parametrize("networks", [dense, units])
def test_forbidden_bundles_and_absent_bidders_are_respected(networks):
    (surface, values), present = networks(0), np.array([True, True, False])
    left = ~ALLOCATIONS[:, 2].any(axis=1) & ALLOCATIONS[:, 0].any(axis=1)
    known = np.zeros((0, 4), np.int32)
    for _ in range(4):
        allocation, _ = best_allocation(
            surface.layers(), OPEN, present, Solver(), forbidden=(0, known)
        )
        best = values.sum(axis=1)[left].max()
        chex.assert_trees_all_close(welfare(values, allocation), best, rtol=1e-4)
        known = np.vstack([known, allocation[0]])
        left &= (ALLOCATIONS[:, 0] != allocation[0]).any(axis=1)
    assert not anneal(surface, OPEN, present, 0, sweeps=30, restarts=8, raids=4)[2].any()


def test_raids_find_a_bidder_that_needs_most_lots_at_once():
    # Bidder 0 values 20 of the 24 lots at 30, and fewer at nothing. Bidder 1 pays 1 for each.
    market = Market.open(Catalogue.of_goods([24]), bidders=2)
    surface = DenseSurface(
        effects=jnp.array([[[1], [1 / 24]]]),
        kernels=(),
        biases=(jnp.array([[-19.0], [0]]),),
        output=jnp.array([[30.0], [24]]),
        cutoff=1.0,
    )
    search = partial(anneal, surface, market, np.ones(2, bool), 0, sweeps=30, restarts=2)
    assert search().tolist() == [[0], [24]]
    assert search(raids=20).tolist() == [[20], [4]]


def test_next_best_visits_every_permitted_bundle_once():
    surface, _ = dense(0)
    allocation = anneal(surface, LIMITED, EVERYONE, 0, sweeps=30, restarts=8)
    permitted = np.unique(ALLOCATIONS[LIMITED.permits(ALLOCATIONS)[:, 0], 0], axis=0)
    asked = allocation[:, None]
    for _ in permitted[1 + allocation[0].any() :]:
        new = next_best(surface, LIMITED, EVERYONE, allocation, asked, EVERYONE)
        asked = np.hstack([asked, new[:, None]])
    np.testing.assert_array_equal(np.unique([0 * asked[0, 0], *asked[0]], axis=0), permitted)


@pytest.mark.parametrize("seed", range(3))
def test_group_networks_allocation_and_demand_equal_enumeration(seed):
    network, market = GroupNetwork(CATALOGUE), replace(OPEN, caps=CAPS)
    weights, values = random_weights(network, seed)
    permitted = market.permits(ALLOCATIONS)
    allocation, objective, _ = tables.solve(table_problem(network, weights, CAPS), Solver(), gap=0)
    best = values.sum(axis=1)[permitted.all(axis=1)].max()
    chex.assert_trees_all_close(objective, welfare(values, allocation), best, rtol=1e-4)

    prices = np.random.default_rng(seed).random(4) / 5
    surplus = np.where(permitted, values - ALLOCATIONS @ prices, -np.inf)
    demanded = demands(network, weights, weights[:, None], CAPS, prices)[:, 0]
    np.testing.assert_array_equal(demanded, ALLOCATIONS[surplus.argmax(axis=0), range(3)])
