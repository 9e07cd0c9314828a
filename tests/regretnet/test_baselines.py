"""Baselines and optima, against closed forms and published values."""

import dataclasses

import numpy as np
import pytest

from regretnet import Discrete, RegretNetError, Setting, Uniform, audit, baselines, known_optimum
from regretnet.auditing.searches import SEARCHES, ascend
from regretnet.classical.auctions import clinching, posted_price, reserved_shares
from regretnet.classical.linear_program import discretise, solve

UNIT, TEN = Uniform(0, 1), Discrete(tuple(range(1, 11)))
SINGLE = Setting(1, 1, UNIT, UNIT)
DISCRETE = Setting(2, 1, TEN, (None, Discrete((4,))))
TWO_LEVEL = Setting(2, 1, UNIT, Discrete((0.22, 0.42)), incentives="bic")


def light_audit(auction, setting):
    # Gradients would compile each auction a second time.
    searches = [search for search in SEARCHES if search is not ascend]
    return audit(auction, setting, types=64, min_rounds=2, searches=searches)


@pytest.mark.parametrize(
    ("setting", "revenue"),
    [
        (discretise(SINGLE, 20), 0.19333),
        (DISCRETE, 4.65146),
        (dataclasses.replace(DISCRETE, incentives="bic"), 4.835),
        (dataclasses.replace(DISCRETE, budgets=None), 4.9),
        (discretise(TWO_LEVEL, 25), 0.35446),
        (discretise(Setting(2, 1, UNIT, UNIT, units=4), 4), 0.7012),
    ],
)
def test_the_linear_program_reaches_the_known_value_and_its_auction_earns_it(setting, revenue):
    optimum = solve(setting)
    assert optimum.revenue == pytest.approx(revenue, rel=5e-5)
    found = audit(optimum.auction, setting)
    assert found.revenue.mean == pytest.approx(optimum.revenue, rel=1e-5)
    assert found.conditional_regret.largest < 1e-5
    assert found.ir_violation.largest < 1e-6 and found.budget_violation.largest == 0


def test_the_linear_program_refuses_continuous_types():
    with pytest.raises(RegretNetError, match="discrete"):
        solve(SINGLE)


@pytest.mark.parametrize(
    ("setting", "revenue"),
    [
        (SINGLE, 0.193326),
        (Setting(1, 2, UNIT), 0.5492),
        (Setting(1, 2, UNIT, demand="unit"), 0.3849),
    ],
)
def test_closed_forms_are_truthful_and_earn_their_formula(setting, revenue):
    optimum = known_optimum(setting)
    found = light_audit(optimum.auction, setting)
    assert optimum.revenue == pytest.approx(revenue, rel=1e-5)
    assert found.revenue.mean == pytest.approx(revenue, rel=1e-3)
    assert found.regret.largest < 1e-6


def test_a_program_that_invites_overstated_budgets_is_not_called_optimal():
    assert known_optimum(DISCRETE).revenue == pytest.approx(4.65146)
    assert known_optimum(discretise(Setting(2, 1, UNIT, UNIT, units=4), 6)) is None


@pytest.mark.parametrize(
    ("lotteries", "revenue"),
    [(False, 4 / 27), (True, 27**-0.5)],  # The maxima of p(1-p)^2 and of p(1-p)(1-p/2).
)
def test_posted_prices_find_the_best_price(lotteries, revenue):
    found = light_audit(posted_price(SINGLE, lotteries=lotteries), SINGLE)
    assert found.revenue.mean == pytest.approx(revenue, rel=1e-3)
    assert found.regret.largest < 1e-6


def test_reserved_shares_earn_two_one_bidder_optima():
    setting = Setting(2, 2, TEN, Discrete((1, 2, 3, 4)), demand="unit")
    found = audit(reserved_shares(setting), setting, searches=())
    assert found.revenue.mean == pytest.approx(3.625, rel=1e-4)
    few = dataclasses.replace(setting, values=Discrete((1, 3, 6, 10)))
    assert audit(reserved_shares(few), few).regret.largest < 1e-5


def test_baselines_without_budgets_are_truthful_and_earn_their_formulas():
    setting = Setting(2, 2, UNIT)
    found = {name: light_audit(rule, setting) for name, rule in baselines(setting).items()}
    assert found["itemwise_myerson"].revenue.mean == pytest.approx(5 / 6, rel=1e-3)
    assert found["truncated_vcg"].revenue.mean == pytest.approx(2 / 3, rel=1e-3)
    assert found["posted_price"].revenue.mean == pytest.approx(25 / 32, rel=1e-3)
    assert max(each.regret.largest for each in found.values()) < 1e-6


def test_clinching_follows_a_worked_example():
    allocation, payments = clinching(3)(np.array([[[3.0], [3.5]]]), np.array([[6.0, 5.0]]))
    # At 5/3 the first clinches, leaving 13/3; at 13/6 the second does, leaving 17/6; at 17/6 the
    # second can afford no more, and the first takes the last unit.
    np.testing.assert_allclose(allocation[0, :, 0], [2, 1])
    np.testing.assert_allclose(payments[0], [5 / 3 + 17 / 6, 13 / 6], rtol=1e-6)


def test_clinching_is_truthful_for_public_budgets():
    setting = Setting(3, 1, UNIT, tuple(Discrete((b,)) for b in (0.4, 0.7, 1.1)), units=3)
    found = light_audit(clinching(3), setting)
    assert found.regret.largest < 1e-6 and found.ir_violation.largest < 1e-6
