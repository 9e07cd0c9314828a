"""Every kind of `Valuations` against enumeration of the Flax networks' own forward pass."""

import itertools
from dataclasses import replace
from functools import cache

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mtica.allocation.network_milp import best_allocation
from mtica.allocation.rules import Rules
from mtica.allocation.search import SurfaceValuations
from mtica.allocation.solver import Solver
from mtica.allocation.valuations import DEFAULT_EFFORT
from mtica.learning import MVNN, Effort, MrvmNetwork, UnitNetwork
from mtica.learning.gradient.mvnn import DenseSurface
from mtica.market import Catalogue, Limits, Market

CATALOGUE = Catalogue.of_goods([3, 1, 1, 2], groups="aabc", kinds="xyxy")
OPEN = Market.open(CATALOGUE, bidders=3)
CAPPED = replace(OPEN, caps=[[3, 1, 1, 2], [2, 0, 1, 2], [3, 1, 1, 2]])
RULED = replace(
    CAPPED,
    max_lots=[3, 7, 4],
    limits=Limits([[0.5, 0, 1, 2]], [[np.inf], [3], [4.5]]),
    minimum=[2, 1, 1, 1],
    reserve=[2, 0, 9, 4],
)
MARKETS = pytest.mark.parametrize("market", [CAPPED, RULED], ids=["capped", "ruled"])
EVERYONE, MONEY, EXACT = np.ones(3, bool), 100.0, Effort(exact=True, gap=0)
OWNERS = np.array(list(itertools.product(range(4), repeat=CATALOGUE.items)))
ALLOCATIONS = np.unique(CATALOGUE.count(OWNERS[:, None] == np.arange(3)[:, None]), axis=0)


@cache
def dense(seed):
    """Networks with units that are off, rising and saturated: valuations, and every value."""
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
    surface = network.surface(variables, CATALOGUE.supply, np.ones(3))
    return SurfaceValuations(surface, MONEY), MONEY * np.asarray(values)


@jax.jit(static_argnums=0)
def forward(network, weights):
    apply = jax.vmap(lambda w, x: network.apply(network.variables_of(w), x), (0, 1), 1)
    return MONEY * apply(weights, ALLOCATIONS)


def drawn(network, seed):
    typical = network.layout().typical
    weights = typical * np.random.default_rng(seed).exponential(size=(3, len(typical)))
    return network.valuations(weights, MONEY), np.asarray(forward(network, weights))


def units(seed):
    return drawn(UnitNetwork(CATALOGUE), seed)


def tables(seed):
    return drawn(MrvmNetwork(CATALOGUE), seed)


def gains(values, market):
    """Of every allocation, less its reserves; minus infinity if it breaks a rule."""
    net = (values - ALLOCATIONS @ market.reserve).sum(axis=1)
    return np.where(market.permits(ALLOCATIONS).all(axis=1), net, -np.inf)


def place(allocation):
    return (allocation == ALLOCATIONS).all(axis=(1, 2)).argmax()


@MARKETS
@pytest.mark.parametrize("networks", [dense, units, tables])
def test_values_and_allocations_equal_enumeration(networks, market):
    for seed, present in enumerate([EVERYONE, EVERYONE, np.array([True, False, True])]):
        (valuations, values), rng = networks(seed), np.random.default_rng(seed)
        chex.assert_trees_all_close(
            valuations.values(ALLOCATIONS.swapaxes(0, 1)).T, values, rtol=1e-4, atol=1e-4
        )
        net = gains(values, market.only(present))
        for solver, effort in (("cbc", EXACT), ("highs", EXACT), ("highs", Effort(gap=0))):
            allocation = valuations.allocate(market, present, Solver(solver), rng, effort)
            assert market.is_feasible(allocation)
            chex.assert_trees_all_close(net[place(allocation)], net.max(), rtol=1e-4)


@pytest.mark.parametrize("networks", [dense, units])
def test_the_milps_objective_equals_the_forward_pass(networks):
    valuations, values = networks(0)
    allocation, objective = best_allocation(
        valuations.surface.layers(), OPEN, np.zeros(4), Solver()
    )
    chex.assert_trees_all_close(MONEY * objective, values[place(allocation)].sum(), rtol=1e-4)


@pytest.mark.parametrize(
    ("networks", "market"), [(units, RULED), (tables, CAPPED), (tables, RULED)]
)
def test_demands_equal_enumeration(networks, market):
    for seed in range(5):
        valuations, values = networks(seed)
        prices = 20 * np.random.default_rng(seed).random((3, 4))
        profit = values - (ALLOCATIONS * prices).sum(axis=-1)
        best = np.where(market.permits(ALLOCATIONS), profit, -np.inf).argmax(axis=0)
        np.testing.assert_array_equal(
            valuations.demand(prices, market), ALLOCATIONS[best, range(3)]
        )


def test_prices_from_tables_prove_a_close_bound_and_keep_the_reserves():
    market = replace(CAPPED, reserve=RULED.reserve)
    valuations, values = tables(0)
    prices = valuations.prices(market)
    profit = np.where(market.permits(ALLOCATIONS), values - ALLOCATIONS @ prices, 0).max(axis=0)
    assert (prices >= market.reserve).all()
    bound = profit.sum() + (prices - market.reserve) @ CATALOGUE.supply
    assert 1 - 1e-6 <= bound / gains(values, market).max() < 1.05


def test_forbidden_bundles_are_respected_by_the_milp():
    (valuations, values), rng = dense(0), np.random.default_rng(0)
    net = np.where(ALLOCATIONS[:, 0].any(axis=1), gains(values, RULED), -np.inf)
    asked, first = np.zeros((3, 0, 4), np.int32), np.array([True, False, False])
    for _ in range(4):
        new = valuations.next_best(RULED, 0 * OPEN.caps, asked, first, Solver(), rng, EXACT)
        taken = (ALLOCATIONS[:, 0] == new[0]).all(axis=1)
        chex.assert_trees_all_close(net[taken].max(), net.max(), rtol=1e-4)
        net[taken], asked = -np.inf, np.hstack([asked, new[:, None]])


def test_next_best_visits_every_permitted_bundle_once():
    (valuations, _), rng = dense(0), np.random.default_rng(0)
    allocation = valuations.allocate(RULED, EVERYONE, Solver(), rng)
    permitted = np.unique(ALLOCATIONS[RULED.permits(ALLOCATIONS)[:, 0], 0], axis=0)
    asked = allocation[:, None]
    for _ in permitted[1 + allocation[0].any() :]:
        new = valuations.next_best(RULED, allocation, asked, EVERYONE, Solver(), rng)
        asked = np.hstack([asked, new[:, None]])
    np.testing.assert_array_equal(np.unique([0 * asked[0, 0], *asked[0]], axis=0), permitted)


def two_bidders(effects, biases, output):
    surface = DenseSurface(jnp.array(effects), (), (jnp.array(biases),), jnp.array(output), 1.0)
    return lambda market, effort=DEFAULT_EFFORT: SurfaceValuations(surface, 1.0).allocate(
        market, np.ones(2, bool), Solver(), np.random.default_rng(0), effort
    )


def test_raids_find_a_bidder_that_needs_most_lots_at_once():
    # Bidder 0 values 20 of the 24 lots at 30, and fewer at nothing. Bidder 1 pays 1 for each.
    allocate = two_bidders([[[1], [1 / 24]]], [[-19.0], [0]], [[30.0], [24]])
    market = Market.open(Catalogue.of_goods([24]), bidders=2)
    assert allocate(market, Effort(sweeps=30, restarts=2)).tolist() == [[0], [24]]
    assert allocate(market).tolist() == [[20], [4]]


def test_blocks_hold_among_lots_that_are_treated_as_distinct():
    # Bidder 0 wants one lot, but must take three. Bidder 1 pays 1 for each.
    allocate = two_bidders([[[1], [1 / 7]]] * 7, [[0.0], [0]], [[3.5], [7]])
    market = Market.open(Catalogue.of_goods([7]), 2, minimum=[3]).unstructured()
    assert allocate(market).sum(axis=1).tolist() == [3, 4]


def test_compiled_rules_give_permitted_bundles_and_keep_permitted_ones():
    bundles = np.unique(ALLOCATIONS[:, 2], axis=0)
    priority = np.random.default_rng(0).random(bundles.shape)
    nearest = np.asarray(jax.jit(Rules.nearest)(Rules.of(RULED).own(2), bundles, priority))
    permitted = RULED.permits(bundles, 2)
    assert RULED.permits(nearest, 2).all()
    np.testing.assert_array_equal(nearest[permitted], bundles[permitted])
