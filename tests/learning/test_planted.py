"""The Bayesian learner against planted truth: additive values, in a family defined right here."""

from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import pytest

from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.learning import Block, CatalogueNetwork, HierarchicalLearner, Posterior
from mtica.market import Catalogue, History, Market, Reports

BIDDERS, GOODS, SLOTS = 24, 10, 12
MARKET = Market.open(Catalogue.of_goods([1] * GOODS), BIDDERS)
UNASKED = np.random.default_rng(1).integers(0, 2, (BIDDERS, 40, GOODS))
ALIKE, CHOOSY = 0, 1


class Additive(CatalogueNetwork):
    @nn.nowrap
    def blocks(self):
        return {"goods": Block(np.full(GOODS, 1 / GOODS), log_sd=1.0, spread=0.6, role="money")}

    def head(self, shares):
        return shares @ self.weights["goods"]


LEARNER = HierarchicalLearner(family=Additive)


def plant(seed, choosy=0):
    """Each bidder's worth of each good. The first `choosy` bidders want three goods only."""
    rng = np.random.default_rng(seed)
    worth = 100 * rng.lognormal(0, 1, GOODS) * rng.normal(1, 0.25, (BIDDERS, GOODS)).clip(0.1)
    worth[:choosy] *= 3 * (rng.random((choosy, GOODS)).argsort(axis=1) < 3)
    return worth * rng.lognormal(0, 0.3, (BIDDERS, 1))


def values_of(worth, bundles):
    return np.einsum("ig,ikg->ik", worth, bundles)


def fitted(worth, reports, learner=LEARNER):
    mask = np.tile(np.arange(SLOTS) < reports, (BIDDERS, 1))
    bundles = np.random.default_rng(0).integers(0, 2, (BIDDERS, SLOTS, GOODS), np.int32)
    bundles[:, 0] = 1
    bundles *= mask[..., None]
    history = History.of(Reports(bundles, values_of(worth, bundles), mask))
    return learner(MARKET, history, jax.random.key(0))


def error(estimate, worth):
    return (abs(estimate.predict(UNASKED) - values_of(worth, UNASKED)).T / worth.sum(axis=1)).mean()


def test_enough_reports_recover_the_values_and_the_best_allocation():
    worth = plant(0)
    estimate = fitted(worth, reports=SLOTS)
    assert error(estimate, worth) < 0.005
    everyone, rng = np.ones(BIDDERS, bool), np.random.default_rng(0)
    allocation = estimate.mean().allocate(MARKET, everyone, Solver(), rng)
    assert (allocation * worth).sum() > 0.99 * worth.max(axis=0).sum()


def test_sharing_helps_bidders_that_are_alike():
    worth = plant(1)
    together = error(fitted(worth, reports=3), worth)
    assert together < 0.6 * error(fitted(worth, 3, replace(LEARNER, share=False)), worth)


def test_the_small_bidders_of_a_crowd_are_learnt_but_do_not_move_the_centre(monkeypatch):
    monkeypatch.setattr("mtica.learning.bayes.pooling._CROWD", GOODS)
    worths = [np.vstack([plant(5)[:GOODS], plant(seed)[GOODS:] / 50]) for seed in (6, 7)]
    first, second = (fitted(worth, SLOTS) for worth in worths)
    np.testing.assert_array_equal(first.centre, second.centre)
    errors = abs(first.predict(UNASKED) - values_of(worths[0], UNASKED)).mean(axis=1)
    assert (errors / worths[0].sum(axis=1))[GOODS:].mean() < 0.03


def test_class_probabilities_find_the_planted_classes():
    probability = fitted(plant(2, choosy=8), reports=8).belief.probability
    np.testing.assert_allclose(probability.sum(axis=1), 1)
    assert probability[:8, ALIKE].mean() < 0.1 < 0.6 < probability[:8, CHOOSY].mean()
    assert probability[8:, ALIKE].mean() > 0.8


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_are_calibrated(level):
    inside = []
    for worth in (plant(seed, choosy=6) for seed in range(3, 6)):
        low, high = fitted(worth, reports=4).interval(UNASKED, level)
        inside.append((low <= values_of(worth, UNASKED)) & (values_of(worth, UNASKED) <= high))
    assert np.mean(inside) == pytest.approx(level, abs=0.07)


def test_draws_keep_to_the_reports_and_spread_as_the_intervals_say():
    estimate = fitted(plant(6), reports=4)
    reports = estimate.reports
    drawn = estimate.draw(np.random.default_rng(0)).values(reports.bundles)
    np.testing.assert_allclose(drawn, reports.values, rtol=0.15)
    direct, by_draws = (
        np.ptp(f(estimate, UNASKED), axis=0) for f in (type(estimate).interval, Posterior.interval)
    )
    assert direct.mean() == pytest.approx(by_draws.mean(), rel=0.1)
    with pytest.raises(InputError, match="between 0 and 1"):
        estimate.interval(UNASKED, 90)


def test_a_posterior_with_only_a_mean_and_draws_inherits_the_rest():
    estimate, rng = fitted(plant(6), reports=4), np.random.default_rng(0)

    class Plain(Posterior):
        info, mean, draw = estimate.info, estimate.mean, estimate.draw

    targets = Plain().contenders(MARKET, Solver(), rng)
    assert (targets.sum(axis=0) == 1).all() and (targets != targets[:, :1]).any()
    asked = np.hstack([targets[:, :1], 0 * targets[:, :1]])
    queries = Plain().informative(MARKET, asked, targets, np.ones(BIDDERS, bool), rng)
    has_new = (targets[:, :, None] != asked[:, None]).any(axis=-1).all(axis=-1).any(axis=-1)
    assert (queries[:, None] != asked).any(axis=-1).all(axis=-1)[has_new].all()


def test_bidders_are_drawn_independently():
    estimate = fitted(plant(7), reports=4)
    weights = estimate.sample(np.random.default_rng(0), 2000)[..., 0]
    assert abs(np.corrcoef(weights) - np.eye(BIDDERS)).max() < 0.1


def test_an_informative_query_separates_the_targets():
    estimate, single = fitted(plant(8), reports=1), np.eye(GOODS, dtype=np.int32)
    targets = np.tile([0 * single[0], single[3]], (BIDDERS, 1, 1))
    everyone, rng = np.ones(BIDDERS, bool), np.random.default_rng(0)
    queries = estimate.informative(MARKET, estimate.reports.bundles, targets, everyone, rng)
    # Given the value of all lots, the lot and the rest without it tell the same.
    telling = (queries == single[3]).all(axis=1) | (queries == 1 - single[3]).all(axis=1)
    assert telling.mean() > 0.7


def test_a_fit_says_whether_it_converged():
    hurried, patient = (fitted(plant(9), 6, replace(LEARNER, steps=n)).info for n in (2, 500))
    assert not hurried.converged and patient.converged
    assert hurried.steps < patient.steps < 500
    assert patient.discarded == {"evaluations": 0, "linearisations": 0, "classes": 0}
