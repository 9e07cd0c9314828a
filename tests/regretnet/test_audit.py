"""The audit, on auctions whose regret is known."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

from regretnet import Discrete, RegretNetError, Setting, Uniform, audit
from regretnet.auditing.searches import ascend, grid
from regretnet.classical.auctions import second_price, truncated_vcg

UNIT = Uniform(0, 1)


def first_price(values, budgets):
    wins = (np.arange(values.shape[1]) == values[..., 0].argmax(1)[:, None]).astype(float)
    return wins[..., None], wins * values[..., 0]


def half_price(values, budgets):
    buys = (values[..., 0] >= 0.5) & (budgets >= 0.5)
    return buys[..., None].astype(float), 0.5 * buys


def test_second_price_has_no_regret_and_earns_the_second_value():
    found = audit(second_price(), Setting(3, 1, UNIT), types=64)
    assert found.regret.largest < 1e-7
    assert found.revenue.mean == pytest.approx(1 / 2, abs=1e-3)
    assert 0 < found.revenue.error < 1e-3
    assert found.settled and not found.exhaustive


def test_posted_price_has_no_regret_or_violation():
    found = audit(half_price, Setting(1, 1, UNIT, UNIT), types=256)
    assert found.revenue.mean == pytest.approx(1 / 8, abs=1e-3)
    assert found.regret.largest == found.ir_violation.largest == 0
    assert found.budget_violation.largest == 0


@pytest.mark.parametrize(("incentives", "gain"), [("dsic", 1 / 6), ("bic", 1 / 12)])
def test_first_price_has_its_known_gain(incentives, gain):
    # Ex post a winner can keep v1 - v2; on average her best bid, v / 2, keeps v^2 / 4.
    setting = Setting(2, 1, UNIT, incentives=incentives)
    found = audit(first_price, setting, types=1024, min_rounds=2)
    assert found.regret.mean == pytest.approx(gain, rel=0.03)
    assert found.revenue.mean == pytest.approx(2 / 3, abs=1e-3)


def test_truncated_vcg_fails_on_the_two_chairs():
    chairs = Setting(2, 1, (Discrete((1,)), Discrete((5, 10))), Discrete((10,)), units=2)
    auction = truncated_vcg(chairs)
    allocation, payments = auction(np.array([[[1], [10]], [[1], [5]]]), np.full((2, 2), 10))
    np.testing.assert_array_equal(allocation[..., 0], [[1, 1], [0, 2]])
    np.testing.assert_array_equal(payments, [[0, 1], [0, 2]])
    found = audit(auction, chairs)
    assert found.regret.largest == 18 - 9
    assert found.exhaustive


def test_finds_a_sliver_of_lotteries_that_no_grid_holds():
    def steep(values, budgets):
        # Rich reports ramp up within 1e-4 of value; poor ones get nothing.
        chance = np.clip((values[..., 0] - 0.30007) / 1e-4, 0, 1) * (budgets >= 0.3)
        return chance[..., None], 0.3 * chance

    found = audit(steep, Setting(1, 1, UNIT, UNIT))
    # A type with b < 0.3 < v could buy the chance b / 0.3, which is worth (v - 0.3) b / 0.3.
    assert found.regret.mean == pytest.approx(0.7**2 / 2 * 0.15, rel=0.03)
    assert found.conditional_regret.mean < 1e-6


@pytest.mark.parametrize("xp", [np, jnp])
def test_climbs_to_a_best_lie_among_ten_items(xp):
    def half_price_chances(values, budgets):
        # Utility is v.r - 0.8 |r|^2, so the best report is v / 1.6, and gains 0.1125 |v|^2.
        return xp.asarray(values), 0.8 * xp.sum(xp.asarray(values) ** 2, -1)

    setting, shares = Setting(1, 10, UNIT), []
    found = audit(half_price_chances, setting, types=64, searches=[ascend], progress=shares.append)
    assert found.regret.mean == pytest.approx(0.1125 * 10 / 3, rel=0.03)
    assert shares == pytest.approx([1 / 3, 2 / 3, 1])


def test_every_round_at_ten_items_tries_new_reports():
    seen = [set()]

    def spy(values, budgets):
        seen[-1] |= {report.tobytes() for report in values[:, 0]}
        return 0 * values, np.zeros_like(budgets)

    searches = [lambda probe, level: seen.append(set()), grid]
    audit(spy, Setting(1, 10, UNIT), types=64, searches=searches)
    assert len(seen[2] - seen[1]) > 2000 and len(seen[3] - seen[2] - seen[1]) > 8000


def test_refines_until_the_estimate_settles():
    def bumpy(values, budgets):
        return np.exp(-(((values - 0.4321) / 0.002) ** 2).sum(-1, keepdims=True)).repeat(2, -1), (
            np.zeros_like(budgets)
        )

    setting = Setting(1, 2, UNIT)
    early = audit(bumpy, setting, types=64, min_rounds=2, max_rounds=2)
    late = audit(bumpy, setting, types=64)
    sizes, regrets = zip(*late.refinement, strict=True)
    assert list(sizes) == sorted(set(sizes)) and list(regrets) == sorted(regrets)
    assert late.settled and late.regret.largest >= early.regret.largest
    assert late.regret.mean == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("incentives", ["dsic", "bic"])
def test_agrees_with_plain_enumeration_on_a_random_table(incentives):
    values, budgets = Discrete((1, 2, 4), (0.5, 0.3, 0.2)), Discrete((1, 3), (0.25, 0.75))
    rng = np.random.default_rng(0)
    shares, charges = rng.random((5, 4, 5, 4, 2)) / 2, 3.5 * rng.random((5, 4, 5, 4, 2))

    def table(values, budgets):
        v, b = values[..., 0].astype(int), budgets.astype(int)
        cell = v[:, 0], b[:, 0], v[:, 1], b[:, 1]
        return shares[cell][..., None], charges[cell]

    types = {
        (int(v), int(b)): p * q
        for v, p in zip(values.points, values.masses, strict=True)
        for b, q in zip(budgets.points, budgets.masses, strict=True)
    }
    beliefs = [(1, types)] if incentives == "bic" else [(p, {t: 1}) for t, p in types.items()]
    regret = conditional = shortfall = 0
    for bidder, (odds, belief), ((v, b), mass) in itertools.product((0, 1), beliefs, types.items()):
        offers = {
            own: [
                sum(
                    p * part[(*(t + own if bidder else own + t), bidder)] for t, p in belief.items()
                )
                for part in (shares, charges)
            ]
            for own in types
        }
        utility = {own: v * x - p for own, (x, p) in offers.items()}
        gains = {own: utility[own] - utility[v, b] for own in types if offers[own][1] <= b}
        weight = odds * mass / 2
        regret += weight * max([0, *gains.values()])
        conditional += weight * max([0, *(gain for own, gain in gains.items() if own[1] <= b)])
        shortfall += weight * max(0, -utility[v, b])
    pairs = [(s + t, p * q) for s, p in types.items() for t, q in types.items()]
    overspent = sum(p * np.maximum(charges[cell] - cell[1::2], 0).mean() for cell, p in pairs)

    found = audit(table, Setting(2, 1, values, budgets, incentives=incentives))
    assert found.regret.mean == pytest.approx(regret)
    assert found.conditional_regret.mean == pytest.approx(conditional)
    assert found.ir_violation.mean == pytest.approx(shortfall)
    assert found.budget_violation.mean == pytest.approx(overspent)
    assert found.revenue.mean == pytest.approx(sum(p * charges[cell].sum() for cell, p in pairs))
    assert found.exhaustive and found.regret.error == 0


@pytest.mark.parametrize(
    ("auction", "message"),
    [
        (lambda v, b: (v[..., 0], b), "shape"),
        (lambda v, b: (v * np.nan, b), "not finite"),
        (lambda v, b: (np.ones_like(v), 0 * b), "from 0 to 1 of each item"),
    ],
)
def test_refuses_a_broken_auction(auction, message):
    with pytest.raises(RegretNetError, match=message):
        audit(auction, Setting(2, 1, UNIT, UNIT))
