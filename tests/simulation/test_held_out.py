"""The held-out families' values against independent statements of them. See docs/held-out.md."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mtica.simulation import Pipelines
from mtica.simulation.families.buses import _earnings
from mtica.simulation.families.permits import _saved


def test_a_garage_is_paid_for_once():
    routes = np.array(
        [[1, 1, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 1, 0, 0, 0], [1, 0, 0, 0, 1, 1, 0, 0]]
    )
    earned = _earnings(np.full(8, 10.0), np.eye(8, k=1), np.array([0, 7]), routes)
    assert earned.tolist() == [20 + 1, 10 - 7, 30 + 1 - 7]


def test_permits_cover_as_the_best_assignment_does():
    rng = np.random.default_rng(0)
    year, cost, bundles = rng.integers(3, size=9), rng.random(9), rng.integers(4, size=(100, 4))
    for lots, saved in zip(bundles, _saved(year, cost, np.zeros(4), 2, bundles), strict=True):
        valid_from = np.repeat([0, 1, 2, 0], [*lots[:3], min(lots[3], 2)])
        gain = cost * (valid_from[:, None] <= year)
        assert saved == pytest.approx(gain[linear_sum_assignment(gain, maximize=True)].sum())


def test_every_package_of_a_shipper_is_a_flow_between_its_two_hubs():
    model, hub = Pipelines()(1), np.eye(12).reshape(3, 4, 12)
    pipes = np.r_[np.diff(hub, axis=0).reshape(-1, 12), np.diff(hub, axis=1).reshape(-1, 12)]
    for bidder in range(model.market.bidders):
        arrivals = model.packages[model.bidder == bidder] @ pipes
        assert arrivals.any(axis=0).sum() == 2
