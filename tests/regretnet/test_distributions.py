"""Users' own distributions: laws, correlation, samplers and observed rows."""

import jax
import numpy as np
import pytest
from scipy import stats

import regretnet
from regretnet import Correlation, Discrete, PerItem, RegretNetError, Setting, Uniform
from regretnet.classical.auctions import second_price
from regretnet.classical.myerson import itemwise_myerson, myerson_revenue
from regretnet.problem.reports import as_reported
from regretnet.problem.sampling import fresh_profiles, training_profiles

UNIT = Uniform(0, 1)
LIGHT = {"types": 64, "min_rounds": 2, "max_rounds": 2}


def draws(setting):
    """Profiles as training draws them, and as the audit does."""
    trained = jax.jit(lambda key: training_profiles(key, setting, 8192).points)(jax.random.key(0))
    fresh = fresh_profiles(setting, 2, 4096, np.random.default_rng(0))
    return np.asarray(trained), fresh.reshape(-1, *fresh.shape[2:])


def test_each_bidder_and_item_has_its_own_distribution():
    first = {"items": [{"low": 4, "high": 16}, {"law": "beta", "a": 1, "b": 2}]}
    setting = Setting(2, 2, (first, stats.expon(scale=3)), budgets={"law": "norm", "loc": 0.0})
    for profiles in draws(setting):
        expected = [[10, 1 / 3, (2 * np.pi) ** -0.5], [3, 3, (2 * np.pi) ** -0.5]]
        np.testing.assert_allclose(profiles.mean(0), expected, rtol=0.01)


def test_correlated_values_keep_their_distributions():
    setting = Setting(2, 2, UNIT, UNIT, correlation=Correlation(items=0.6, bidders=-0.5))
    for profiles in draws(setting):
        normal = stats.norm.ppf(profiles.reshape(-1, 6).clip(1e-6, 1 - 1e-6))
        np.testing.assert_allclose(np.corrcoef(normal.T)[0], [1, 0.6, 0, -0.5, -0.3, 0], atol=0.04)
        np.testing.assert_allclose(profiles.mean(0), 0.5, atol=0.01)


def test_the_audit_sees_the_dependence():
    setting = Setting(2, 1, UNIT, correlation={"bidders": 1})
    found = regretnet.audit(second_price(), setting, **LIGHT)
    assert found.revenue.mean == pytest.approx(1 / 2, abs=2e-3)  # Not 1/3: the bids are equal.
    assert regretnet.known_optimum(setting) is None


@pytest.mark.parametrize(
    ("setting", "revenue"),
    [
        (Setting(2, 1, (UNIT, Uniform(0, 2))), 31 / 48),
        (Setting(1, 1, regretnet.law("expon")), 1 / np.e),
        (Setting(2, 2, regretnet.law("beta", a=1, b=2)), 0.5136),
        (Setting(3, 2, Discrete((3, 4), (0.3, 0.7))), 7.82),
        # The price 2 is never worth asking, so its virtual value must be ironed.
        (Setting(1, 1, Discrete((1.9, 2, 10), (0.8, 0.1, 0.1))), 1.9),
    ],
)
def test_myersons_auction_is_truthful_and_earns_the_known_amount(setting, revenue):
    found = regretnet.audit(
        as_reported(itemwise_myerson(setting), setting),
        setting,
        **LIGHT,
        searches=regretnet.SEARCHES[:1],
    )
    assert myerson_revenue(setting) == pytest.approx(revenue, rel=3e-4)
    assert found.revenue.mean == pytest.approx(revenue, rel=2e-3)
    assert found.regret.largest < 1e-5


@pytest.mark.parametrize(
    ("bidders", "values", "incentives", "revenue"),
    [
        (2, Discrete((1, 2)), "dsic", 3.125),
        (2, Discrete((1, 2)), "bic", 3.1875),
        (2, Discrete((3, 5), (0.3, 0.7)), "dsic", 9.1504),
        (3, Discrete((3, 4), (0.3, 0.7)), "dsic", 7.8309),
    ],
)
def test_two_point_optima_are_the_known_ones(bidders, values, incentives, revenue):
    optimum = regretnet.known_optimum(Setting(bidders, 2, values, incentives=incentives))
    assert optimum.revenue == pytest.approx(revenue, abs=1e-4)


@pytest.mark.parametrize(("shape", "bidders"), [((200, 2), 3), ((200, 3, 2), None)])
def test_training_and_the_audit_share_no_row(shape, bidders):
    values = np.arange(1, 201).repeat(np.prod(shape[1:])).reshape(shape)
    setting = regretnet.observed(values, bidders=bidders)
    fresh = draws(setting)[1][..., 0]
    assert (setting.bidders, setting.items) == (3, 2)
    assert len(np.unique(fresh)) == 40 and not set(fresh.flat) & set(setting.rows.training.flat)
    assert bidders is None or (np.diff(np.sort(fresh), axis=1) > 0).all()
    assert setting == regretnet.observed(values[::-1], bidders=bidders)
    assert setting != regretnet.observed(values + (values == 7), bidders=bidders)


def test_the_standard_error_counts_held_out_rows_and_not_their_combinations():
    rows = np.random.default_rng(0).random((2000, 1))
    found = regretnet.audit(second_price(), regretnet.observed(rows, bidders=2), **LIGHT)
    # The lower of two uniform draws, as a U-statistic of 400 rows: sqrt(4 / 45 / 400) = 0.015.
    assert 0.007 < found.revenue.error < 0.03
    assert found.revenue.mean == pytest.approx(1 / 3, abs=0.045)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": np.ones(50)}, "must be .rows, items."),
        ({"values": np.full((50, 2), np.nan)}, "row 0 has nan"),
        ({"values": np.ones((5, 2))}, "10 to 1,000,000 observations"),
        ({"values": np.ones((50, 3, 2))}, "have 3 bidders, not 2"),
        ({"budgets": -np.ones(50)}, "budgets must be finite and not negative"),
        ({"held_out": 0.02}, "must set 4 or more aside"),
    ],
)
def test_bad_observations_are_refused(change, message):
    with pytest.raises(RegretNetError, match=message):
        regretnet.observed(**{"values": np.ones((50, 2)), "bidders": 2} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": {"law": "poisson", "mu": 1}}, "no continuous distribution named 'poisson'"),
        ({"values": {"law": "beta", "a": 1}}, "beta needs a, b"),
        ({"values": {"law": "beta", "a": -1, "b": 1}}, "check its parameters"),
        ({"values": PerItem((UNIT,))}, "1 distributions for 2 items"),
        ({"correlation": {"bidders": -0.9}}, "No 3 bidders"),
        ({"correlation": {"items": 0.5}, "incentives": "bic"}, "needs independent"),
    ],
)
def test_bad_distributions_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Setting(**{"bidders": 3, "items": 2, "values": UNIT} | change)
