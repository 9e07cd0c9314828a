from dataclasses import replace
from fractions import Fraction
from functools import cache

import chex
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from mtica.allocation.solver import Solver
from mtica.allocation.vcg import vcg
from mtica.clearing import packing
from mtica.errors import SolverError
from mtica.market import Catalogue, Market, Reports

seeds = st.integers(0, 10**6)


def auction(supply, bundles, values):
    bundles, values = np.array(bundles, np.int32), np.array(values, float)
    market = Market.open(Catalogue.of_goods(supply), len(values))
    return market, Reports(bundles, values, bundles.any(axis=-1))


def random_auction(seed, bidders=None, *, tied=False):
    rng = np.random.default_rng(seed)
    supply = rng.integers(1, 4, rng.integers(1, 6))
    shape = bidders or rng.integers(1, 7), 3
    bundles = rng.binomial(supply, rng.uniform(0.1, 0.7), (*shape, len(supply)))
    per_lot = rng.integers(0, 3, shape) if tied else rng.uniform(0.5, 1.5, shape)
    return auction(supply.tolist(), bundles, per_lot * bundles.sum(axis=-1))


def exact_welfare(market, reports, without=None):
    """By trying every report of every bidder, in rational numbers."""

    @cache
    def best(bidder, left):
        if bidder == market.bidders:
            return Fraction(0)
        offers = zip(reports.bundles[bidder], reports.values[bidder], strict=True)
        taken = [
            Fraction(value) + best(bidder + 1, tuple(left - bundle))
            for bundle, value in offers
            if bidder != without and (bundle <= left).all()
        ]
        return max([best(bidder + 1, left), *taken])

    return best(0, tuple(market.catalogue.supply))


def assert_exact(market, reports, solver=Solver()):
    outcome = vcg(market, reports, solver)
    chex.assert_shape([outcome.values, outcome.payments], (market.bidders,))
    assert market.is_feasible(outcome.allocation)
    reported = (reports.bundles == outcome.allocation[:, None]).all(axis=-1)
    reported &= (reports.values == outcome.values[:, None]) & (reports.values > 0)
    np.testing.assert_array_equal(reported.any(axis=1), outcome.allocation.any(axis=1))
    assert ((outcome.payments >= 0) & (outcome.payments <= outcome.values)).all()

    welfare = sum(map(Fraction, outcome.values))
    assert welfare == exact_welfare(market, reports)
    for bidder, value in enumerate(outcome.values):
        owed = exact_welfare(market, reports, bidder) - welfare + Fraction(value)
        assert outcome.payments[bidder] == pytest.approx(float(owed), rel=1e-12, abs=0)


def test_two_small_bidders_outbid_a_large_one():
    outcome = vcg(*auction([1, 1], [[[1, 0]], [[0, 1]], [[1, 1]]], [[8], [7], [10]]), Solver())
    assert outcome.allocation.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert outcome.payments.tolist() == [3, 2, 0]


@settings(max_examples=80)
@given(seeds, st.booleans())
def test_matches_enumeration(seed, tied):
    assert_exact(*random_auction(seed, tied=tied))


@pytest.mark.parametrize("name", ["cbc", "highs"])
@pytest.mark.parametrize("lps", [0, 2])
@settings(max_examples=8)
@given(seeds, st.booleans())
def test_the_solver_finishes_what_the_lps_leave(name, lps, seed, tied):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_MAX_LPS", lps)
        assert_exact(*random_auction(seed, bidders=6, tied=tied), Solver(name))


@pytest.mark.parametrize("seed", range(3))
def test_bundles_reach_the_right_one_of_thirteen_bidders(seed):
    assert_exact(*random_auction(seed, bidders=13))


@settings(max_examples=60)
@given(seeds)
def test_bidders_whose_values_differ_by_orders_of_magnitude(seed):
    market, reports = random_auction(seed, bidders=6)
    sizes = 10.0 ** np.random.default_rng(seed).integers(-4, 13, (6, 1))
    assert_exact(market, replace(reports, values=reports.values * sizes))


@settings(max_examples=30)
@given(seeds, st.booleans())
def test_the_currency_changes_nothing(seed, tied):
    market, reports = random_auction(seed, bidders=8, tied=tied)
    usual = vcg(market, reports, Solver())
    for scale in 1e-3, 0.7, 1e10:
        scaled = vcg(market, replace(reports, values=scale * reports.values), Solver())
        np.testing.assert_array_equal(scaled.allocation, usual.allocation)
        np.testing.assert_allclose(scaled.payments / scale, usual.payments, atol=1e-9)


def partitions(bidders, supply, seed):
    rng, catalogue = np.random.default_rng(seed), Catalogue.of_goods(supply)
    owners = rng.integers(bidders, size=(10, catalogue.items))
    bundles = catalogue.count(owners == np.arange(bidders)[:, None, None])
    return auction(supply, bundles, bundles.sum(axis=-1) * rng.uniform(0.5, 1.5, (bidders, 10)))


def test_a_larger_auction_matches_scipy():
    market, reports = partitions(20, [2, 3] * 7, seed=1)
    rows = np.vstack([reports.bundles.reshape(200, -1).T, np.repeat(np.eye(20), 10, axis=1)])
    limits = optimize.LinearConstraint(rows, ub=np.append(market.catalogue.supply, np.ones(20)))
    expected = optimize.milp(
        -reports.values.ravel(), integrality=1, constraints=limits, options={"mip_rel_gap": 0}
    )
    outcome = vcg(market, reports, Solver(), payments=False)
    assert outcome.payments is None
    assert outcome.values.sum() == pytest.approx(-expected.fun, rel=1e-9)


def test_large_overlapping_bundles_give_a_second_price_auction():
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 2, (50, 10))
    outcome = vcg(*auction([1] * 98, rng.random((50, 10, 98)) < 0.5, values), Solver())
    *_, second, first = np.sort(values.max(axis=1))
    assert (outcome.values.sum(), outcome.payments.sum()) == (first, second)


def test_nothing_is_won_at_zero_past_a_limit_or_from_an_unused_slot():
    market, reports = auction([2, 1], [[[1, 0]], [[1, 1]], [[0, 1]]], [[0], [5], [4]])
    market = replace(market, max_lots=np.ones(3, np.int32))
    outcome = vcg(market, replace(reports, mask=np.array([[True], [True], [False]])), Solver())
    assert not outcome.allocation.any()
    assert not outcome.payments.any()


def test_a_winner_gets_no_lot_that_adds_nothing():
    outcome = vcg(*auction([1, 1], [[[1, 1], [1, 0], [1, 0]]], [[5, 5, 5]]), Solver())
    assert outcome.allocation.tolist() == [[1, 0]]


def test_nobody_is_charged_from_an_unproved_solve(monkeypatch):
    maximise = Solver.maximise
    monkeypatch.setattr(packing, "_MAX_LPS", 0)
    monkeypatch.setattr(
        Solver, "maximise", lambda *args, **kw: replace(maximise(*args, **kw), proved=False)
    )
    with pytest.raises(SolverError, match="could not prove"):
        vcg(*partitions(12, [2] * 10, seed=0), Solver())
