"""Queries that set a dominant bidder's payment."""

import numpy as np
import pytest

from mtica.allocation.table_valuations import Grid, TableValuations
from mtica.auction import PRESETS, settle, start, volunteer
from mtica.auction.dominance import dominant_pairs, without
from mtica.auction.economies import economy_of
from mtica.market import Catalogue, Limits, Market, Reports

CATALOGUE = Catalogue.of_goods([1] * 4, groups="abcd", kinds="xxxx")
MARKET = Market.open(CATALOGUE, 3)
# Values are additive. Bidder 0 wins the first two lots, and the others one each.
WORTH = np.array([[10, 10, 1, 1], [7, 2, 9, 3], [4, 6, 5, 8]], float)
HELD = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], np.int32)
WITHOUT_FIRST = [[1, 0, 1, 0], [0, 1, 0, 1]]


def told(state, bundles, worth=WORTH):
    return volunteer(state, bundles[:, None], (bundles * worth).sum(axis=1, keepdims=True))


def opened(worth=WORTH, market=MARKET):
    return told(start(PRESETS["random_queries"], market), HELD, worth)


def queries(state, pair=(0, 1), worth=WORTH):
    table = (Grid.of(CATALOGUE).spread(worth) @ Grid.of(CATALOGUE).options.T).astype(np.float32)
    valuations = TableValuations.of(CATALOGUE, table, np.ones((3, 3), np.float32), 1.0)
    return without(economy_of(state), valuations, np.array(pair), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("part", "pairs"),
    [(0.1, [[2, 0], [3, 0]]), (0.25, [[2, 0]]), (0.35, [[2, 2]]), (0.5, []), (1, [])],
)
def test_the_largest_bidders_go_first_in_twos(part, pairs):
    sizes = np.array([[30.0], [5], [45], [20]])
    reports = Reports.empty(4, 2, 1).add(np.ones((4, 1, 1), np.int32), sizes, sizes > 0)
    assert [pair.tolist() for pair in dominant_pairs(reports, part)] == pairs


@pytest.mark.parametrize("factor", [1, 1.5])
def test_the_absent_bidder_pays_the_second_prices_whatever_it_claims(factor):
    worth = WORTH * [[factor], [1], [1]]
    state = opened(worth)
    assert settle(state).payments[0] == 0
    assert settle(told(state, queries(state, worth=worth), worth)).payments[0] == 7 + 6


def test_the_absent_bidder_stands_in_for_the_second_as_far_as_it_may():
    assert queries(opened()).tolist() == [WITHOUT_FIRST[0], *WITHOUT_FIRST]
    assert not queries(opened(), pair=(0, 0))[0].any()
    limits = Limits(np.array([[0.0, 0, 1, 0]]), np.array([[0.0], [1], [1]]))
    limited = opened(market=Market.open(CATALOGUE, 3, limits=limits))
    assert queries(limited)[0].tolist() == [1, 0, 0, 0]
