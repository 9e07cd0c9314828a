"""The truthful constructions: their guarantees for any parameters, and what training earns."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretnet
from regretnet import Discrete, PerItem, Setting, Truthful, Uniform
from regretnet.classical.few_types import optimal_rules
from regretnet.classical.myerson import itemwise_myerson
from regretnet.methods.truthful.choice import construction_for
from regretnet.problem.reports import as_reported

UNIT, FEW = Uniform(0, 1), Discrete((0.2, 0.4, 0.6, 1.0))
UNLIKE = PerItem((UNIT, FEW, Uniform(0.3, 0.8)))
CASES = {
    "regime_affine_maximiser": Setting(3, 3, (UNIT, UNLIKE, FEW), units=2),
    "rival_tariffs": Setting(4, 1, (UNIT, FEW, FEW, UNIT), UNIT, units=3),
    "sequential_tariffs": Setting(3, 3, UNLIKE, (UNIT, None, FEW)),
    "rival_menus": Setting(3, 2, (UNIT, UNIT, PerItem((UNIT, Uniform(0, 0.6)))), UNIT),
    "rival_menus, unit demand": Setting(2, 3, UNLIKE, FEW, demand="unit"),
    "optimal_tariffs": Setting(2, 1, FEW, (None, Discrete((0.4,))), units=2),
    "itemwise_myerson": Setting(3, 3, (UNIT, UNLIKE, FEW), UNIT),
    "itemwise_myerson, unit demand": Setting(3, 1, (UNIT, FEW, FEW), units=2, demand="unit"),
}
TYPES, RIVALS = 48, 4


@functools.cache
def family(name):
    """A function from a seed and a noise level to an auction with such parameters."""
    setting = CASES[name]
    if name.startswith(("itemwise_myerson", "optimal")):
        rule = optimal_rules(setting).get(name) or itemwise_myerson(setting)
        auction = as_reported(rule, setting)
        return lambda rng, noise: auction
    construction = construction_for(setting)
    assert name.startswith(construction.name)
    shapes = jax.eval_shape(construction.init, jax.random.key(0))

    @jax.jit
    def outcome(params, values, budgets):
        return as_reported(functools.partial(construction.rule, params), setting)(values, budgets)

    def member(rng, noise):
        params = jax.tree.map(lambda s: np.float32(noise * rng.normal(size=s.shape)), shapes)
        return functools.partial(outcome, params)

    return member


def play(name, seed, noise):
    """One bidder's many types against a few rival profiles: ties, and some outside the setting."""
    setting, rng = CASES[name], np.random.default_rng(seed)
    bidder, shape = seed % setting.bidders, (setting.bidders, setting.items + 1)
    drawn = np.float32(1.2 * rng.random((RIVALS, TYPES, *shape)))
    drawn = np.where(rng.random(drawn.shape) < 0.3, (5 * drawn).round() / np.float32(5), drawn)
    unlimited = [np.isinf(setting.axes(i)[-1].low) for i in range(setting.bidders)]
    drawn[..., -1] = np.where(unlimited, np.inf, drawn[..., -1])
    profiles = np.where(np.arange(setting.bidders)[:, None] == bidder, drawn, drawn[:, :1])
    flat = profiles.reshape(-1, *shape)
    outcome = family(name)(rng, noise)(flat[..., :-1], flat[..., -1])
    allocation, payments = (np.float64(p).reshape(RIVALS, TYPES, *p.shape[1:]) for p in outcome)
    return bidder, np.float64(profiles), allocation, payments


def for_any_parameters(test):
    drawn = given(seed=st.integers(0, 2**32), noise=st.sampled_from([0.1, 0.3, 1.0, 3.0]))
    return pytest.mark.parametrize("name", CASES)(settings(max_examples=20)(drawn(test)))


@for_any_parameters
def test_no_type_gains_by_any_affordable_lie(name, seed, noise):
    bidder, *arrays = play(name, seed, noise)
    types, allocation, payments = (array[:, :, bidder] for array in arrays)
    utility = types[..., :-1] @ allocation.swapaxes(1, 2) - payments[:, None]
    affordable = payments[:, None] <= types[..., -1:]
    gain = np.where(affordable, utility, -np.inf).max(-1) - np.einsum("rtt->rt", utility)
    assert gain.max() < 2e-5


@for_any_parameters
def test_supply_ir_and_budgets_hold_exactly(name, seed, noise):
    _, profiles, allocation, payments = play(name, seed, noise)
    assert allocation.min() >= 0 and allocation.sum(2).max() <= CASES[name].units
    assert CASES[name].demand == "additive" or allocation.sum(3).max() <= 1
    assert payments.min() >= 0 and (payments <= profiles[..., -1]).all()
    assert (payments <= (profiles[..., :-1] * allocation).sum(-1)).all()


@pytest.mark.parametrize("name", CASES)
def test_the_random_auctions_sell_to_every_bidder(name):
    payments = np.stack([play(name, seed, 0.3)[3] for seed in range(8)])
    assert (payments.mean((0, 1, 2)) > 0.005).all()


def revenue(auction, setting):
    return regretnet.audit(auction, setting, types=64, min_rounds=2, searches=()).revenue.mean


def test_the_learnt_affine_maximiser_nears_the_best_known_auction(tmp_path):
    setting = Setting(2, 2, UNIT)
    trained = regretnet.train(
        setting, Truthful(steps=600, batch=512), seed=101, output_dir=tmp_path
    )
    assert trained.construction == "regime_affine_maximiser"
    assert 0.87 < revenue(regretnet.load(tmp_path), setting) < 0.882


@pytest.mark.parametrize(
    ("setting", "optimum"),
    [
        (Setting(2, 2, Discrete((1, 2))), 3.125),
        (Setting(2, 1, Discrete(tuple(range(1, 11))), (None, Discrete((4,)))), 4.65146),
    ],
)
def test_few_types_get_their_known_optimum(setting, optimum):
    (rule,) = optimal_rules(setting).values()
    found = regretnet.audit(as_reported(rule, setting), setting)
    assert found.revenue.mean == pytest.approx(optimum, rel=1e-5)
    assert found.regret.largest < 1e-5 and found.exhaustive
    assert found.ir_violation.largest == found.budget_violation.largest == 0


def test_one_budgeted_bidder_nears_che_and_gale():
    setting = Setting(1, 1, UNIT, UNIT)
    trained = regretnet.train(setting, Truthful(steps=200, batch=256), seed=101)
    assert revenue(trained.auction, setting) == pytest.approx(0.193326, rel=3e-3)


def test_myersons_auction_takes_over_where_it_earns_more():
    setting = Setting(2, 1, (UNIT, Uniform(0, 2)))
    trained = regretnet.train(setting, Truthful(steps=2, batch=8), seed=101)
    assert trained.construction == "itemwise_myerson"
    assert revenue(trained.auction, setting) == pytest.approx(31 / 48, rel=1e-3)
