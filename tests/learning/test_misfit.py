import chex
import jax
import numpy as np
import pytest

from mtica.learning import HierarchicalLearner
from mtica.learning.misfit import OptimisticSurface, misfit_of
from mtica.learning.unit_network import unit_surface
from mtica.market import Catalogue, History, Market, Reports

MARKET = Market.open(Catalogue.of_goods([1, 1, 1, 1, 1, 3]), bidders=3)


@pytest.fixture(scope="module")
def fitted():
    """Noisy reports that no network fits, from two bidders; the third has given none."""
    rng = np.random.default_rng(0)
    every = np.indices(MARKET.catalogue.supply + 1).reshape(6, -1).T[1:]
    bundles = np.stack([rng.permutation(every)[:30] for _ in range(3)]).astype(np.int32)
    values = bundles.sum(axis=-1) * rng.uniform(70, 130, (3, 30))
    mask = np.arange(30) < np.array([[30], [20], [0]])
    reports = Reports(bundles * mask[..., None], values * mask, mask)
    return HierarchicalLearner()(MARKET, History.of(reports), jax.random.key(0)), reports


def surface_of(fitted, optimism):
    estimate, reports = fitted
    networks = unit_surface(estimate.network, estimate.weights)
    return OptimisticSurface(networks, misfit_of(estimate, reports), optimism)


@jax.jit
def values_on(surface, bundles):
    return jax.vmap(lambda each: surface.value(surface.sums(each)), 1, 1)(bundles)


@jax.enable_x64(True)
def test_a_reported_bundle_counts_as_reported_however_high_the_optimism(fitted):
    estimate, reports = fitted
    hoped = estimate.unit * values_on(surface_of(fitted, 5.0), reports.bundles)
    chex.assert_trees_all_close(hoped, reports.values, rtol=0.03)
    assert abs(estimate.predict(reports.bundles) / reports.values.clip(1) - 1)[0].max() > 0.1


@jax.enable_x64(True)
def test_optimism_raises_only_the_unasked_bundles(fitted):
    bundles = np.random.default_rng(1).binomial(MARKET.catalogue.supply, 0.6, (3, 30, 6))
    known = (bundles[:, :, None] == fitted[1].bundles[:, None]).all(axis=-1).any(axis=-1)
    low, high = (values_on(surface_of(fitted, optimism), bundles) for optimism in (0.0, 2.0))
    assert 0 < known.sum() < known.size
    np.testing.assert_array_equal(high > low * (1 + 1e-6), ~known)


@jax.enable_x64(True)
def test_moving_lots_agrees_with_starting_afresh(fitted):
    surface, bundles = surface_of(fitted, 2.0), jax.numpy.array([[1, 0, 1, 0, 0, 2]] * 3)
    lots = np.array([1.0, -2, 0])
    before, after = surface.sums(bundles), surface.sums(bundles + np.outer(lots, np.eye(6)[5]))
    chex.assert_trees_all_close(surface.shift(before, 5, lots), after, atol=1e-6)
    change = surface.value(after) - surface.value(before)
    chex.assert_trees_all_close(surface.change(before, 5, lots), change, atol=1e-6)
