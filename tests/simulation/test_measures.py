"""The measures of an estimate, on values for which they have a closed form."""

from types import SimpleNamespace

import numpy as np
import pytest

from mtica.auction import PRESETS, start
from mtica.market import Catalogue, Market
from mtica.simulation.measures import TEST_BUNDLES, coverage, mape

MARKET = Market.open(Catalogue.of_goods([20, 20]), 3)
STATE = start(PRESETS["random_queries"], MARKET)
# The last bidder values nothing.
MODEL = SimpleNamespace(values=lambda items: items.sum(axis=-1) * np.array([[1], [100], [0.0]]))


def guess(bundles):
    """A tenth too high for the first bidder, three tenths too low for the second."""
    return bundles.sum(axis=-1) * np.array([[1.1], [70], [5]])


def test_mape_weighs_bidders_equally_and_leaves_out_values_of_zero():
    error, left_out = mape(MODEL, STATE, SimpleNamespace(predict=guess))
    assert (error, left_out) == (pytest.approx(0.2), TEST_BUNDLES)


def test_coverage_is_the_share_of_true_values_inside_the_intervals():
    estimate = SimpleNamespace(interval=lambda x, level: (0.8 * guess(x), 1.2 * guess(x)))
    assert coverage(MODEL, STATE, estimate) == pytest.approx(1 / 3)
    assert coverage(MODEL, STATE, SimpleNamespace(predict=guess)) is None
