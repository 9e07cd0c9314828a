"""Allocations that move only some bidders."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.allocation.solver import Solver
from mtica.allocation.table_valuations import Grid, TableValuations
from mtica.auction import PRESETS, start, volunteer
from mtica.auction.economies import economy_of
from mtica.auction.revisions import revised, worthwhile
from mtica.market import Catalogue, Limits, Market

CATALOGUE = Catalogue.of_goods([1] * 4, groups="abcd", kinds="xxxx")
# Bidder i holds lot i. The first two gain 8 by a swap, and the last two 0.2.
WORTH = np.array([[6, 10, 0, 0], [10, 6, 0, 0], [0, 0, 6, 6.1], [0, 0, 6.1, 6]])
HELD = np.eye(4, dtype=np.int32)
ONE_SWAP, BOTH_SWAPS = HELD[[1, 0, 2, 3]], HELD[[1, 0, 3, 2]]


def additive(catalogue, worth):
    grid = Grid.of(catalogue)
    table = (grid.spread(worth) @ grid.options.T).astype(np.float32)
    return TableValuations.of(catalogue, table, np.ones((len(worth), 3), np.float32), 1.0)


def economy():
    state = start(PRESETS["random_queries"], Market.open(CATALOGUE, 4))
    return economy_of(volunteer(state, HELD[:, None], np.diag(WORTH)[:, None]))


def test_a_revision_moves_the_bidders_with_most_regret():
    assert (revised(economy(), additive(CATALOGUE, WORTH), 0.5) == ONE_SWAP).all()


@pytest.mark.parametrize(("cost", "plan"), [(0, BOTH_SWAPS), (0.1, ONE_SWAP), (1, HELD)])
def test_bidders_are_moved_only_where_that_is_worth_their_queries(cost, plan):
    assert (worthwhile(economy(), additive(CATALOGUE, WORTH), BOTH_SWAPS, cost) == plan).all()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_movers_share_what_the_others_leave_as_well_as_possible(seed):
    rng = np.random.default_rng(seed)
    catalogue = Catalogue.of_goods([2, 1, 3, 1], groups="aabb", kinds="xyxy")
    market = replace(Market.open(catalogue, 4), reserve=rng.random(4) * rng.integers(2))
    worth, movers = rng.random((4, 4)), rng.permutation(4) < rng.integers(1, 5)
    held = rng.multinomial(catalogue.supply, [0.2] * 5).T[:4].astype(np.int32)
    found = additive(catalogue, worth).reallocate(market, held, movers, Solver())
    assert market.is_feasible(found) and (found == held)[~movers].all()
    net, left = worth - market.reserve, catalogue.supply - held[~movers].sum(axis=0)
    assert (net * found)[movers].sum() == pytest.approx(left @ net[movers].max(axis=0).clip(0))


def test_nobody_moves_past_a_limit_that_spans_groups():
    market = Market.open(CATALOGUE, 4, limits=Limits(np.ones((1, 4)), np.ones((4, 1))))
    keen = additive(CATALOGUE, np.array([[9.0] * 4, *np.ones((3, 4))]))
    assert market.is_feasible(keen.reallocate(market, HELD, np.ones(4, bool), Solver()))
