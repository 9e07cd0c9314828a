import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.errors import InputError
from mtica.market import Catalogue, Limits, Market

CATALOGUE = Catalogue.of_goods([3, 1, 4])
EVERY = np.indices(CATALOGUE.supply + 1).reshape(3, -1).T
SEEDS = given(st.integers(0, 10**6))


def random_market(rng):
    most = np.where(rng.random((2, 2)) < 0.3, np.inf, rng.integers(0, 9, (2, 2)))
    return Market(
        CATALOGUE,
        rng.integers(0, CATALOGUE.supply + 1, (2, 3)),
        rng.integers(1, 9, 2),
        limits=Limits(rng.integers(0, 3, (2, 3)), most),
        minimum=rng.integers(0, 4, 3),
    )


def by_the_book(market, bidder, bundle):
    return (
        (bundle <= market.caps[bidder]).all()
        and bundle.sum() <= market.max_lots[bidder]
        and (market.limits.weights @ bundle <= market.limits.most[bidder]).all()
        and all(n == 0 or n >= least for n, least in zip(bundle, market.minimum, strict=True))
    )


@settings(max_examples=30)
@SEEDS
def test_permits_objection_and_reach_follow_the_rules_as_written(seed):
    market = random_market(np.random.default_rng(seed))
    expected = np.array([[by_the_book(market, i, bundle) for i in range(2)] for bundle in EVERY])
    np.testing.assert_array_equal(market.permits(np.stack([EVERY, EVERY], 1)), expected)
    assert [market.objection(1, bundle) is None for bundle in EVERY] == expected[:, 1].tolist()
    np.testing.assert_array_equal(market.reach, [EVERY[own].max(axis=0) for own in expected.T])


@settings(max_examples=30)
@SEEDS
def test_trimming_gives_permitted_parts_and_leaves_permitted_bundles_alone(seed):
    rng = np.random.default_rng(seed)
    market, bundles = random_market(rng), np.stack([EVERY, EVERY], 1)
    trimmed, permitted = market.trim(bundles, rng), market.permits(bundles)
    assert market.permits(trimmed).all() and (trimmed <= bundles).all()
    np.testing.assert_array_equal(trimmed[permitted], bundles[permitted])


@settings(max_examples=30)
@SEEDS
def test_an_unstructured_market_permits_the_same_sets_of_lots(seed):
    rng = np.random.default_rng(seed)
    market, items = random_market(rng), (rng.random((60, 2, 8)) < rng.random((60, 2, 1))) * 1
    plain = market.unstructured()
    np.testing.assert_array_equal(plain.permits(items), market.permits(CATALOGUE.count(items)))
    assert market.permits(CATALOGUE.count(plain.trim(items, rng))).all()


def test_two_capped_bidders_can_share_identical_lots_in_an_unstructured_market():
    market = Market.open(Catalogue.of_goods([2]), 2, caps=[[1], [1]]).unstructured()
    assert market.is_feasible(np.eye(2, dtype=int))
    assert not market.permits(np.ones((2, 2), int)).any()


def test_trimming_keeps_whole_blocks():
    market = Market.open(Catalogue.of_goods([4] * 10), 50, max_lots=[8] * 50, minimum=[4] * 10)
    assert (market.trim(market.caps, np.random.default_rng(0)).sum(axis=1) == 8).all()


def test_objections_name_the_rule():
    limits = Limits([[0.1, 0, 0.1]], [[0.3]], ("the low-band cap",))
    market = Market.open(CATALOGUE, 1, limits=limits, minimum=[0, 0, 2])
    assert market.objection(0, [3, 1, 0]) is None
    assert "0.4 towards the low-band cap, which allows 0.3" in market.objection(0, [2, 0, 2])
    assert "1 of z, and a winner takes none or at least 2" in market.objection(0, [0, 0, 1], "xyz")
    assert "at most 1" in market.objection(0, [0, 2, 0])


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"reserve": [1, -1, 0]}, "negative"),
        ({"reserve": [1, 1]}, r"shape \[3 goods\]"),
        ({"minimum": [1.5, 1, 1]}, "whole"),
        ({"limits": Limits(np.ones((1, 3)), np.ones((5, 1)))}, "2 bidders"),
    ],
)
def test_bad_rules_are_refused(rules, cause):
    with pytest.raises(InputError, match=cause):
        Market.open(CATALOGUE, 2, **rules)
