"""Queries that set a dominant bidder's payment."""

import numpy as np
import pytest

from mtica.allocation.table_valuations import Grid, TableValuations
from mtica.auction import PRESETS, settle, start, volunteer
from mtica.auction.dominance import without_dominant
from mtica.auction.economies import economy_of
from mtica.market import Catalogue, Limits, Market

CATALOGUE = Catalogue.of_goods([1] * 4, groups="abcd", kinds="xxxx")
MARKET = Market.open(CATALOGUE, 3)
# Values are additive. Bidder 0 wins the first two lots, and the others one each.
WORTH = np.array([[10, 10, 1, 1], [7, 2, 9, 3], [4, 6, 5, 8]], float)
HELD = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], np.int32)
WITHOUT_FIRST = [[1, 0, 1, 0], [0, 1, 0, 1]]
RNG = np.random.default_rng(0)


def told(state, bundles, worth=WORTH):
    return volunteer(state, bundles[:, None], (bundles * worth).sum(axis=1, keepdims=True))


def opened(worth=WORTH, market=MARKET):
    return told(start(PRESETS["random_queries"], market), HELD, worth)


def queries(state, part=0.1, worth=WORTH):
    table = (Grid.of(CATALOGUE).spread(worth) @ Grid.of(CATALOGUE).options.T).astype(np.float32)
    valuations = TableValuations.of(CATALOGUE, table, np.ones((3, 3), np.float32), 1.0)
    return without_dominant(economy_of(state), valuations, part, RNG)


def test_rounds_go_on_until_every_payment_is_that_of_true_vcg():
    state = opened()
    assert not settle(state).payments.any()
    for _ in range(3):
        if (bundles := queries(state)) is not None:
            state = told(state, bundles * ~economy_of(state).is_known(bundles)[:, None])
    assert queries(state) is None
    second_prices = np.sort(WORTH, axis=0)[-2]
    np.testing.assert_allclose(settle(state).payments, HELD @ second_prices)


@pytest.mark.parametrize("factor", [1, 1.5])
def test_what_the_others_are_asked_does_not_shrink_with_a_lie(factor):
    worth = WORTH * [[factor], [1], [1]]
    assert queries(opened(worth), worth=worth)[1:].tolist() == WITHOUT_FIRST


def test_the_absent_bidder_stands_in_for_the_next_as_far_as_it_may():
    assert queries(opened())[0].tolist() == WITHOUT_FIRST[0]
    assert not queries(opened(), part=0.5)[0].any()
    limits = Limits(np.array([[0.0, 0, 1, 0]]), np.array([[0.0], [1], [1]]))
    limited = opened(market=Market.open(CATALOGUE, 3, limits=limits))
    assert limited.market.permits(queries(limited)).all()


def test_nothing_is_asked_if_nobody_dominates():
    assert queries(opened(), part=0.6) is None
