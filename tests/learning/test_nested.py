"""The nested network, its sampler and the choice among learners, against planted values."""

from dataclasses import make_dataclass, replace
from functools import partial
from itertools import product

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.allocation.solver import Solver
from mtica.auction import PRESETS, Mechanism, QueryBudget, ask, fit, start, tell, volunteer
from mtica.errors import InputError
from mtica.learning import (
    AdaptiveLearner,
    HierarchicalLearner,
    Langevin,
    NestedLearner,
    NestedNetwork,
    adaptive,
)
from mtica.learning.base import FitInfo
from mtica.learning.nested.network import Smoothing
from mtica.market import Catalogue, DemandAnswer, History, Limits, Market, Reports
from mtica.market.contradictions import wild_reports

# One shape for all tests, which therefore share their compiled code.
CATALOGUE = Catalogue.of_goods([2] * 6, groups=[0, 0, 1, 1, 2, 2], kinds=[0, 1] * 3)
BIDDERS = 8
MARKET = Market.open(CATALOGUE, BIDDERS)
EVERY = np.tile(np.array(list(product(range(3), repeat=6))), (BIDDERS, 1, 1))
KEY = jax.random.key(0)
Forecast = make_dataclass("Forecast", ["predict", "info"])
SHAPES = {
    "additive": lambda worth: worth.sum(-1),
    "ceiling": lambda worth: np.minimum(worth.sum(-1), 40),
    "best group": lambda worth: worth.reshape(*worth.shape[:2], 3, 2).sum(-1).max(-1),
    "scarcest kind": lambda worth: worth.reshape(*worth.shape[:2], 3, 2).min(-1).sum(-1),
}


def planted(shape):
    rng = np.random.default_rng(1)
    weights = 10 * rng.lognormal(0, 0.3, 6) * rng.lognormal(0, 0.15, (BIDDERS, 1, 6))
    return lambda bundles: SHAPES[shape](bundles * weights)


def history_of(values, reports=9):
    rng = np.random.default_rng(2)
    bundles = rng.binomial(2, rng.uniform(0.2, 0.7, (BIDDERS, reports, 1)), (BIDDERS, reports, 6))
    bundles[:, 0] = 2
    empty = Reports.empty(BIDDERS, 10, 6)
    return History.of(empty.add(bundles, values(bundles), bundles.any(axis=-1)))


def error(estimate, values):
    bundles = EVERY[:, ::7]
    return abs(estimate.predict(bundles) - values(bundles)).sum() / values(bundles).sum()


@settings(max_examples=10)
@given(st.integers(0, 2**31))
def test_the_network_is_monotone_and_zero_on_nothing_for_any_parameters(seed):
    network = NestedNetwork(CATALOGUE)
    flat = np.random.default_rng(seed).normal(network.prior().mean, 1.0).astype(np.float32)
    values = network.value(network.weights_of(flat, Smoothing()), EVERY[0, ..., None] * 1.0)
    table = np.asarray(values).reshape([3] * 6)
    assert table.flat[0] == 0
    assert all((np.diff(table, axis=good) >= -1e-5 * table.max()).all() for good in range(6))


@pytest.mark.parametrize("shape", SHAPES)
def test_the_reports_choose_the_family(shape):
    values = planted(shape)
    estimate = NestedLearner()(MARKET, history_of(values), KEY)
    assert error(estimate, values) < 0.1
    low, high = estimate.interval(EVERY[:, ::7])
    truth = values(EVERY[:, ::7])
    assert ((low <= truth + 1e-6) & (truth <= high + 1e-6)).mean() > 0.7


def test_intervals_keep_within_what_the_reports_prove_and_assume_nothing_of_forbidden_bundles():
    history, bundles = history_of(planted("additive")), EVERY[:, ::7]
    known, values = history.reports.bundles[:, None], history.reports.values[:, None]
    least = (values * (known <= bundles[:, :, None]).all(axis=3)).max(axis=2)
    around = (known >= bundles[:, :, None]).all(axis=3) & history.reports.mask[:, None]
    most = np.where(around, values, np.inf).min(axis=2)
    estimate = NestedLearner()(MARKET, history, KEY)
    low, high = estimate.interval(bundles, 0.999)
    assert ((0.999 * least <= low) & (low <= high) & (high <= 1.001 * most)).all()

    capped = replace(MARKET, max_lots=np.full(BIDDERS, 6))
    low, large = replace(estimate, market=capped).interval(bundles)[0], bundles.sum(axis=2) > 6
    np.testing.assert_allclose(low[large], least[large], rtol=1e-3)
    assert low[~large].sum() > 1.2 * least[~large].sum()


def with_demands(history, values, prices):
    demands = history.demands
    for each in prices:
        best = EVERY[0, (values(EVERY) - EVERY @ each).argmax(axis=1)]
        demands = demands.add(np.tile(each, (BIDDERS, 1)), best, np.ones(BIDDERS, bool))
    return History(history.reports, demands)


def test_demands_teach_what_their_values_alone_do_not():
    values, prices = planted("additive"), np.random.default_rng(3).uniform(6, 16, (5, 6))
    history = history_of(values, reports=1)
    told, untold = (
        error(NestedLearner()(MARKET, each, KEY), values)
        for each in (with_demands(history, values, prices), history)
    )
    assert told < 0.6 * untold


def test_cautious_values_keep_the_reports_and_rationalise_the_demands():
    values, prices = planted("ceiling"), np.random.default_rng(3).uniform(6, 16, (3, 6))
    history = with_demands(history_of(values, reports=2), values, prices)
    estimate, reports = NestedLearner()(MARKET, history, KEY), history.reports
    wary, bolder = (estimate.cautious(fallback=each) for each in (False, True))
    for each in (wary, bolder):
        np.testing.assert_allclose(each.values(reports.bundles), reports.values, atol=1e-3)
        named = np.hstack([reports.bundles, history.demands.bundles])
        best = (each.values(named)[..., None] - named @ prices.T).max(axis=1)
        profits = each.values(EVERY)[..., None] - EVERY @ prices.T
        assert (profits.max(axis=1) <= best + 1e-3).all()
    low, high = (each.moments(EVERY)[0] for each in (wary, bolder))
    assert (low <= high + 1e-3).all()
    assert low.sum() < high.sum()


def test_only_lots_beyond_the_counts_are_discounted():
    network, counts = NestedNetwork(CATALOGUE), np.array([[2, 1, 0, 0, 1, 2], [0] * 6])
    flat = np.random.default_rng(0).normal(
        network.prior().mean, 0.3, (len(network.prior().mean), 4)
    )
    weights, every = network.weights_of(flat.astype(np.float32), Smoothing()), EVERY[0, ..., None]
    # Two draws of each bidder. A cut of 1 is the same as not having those lots.
    expected = network.value(weights, np.minimum(every, counts.T.repeat(2, axis=1)) * 1.0)
    found = network.value(network.discounted(weights, counts, 1), every * 1.0)
    assert expected.max() > 0
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_sampler_keeps_given_settings_and_fits_the_rest_to_the_answers():
    values = history_of(planted("additive"))
    demands = values.demands.add(np.ones((BIDDERS, 6)), EVERY[:, 1], np.ones(BIDDERS, bool))
    bold, careful = (
        Langevin(stages=5).tuning(MARKET, each)
        for each in (values, History(values.reports, demands))
    )
    assert None not in (*bold, *careful)
    assert bold.stages == careful.stages == 5
    assert bold.step > careful.step


def test_a_wild_report_is_not_learnt_from():
    history = history_of(planted("ceiling"), reports=3)
    lot = np.eye(6, dtype=int)[np.zeros((BIDDERS, 1), int)]
    first = (np.arange(BIDDERS) == 0)[:, None]
    wild = History.of(history.reports.add(lot, np.full((BIDDERS, 1), 1e15), first))
    assert np.argwhere(wild_reports(wild)).tolist() == [[0, 3]]
    assert not wild_reports(history).any()
    plain, thrown = (AdaptiveLearner()(MARKET, each, KEY) for each in (history, wild))
    np.testing.assert_array_equal(plain.predict(EVERY[:, ::7]), thrown.predict(EVERY[:, ::7]))
    assert (plain.info.discarded["reports"], thrown.info.discarded["reports"]) == (0, 1)


@pytest.mark.parametrize(
    ("shape", "network"), [("its own", "MrvmNetwork"), ("scarcest kind", "NestedNetwork")]
)
def test_the_better_forecaster_is_chosen(shape, network):
    own = HierarchicalLearner()(MARKET, history_of(planted("additive"), reports=1), KEY).predict
    values = own if shape == "its own" else planted(shape)
    estimate = AdaptiveLearner()(MARKET, history_of(values), KEY)
    assert estimate.info.network == network
    alone = HierarchicalLearner()(MARKET, history_of(values), KEY)
    assert error(estimate, values) <= error(alone, values)


@pytest.mark.parametrize(("factors", "network"), [((0.4, 1.6), "MrvmNetwork"), ((0.4,), "rival")])
def test_second_answers_unseat_the_favourite_only_if_it_errs_one_way(factors, network):
    first, second = history_of(planted("additive"), reports=1), EVERY[:, [364]]
    forecast = HierarchicalLearner()(MARKET, first, KEY).predict(second)
    answers = forecast * np.resize(factors, forecast.shape)
    history = History.of(first.reports.add(second, answers, answers > 0))
    rival = Forecast(None, FitInfo(True, 0, {}, "rival"))
    assert AdaptiveLearner(rivals=(lambda *_: rival,))(MARKET, history, KEY).info.network == network


@pytest.mark.parametrize(("bluffers", "network"), [(1, "MrvmNetwork"), (3, "rival")])
def test_one_bidder_cannot_unseat_the_favourite(bluffers, network, monkeypatch):
    history = history_of(planted("additive"))
    rival = Forecast(None, FitInfo(True, 0, {}, "rival"))

    def misses(candidate, contest):
        wrong = isinstance(candidate, HierarchicalLearner) & (np.arange(BIDDERS) < bluffers)
        return 10 * wrong[:, None] * contest.held_out.values

    monkeypatch.setattr(adaptive, "_misses", misses)
    monkeypatch.setattr(adaptive, "_MOST_BIAS", np.inf)
    assert AdaptiveLearner(rivals=(lambda *_: rival,))(MARKET, history, KEY).info.network == network


@pytest.mark.parametrize(
    ("most_bias", "early", "late", "rivals", "network"),
    [
        pytest.param(np.inf, 1, 0, 0, "MrvmNetwork", id="one good round keeps a favourite"),
        pytest.param(0, 1, 0, 0, "rival", id="but does not bring back a biased one"),
        pytest.param(0, 0.2, 0.2, 0.4, "MrvmNetwork", id="which can win the contests"),
        pytest.param(0, 1, 1, 2, "rival", id="though not by forecasting nothing"),
        pytest.param(np.inf, 2, 2, 1, "rival", id="as the rival may"),
    ],
)
def test_who_leads(most_bias, early, late, rivals, network, monkeypatch):
    history = history_of(planted("additive"))
    rival = Forecast(None, FitInfo(True, 0, {}, "rival"))

    def misses(candidate, contest):
        own = early if contest.seen.reports.mask.sum(axis=1).max() < 8 else late
        error = own if isinstance(candidate, HierarchicalLearner) else rivals
        return error * contest.held_out.values

    monkeypatch.setattr(adaptive, "_misses", misses)
    monkeypatch.setattr(adaptive, "_MOST_BIAS", most_bias)
    assert AdaptiveLearner(rivals=(lambda *_: rival,))(MARKET, history, KEY).info.network == network


def test_among_many_bidders_a_rival_is_tried_on_some(monkeypatch):
    sizes, values = [], planted("scarcest kind")

    def oracle(market, history, key):
        sizes.append(market.bidders)
        spaced = slice(None, None, BIDDERS // market.bidders)
        np.testing.assert_array_equal(history.reports.bundles[:, 1], second[spaced])
        everyone = partial(np.repeat, repeats=spaced.step, axis=0)
        return Forecast(lambda bundles: values(everyone(bundles))[spaced], FitInfo(True, 0, {}))

    second = history_of(values).reports.bundles[:, 1]
    monkeypatch.setattr(adaptive, "_JURY", 4)
    assert isinstance(AdaptiveLearner(rivals=(oracle,))(MARKET, history_of(values), KEY), Forecast)
    assert (set(sizes[:-1]), sizes[-1]) == ({4}, BIDDERS)


def test_an_absent_bidders_answers_leave_no_trace():
    history, others = history_of(planted("ceiling")), np.arange(BIDDERS) > 0
    louder = replace(history.reports, values=history.reports.values * (1 + ~others[:, None]))
    one, other = (
        NestedLearner()(MARKET, each.only(others), KEY).predict(EVERY[:, :16])
        for each in (history, History.of(louder))
    )
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("ruled", [False, True])
def test_the_searches_agree_with_enumeration(ruled):
    valuations = NestedLearner()(MARKET, history_of(planted("ceiling")), KEY).mean()
    rules = {
        "limits": Limits(np.array([[2, 1, 1, 0, 0, 0]]), np.full((BIDDERS, 1), 4)),
        "minimum": np.array([1, 1, 1, 2, 1, 1]),
        "reserve": np.array([0, 0, 0, 0, 3, 50.0]),
    }
    market = Market.open(CATALOGUE, BIDDERS, **rules) if ruled else MARKET
    table = np.where(market.permits(EVERY.swapaxes(0, 1)).T, valuations.values(EVERY), -np.inf)

    # The best welfare within each remainder of the supply, one bidder after another.
    best, within = np.zeros(729), (EVERY[0, :, None] >= EVERY[0]).all(axis=-1)
    for own in table - EVERY @ market.reserve:
        best = np.where(within, best[np.subtract.outer(*[range(729)] * 2)] + own, -np.inf).max(1)
    everyone = np.ones(BIDDERS, bool)
    found = valuations.allocate(market, everyone, Solver(), np.random.default_rng(0))
    assert market.is_feasible(found)
    assert (valuations.values(found[:, None])[:, 0] - found @ market.reserve).sum() > 0.99 * best[
        -1
    ]

    if not ruled:
        prices = np.tile(valuations.prices(market), (BIDDERS, 1))
        profits = (table - EVERY @ prices[0]).max(axis=1)
        assert profits.sum() + prices[0] @ CATALOGUE.supply < 1.1 * best[-1]
        # The search follows each draw, so it is rougher for their mean than for one of them.
        first = replace(valuations, share=np.eye(valuations.share.shape[1])[[0] * BIDDERS])
        for each, loss in ((first, 0.02), (valuations, 0.05)):
            profits = (each.values(EVERY) - EVERY @ prices[0]).max(axis=1)
            demand = each.demand(prices, market)
            earned = each.values(demand[:, None])[:, 0] - demand @ prices[0]
            assert (profits - earned).sum() < loss * best[-1]


@pytest.mark.parametrize("scale", [0, 1e-6, 1e12])
def test_any_unit_of_money_and_any_silence_give_permitted_queries(scale):
    mechanism = Mechanism(PRESETS["mtica_bids"].rule, NestedLearner())
    state, values = start(mechanism, MARKET, QueryBudget(max=10)), planted("ceiling")
    state = volunteer(state, EVERY[:, 5:6], scale * values(EVERY[:, 5:6]))
    while not state.done:
        query, answered = ask(state), np.arange(BIDDERS) > state.round - 1
        if isinstance(query, np.ndarray):
            assert MARKET.permits(query.swapaxes(0, 1)).all()
            state = tell(state, query, np.where(answered[:, None], scale * values(query), np.nan))
            continue
        best = EVERY[0, (scale * values(EVERY) - EVERY @ query.prices[0]).argmax(axis=1)]
        given = np.where(query.with_value, scale * values(best[:, None])[:, 0], np.nan)
        answer = DemandAnswer(best, given, answered)
        state = tell(state, query, answer)
    assert np.isfinite(fit(state).predict(EVERY[:, :16])).all()


def test_too_large_a_market_is_refused_before_anyone_is_asked():
    market = Market.open(Catalogue.of_goods([1] * 500), 500)
    with pytest.raises(InputError, match="at most 100,000 bidders times goods"):
        start(Mechanism(PRESETS["mtica"].rule, NestedLearner()), market)
