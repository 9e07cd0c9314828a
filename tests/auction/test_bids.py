"""Prices, takeovers and the choice between bids and values, without a learner."""

from dataclasses import dataclass

import numpy as np
import pytest

from mtica.auction import (
    PRESETS,
    Bidding,
    Mechanism,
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
from mtica.auction.prices import prices_from_bids
from mtica.auction.shares import best_shares
from mtica.auction.takeovers import takeovers
from mtica.learning import Effort
from mtica.market import Catalogue, DemandAnswer, DemandQuery, Market
from mtica.simulation import Houses, Parcels, cached_optimum, simulate, true_welfare

UNLEARNT = Mechanism(Phases((Bidding(learnt=0), RandomPartitions())))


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
    plan = takeovers(economy_of(state), valuations, state.reports, everyone, rng)
    queries = plan.bundles[:, None]
    outcome = settle(tell(state, queries, valuations.values(queries)))
    assert outcome.payments.tolist() == second_prices
    assert plan.revenue == pytest.approx(sum(second_prices))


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
def test_bids_go_on_where_they_pack_better_than_values(family):
    model = family(101)
    rounds = list(simulate(start(UNLEARNT, model.market), model, measure=False))
    assert [each.state.spent for each in rounds] == [2, 4, 6, 7, 9, 10]
    state = rounds[-1].state
    welfare = true_welfare(model, state, settle(state, payments=False).allocation)
    assert welfare > 0.93 * cached_optimum(model, state.solver).bound


def test_bidding_ends_once_the_prices_clear_and_one_query_is_a_value_query():
    market, values = Market.open(Catalogue.of_goods([1]), 2), np.array([100, 20.0])
    state = start(UNLEARNT, market, QueryBudget(max=40))
    while isinstance(query := ask(state), DemandQuery):
        answer = DemandAnswer((values[:, None] > query.prices) * 1, values, np.ones(2, bool))
        state = tell(state, query, answer)
    assert state.spent == 4
    assert isinstance(ask(start(UNLEARNT, market, QueryBudget(max=1))), np.ndarray)


@pytest.mark.parametrize(("supply", "learnt"), [([1, 1], False), ([2, 1], True)])
def test_the_learners_prices_are_left_out_among_single_unlabelled_lots(supply, learnt):
    state = start(UNLEARNT, Market.open(Catalogue.of_goods(supply), 2))
    assert Bidding().needs_estimate(economy_of(state)) == learnt
