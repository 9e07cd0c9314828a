import chex
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from mtica.learning import NoisePrior, PoolingPrior, Propagation
from mtica.learning.bayes.clustering import cluster
from mtica.learning.bayes.pooling import Data, _evaluate, _sizes, pool
from mtica.learning.bayes.propagation import Mixture, infer
from mtica.learning.families import network_for
from mtica.learning.families.mrvm import MrvmNetwork
from mtica.learning.families.unit import UnitNetwork
from mtica.market import Catalogue, Market

RAGGED = Catalogue.of_goods([2, 1, 7, 1, 3], groups="aabbc", kinds="xyxyx")
NETWORKS = [MrvmNetwork(RAGGED), UnitNetwork(RAGGED)]
PRIORS, EP = (NoisePrior(), PoolingPrior()), Propagation()
forward = jax.jit(lambda net, w, x: net.apply(net.variables_of(w), x), static_argnums=0)


@pytest.mark.parametrize("network", NETWORKS, ids=["groups", "units"])
@given(seed=st.integers(0, 10**6))
def test_any_weights_give_a_monotone_network_that_is_zero_on_nothing(network, seed):
    rng, size = np.random.default_rng(seed), len(network.layout().block)
    weights = rng.exponential(size=size) * (rng.random(size) < 0.7)
    lots = np.eye(RAGGED.goods, dtype=int)[rng.permutation(RAGGED.good_of_item)]
    values = forward(network, weights, np.vstack([0 * lots[0], lots.cumsum(axis=0)]))
    chex.assert_shape(values, (RAGGED.items + 1,))
    assert values[0] == 0
    assert (np.diff(values) >= -1e-5).all()


@pytest.mark.parametrize(
    ("catalogue", "network"),
    [
        (RAGGED, MrvmNetwork),
        (RAGGED.unstructured(), UnitNetwork),
        (Catalogue.of_goods([1, 1, 1], groups="aab"), UnitNetwork),
        (Catalogue.of_goods([999] * 4, groups="aaab", kinds="xyzx"), UnitNetwork),
    ],
)
def test_the_catalogue_chooses_the_network_and_a_limit_does_not(catalogue, network):
    assert type(network_for(Market.open(catalogue, 4, max_lots=[2] * 4))) is network


@jax.enable_x64(True)
def test_the_joint_fits_gradient_matches_finite_differences():
    network, rng = NETWORKS[0], np.random.default_rng(0)
    mask = np.arange(4) < np.array([[4], [2], [0]])
    bundles = rng.binomial(RAGGED.supply, 0.6, (3, 4, 5)) * mask[..., None]
    data = Data(network.encode(bundles), rng.random((3, 4)) * mask, mask, np.ones(3))
    layout = network.layout()
    point, direction = 0.3 * rng.normal(size=(2, sum(_sizes(network, layout, data))))
    _, slope = _evaluate(network, *PRIORS, point, layout, data)
    up, down = (
        _evaluate(network, *PRIORS, point + h * direction, layout, data)[0][0]
        for h in (1e-6, -1e-6)
    )
    chex.assert_trees_all_close(slope @ direction, (up - down) / 2e-6, rtol=1e-4)


@jax.enable_x64(True)
def test_the_joint_fit_steps_back_from_a_point_that_it_cannot_evaluate(monkeypatch):
    network, rng = NETWORKS[0], np.random.default_rng(0)
    bundles = rng.binomial(RAGGED.supply, 0.6, (3, 4, 5))
    data = Data(network.encode(bundles), rng.random((3, 4)), np.ones((3, 4), bool), np.ones(3))
    points = []

    def fails_once(network, noise, prior, flat, *rest):
        points.append(flat)
        return _evaluate(network, noise, prior, flat * (np.nan if len(points) == 4 else 1), *rest)

    monkeypatch.setattr("mtica.learning.bayes.pooling._evaluate", fails_once)
    population, info = pool(network, *PRIORS, network.layout(), data, steps=20)
    assert info.discarded == {"evaluations": 1}
    chex.assert_tree_all_finite(population)
    chex.assert_tree_all_finite(points)


def infer_each(priors, codes, values, weight):
    return infer(lambda w: (np.einsum("nkw,nw->nk", codes, w), codes), EP, priors, values, weight)


def infer_linear(*problem):
    return jax.tree.map(lambda x: x[0], infer_each(*jax.tree.map(lambda x: x[None], problem)))


def test_the_posterior_of_one_weight_matches_quadrature():
    share, mean, deviation = np.array([[0.5, 0.5], [0.0, 2.0], [0.3, 1.5]])
    prior = Mixture(share[:, None], mean[:, None], deviation[:, None])
    posterior = infer_linear(prior, np.array([[2.0]]), np.array([1.6]), np.array([1.0]))

    def joint(w):
        density = stats.truncnorm.pdf(w, -mean / deviation, np.inf, mean, deviation) @ share
        return density * np.exp(-((1.6 - 2 * w) ** 2) / 2)

    mass = integrate.quad(joint, 0, 10)[0]
    expected = integrate.quad(lambda w: w * joint(w), 0, 10)[0] / mass
    chex.assert_trees_all_close(posterior.mean[0], expected, rtol=1e-3)
    chex.assert_trees_all_close(posterior.log_evidence, np.log(mass), atol=1e-3)


def test_a_prior_that_diverges_is_ruled_out():
    prior = Mixture(np.ones((1, 1)), np.ones((1, 1)), np.ones((1, 1)))
    posterior = infer_linear(prior, np.ones((1, 1)), np.array([1e200]), np.ones(1))
    chex.assert_tree_all_finite(posterior)
    assert posterior.ruled_out() and posterior.undone == EP.linearisations


def test_a_prior_that_the_reports_contradict_gets_little_evidence():
    rng = np.random.default_rng(0)
    mean = rng.exponential(size=(200, 3, 12)) * np.array([0, 1, 1])[:, None]
    deviation = 1e-3 + mean * np.array([0, 0.05, 1])[:, None]
    share = np.moveaxis(rng.dirichlet([1, 1, 0.1], (200, 12)), 1, 2)
    codes, values = (rng.random((10, 12)) < 0.5) * 1.0, rng.random(10)
    reports = (np.stack([each] * 200) for each in (codes, values, np.full(10, 100.0)))
    posteriors = infer_each(Mixture(share, mean, deviation), *reports)
    assert posteriors.log_evidence.max() < -10


def test_many_reports_of_zero_do_not_make_the_weights_run_away():
    rng = np.random.default_rng(0)
    codes = np.hstack([np.ones((300, 1, 14)), rng.random((300, 9, 14)) < 0.25])
    values = np.einsum(
        "bqw,bw->bq", codes, np.eye(14)[:3].T @ [0.6, 0.35, 0.05] * np.ones((300, 1))
    )
    typical = rng.dirichlet(np.full(14, 0.7), 300)[:, None]
    parts = np.array([(0.6, 0, 0.01), (0.37, 2.5, 0.8), (0.03, 2, 2)]).T[..., None]
    priors = Mixture(parts[0] + 0 * typical, parts[1] * typical, parts[2] * typical)
    weight = 1 / (0.016 * np.hypot(values, 0.025))
    posteriors = infer_each(priors, codes, values, weight)
    # The first report is of everything, and is 1.
    assert posteriors.mean.sum(axis=1).max() < 5


def test_clustering_finds_planted_classes():
    network, rng = NETWORKS[0], np.random.default_rng(0)
    centres = np.tile(network.layout().typical, (400, 1))
    weights = centres.copy()
    weights[:, :3] = np.where(np.arange(400)[:, None] < 100, [9, 0, 1], [0, 50, 50])
    weights[:, :3] *= rng.uniform(0.8, 1.2, (400, 3))
    prior = cluster(network, centres, weights, classes=2, seed=0)
    order = prior.frequency.argsort()
    chex.assert_trees_all_close(prior.frequency[order], np.array([0.25, 0.75]), atol=0.01)
    expected = (prior.share * prior.mean).sum(axis=1)[order, :3]
    chex.assert_trees_all_close(
        expected, np.array([[9.0, 0, 1], [0, 50, 50]]), rtol=0.05, atol=1e-6
    )
