import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtica.errors import InputError
from mtica.market import Catalogue, Market, Reports

INTERLEAVED = Catalogue((1, 0, 1, 2, 0, 1), (0, 0, 1), (0, 1, 0))


@given(st.lists(st.integers(0, 3), min_size=6, max_size=6))
def test_dealt_items_are_disjoint_and_count_back_to_the_allocation(owners):
    allocation = INTERLEAVED.count(np.equal.outer(range(3), owners))
    items = INTERLEAVED.deal(allocation)
    assert items.sum(axis=0).max() <= 1
    np.testing.assert_array_equal(INTERLEAVED.count(items), allocation)


def test_a_bundle_takes_the_lowest_numbered_lots():
    assert np.flatnonzero(INTERLEAVED.indicate(np.array([1, 2, 0]))).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Catalogue.of_goods([]), "no items"),
        (lambda: Catalogue.of_goods([1, 0]), "supply"),
        (lambda: Catalogue((0, 2), (0, 0), (0, 0)), "without gaps"),
        (lambda: Catalogue.of_goods([1, 1], groups=["a"]), "every good"),
        (lambda: Market.open(INTERLEAVED, 0), "bidders"),
        (lambda: Market.open(INTERLEAVED, 10**9), "bidders"),
        (lambda: Market.open(Catalogue.of_goods([5001]), 2), "lots"),
    ],
)
def test_bad_markets_are_refused(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_reports_stay_in_order_and_grow_past_their_slots():
    bundles = np.arange(1, 5, dtype=np.int32).reshape(2, 2, 1)
    mask = np.array([[True, True], [False, True]])
    first = Reports.empty(2, 2, 1).add(bundles, 10.0 * bundles[..., 0], mask)
    second = first.add(bundles, 100.0 * bundles[..., 0], mask)
    assert first.values.tolist() == [[10, 20], [40, 0]]
    assert second.values.tolist() == [[10, 20, 100, 200], [40, 400, 0, 0]]
    assert second.bundles[..., 0].tolist() == [[1, 2, 1, 2], [4, 4, 0, 0]]
