"""Rounds, budgets and the certificate, with bidders whose values are tables. Nothing is fitted."""

import itertools
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.auction import (
    PRESETS,
    Mechanism,
    Phases,
    QueryBudget,
    RandomQueries,
    ask,
    branch,
    certified_efficiency,
    load,
    save,
    settle,
    start,
    tell,
    volunteer,
)
from mtica.errors import InputError
from mtica.market import Catalogue, DemandAnswer, DemandQuery, Limits, Market, welfare_bound

CATALOGUE = Catalogue.of_goods([2, 1, 3])
EVERY = np.indices(CATALOGUE.supply + 1).reshape(3, -1).T
OPEN = Market.open(CATALOGUE, 2)
RULED = Market.open(
    CATALOGUE, 2, limits=Limits([[2, 1, 1]], [[4], [np.inf]]), minimum=[1, 1, 2], reserve=[1, 0, 2]
)
VALUES_ONLY = Mechanism(RandomQueries())
FREE, BOTH = DemandQuery(np.zeros((2, 3))), np.ones(2, bool)


class Alternating:
    """Bids at random prices in even rounds, where the budget allows; otherwise values."""

    asks_demands = True

    def __call__(self, economy, estimate, rng):
        if economy.may_ask_demand and economy.round % 2 == 0 and economy.left > 1:
            return DemandQuery(np.tile(5 * rng.random(3), (2, 1)))
        return RandomQueries()(economy, None, rng)


BIDS = Mechanism(Alternating())


def random_values(market, rng):
    """Monotone values [bidders, bundles]; minus infinity where a bundle is not permitted."""
    raw = 6 * rng.random((2, len(EVERY))) * EVERY.sum(axis=1)
    values = (raw[:, None] * (EVERY[:, None] >= EVERY).all(axis=-1)).max(axis=-1)
    return np.where(market.permits(np.stack([EVERY, EVERY], 1)).T, values, -np.inf)


def answer(values, query, answered=BOTH):
    if isinstance(query, DemandQuery):
        best = (values - query.prices @ EVERY.T).argmax(axis=1)
        return DemandAnswer(EVERY[best], values[[0, 1], best], answered)
    rows = np.ravel_multi_index(tuple(np.moveaxis(query, -1, 0)), CATALOGUE.supply + 1)
    return np.take_along_axis(values, rows, axis=1)


def play(state, values):
    spent = []
    while not state.done:
        query = ask(state)
        state = tell(state, query, answer(values, query))
        spent.append(state.spent)
    return state, spent


@pytest.mark.parametrize(
    ("mechanism", "budget", "spent"),
    [
        (BIDS, QueryBudget(max=7), [2, 3, 5, 6, 7]),
        (BIDS, QueryBudget(2, 2, 7), [2, 4, 6, 7]),
        (VALUES_ONLY, QueryBudget(1, 2, 6), [1, 3, 5]),
    ],
)
def test_the_auction_ends_by_queries_spent_and_takes_no_more(mechanism, budget, spent):
    values = random_values(OPEN, np.random.default_rng(0))
    state, seen = play(start(mechanism, OPEN, budget), values)
    assert seen == spent
    with pytest.raises(InputError, match="no rounds left"):
        tell(state, np.ones((2, 1, 3)), np.ones((2, 1)))


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([OPEN, RULED]))
def test_the_bound_holds_whatever_the_prices_and_whoever_misses_a_round(seed, market):
    rng = np.random.default_rng(seed)
    values, state = random_values(market, rng), start(BIDS, market)
    for number in range(4):
        query = DemandQuery(np.broadcast_to(6 * rng.random((rng.integers(1, 3), 3)), (2, 3)))
        state = tell(state, query, answer(values, query, rng.random(2) < 0.7 + (number == 0)))
    net = values - EVERY @ market.reserve
    fits = (EVERY[:, None] + EVERY <= CATALOGUE.supply).all(axis=-1)
    assert welfare_bound(market, state.history) >= (net[0, :, None] + net[1])[fits].max() - 1e-9


def test_the_certificate_is_the_reported_welfare_over_the_least_bound():
    def bid(state, price, bundles, values):
        query = DemandQuery(np.full((2, 1), price))
        return tell(state, query, DemandAnswer(np.c_[bundles], np.array(values), BOTH))

    state = start(BIDS, Market.open(Catalogue.of_goods([1]), 2))
    assert certified_efficiency(state, settle(state)) is None
    state = bid(state, 2, [1, 1], [10, 6])
    assert certified_efficiency(state, settle(state)) == pytest.approx(10 / (2 + 8 + 4))
    state = bid(state, 7, [1, 0], [10, 0])
    assert certified_efficiency(state, settle(state)) == pytest.approx(1)
    # The first bidder passes at a price below its own bid.
    state = bid(state, 8, [0, 0], [0, 0])
    assert certified_efficiency(state, settle(state)) is None


def test_a_repeated_demand_keeps_one_report_with_the_highest_bid():
    state = start(BIDS, OPEN)
    for values in ([5, 7], [6, 6.5]):
        state = tell(state, FREE, DemandAnswer(np.ones((2, 3)), np.array(values), BOTH))
    assert state.reports.values.tolist() == [[6], [7]]
    assert state.history.demands.mask.tolist() == [[True, True]] * 2


def test_a_demand_without_its_value_costs_one_query_and_cannot_win():
    query = DemandQuery(FREE.prices, with_value=False)
    state = tell(start(BIDS, OPEN), query, DemandAnswer(np.ones((2, 3)), np.full(2, np.nan), BOTH))
    assert state.spent == 1 and not state.asked.mask.any()
    assert not settle(state).allocation.any()


@pytest.mark.parametrize(
    ("bundle", "value", "cause"),
    [
        ([0.5, 0, 0], 1, "whole numbers"),
        ([1, 0, 0], 4, "two values for one bundle, 3.0 and 4.0"),
        ([0, 0, 1], 1, "none or at least 2"),
        ([0, 1, 0], -1, "negative or infinite"),
        ([0, 1, 0], np.inf, "negative or infinite"),
        ([0, 1], 1, r"shape \[2 bidders, queries, 3 goods\]"),
    ],
)
def test_impossible_answers_are_refused(bundle, value, cause):
    state = volunteer(start(VALUES_ONLY, RULED), [[[1, 0, 0]] * 2] * 2, [[3, 3]] * 2)
    assert state.reports.values.tolist() == [[3], [3]]
    with pytest.raises(InputError, match=cause):
        tell(state, [[bundle]] * 2, [[value]] * 2)


@pytest.mark.parametrize("use_catalogue", [True, False])
def test_every_permitted_bundle_is_asked_once_and_no_other(use_catalogue):
    market = Market.open(Catalogue.of_goods([1, 4]), 1, minimum=[1, 3], max_lots=[4])
    state = start(
        Mechanism(RandomQueries(), use_catalogue=use_catalogue), market, QueryBudget(12, 1, 12)
    )
    every = itertools.product(*(range(n + 1) for n in state.market.catalogue.supply))
    permitted = [b for b in every if any(b) and state.market.permits(np.array([b]))[0]]
    assert sorted(tuple(b) for b in ask(state)[0].tolist() if any(b)) == permitted


def test_the_fit_is_skipped_where_the_rule_does_not_need_it_and_sees_the_demands():
    class Rule(Alternating):
        def needs_estimate(self, economy):
            return economy.round == 3

    seen = []
    mechanism = Mechanism(Rule(), lambda market, history, key: seen.append(history.demands))
    play(start(mechanism, OPEN), random_values(OPEN, np.random.default_rng(0)))
    assert [demands.mask.sum() for demands in seen] == [4]


def test_each_round_goes_to_the_first_phase_that_applies():
    class FreeBids:
        asks_demands = True

        def applies(self, economy):
            return economy.may_ask_demand and economy.spent < 4

        def __call__(self, economy, estimate, rng):
            return FREE

    state = start(Mechanism(Phases((FreeBids(), RandomQueries()))), OPEN, QueryBudget(max=6))
    assert play(state, random_values(OPEN, np.random.default_rng(0)))[1] == [2, 4, 5, 6]


def played_halfway():
    """With a missed round of bids and an unanswered value query."""
    state, values = start(BIDS, RULED, seed=7), random_values(RULED, np.random.default_rng(1)) / 3
    state = tell(state, query := ask(state), answer(values, query, np.array([True, False])))
    state = tell(state, query := ask(state), answer(values, query) * [[np.nan], [1]])
    return tell(state, query := ask(state), answer(values, query))


def test_a_saved_auction_loads_whole_and_asks_the_same(tmp_path):
    state = played_halfway()
    save(state, path := tmp_path / "auction.json")
    with pytest.raises(InputError, match="pass that as mechanism="):
        load(path)
    loaded = load(path, BIDS)
    for part in ("asked", "reports", "history.demands", "market.limits", "budget"):
        np.testing.assert_equal(*(vars(attrgetter(part)(each)) for each in (loaded, state)))
    assert (loaded.round, loaded.spent) == (3, 5)
    np.testing.assert_array_equal(ask(loaded), ask(state))
    np.testing.assert_array_equal(settle(loaded).payments, settle(state).payments)


def test_a_preset_is_saved_by_name_also_before_the_first_round(tmp_path):
    state = start(PRESETS["mlca"], RULED)
    save(state, tmp_path / "auction.json")
    np.testing.assert_array_equal(ask(load(tmp_path / "auction.json")), ask(state))


def test_an_auction_saved_in_format_1_opens():
    state = load(Path(__file__).with_name("saved_in_format_1.json"), BIDS)
    assert state.reports.bundles.tolist() == [[[0, 0, 3]], [[1, 1, 2]]]
    assert state.reports.values.tolist() == [[5.691896682823464], [3.8797016528645307]]
    assert state.history.demands.mask.tolist() == [[True, True], [False, True]]
    assert state.market.limits.most.tolist() == [[4], [np.inf]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version":1', '"format_version":2', "later release"),
        ('"asked":[[', '"asked":[[{"9":1},', "cannot load"),
        ('"reports":[[', '"reports":[[[{"2":1},5.0],', "none or at least 2"),
        ('"seed":7', '"seed":', "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, cause):
    save(played_halfway(), path := tmp_path / "auction.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load(path, BIDS)


def test_a_branch_keeps_the_answers_and_refuses_settings_that_they_do_not_fit():
    state = played_halfway()
    assert branch(state, mechanism=VALUES_ONLY, budget=QueryBudget(max=5)).done
    with pytest.raises(InputError, match="5 queries are spent"):
        branch(state, budget=QueryBudget(max=4))
    with pytest.raises(InputError, match="use_catalogue"):
        branch(state, mechanism=Mechanism(RandomQueries(), use_catalogue=False))


def test_a_budget_that_would_outgrow_memory_is_refused_at_the_start():
    market = Market.open(Catalogue.of_goods([1000] * 5), 1000)
    assert start(PRESETS["mtica"], market, QueryBudget(max=10)).left == 10
    with pytest.raises(InputError, match="5,000 lots allow at most 10 queries, not 11"):
        start(PRESETS["mtica"], market, QueryBudget(max=11))
    with pytest.raises(InputError, match="5,000 distinct lots allow at most 2 queries, not 10"):
        start(PRESETS["mlca"], market, QueryBudget(max=10))
