"""The published clock and machine-learning auctions."""

from dataclasses import replace
from itertools import product

import jax
import numpy as np
import pytest

from mtica.allocation.climbing import climb
from mtica.allocation.rules import Rules
from mtica.allocation.solver import Solver
from mtica.auction import PRESETS, Mechanism, QueryBudget, ask, certified_efficiency, settle, start
from mtica.auction.clocks import Clock, RandomOpening
from mtica.errors import InputError
from mtica.experiment.named import run
from mtica.learning.gradient.learners import DemandLearner
from mtica.market import Catalogue, Market
from mtica.simulation import Gsvm, Srvm, Supplementary, TableModel, simulate, true_welfare
from mtica.simulation import Rules as ExtraRules
from mtica.simulation.start_prices import start_prices

SRVM = Srvm()(101)
EVERY_BUNDLE = np.tile(np.array(list(product(range(7), range(15), range(10)))), (7, 1, 1))


def play(mechanism, model, queries, strategy=None):
    state = start(mechanism, model.market, QueryBudget(max=queries))
    return list(simulate(state, model, measure=False, strategy=strategy))[-1].state


def efficiency(state, model):
    return true_welfare(model, state, settle(state).allocation) / model.optimum(Solver()).welfare


def one_lot(*values):
    bidders = [([0], lambda counts, value=value: value * counts[:, 0]) for value in values]
    return TableModel.of(Catalogue.of_goods([1]), bidders)


def test_a_clock_on_one_lot_is_an_english_auction_and_only_there_do_demands_win():
    mechanism = Mechanism(Clock(start=(1.0,), growth=2**8), clock_bids=True)
    state = play(mechanism, one_lot(3, 20, 9), 8)
    np.testing.assert_allclose(state.history.demands.prices[0, :, 0], [0, 1, 2, 4, 8, 16, 16, 16])
    outcome = settle(state)
    assert (outcome.values.tolist(), outcome.payments.tolist()) == ([0, 16, 0], [0, 8, 0])
    assert certified_efficiency(state, outcome) is None
    without = replace(state, mechanism=replace(mechanism, clock_bids=False))
    assert not settle(without).allocation.any()


def test_raised_bids_within_the_budget_charge_the_second_value():
    mechanism = Mechanism(Clock(start=(1.0,), growth=2**4, raised=True), clock_bids=True)
    state = play(mechanism, one_lot(3, 20, 9), 8)
    np.testing.assert_allclose(state.history.demands.prices[0, :, 0], [0, 1, 2, 4])
    assert settle(state).payments.tolist() == [0, 9, 0]


def test_a_market_that_clears_is_proved_efficient():
    state = play(PRESETS["cca"], one_lot(3, 20, 9), 20)
    assert certified_efficiency(state, settle(state)) == pytest.approx(1)


def test_start_prices_come_from_other_seeds_of_sats_alone():
    prices = start_prices(Gsvm(), {"GSVM": 1.6})
    # Two regional bidders of the seven want item 12, each at 10 on average.
    assert prices[12] == pytest.approx(1.6 * 20 / 7, rel=0.1)
    assert start_prices(lambda seed: SRVM, {"GSVM": 1.6}) is None
    assert run("gsvm", "cca", 3, measure_rounds=False).demands[0][1].prices == list(prices)
    with pytest.raises(InputError, match="3 start prices"):
        ask(start(Mechanism(Clock(prices)), SRVM.market))


def test_profit_max_bids_are_the_most_profitable_by_enumeration():
    state = play(PRESETS["cca"], SRVM, 20, Supplementary(profit_max=30))
    demands = state.history.demands
    assert not np.isnan(state.reports.value_of(demands.bundles)).any()
    profits = SRVM.bundle_values(EVERY_BUNDLE) - EVERY_BUNDLE @ demands.prices[0, -1]
    best = np.take_along_axis(EVERY_BUNDLE, np.argsort(-profits)[:, :30, None], axis=1)
    assert np.isfinite(state.reports.value_of(best)).mean() > 0.95


def test_networks_learn_to_repeat_demands_and_their_searches_keep_the_rules():
    state = play(Mechanism(Clock()), SRVM, 40)
    market, demands = SRVM.market, state.history.demands
    mean = PRESETS["mlhca"].learner(market, state.history, jax.random.key(0)).mean()
    costs = (demands.prices * demands.bundles).sum(axis=-1)
    best = (mean.values(EVERY_BUNDLE)[:, None] - demands.prices @ EVERY_BUNDLE.mT).max(axis=-1)
    forgone = best - mean.values(demands.bundles) + costs
    assert (forgone.mean(axis=1) < 0.02 * state.reports.values.max(axis=1)).all()

    market = ExtraRules(minimum=2, caps=[{"most": 7, "weights": (2, 1, 1)}]).impose(SRVM).market
    starts = market.trim(
        np.random.default_rng(0).integers(4, size=(8, 7, 3)), np.random.default_rng(0)
    )
    found, _ = climb(mean.surface, Rules.of(market), starts.swapaxes(0, 1), np.zeros(3))
    found = np.asarray(found, int)
    assert market.permits(found.swapaxes(0, 1)).all()
    assert mean.values(found).sum() > mean.values(starts.swapaxes(0, 1)).sum()


def test_the_random_opening_runs_from_all_lots_to_a_few():
    sizes = play(Mechanism(RandomOpening(until=1)), SRVM, 20).reports.bundles[:, :20].sum(axis=-1)
    assert (sizes[:, 0] == 29).all()
    # The next few often repeat a bundle, and a uniform one takes its place.
    assert sizes.mean(axis=0)[4:] == pytest.approx(29 * np.linspace(1, 0.3, 21)[4:20], abs=3)


def test_optimistic_networks_rarely_underrate_a_report():
    state = play(Mechanism(RandomOpening(until=1)), SRVM, 40)
    reports = state.reports

    def underrated(learner):
        mean = learner(SRVM.market, state.history, jax.random.key(0)).mean()
        return (mean.values(reports.bundles) < reports.values)[reports.mask].mean()

    assert underrated(DemandLearner()) < 0.3 < underrated(DemandLearner(optimism=0))


@pytest.mark.parametrize("name", ["cca", "ml_cca", "mlhca", "mvnn_mlca"])
def test_each_spends_its_budget_and_is_efficient_at_20_queries(name):
    state = play(PRESETS[name], SRVM, 20)
    assert state.spent == 20
    assert efficiency(state, SRVM) > 0.9
    outcome = settle(state)
    true_values = SRVM.bundle_values(outcome.allocation[:, None])[:, 0]
    assert (outcome.payments <= true_values).all()


def test_a_market_too_large_for_the_demand_learner_is_refused_at_the_start():
    market = Market.open(Catalogue.of_goods([1] * 101), 1000)
    with pytest.raises(InputError, match="at most 100,000 bidders times goods, not 101,000"):
        start(PRESETS["mlhca"], market)
