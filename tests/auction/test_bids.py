"""Prices, takeovers and the choice between bids and values, without a learner."""

from dataclasses import dataclass
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.auction import (
    PRESETS,
    Bidding,
    Mechanism,
    Narrowing,
    Opening,
    Phases,
    QueryBudget,
    RandomPartitions,
    ask,
    economy_of,
    settle,
    start,
    tell,
    volunteer,
)
from mtica.auction.chains import Changes, best_chain
from mtica.auction.first_prices import common_worth
from mtica.auction.plans import marginal_allocations, plan
from mtica.auction.prices import prices_from_bids
from mtica.auction.shares import best_shares
from mtica.auction.takeovers import takeovers
from mtica.learning import Effort
from mtica.market import Catalogue, DemandAnswer, DemandQuery, Market
from mtica.market.certificate import welfare_bound
from mtica.market.revealed import Revealed
from mtica.simulation import Bidders, Houses, Parcels, cached_optimum, simulate, true_welfare

UNLEARNT = Mechanism(Phases((Bidding(with_values=True), RandomPartitions())))


@dataclass
class Additive:
    worth: np.ndarray

    def values(self, bundles):
        return np.einsum("ikg,ig->ik", bundles, self.worth)

    def allocate(self, market, present, solver, rng, effort):
        keenest = np.where(present[:, None], self.worth, -1).argmax(axis=0)
        return (np.arange(market.bidders)[:, None] == keenest).astype(np.int32)


def with_efficient_reports(valuations):
    bidders, goods = valuations.worth.shape
    market = Market.open(Catalogue.of_goods([1] * goods), bidders)
    shares = valuations.allocate(market, np.ones(bidders, bool), None, None, None)[:, None]
    return volunteer(start(PRESETS["random_queries"], market), shares, valuations.values(shares))


@pytest.mark.parametrize(
    ("worth", "second_prices"),
    [
        ([[9, 1, 2], [5, 8, 1], [1, 4, 7]], [5, 4, 2]),  # Each takes over from another.
        ([[9, 9], [6, 0], [0, 5]], [11, 0, 0]),  # Two losers split the winner's lots.
    ],
)
def test_one_round_of_takeovers_gives_the_second_prices(worth, second_prices):
    valuations = Additive(np.array(worth, float))
    state = with_efficient_reports(valuations)
    assert not settle(state).payments.any()
    everyone, rng = np.ones(3, bool), np.random.default_rng(0)
    asked = takeovers(economy_of(state), valuations, state.reports, everyone, rng)
    queries = asked.bundles[:, None]
    outcome = settle(tell(state, queries, valuations.values(queries)))
    assert outcome.payments.tolist() == second_prices
    assert asked.revenue == pytest.approx(sum(second_prices))


def test_a_marginal_economy_prices_a_winner_whose_lots_go_to_too_many_for_a_takeover():
    runners_up = np.eye(9).repeat(2, axis=1) * np.arange(1, 10)[:, None]
    valuations = Additive(np.vstack([np.full(18, 10.0), runners_up]))
    state, rng = with_efficient_reports(valuations), np.random.default_rng(0)
    (without_winner,) = marginal_allocations(economy_of(state), valuations, rng)

    def revenue(allocation):
        queries = plan(economy_of(state), allocation, valuations, valuations, rng).bundles[:, None]
        return settle(volunteer(state, queries, valuations.values(queries))).payments.sum()

    assert revenue(0 * without_winner) < revenue(without_winner) == runners_up.sum()


def test_the_others_are_not_asked_a_lot_that_a_wild_bid_will_win():
    valuations = Additive(np.array([[9, 1, 2], [5, 8, 1], [1, 4, 7.0]]))
    state = with_efficient_reports(valuations)
    bundles = np.zeros((3, 2, 3), int)
    bundles[0] = [1, 1, 1], [0, 1, 0]
    state = volunteer(state, bundles, [[12, 1e15], [0, 0], [0, 0]])
    shares = best_shares(economy_of(state), valuations, np.random.default_rng(0), Effort())
    assert shares.tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1]]


def test_the_price_of_one_lot_moves_between_the_two_highest_values_and_stays_above_the_reserve():
    values = np.array([100, 80, 10, 10, 10.0])
    market = Market.open(Catalogue.of_goods([1]), 5, reserve=np.array([5.0]))
    state, prices = start(UNLEARNT, market, QueryBudget(max=20)), market.reserve
    for _ in range(5):
        answer = DemandAnswer((values > prices)[:, None] * 1, values, np.ones(5, bool))
        state = tell(state, DemandQuery(np.tile(prices, (5, 1))), answer)
        prices = prices_from_bids(market, state.history)
        assert prices >= 5
    assert 80 <= prices[0] <= 100


@pytest.mark.parametrize("family", [Houses(), Parcels()])
def test_demands_with_their_values_need_no_learner(family):
    model = family(101)
    rounds = list(simulate(start(UNLEARNT, model.market), model, measure=False))
    assert [each.state.spent for each in rounds] == [2, 4, 6, 8, 9, 10]
    state = rounds[-1].state
    welfare = true_welfare(model, state, settle(state, payments=False).allocation)
    assert welfare > 0.9 * cached_optimum(model, state.solver).bound


def test_with_a_learner_demands_come_in_streaks_between_allocations_and_end_early():
    model = Houses(bidders=12, houses=8)(101)
    worth = model.values(np.tile(np.eye(8, dtype=bool), (12, 1, 1)))
    guess = SimpleNamespace(predict=lambda bundles: (bundles * worth[:, None]).max(axis=-1))
    rule = Phases((Bidding(), RandomPartitions()))
    state, kinds = start(Mechanism(rule, lambda *_: guess), model.market), ""
    while not state.done:
        query = ask(state)
        kinds += "-db"[query.cost] if isinstance(query, DemandQuery) else "v"
        state = tell(state, query, Bidders.of(model, state).answer(query, state))
    assert kinds == "bdddvdvvv"


def test_bidding_ends_once_the_prices_clear_and_one_query_is_a_value_query():
    market, values = Market.open(Catalogue.of_goods([1]), 2), np.array([100, 20.0])
    state = start(UNLEARNT, market, QueryBudget(max=40))
    while isinstance(query := ask(state), DemandQuery):
        answer = DemandAnswer((values[:, None] > query.prices) * 1, values, np.ones(2, bool))
        state = tell(state, query, answer)
    assert state.spent == 4
    assert isinstance(ask(start(UNLEARNT, market, QueryBudget(max=1))), np.ndarray)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 2**16))
def test_revealed_bounds_hold_the_true_values_and_the_certificate_the_optimum(seed):
    rng, every = np.random.default_rng(seed), np.array([*product(range(2), repeat=3)], np.int32)
    truth = rng.random((2, 8)) * every.sum(axis=1)
    market = Market.open(Catalogue.of_goods([1] * 3), 2)
    state = start(UNLEARNT, market)
    for valued in (True, False, False, rng.random() < 0.5, False):
        prices = np.tile(rng.random(3) * (state.round > 0), (2, 1))
        best = (truth - prices @ every.T).argmax(axis=1)
        values = truth[[0, 1], best] if valued else np.full(2, np.nan)
        answer = DemandAnswer(every[best], values, np.ones(2, bool))
        state = tell(state, DemandQuery(prices, valued), answer)
    revealed = Revealed.of(state.history)
    true = np.take_along_axis(truth, revealed.least.bundles @ [4, 2, 1], axis=1)
    assert (revealed.least.values <= true + 1e-9).all() and (true <= revealed.most + 1e-9).all()
    assert np.isfinite(revealed.most).all()
    optimum = max(truth[0, a] + truth[1, b] for a, b in product(range(8), repeat=2) if not a & b)
    assert welfare_bound(market, state.history) >= optimum - 1e-9


def test_a_chain_displaces_another_winner_where_that_pays():
    # Lot 0 is free. Bidder 0 wants it with lot 1, which bidder 1 would give up for lot 2.
    lots = np.array([[1, 1, 0], [0, -1, 1], [0, -1, 0], [1, 0, 0]], np.float32)
    changes = Changes(np.array([0, 1, 1, 2]), lots, np.array([10, -1, -6, 5.0]))
    gain, rows = best_chain(changes, np.array([1, 0, 1]), np.full(3, 4.0))
    assert (gain, sorted(rows)) == (9, [0, 1])


def test_narrowing_finds_the_few_wanted_lots_once_most_answers_are_zero():
    wanted = np.random.default_rng(0).random((20, 24)).argsort(axis=1) < 2
    market = Market.open(Catalogue.of_goods([1] * 24), 20)
    rule = Phases((Opening(), Narrowing(), RandomPartitions()))
    state = start(Mechanism(rule), market, QueryBudget(max=16))
    while not state.done:
        query = ask(state)
        state = tell(state, query, (query >= wanted[:, None]).all(axis=-1) * 1.0)
    sizes = np.where(state.reports.values > 0, state.reports.bundles.sum(axis=-1), 24)
    assert np.median(sizes.min(axis=1)) <= 4


@pytest.mark.parametrize("planted", [True, False])
def test_common_worth_finds_unequal_groups_and_invents_none(planted):
    rng = np.random.default_rng(0)
    catalogue = Catalogue.of_goods([2] * 16, list(range(8)) * 2, [0] * 8 + [1] * 8)
    worth = np.tile(np.geomspace(1, 30, 8) ** planted, 2)
    bundles = np.tile(rng.random((60, 8)).argsort(axis=1) < 3, 2) * 2
    found = common_worth(catalogue, bundles, bundles @ worth * rng.lognormal(0, 0.2, 60))
    assert found / found.sum() == pytest.approx(worth / worth.sum(), abs=0.025 if planted else 0.01)


def next_prices(learnt, *demands, **methods):
    """After two bidders named the same bundles, the first at 0 and the others at 3 a lot."""
    market, everyone = Market.open(Catalogue.of_goods([1] * 3), 2), np.ones(2, bool)
    state = start(UNLEARNT, market)
    for number, bundle in enumerate(demands):
        query = DemandQuery(np.full((2, 3), 3.0 * bool(number)), with_value=not number)
        values = np.full(2, np.nan if number else 10.0)
        state = tell(state, query, DemandAnswer(np.array([bundle] * 2), values, everyone))
    mean = SimpleNamespace(prices=lambda market: np.full(3, learnt))
    estimate = SimpleNamespace(predict=lambda x: 5.0 * x.sum(axis=-1), mean=lambda: mean, **methods)
    return Bidding()(economy_of(state), estimate, None).prices[0]


# After a split no lot is left unsold, as its markdown would hide the learner's price.
@pytest.mark.parametrize(
    ("later", "heeded"), [([[1, 0, 0], [1, 1, 1]], True), ([[0, 1, 1]], False)]
)
def test_the_learner_prices_single_lots_only_once_bidders_split_their_packages(later, heeded):
    high, low = (next_prices(learnt, [1, 1, 0], *later) for learnt in (50.0, 5.0))
    assert ((high > low) == heeded).all()


def test_cautious_values_set_the_prices_where_the_estimate_has_them():
    demands = [1, 1, 0], [1, 0, 0], [1, 1, 1]
    low = SimpleNamespace(prices=lambda _: np.full(3, 5.0))
    found = next_prices(50.0, *demands, cautious=lambda: low)
    assert found == pytest.approx(next_prices(5.0, *demands))


def test_unsold_lots_get_cheaper_whatever_the_learner_thinks_unless_all_are_unsold():
    wanted, once, twice = next_prices(500.0, [1, 1, 1], [1, 1, 0], [1, 0, 0])
    assert twice < once < 3 < wanted
    assert (next_prices(500.0, [1, 1, 1], [1, 1, 0], [0, 0, 0]) > 3).all()
