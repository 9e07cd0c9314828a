"""What every value model promises, and its demand, optimum and VCG against enumeration."""

from dataclasses import replace

import chex
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica import simulation as sim
from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.simulation import Cap, Rules

FAMILIES = [
    *(sim.Capacity(), sim.Blocks(), sim.Slots(), sim.Parcels(), sim.Houses(), sim.Bands()),
    *(sim.Adverts(), sim.Charters(), sim.Compute(), sim.Freight(), sim.Timber()),
    *(sim.Buses(), sim.Permits(), sim.Pipelines(), sim.Power()),
]
SATS = [sim.Mrvm(4, 5, 4, items=196), sim.Gsvm(13, 2), sim.Lsvm(1, 10), sim.Srvm(3, 3, 3, 3)]
SMALL = [
    sim.Capacity(3, sites=1, lots=4),
    sim.Blocks(3, regions=3, lots=2),
    sim.Slots(4, airports=2, lots=1),
    sim.Parcels(5, rows=3, columns=3),
    sim.Houses(6, houses=4),
    sim.Bands(3, lots=(2, 2, 3, 2, 2)),
    sim.Adverts(3, spots=7),
    sim.Charters(3, ports=2),
    sim.Compute(6, zones=1),
    sim.Timber(3, stands=4),
    sim.Buses(3, districts=2),
    sim.Permits(4, lots=3, offsets=2),
    sim.Pipelines(5, rows=2, columns=3, lots=2),
    sim.Power(3, periods=5, lots=2),
    sim.Srvm(1, 0, 1, 1),
]


def name(simulator):
    return type(simulator).__name__


def worth(model, bundles):
    """Values [bidders, k] of bundles [bidders, k, goods] or [k, goods]."""
    items = model.market.catalogue.indicate(bundles)
    return model.values(np.broadcast_to(items, (model.market.bidders, *items.shape[-2:])))


def some_prices(model, rng):
    """From nothing to above what a lot is worth, with some goods free."""
    wanted = model.demand(np.zeros(model.market.caps.shape))
    typical = worth(model, wanted[:, None]).sum() / wanted.sum()
    for level in 0, 0.3, 0.8, 1.5:
        yield (
            level * typical * rng.lognormal(0, 0.4, wanted.shape) * (rng.random(wanted.shape) < 0.9)
        )


@pytest.mark.parametrize("simulator", FAMILIES + SATS, ids=name)
@settings(max_examples=3)
@given(st.integers(0, 2**63 - 1))
def test_contract(simulator, seed):
    model, rng = simulator(seed), np.random.default_rng(seed)
    market, catalogue = model.market, model.market.catalogue
    # Each bidder's sets grow from nothing to everything.
    chain = rng.random((market.bidders, 1, catalogue.items)) < np.linspace(0, 1, 12)[:, None]
    values = model.values(chain)

    chex.assert_shape(values, (simulator.bidders, 12))
    assert values.dtype == np.float64
    assert not values[:, 0].any()
    assert (values[:, -1] > 0).mean() > 0.8
    assert (np.diff(values) >= -1e-12 * values[:, 1:]).all()
    np.testing.assert_array_equal(worth(model, catalogue.count(chain)), values)
    again, other = simulator(seed), simulator(seed ^ 1)
    np.testing.assert_array_equal(again.values(chain), values)
    assert (other.values(chain) != values).any()
    assert again.identity == model.identity != other.identity
    assert other.market.catalogue == catalogue

    assert not model.demand(np.full(catalogue.goods, np.inf)).any()
    one = np.eye(catalogue.goods, dtype=int)
    for prices in some_prices(model, rng):
        demand = model.demand(prices)
        assert market.permits(demand).all()
        rivals = np.hstack([demand[:, None] - one, demand[:, None] + one, catalogue.count(chain)])
        permitted = market.permits(rivals.swapaxes(0, 1)).T
        gain = worth(model, rivals) - worth(model, demand[:, None])
        assert (gain[:, : len(one)] < 0)[demand > 0].all()
        gain -= np.einsum("ikg,ig->ik", rivals - demand[:, None], prices)
        assert gain[permitted].max() <= 1e-8 * values.max()


def check_by_enumeration(model, counts):
    """`counts` lists, for each good, every number of lots that may be won, in equal steps."""
    market, shape = model.market, [len(each) for each in counts]
    places = np.indices(shape).reshape(len(shape), -1).T
    bundles = places * [max(each[1:2], default=0) for each in counts]
    values = np.where(market.permits(bundles[:, None]).T, worth(model, bundles), -np.inf)
    for prices in some_prices(model, np.random.default_rng(0)):
        profit, demand = values - prices @ bundles.T, model.demand(prices)
        best = profit >= profit.max(axis=1, keepdims=True) - 1e-13 * values.max()
        smallest = np.where(best, bundles.sum(axis=1), np.inf).min(axis=1)
        assert (best & (bundles == demand[:, None]).all(axis=-1)).any(axis=1).all()
        np.testing.assert_array_equal(demand.sum(axis=1), smallest)

    def welfare(bidders):
        first, *middle, last = [*(values - bundles @ market.reserve)[bidders], 0 * places[:, 0]]
        within = first.reshape(shape)
        for axis in range(len(shape)):
            within = np.maximum.accumulate(within, axis)
        for own in middle[:-1]:
            before, within = within, within.copy()
            for taken, gain in zip(places[own > 0], own[own > 0], strict=True):
                rest = within[*map(slice, taken, shape)]
                np.maximum(rest, gain + before[*map(slice, shape - taken)], out=rest)
        return (within.ravel() + (middle or [last])[-1][::-1]).max()

    everyone, optimum = np.arange(market.bidders), sim.cached_optimum(model)
    won, tolerance = market.catalogue.count(optimum.allocation), 1e-7 + 2 * optimum.gap
    assert market.is_feasible(won)
    assert optimum.gap <= 1e-3
    assert optimum.welfare * (1 - 1e-9) <= welfare(everyone) <= optimum.bound * (1 + 1e-9)
    harm = [welfare(everyone != i) - welfare(everyone) for i in everyone]
    expected = harm + worth(model, won[:, None])[:, 0]
    np.testing.assert_allclose(sim.vcg_payments(model), expected, atol=tolerance * optimum.bound)


def strict_rules(model):
    catalogue, rng = model.market.catalogue, np.random.default_rng(1)
    weights = rng.choice([0, 0.5, 1, 2], catalogue.goods)
    lot = sim.cached_optimum(model).welfare / catalogue.items
    return Rules(
        reserve=tuple(lot * rng.random(catalogue.goods)),
        minimum=tuple(np.minimum(catalogue.supply, rng.integers(1, 4, catalogue.goods)).tolist()),
        caps=(
            Cap(0.6 * weights @ catalogue.supply, tuple(weights)),
            Cap(0, tuple(np.eye(catalogue.goods)[0]), bidders=(1,)),
        ),
    )


@pytest.mark.parametrize("ruled", [False, True], ids=["open", "ruled"])
@pytest.mark.parametrize("simulator", SMALL, ids=name)
def test_against_enumeration(simulator, ruled):
    model = simulator(2)
    model = strict_rules(model).impose(model) if ruled else model
    check_by_enumeration(model, [range(lots + 1) for lots in model.market.catalogue.supply])


@pytest.mark.parametrize(
    "simulator", [sim.Gsvm(1, 1), sim.Lsvm(1, 1), sim.Lsvm(0, 2), sim.Freight(2, 5)], ids=name
)
def test_two_bidders_for_14_single_items_against_every_split(simulator):
    model = simulator(4)
    closed = np.arange(model.market.catalogue.goods) >= 14
    rules = Rules(reserve=2, caps=(Cap(0, tuple(1.0 * closed)), Cap(9)))
    check_by_enumeration(rules.impose(model), [range(2 - shut) for shut in closed.tolist()])


@pytest.mark.parametrize("simulator", [sim.Mrvm(0, 1, 1), sim.Mrvm(0, 0, 2)], ids=str)
def test_mrvm_with_one_block_in_each_region_against_every_split(simulator):
    others = Cap(0, (1, 0, 1), each_group=True)
    model = Rules(reserve=2e7, minimum=2, caps=(others,)).impose(simulator(1))
    check_by_enumeration(model, [[0]] * 14 + [[0, 2]] * 14 + [[0]] * 14)


@pytest.mark.parametrize("simulator", [sim.Capacity(8), sim.Blocks(8), sim.Bands()], ids=name)
def test_shortcuts_agree_with_the_milp(simulator):
    model = simulator(5)
    for prices in some_prices(model, np.random.default_rng(5)):
        both = np.stack([model.demand(prices), replace(model, shortcut=None).demand(prices)], 1)
        profit = worth(model, both) - np.einsum("ikg,ig->ik", both, prices)
        np.testing.assert_allclose(*profit.T, rtol=1e-7, atol=1e-7)
        np.testing.assert_array_equal(*both.sum(axis=-1).T)


def test_the_optimum_of_capacity_is_bounded_closely():
    model = sim.Capacity()(1)
    optimum = model.optimum(Solver())
    assert 0 < optimum.gap < 5e-3
    assert optimum.allocation.sum(axis=0).max() == 1


def test_two_hand_made_bidders():
    catalogue = sim.Houses(houses=2)(1).market.catalogue
    model = sim.BidModel.of(catalogue, [([[1, 1]], [45]), ([[1, 0]], [40]), ([[0, 1]], [0])])
    assert sim.vcg_payments(model).tolist() == [40, 0, 0]
    # The seller bids 10 on each lot, so 40 for one now beats 45 for both.
    model = Rules(reserve=10).impose(model)
    assert sim.cached_optimum(model).welfare == 30
    assert sim.vcg_payments(model).tolist() == [0, 35, 0]


@pytest.mark.parametrize("simulator", [*SMALL, sim.Mrvm()], ids=name)
@pytest.mark.parametrize("rules", [Rules(reserve=1e12), Rules(caps=(Cap(0, each_group=True),))])
def test_a_market_in_which_nothing_can_be_sold(simulator, rules):
    model = rules.impose(simulator(1))
    assert not model.demand(model.market.reserve).any()
    assert sim.cached_optimum(model).welfare == sim.vcg_revenue(model) == 0


class Additive:
    market = sim.Bands()(1).market

    def values(self, indicators):
        return indicators.sum(axis=-1)


def test_rules_on_a_users_model():
    ruled = Rules(reserve=(1, 2, 3, 4, 5)).impose(Additive())
    assert ruled.market.reserve.tolist() == [1, 2, 3, 4, 5]
    assert ruled.values(np.ones((7, 1, 41))).sum() == 7 * 41
    assert sim.vcg_revenue(ruled) is None
    demanding = Additive()
    demanding.demand = np.zeros_like
    assert Rules().impose(demanding) is demanding
    with pytest.raises(InputError, match="would ignore the rules"):
        Rules(reserve=1).impose(demanding)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sim.Houses(houses=10**9), "5,000 lots"),
        (lambda: sim.Timber(stands=10**12), "5,000 lots"),
        (lambda: sim.Capacity(bidders=1001), "1,000 bidders"),
        (lambda: sim.Bands()(1).demand(np.ones(4)), r"shape \(7, 5\)"),
        (lambda: sim.Bands()(1).demand(-np.ones(5)), "prices ≥ 0"),
        (lambda: sim.Bands()(1).demand(np.full(5, np.nan)), "prices ≥ 0"),
        (lambda: Rules(reserve=(1, 2)).impose(sim.Slots()(1)), "24 goods or 4 kinds, not 2"),
        (lambda: Rules(minimum=5).impose(sim.Bands()(1)), "good 1 has 4 lots"),
        (lambda: Rules(caps=(Cap(1, bidders=(7,)),)).impose(sim.Bands()(1)), "0 to 6"),
        (lambda: Rules(caps=(Cap(20),)).impose(sim.Mrvm()(1)), "spans regions"),
        (lambda: sim.Mrvm(items=4900)(1).demand(np.ones(42)), "too many"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
