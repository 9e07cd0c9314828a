import itertools
import re
import threading
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import Path

import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

from mtica.allocation.vcg import vcg
from mtica.clearing import (
    Bids,
    Solver,
    clear,
    determine_winners,
    packing,
    relaxations,
    to_decimal,
    tree,
    welfare_without,
)
from mtica.clearing.award import draw
from mtica.errors import InputError, SolverError
from mtica.market import Catalogue, Limits, Market, Reports

seeds = st.integers(0, 10**6)
KINDS = {
    "floats": lambda rng, size: float(size * rng.uniform(0.5, 1.5)),
    "ties": lambda rng, size: int(size * rng.integers(0, 3)),
    "scales": lambda rng, size: float(size * rng.uniform(0.5, 1.5) * 10.0 ** rng.integers(-9, 15)),
    "cents": lambda rng, size: int(size) * 10**14 + Fraction(int(rng.integers(4)), 100),
    "digits": lambda rng, size: int(size) + Fraction(int(rng.integers(10**6)), 10**30),
}
kinds = st.sampled_from(list(KINDS))


def single(*bids, **rules):
    """Each bid, such as ("AB", 32), is a bidder of its own."""
    goods = sorted({good for bundle, _ in bids for good in bundle})
    bundles = [[bundle.count(good) for good in goods] for bundle, _ in bids]
    market = Market.open(Catalogue.of_goods([1] * len(goods)), len(bids), **rules)
    return market, Bids(range(len(bids)), bundles, [value for _, value in bids])


def random_sale(seed, kind="floats", bidders=5, each=2, goods=4, reserves=False):
    rng = np.random.default_rng(seed)
    supply = rng.integers(1, 3, goods)
    bundles = rng.binomial(supply, 0.3, (bidders * each, goods))
    values = [KINDS[kind](rng, size) for size in bundles.sum(axis=1)]
    reserve = rng.integers(0, 2, goods) * reserves
    market = Market.open(Catalogue.of_goods(supply.tolist()), bidders, reserve=reserve)
    return market, Bids(rng.permutation(bidders * each) % bidders, bundles, values)


def sparse_sale(seed, bidders, each, goods, size):
    """Bundles of one size, whose LP bound is loose."""
    rng = np.random.default_rng(seed)
    bundles = rng.random((bidders * each, goods)).argsort(axis=1) < size
    market = Market.open(Catalogue.of_goods([1] * goods), bidders)
    values = rng.integers(10**4, 10**5, len(bundles))
    return market, Bids(np.arange(bidders).repeat(each), bundles, values)


class Enumeration:
    """Tries every bid of every bidder, in rational numbers."""

    def __init__(self, market, bids):
        self.market, self.bids, self.bundles = market, bids, bids.bundles.toarray()
        self.values = [Fraction(str(value)) for value in bids.values]
        self.surplus = [
            v - int(b @ market.reserve) for v, b in zip(self.values, self.bundles, strict=True)
        ]
        self.live = [j for j, b in enumerate(self.bundles) if b.any() and self.values[j] > 0]
        self.best = cache(self.best)

    def best(self, bidders, left):
        """The welfare, and every set of bids that reaches it."""
        if not bidders:
            return 0, [frozenset()]
        options = [self.best(bidders[1:], left)]
        for j in self.live:
            if self.bids.bidder[j] == bidders[0] and (self.bundles[j] <= left).all():
                welfare, sets = self.best(bidders[1:], tuple(left - self.bundles[j]))
                options.append((welfare + self.surplus[j], [each | {j} for each in sets]))
        top = max(welfare for welfare, _ in options)
        return top, [each for welfare, sets in options if welfare == top for each in sets]

    def without(self, *absent):
        present = tuple(b for b in range(self.market.bidders) if b not in absent)
        return self.best(present, tuple(self.market.catalogue.supply))

    def is_needless(self, j):
        return any(
            (self.bids.bidder[k], self.values[k]) == (self.bids.bidder[j], self.values[j])
            and (self.bundles[k] <= self.bundles[j]).all()
            and (self.bundles[k].sum(), k) < (self.bundles[j].sum(), j)
            for k in self.live
        )

    def number(self, j):
        bundle = [(str(good), lots) for good, lots in enumerate(self.bundles[j]) if lots]
        return draw(0, str(self.bids.bidder[j]), bundle)


def assert_exact(market, bids, solver=Solver()):
    outcome, truth = clear(market, bids, "vcg", solver), Enumeration(market, bids)
    welfare, best = truth.without()
    best = [each for each in best if not any(map(truth.is_needless, each))]
    won = set(outcome.won[outcome.won >= 0].tolist())
    assert won == max(best, key=lambda each: sum(map(truth.number, each)))
    assert outcome.tied == any(not each <= won for each in best)
    assert market.is_feasible(outcome.allocation)
    for bidder, bid in enumerate(outcome.won):
        owed = truth.values[bid] - welfare + truth.without(bidder)[0] if bid >= 0 else 0
        assert outcome.exact_payments[bidder] == owed


@settings(max_examples=100)
@given(seeds, kinds, st.booleans())
def test_winners_draw_and_vcg_match_enumeration(seed, kind, reserves):
    assert_exact(*random_sale(seed, kind, reserves=reserves))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("route", ["splitting", "shared", "cbc", "highs"])
def test_every_route_of_the_search_matches_enumeration(monkeypatch, route, kind):
    if route in ("cbc", "highs"):
        monkeypatch.setattr(packing, "_SHORT", 0)
        monkeypatch.setattr(packing, "_TURNS", ((0.1, 1_000), (0.1, 1_000)))
    else:
        monkeypatch.setattr(tree, "_SIMPLEX_FIRST", 0)
        monkeypatch.setattr(packing, "_SHARED_NODES", 2 if route == "shared" else 10**9)
    sale = random_sale(7, kind, bidders=11, each=2, goods=6)
    assert_exact(*sale, Solver("highs" if route == "highs" else "cbc"))


@settings(max_examples=30)
@given(seeds, st.sampled_from(["floats", "ties", "cents"]), st.booleans())
def test_core_prices_are_the_cheapest_in_the_core_and_the_nearest_to_vcg(seed, kind, reserves):
    market, bids = random_sale(seed, kind, bidders=8, each=1, goods=5, reserves=reserves)
    outcome, truth = clear(market, bids, "core"), Enumeration(market, bids)
    winners, welfare = np.flatnonzero(outcome.won >= 0), truth.without()[0]
    if not len(winners):
        return
    discounts = np.array(
        [truth.values[outcome.won[w]] - outcome.exact_payments[w] for w in winners]
    )
    sets = np.array(list(itertools.product([False, True], repeat=len(winners))))
    most = np.array([welfare - truth.without(*winners[each])[0] for each in sets])
    slack = most - sets.astype(object) @ discounts
    assert min(slack) >= 0 <= min(discounts)

    # By Karush, Kuhn and Tucker, each gradient is a positive sum of the rows that bind exactly.
    binding = np.vstack([sets[slack == 0], -np.eye(len(winners))[discounts == 0]]).T
    assert optimize.nnls(binding, np.ones(len(winners)))[1] < 1e-9
    to_vcg = np.array([welfare - truth.without(w)[0] for w in winners]) - discounts
    gradient = (to_vcg / (max(to_vcg) or 1)).astype(float)
    assert optimize.nnls(np.column_stack([binding, -np.ones(len(winners))]), gradient)[1] < 1e-9


@pytest.mark.parametrize(
    ("bids", "reserve", "by_vcg", "by_core"),
    [
        ("A 28, B 20, AB 32, A 14, B 12", 0, [14, 12], [17, 15]),
        ("A 20, B 20, C 20, AB 28, AC 26, A 10, B 10, C 10", 0, [10, 10, 10], [16, 12, 10]),
        ("A 20, B 20, C 20, D 20, A 10, AB 18, BCD 16", 0, [10, 0, 0, 0], [10, 8, 4, 4]),
        ("AB 100, CD 100, BC 90", 0, [0, 0], [45, 45]),
        ("AB 100, CD 100, BC 90", 10, [20, 20], [55, 55]),
        ("A 30, B 30, AB 40", 0, [10, 10], [20, 20]),
        ("A 40, AB 45", 10, [35], [35]),
        ("A 9, B 9, C 9, ABC 10", 0, [0, 0, 0], [Fraction(10, 3)] * 3),
        ("A 1000, B 900", 1000, [1000], [1000]),
    ],
)
def test_worked_examples(bids, reserve, by_vcg, by_core):
    bids = [(bundle, int(value)) for bundle, value in map(str.split, bids.split(", "))]
    market, sealed = single(*bids)
    as_bid = [value for _, value in bids[: len(by_vcg)]]
    for rule, expected in {"vcg": by_vcg, "core": by_core, "bid": as_bid}.items():
        outcome = clear(market, sealed, rule, reserve=[reserve] * market.catalogue.goods)
        assert list(outcome.exact_payments) == expected + [0] * (len(bids) - len(expected))
        assert (outcome.won >= 0).sum() == len(expected)
        assert not outcome.tied


def test_a_price_without_a_last_digit_is_rounded_up_and_no_other():
    assert str(to_decimal(Fraction(10, 3), 2)) == "3.34"
    exact = "999999999999999." + "3" * 30
    assert str(to_decimal(Fraction(exact), 30)) == exact


def test_a_huge_bid_hides_no_small_one():
    market = Market.open(Catalogue.of_goods([1, 1]), 2)
    outcome = clear(market, Bids([0, 0, 1], [[1, 0], [0, 1], [1, 0]], [1e15, 1e15, 900]))
    assert outcome.allocation.tolist() == [[0, 1], [1, 0]]
    assert outcome.payments.tolist() == [0, 0]


def test_one_cent_decides_at_the_largest_amounts():
    values = map(Decimal, ["499999999999999.99", "500000000000000.01", "999999999999999.99"])
    outcome = clear(*single(*zip(["A", "B", "AB"], values, strict=True)))
    expected = Fraction("499999999999999.98"), Fraction(5 * 10**14), 0
    assert (outcome.exact_payments, outcome.tied) == (expected, False)


def test_a_losers_digits_stay_out_of_a_payment():
    outcome = clear(*single(("A", 60.2), ("A", 50.1), ("A", 0.333333333333333)))
    assert outcome.payments.tolist() == [50.1, 0, 0]


@settings(max_examples=25)
@given(seeds, st.sampled_from(["vcg", "core"]))
def test_the_order_of_bidders_goods_and_bids_changes_nothing(seed, rule):
    market, bids = random_sale(seed, "ties", reserves=True)
    names = np.array(list("vwxyz")), np.array(list("abcd"))
    usual = clear(market, bids, rule, names=names, seed=seed)
    who, what, order = map(np.random.default_rng(seed).permutation, (5, 4, len(bids)))
    catalogue = Catalogue.of_goods(market.catalogue.supply[what].tolist())
    mixed = Bids(np.argsort(who)[bids.bidder], bids.bundles[:, what], bids.values)[order]
    market = Market.open(catalogue, 5, reserve=market.reserve[what])
    other = clear(market, mixed, rule, names=(names[0][who], names[1][what]), seed=seed)
    np.testing.assert_array_equal(other.allocation, usual.allocation[who][:, what])
    assert (other.payments.tolist(), other.tied) == (usual.payments[who].tolist(), usual.tied)


def test_the_draw_is_the_documented_one_and_depends_on_the_seed():
    # printf '1|alpha|2 x east + 1 x west' | sha256sum
    assert draw(1, "Alpha", [("West", 1), ("East", 2)]) == 1 + 0x3CF9A14F
    outcomes = [clear(*single(("A", 5), ("A", 5)), None, seed=seed) for seed in range(8)]
    assert {outcome.won.argmax() for outcome in outcomes} == {0, 1}


@settings(max_examples=25)
@given(seeds, st.floats(0, 3))
def test_no_lie_pays_under_vcg(seed, factor):
    market, bids = random_sale(seed, reserves=True)
    lies = np.where(bids.bidder == 0, factor * bids.values, bids.values)

    def utility(values):
        outcome = clear(market, Bids(bids.bidder, bids.bundles, values))
        return (outcome.won[0] >= 0) * bids.values[outcome.won[0]] - outcome.payments[0]

    assert utility(lies) <= utility(bids.values) + 1e-12


def test_a_bid_that_breaks_a_rule_neither_wins_nor_sets_a_price():
    rules = {"limits": Limits(np.array([[2.0, 1]]), np.full((4, 1), 5.0)), "minimum": [1, 2]}
    market = Market.open(Catalogue.of_goods([3, 3]), 4, **rules)
    outcome = clear(market, Bids(range(4), [[3, 0], [1, 1], [0, 4], [1, 3]], [90, 80, 70, 10]))
    assert outcome.won.tolist() == [-1, -1, -1, 3]
    assert not outcome.payments.any()


def test_vcg_on_reports_skips_unused_slots_and_lots_that_add_nothing():
    bundles = np.array([[[1, 1], [1, 0], [1, 0]], [[1, 0], [0, 1], [1, 1]]], np.int32)
    mask = np.array([[True] * 3, [True, True, False]])
    reports = Reports(bundles, np.array([[5.0, 5, 5], [3, 0, 9]]), mask)
    outcome = vcg(Market.open(Catalogue.of_goods([1, 1]), 2), reports, Solver())
    assert (outcome.allocation.tolist(), outcome.payments.tolist()) == ([[1, 0], [0, 0]], [3, 0])


@pytest.mark.parametrize("rule", ["vcg", "core", "bid"])
def test_a_sale_without_a_bid(rule):
    market, bids = Market.open(Catalogue.of_goods([1]), 2), Bids([], np.zeros((0, 1)), [])
    assert clear(market, bids, rule).exact_payments == (0, 0)
    assert determine_winners(market, bids).welfare == 0


def test_large_overlapping_bundles_give_a_second_price_auction():
    rng = np.random.default_rng(0)
    values, market = rng.uniform(1, 2, (50, 10)), Market.open(Catalogue.of_goods([1] * 98), 50)
    bids = Bids(np.arange(50).repeat(10), rng.random((500, 98)) < 0.5, values.ravel())
    outcome, (*_, second, first) = clear(market, bids), np.sort(values.max(axis=1))
    assert (outcome.values.sum(), outcome.payments.sum()) == (first, second)


def test_many_separate_ties_are_drawn_one_by_one():
    bundles = sparse.block_diag([[[1, 1, 0], [0, 1, 1], [1, 0, 1]]] * 30)
    market = Market.open(Catalogue.of_goods([1] * 90), 90)
    outcome = clear(market, Bids(range(90), bundles, [7] * 90), None)
    numbers = [draw(0, str(j), [(str(g), 1) for g in row.nonzero()[0]])
               for j, row in enumerate(bundles.toarray())]  # fmt: skip
    drawn = np.reshape(numbers, (30, 3)).argmax(axis=1) + 3 * np.arange(30)
    assert (np.flatnonzero(outcome.won >= 0).tolist(), outcome.tied) == (drawn.tolist(), True)


def by_scipy(market, bids, integral=True):
    rows = sparse.vstack([bids.bundles.T, np.arange(market.bidders)[:, None] == bids.bidder])
    limits = np.append(market.catalogue.supply, np.ones(market.bidders))
    constraints, options = optimize.LinearConstraint(rows, ub=limits), {"mip_rel_gap": 0}
    costs = -bids.values.astype(float)
    return -optimize.milp(costs, integrality=integral, constraints=constraints, options=options).fun


@pytest.mark.parametrize("shape", [(8, 80, 12, 3), (120, 1, 40, 3)])
def test_larger_sales_match_scipy(shape):
    market, bids = sparse_sale(0, *shape)
    expected = by_scipy(market, bids)
    assert clear(market, bids, None).values.sum() == pytest.approx(expected, abs=0.01)
    winners = determine_winners(market, bids)
    assert winners.proved
    assert winners.welfare == winners.bound == pytest.approx(expected, abs=0.01)


def test_limited_work_repeats_and_gives_a_true_bound_and_the_prices_of_the_lp():
    market, bids = sparse_sale(1, 15, 15, 40, 4)
    best, relaxed = determine_winners(market, bids).welfare, by_scipy(market, bids, integral=False)
    for nodes in 1, 20:
        first, again = (determine_winners(market, bids, max_nodes=nodes) for _ in range(2))
        np.testing.assert_array_equal(first.won, again.won)
        assert not first.proved
        assert 0.7 * best < first.welfare <= best < first.bound <= relaxed * (1 + 1e-9)
    utility = (bids.values - bids.bundles @ first.prices).reshape(15, 15).max(axis=1).clip(min=0)
    assert first.prices.sum() + utility.sum() == pytest.approx(relaxed)


def test_an_lp_that_takes_too_long_is_solved_roughly_but_never_for_an_exact_answer(monkeypatch):
    market, bids = sparse_sale(1, 15, 15, 40, 4)
    best, relaxed = determine_winners(market, bids).welfare, by_scipy(market, bids, integral=False)
    monkeypatch.setattr(relaxations, "_HASTY_WORK", 1)
    rough = determine_winners(market, bids, max_nodes=1)
    assert 0.7 * best < rough.welfare <= best < relaxed * (1 + 1e-9) < rough.bound < 1.1 * relaxed
    assert determine_winners(market, bids).welfare == best


def test_nobody_is_charged_at_the_time_limit():
    with pytest.raises(SolverError, match=r"stopped after 0\.05 s"):
        clear(*sparse_sale(0, 20, 100, 60, 5), "vcg", Solver(time_limit=0.05))


def test_another_user_of_highs_may_have_started_threads():
    prices = []

    def solve():
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("threads", 2)
        highs.maximize(highs.addVariable(ub=1))
        prices.extend(determine_winners(*single(("A", 3), ("A", 2))).prices)

    (thread := threading.Thread(target=solve)).start()
    thread.join()
    assert 2 <= prices[0] <= 3


def test_a_users_rule_plugs_in_by_name(monkeypatch, tmp_path):
    rule = "def rule(award): return [v - award.loss_without(0) / 2 for v in award.values]"
    (tmp_path / "half_way.py").write_text(rule)
    monkeypatch.syspath_prepend(tmp_path)
    sale = single(("A", 10), ("A", 6))
    assert clear(*sale, "half_way.rule").payments.tolist() == [8, 0]
    for name in "half_way.other", "second price":
        with pytest.raises(InputError, match="no payment rule is named"):
            clear(*sale, name)


def test_a_payment_out_of_bounds_is_an_error_unless_it_is_rounding():
    sale = single(("A", 0.3), reserve=[0.1])
    assert clear(*sale, lambda award: [0.1 + 0.2]).payments == [0.3]
    for payments in [0.31], [0.09], [np.nan], []:
        with pytest.raises(InputError):
            clear(*sale, lambda award, payments=payments: payments)


@pytest.mark.parametrize(
    "fields",
    [([0], [[0.5]], [1]), ([0], [[-1]], [1]), ([0], [[1]], [np.nan]), ([0, 0], [[1]], [1]),
     ([1], [[1]], [1]), ([0], [[1, 1]], [1])],
)  # fmt: skip
def test_malformed_bids_are_refused(fields):
    with pytest.raises(InputError):
        clear(Market.open(Catalogue.of_goods([1]), 1), Bids(*fields))


@pytest.mark.parametrize("page", ["clearing", "solvers"])
def test_the_python_of_the_docs(page):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert all("assert" in block for block in blocks) and blocks
    exec("\n".join(blocks), {})


@settings(max_examples=25)
@given(seeds, st.sampled_from([None, 1000]))
def test_shared_searches_give_each_marginal_welfare(seed, nodes):
    market, bids = random_sale(seed, bidders=1 + seed % 6, reserves=True)
    everyone = np.arange(market.bidders)
    alone = [determine_winners(market, bids[bids.bidder != i]).welfare for i in everyone]
    assert welfare_without(market, bids, everyone, max_nodes=nodes) == pytest.approx(alone)
