import chex
import jax
import numpy as np
import pytest

from mtica.learning import HierarchicalLearner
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


def test_a_reported_bundle_counts_as_reported_however_high_the_optimism(fitted):
    estimate, reports = fitted
    raised = estimate.optimistic(5.0).values(reports.bundles)
    chex.assert_trees_all_close(raised, reports.values, rtol=0.03)
    assert abs(estimate.predict(reports.bundles) / reports.values.clip(1) - 1)[0].max() > 0.1


def test_optimism_raises_only_the_unasked_bundles(fitted):
    bundles = np.random.default_rng(1).binomial(MARKET.catalogue.supply, 0.6, (3, 30, 6))
    known = (bundles[:, :, None] == fitted[1].bundles[:, None]).all(axis=-1).any(axis=-1)
    low, high = (fitted[0].optimistic(optimism).values(bundles) for optimism in (0.0, 2.0))
    assert 0 < known.sum() < known.size
    np.testing.assert_array_equal(high > low * (1 + 1e-6), ~known)


@jax.enable_x64(True)
def test_moving_lots_agrees_with_starting_afresh(fitted):
    surface, bundles = fitted[0].optimistic(2.0).surface, jax.numpy.array([[1, 0, 1, 0, 0, 2]] * 3)
    lots = np.array([1.0, -2, 0])
    before, after = surface.state(bundles), surface.state(bundles + np.outer(lots, np.eye(6)[5]))
    chex.assert_trees_all_close(surface.shift(before, 5, lots), after, atol=1e-6)
    change = surface.value(after) - surface.value(before)
    chex.assert_trees_all_close(surface.change(before, 5, lots), change, atol=1e-6)
