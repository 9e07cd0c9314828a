from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from mtica import simulation as sim
from mtica.auction import Mechanism, QueryBudget, settle, start
from mtica.errors import InputError
from mtica.market import Catalogue, DemandQuery
from mtica.simulation import Bidders, BidModel, lying_gain, simulate
from mtica.simulation.measures import coverage, mape

CONF = Path(__file__).parents[2] / "conf"
A, B, AB = np.array([[1, 0], [0, 1], [1, 1]])
# A and B go to bidders 0 and 1, who pay 12 and 4 under VCG.
MODEL = BidModel.of(
    Catalogue.of_goods([1, 1]), [([A], [28]), ([B], [20]), ([A, AB], [10, 32]), ([B], [2])]
)


class Clock:
    """Asks bids at prices of 0, 11, 22, and so on."""

    asks_demands = True

    def __call__(self, economy, estimate, rng):
        return DemandQuery(np.full(economy.market.caps.shape, 11.0 * economy.round))


def each_in_turn(economy, estimate, rng):
    return np.tile([A, B, AB][economy.round], (economy.market.bidders, 1))


def opened(rule=each_in_turn, model=MODEL, seed=1):
    queries = QueryBudget(max=3 if rule is each_in_turn else 6)
    return start(Mechanism(learner=None, rule=rule), model.market, queries, seed=seed)


def finished(rule=each_in_turn, **options):
    return list(simulate(opened(rule), MODEL, measure=False, **options))[-1].state


TRUTH = np.array([[28, 0, 28], [0, 20, 20], [10, 0, 32], [0, 2, 2]])


def test_truthful_values_and_the_draws_of_noise():
    np.testing.assert_array_equal(finished().reports.values, TRUTH)
    errors = [np.random.default_rng([1, round]).standard_normal(4) for round in range(3)]
    expected = TRUTH * np.maximum(1 + 0.9 * np.transpose(errors), 0)
    np.testing.assert_array_equal(finished(noise=0.9).reports.values, expected)


def test_demand_rounds_are_answered_and_measured():
    rounds = list(simulate(opened(Clock()), MODEL))
    assert [played.welfare for played in rounds] == [48] * 3
    demands = rounds[-1].state.history.demands.bundles @ [1, 2]
    assert demands.tolist() == [[1, 1, 1], [2, 2, 0], [3, 3, 0], [2, 0, 0]]
    bare = Bidders.of(MODEL, opened()).answer(DemandQuery(np.zeros((4, 2)), False), opened())
    assert np.isnan(bare.values).all()


def test_scaling_gives_the_answers_of_a_bidder_with_scaled_values():
    richer = replace(MODEL, worth=MODEL.worth * np.where(MODEL.bidder == 2, 1.5, 1))
    *_, honest = simulate(opened(Clock()), richer, measure=False)
    lied = finished(Clock(), strategy=sim.Scale(who=2))
    np.testing.assert_array_equal(lied.reports.values, honest.state.reports.values)
    np.testing.assert_array_equal(
        lied.history.demands.bundles, honest.state.history.demands.bundles
    )
    assert lied.history.demands.bundles[2, 2].all()


def test_a_bluff_ends():
    values = finished(strategy=sim.Bluff(who=(0, 2), factor=2, until=0.3)).reports.values
    np.testing.assert_array_equal(values - TRUTH, np.outer([28, 0, 10, 0], [1, 0, 0]))


def test_an_overbid_stays_below_what_would_win():
    state = finished(strategy=sim.Overbid(who=3, share=0.5))
    # B would win above 0 when it is asked, and both lots above 48.
    assert state.reports.values[3].tolist() == [0, 2, 25]
    assert settle(state).values.tolist() == [28, 20, 0, 0]


def test_one_absurd_bid_is_on_a_lot_that_was_not_asked():
    state = next(simulate(opened(), MODEL, strategy=sim.Absurd(who=3, times=10))).state
    assert state.reports.mask.sum(axis=1).tolist() == [1, 1, 1, 2]
    assert (state.reports.bundles[3, 1].tolist(), state.reports.values[3, 1]) == ([0, 1], 320)


@pytest.mark.parametrize(("round", "missed"), [("last", 2), (1, 1)])
def test_a_missed_round(round, missed):
    strategy = sim.Absent(who=0, round=round)
    answered = finished(Clock(), strategy=strategy).history.demands.mask
    assert np.argwhere(~answered).tolist() == [[0, missed]]
    values = finished(strategy=strategy).reports.value_of(np.tile([A, B, AB], (4, 1, 1)))
    assert np.argwhere(np.isnan(values)).tolist() == [[0, missed]]


def test_imprecise_answers_are_near_the_truth_and_repeatable():
    model = sim.Houses(bidders=200)(1)
    state, query = opened(Clock(), model), DemandQuery(np.full((200, 30), 60.0))
    exact, rough, again = (
        Bidders.of(model, state, strategy).answer(query, state)
        for strategy in (None, sim.Imprecise(), sim.Imprecise())
    )
    np.testing.assert_array_equal(rough.values, again.values)
    truth = model.bundle_values(rough.bundles[:, None])[:, 0]
    assert np.std(rough.values / truth) == pytest.approx(0.05, rel=0.2)
    assert 0 < (exact.values - truth).max() < 4 * 0.05 * 60


def test_who_is_chosen():
    def chosen(who, seed=1):
        state = opened(seed=seed)
        return tuple(np.flatnonzero(Bidders.of(MODEL, state, sim.Scale(who=who)).chosen))

    assert (chosen("all"), chosen("largest"), chosen((1, 3))) == ((0, 1, 2, 3), (0,), (1, 3))
    assert {chosen("winner", seed) for seed in range(8)} == {(0,), (1,)}
    with pytest.raises(InputError, match="numbered 0 to 3"):
        chosen(4)


def test_lying_gains_nothing_under_vcg_with_every_value_asked_but_does_under_pay_as_bid():
    shaded = lying_gain(opened(), MODEL, sim.Scale(who=0, factor=0.5))
    assert (shaded.utility, shaded.truthful_utility, shaded.relative) == (16, 16, 0)
    greedy = lying_gain(opened(), MODEL, sim.Scale(who=2, factor=2))
    assert (greedy.gain, greedy.relative) == (32 - 48, None)
    assert (greedy.others_value, greedy.truthful_others_value) == (0, 48)
    assert lying_gain(opened(), MODEL, sim.Scale(who=0, factor=0.5), rule="bid").gain == 14


def test_a_model_without_demand_is_refused_before_any_round():
    model = SimpleNamespace(market=MODEL.market, values=MODEL.values)
    with pytest.raises(InputError, match="no demand"):
        simulate(opened(Clock()), model)
    with pytest.raises(InputError, match="knows its optimum"):
        simulate(opened(), model, strategy=sim.Scale())


def test_welfare_is_net_of_the_reserves():
    model = sim.Rules(reserve=(1, 21)).impose(MODEL)
    *_, last = simulate(opened(model=model), model)
    assert last.welfare == sim.cached_optimum(model).welfare == 27


def test_mape_and_coverage_of_a_known_estimate():
    def interval(bundles, level):
        assert level == 0.9
        truth = MODEL.bundle_values(bundles)
        return truth - 1 + 2 * (np.arange(4) == 0)[:, None], truth + 2

    estimate = SimpleNamespace(predict=lambda bundles: 1.25 * MODEL.bundle_values(bundles))
    assert mape(MODEL, opened(), estimate)[0] == pytest.approx(0.25)
    assert coverage(MODEL, opened(), estimate) is None
    assert coverage(MODEL, opened(), SimpleNamespace(interval=interval)) == 0.75


def test_the_configs_show_the_defaults():
    for path in (CONF / "bidders").glob("*.yaml"):
        strategy = instantiate(OmegaConf.load(path), _convert_="all")
        assert strategy == (sim.Strategy(who=()) if path.stem == "truthful" else type(strategy)())
