import numpy as np
import pytest

from mtica.allocation import tables
from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.simulation import Gsvm, Lsvm, Mrvm, Srvm
from mtica.simulation.java_random import Stream

every_model = pytest.mark.parametrize(
    "simulator",
    [Mrvm(), Mrvm(4, 5, 4, items=196), Gsvm(), Gsvm(13, 2), Lsvm(2, 9), Srvm(3, 3, 3, 3)],
    ids=lambda simulator: f"{simulator.model_name}-{simulator.bidders}",
)


@every_model
def test_the_calls_of_pysats_give_the_same_values(simulator):
    model = simulator(-(2**62))
    sets = np.random.default_rng(0).random((simulator.bidders, 5, len(model.get_good_ids()))) < 0.5
    values = [model.calculate_values(bidder, sets[bidder]) for bidder in model.get_bidder_ids()]
    np.testing.assert_allclose(values, model.values(sets))


@every_model
def test_no_move_of_one_item_improves_the_optimum(simulator):
    model = simulator(3)
    optimum, market = model.optimum(Solver()), model.market
    items = market.catalogue.items
    assert optimum.allocation.sum(axis=0).max() == 1
    assert market.is_feasible(market.catalogue.count(optimum.allocation))
    held = model.values(optimum.allocation[:, None])
    assert optimum.welfare == pytest.approx(held.sum())
    assert 0 <= optimum.gap <= 1e-4

    toggled = optimum.allocation[:, None] ^ np.eye(items, dtype=bool)
    change = model.values(toggled) - held
    may_add = market.permits(market.catalogue.count(toggled).swapaxes(0, 1)).T & ~optimum.allocation
    gain = (change * may_add).max(axis=0) + (change * optimum.allocation).sum(axis=0)
    assert optimum.welfare + gain.max() <= optimum.bound * (1 + 1e-12)


@pytest.mark.parametrize("simulator", [Gsvm(0, 2), Lsvm(1, 1)], ids=str)
def test_two_bidders_against_every_split(simulator):
    model = simulator(4)
    sets = (np.arange(2**18)[:, None] >> np.arange(18) & 1).astype(bool)
    permitted = model.market.permits(sets[:, None]).T
    first, second = model.values(np.stack([sets, sets])) * permitted
    best_within = second.reshape((2,) * 18)
    for axis in range(18):
        best_within = np.maximum.accumulate(best_within, axis)
    expected = (first + best_within.ravel()[::-1]).max()
    assert model.optimum(Solver()).welfare == pytest.approx(expected, rel=1e-12)


def test_mrvm_optima_of_both_solvers_agree_and_a_limited_search_comes_close():
    model = Mrvm()(1)
    for name in "cbc", "highs":
        optimum = model.optimum(Solver(name))
        assert optimum.welfare - 0.1 <= 9824650689.8 <= optimum.bound + 0.1
        assert optimum.gap <= 1e-4
    rough = tables.solve(model.table_problem(), Solver(), gap=1e-3, max_nodes=20, max_columns=600)
    assert rough[1] > 0.999 * optimum.welfare


def test_mrvm_too_large_to_tabulate_has_values_but_no_optimum():
    model = Mrvm(items=4900)(1)
    assert model.calculate_value(9, np.ones(4900)) == pytest.approx(
        Mrvm()(1).calculate_value(9, np.ones(98))
    )
    assert model.optimum(Solver()) is None


def test_streams_match_java():
    stream = Stream(1)
    assert [stream.long(), stream.long()] == [-4964420948893066024, 7564655870752979346]
    child = Stream(1).child()
    draws = child.uniform(), child.below(14), child.below(8), child.below(1), child.uniform()
    assert draws == (0.017514838216565187, 0, 7, 0, 0.032841633685376403)
    assert Stream(1).permutation(14) == [5, 13, 6, 12, 3, 10, 1, 2, 9, 4, 8, 7, 0, 11]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (98, [35702634.135, 176632447.25, 3410979288.9]),
        (196, [53729113.045, 220707745.27, 4363119626.7]),
    ],
)
def test_mrvm_values_of_every_third_item(items, expected):
    model = Mrvm(items=items)(1)
    values = [model.calculate_value(bidder, np.arange(items) % 3 == 0) for bidder in (0, 3, 7)]
    np.testing.assert_allclose(values, expected, rtol=1e-9)


def test_mrvm_items_are_numbered_by_band_then_lot_then_region():
    catalogue = Mrvm()(1).market.catalogue
    good = np.array(catalogue.good_of_item)
    assert np.take(catalogue.group_of_good, good).tolist() == list(range(14)) * 7
    assert np.take(catalogue.kind_of_good, good).tolist() == [0] * 28 + [1] * 28 + [2] * 42
    assert catalogue.goods == 42


def test_known_bidders_of_the_small_models():
    gsvm, lsvm, srvm = Gsvm()(1), Lsvm()(1), Srvm()(1)
    assert gsvm.get_goods_of_interest(5) == [0, 1, 10, 11, 12, 17]
    assert gsvm.calculate_value(5, np.eye(18)[17]) == pytest.approx(15.2889723547)
    assert lsvm.get_goods_of_interest(1) == [3, 4, 5, 10, 11, 17]
    single = 19.7577362853 * (1 + 1.6 / (1 + np.exp(3)))
    assert lsvm.calculate_value(1, np.eye(18)[5]) == pytest.approx(single)
    bundle = srvm.market.catalogue.indicate(np.array([3, 1, 5]))
    assert srvm.calculate_value(5, bundle) == pytest.approx(2850.2634948387, rel=1e-12)


def test_uniform_bids_follow_the_sats_sampler():
    *bundle, value = Lsvm()(7).get_uniform_random_bids(0, 1, seed=1)[0]
    assert "".join(map(str, bundle)) == "100010111100010110"
    assert value == Lsvm()(7).calculate_value(0, bundle)
    regional = Gsvm()(7).get_uniform_random_bids(0, 2, seed=1)
    assert [np.flatnonzero(row[:-1]).tolist() for row in regional] == [
        [3, 9, 11, 14],
        [0, 6, 10, 15],
    ]
    assert Gsvm()(7).get_uniform_random_bids(6, 1, seed=1)[0][:-1] == bundle[:12] + [0] * 6


def test_the_efficient_allocation_in_the_form_of_pysats():
    model = Gsvm()(1)
    allocation, total = model.get_efficient_allocation()
    assert list(allocation) == model.get_bidder_ids()
    for bidder, share in allocation.items():
        bundle = np.isin(model.get_good_ids(), share["good_ids"])
        assert share["value"] == pytest.approx(model.calculate_value(bidder, bundle))
    assert total == pytest.approx(sum(share["value"] for share in allocation.values()))


def test_typical_resets_only_the_bidders():
    assert Mrvm(0, 0, 50, items=196).typical() == Mrvm(items=196)
    assert Srvm(1, 0, 0, 0, backend="pysats").typical() == Srvm(backend="pysats")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Mrvm(0, 0, 0), "1 to 1,000 bidders"),
        (lambda: Gsvm(regional=1000), "1 to 1,000 bidders"),
        (lambda: Lsvm(national=-1), "must not be negative"),
        (lambda: Mrvm(items=100), "multiple of 98"),
        (lambda: Mrvm(items=98 * 10**9), "5,000 lots"),
        (lambda: Mrvm(synergy=(1, 0.4)), "synergy"),
        (lambda: Mrvm(synergy=()), "synergy"),
        (lambda: Mrvm(items=196, backend="pysats"), "only with 98"),
        (lambda: Gsvm()(1).calculate_value(7, np.ones(18)), "numbered 0 to 6"),
        (lambda: Gsvm()(1).calculate_value(0, [1, 1]), "all 18 items"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()
