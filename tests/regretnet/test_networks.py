"""What must hold for any parameters and any reports."""

import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from regretnet import Discrete, RegretNet, RegretNetError, Setting, Uniform
from regretnet.methods.regret.networks import ConstrainedNetwork, PaperNetwork
from regretnet.problem.reports import on_any_report

UNIT = Uniform(0, 1)
CASES = {
    "units": Setting(3, 1, UNIT, UNIT, units=4),
    "unit demand": Setting(2, 3, Discrete((0.3, 0.6, 1.1)), Discrete((0.1, 0.7)), demand="unit"),
    "three by three": Setting(3, 3, UNIT),
    "unlike, bic": Setting(2, 2, UNIT, (None, Discrete((0.22,))), incentives="bic"),
}
PARAMETER_SCALES = (0.3, 1.0, 5.0)


@functools.cache
def random_auctions(name, kind):
    """One auction that stacks a few random networks' outcomes along the batch."""
    setting = CASES[name]
    network, rng = kind(setting, 8, 2), np.random.default_rng(0)
    if kind is ConstrainedNetwork:
        network = kind(setting, 8, 2, RegretNet().suited_to(setting).network == "equivariant")
    profile = np.ones((1, setting.bidders, setting.items + 1), np.float32)
    shapes = jax.eval_shape(network.init, jax.random.key(0), profile)
    scales = np.array(PARAMETER_SCALES)
    params = jax.tree.map(
        lambda s: np.float32(rng.normal(size=(*s.shape, 3)) * scales).transpose(-1, *range(s.ndim)),
        shapes,
    )

    def rule(profiles):
        groups = profiles.reshape(len(scales), -1, *profiles.shape[1:])
        outcome = jax.vmap(network.apply)(params, groups)
        outcome = outcome[0] if kind is ConstrainedNetwork else outcome
        return [part.reshape(-1, *part.shape[2:]) for part in outcome]

    return on_any_report(rule, setting)


def play(data, name, kind):
    setting, amounts = CASES[name], st.floats(0, 1.5, allow_subnormal=False).filter(_normal)
    values = data.draw(arrays(float, (12, setting.bidders, setting.items), elements=amounts))
    budgets = data.draw(arrays(float, (12, setting.bidders), elements=amounts | st.just(np.inf)))
    allocation, payments = random_auctions(name, kind)(values, budgets)
    return values, budgets, np.float64(allocation), np.float64(payments)


def _normal(amount):
    return amount == 0 or amount > 1e-20


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, ConstrainedNetwork) for name in CASES),
        ("units", PaperNetwork),
        ("unit demand", PaperNetwork),
    ],
)
@settings(max_examples=25)
@given(data=st.data())
def test_supply_and_if_constrained_budgets_and_ex_post_ir_hold_exactly(name, kind, data):
    values, budgets, allocation, payments = play(data, name, kind)
    assert allocation.min() >= 0 and payments.min() >= 0
    assert allocation.sum(1).max() <= CASES[name].units
    assert CASES[name].demand == "additive" or allocation.sum(2).max() <= 1
    if kind is ConstrainedNetwork:
        assert (payments <= budgets).all()
        assert CASES[name].interim or (payments <= (values * allocation).sum(-1)).all()


@pytest.mark.parametrize("name", ["units", "three by three"])
def test_like_bidders_and_like_items_are_treated_alike_in_every_order(name):
    setting, rng = CASES[name], np.random.default_rng(1)
    auction = random_auctions(name, ConstrainedNetwork)
    values, budgets = rng.random((12, 3, setting.items)), rng.random((12, 3))
    budgets += 0 if setting.budgeted else np.inf
    allocation, payments = map(np.asarray, auction(values, budgets))
    assert np.ptp(allocation, axis=1).mean() > 0.01
    for order in map(list, itertools.permutations(range(3))):
        items = order[::-1] if setting.items == 3 else [0]
        moved = auction(values[:, order][..., items], budgets[:, order])
        np.testing.assert_allclose(moved[0], allocation[:, order][..., items], atol=1e-3)
        np.testing.assert_allclose(moved[1], payments[:, order], atol=1e-3)


def test_reports_are_rounded_down_and_those_below_every_type_get_nothing():
    auction = random_auctions("unit demand", ConstrainedNetwork)
    on_grid = auction(np.full((12, 2, 3), 0.6), np.full((12, 2), 0.7))
    off_grid = auction(np.full((12, 2, 3), 1.0), np.full((12, 2), np.inf))
    too_low = auction(np.full((12, 2, 3), 0.6), np.full((12, 2), 0.05))
    for part, rounded, nothing in zip(on_grid, off_grid, too_low, strict=True):
        np.testing.assert_array_equal(part, rounded)
        assert part.any() and not nothing.any()


@pytest.mark.parametrize(
    ("values", "budgets", "message"),
    [
        (np.ones((3, 3)), np.ones((3, 3)), r"shape \(batch, 3, 1\)"),
        (np.ones((3, 3, 1)), np.ones((2, 3)), "shape"),
        (np.full((3, 3, 1), np.nan), np.ones((3, 3)), "Values must be numbers"),
        (np.ones((3, 3, 1)), -np.ones((3, 3)), "Budgets must be numbers"),
    ],
)
def test_bad_reports_are_refused(values, budgets, message):
    with pytest.raises(RegretNetError, match=message):
        random_auctions("units", ConstrainedNetwork)(values, budgets)
