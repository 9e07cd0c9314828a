import itertools

import chex
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtica.errors import InputError
from mtica.learning import MVNN, NetworkLearner, frobenius_penalty
from mtica.learning.gradient.training import coupled
from mtica.market import Catalogue, History, Market, Reports

MARKET = Market.open(Catalogue.of_goods([1] * 5), bidders=3)
EVERY_BUNDLE = np.array(list(itertools.product([0, 1], repeat=5)), np.int32)
KEY = jax.random.key(0)


def reports_of(values):
    bundles = np.tile(EVERY_BUNDLE[1::3], (3, 1, 1))
    return Reports(bundles, values(bundles), np.ones(bundles.shape[:2], bool))


def predict_all(learner, reports):
    return learner(MARKET, History.of(reports), KEY).predict(np.tile(EVERY_BUNDLE, (3, 1, 1)))


@given(st.integers(0, 10**6))
def test_penalty_equals_the_double_sum(seed):
    rng = np.random.default_rng(seed)
    weights, membership = rng.normal(size=(7, 3, 2)), rng.choice([0, 0.5, 1], 7)
    double_sum = sum(
        membership[i] * membership[j] * np.square(weights[i] - weights[j]).sum()
        for i, j in itertools.product(range(7), repeat=2)
    )
    chex.assert_trees_all_close(
        frobenius_penalty(weights, membership), double_sum, rtol=1e-4, atol=1e-6
    )


@pytest.mark.parametrize(
    "network",
    [MVNN(id_injection="padded"), MVNN((6, 5, 4), 0.7, "additive", id_layer=2)],
    ids=["shallow", "deep"],
)
def test_trained_networks_are_monotone_even_if_the_reports_are_not(network):
    reports = reports_of(lambda bundles: np.random.default_rng(0).random(bundles.shape[:2]))
    values = predict_all(NetworkLearner(network, "rear", learning_rate=0.05), reports)
    chex.assert_shape(values, (3, 32))
    chex.assert_trees_all_equal(values[:, 0], np.zeros(3))
    inside = (EVERY_BUNDLE[:, None] <= EVERY_BUNDLE).all(axis=-1)
    assert (values[:, :, None] <= values[:, None] + 1e-6)[:, inside].all()
    assert (values[:, -1] > 0).all()


def test_each_bidder_is_fitted_on_its_own_scale():
    worth = np.array([[1, 2, 3, 4, 5], [5e9, 0, 1e9, 2e9, 0], [0, 0, 1e-3, 2e-3, 1e-3]])
    reports = reports_of(lambda bundles: np.einsum("iqg,ig->iq", bundles, worth))
    learner = NetworkLearner(steps=1000, learning_rate=0.01)
    fitted = learner(MARKET, History.of(reports), KEY).predict(reports.bundles)
    assert (abs(fitted - reports.values) < 0.03 * worth.sum(axis=1, keepdims=True)).all()


def test_a_strong_penalty_pulls_the_bidders_together():
    reports = reports_of(lambda bundles: np.einsum("iqg,ig->iq", bundles, np.eye(3, 5)))
    apart, together = (
        predict_all(NetworkLearner(MVNN(), "all", sharing, learning_rate=0.02), reports).std(axis=0)
        for sharing in (0, 10)
    )
    assert together.mean() < apart.mean() / 2


@pytest.mark.parametrize(
    ("shared_layers", "depth", "layers"),
    [("front", 2, [1]), ("rear", 2, [1, 2]), ("front", 4, [1, 2]), ("rear", 11, range(5, 12))],
)
def test_the_papers_layers_are_shared(shared_layers, depth, layers):
    params = {f"{name}_{k}": k for k in range(1, depth + 1) for name in ("kernel", "bias")}
    assert coupled(NetworkLearner(shared_layers=shared_layers), params) == list(layers)


@pytest.mark.parametrize(("form", "acts"), [("padded", False), ("additive", True)])
def test_only_the_additive_id_changes_values(form, acts):
    network, bundle = MVNN(id_injection=form), np.ones(5) / 2
    variables = network.init(KEY, bundle)
    other = variables | {"params": variables["params"] | {"embedding": -np.ones(4)}}
    assert (network.apply(variables, bundle) != network.apply(other, bundle)) == acts


@pytest.mark.parametrize(
    "setting", [{"hidden": []}, {"hidden": [0]}, {"cutoff": 0}, {"id_layer": 2}]
)
def test_bad_networks_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        MVNN(**setting)
