"""Holds an auction against the true values. Nothing here reaches the mechanism."""

import numpy as np

from mtica.auction import AuctionState
from mtica.clearing import Outcome
from mtica.learning.base import Estimate
from mtica.market import Counts, Floats
from mtica.simulation.base import ValueModel
from mtica.simulation.bidders import true_values

TEST_BUNDLES = 200
LEVEL = 0.9
# Intervals are dear, and one bidder's mostly hit or miss together. So many are checked in all.
_INTERVALS = 2000
_TEST_SEED = 0
# Bundles [bidders, k, goods] and their true values, for a caller that measures many estimates.
Truth = tuple[Counts, Floats]


def true_welfare(model: ValueModel, state: AuctionState, allocation: Counts) -> float:
    """The winners' true values, less the reserves of the lots that the seller gives up."""
    reserves = allocation.sum(axis=0) @ state.market.reserve
    return float(true_values(model, state, allocation[:, None]).sum() - reserves)


def true_utilities(model: ValueModel, state: AuctionState, outcome: Outcome) -> Floats:
    """Each bidder's true value of what it won, less its payment, [bidders]."""
    assert outcome.payments is not None, "utilities need an outcome with payments"
    return true_values(model, state, outcome.allocation[:, None])[:, 0] - outcome.payments


def mape(
    model: ValueModel, state: AuctionState, estimate: Estimate, truth: Truth | None = None
) -> tuple[float | None, int]:
    """Mean absolute percentage error, and how many true values of 0 had to be left out."""
    bundles, values = truth or uniform_truth(model, state)
    valued = np.ma.masked_equal(values, 0)
    error = (abs(estimate.predict(bundles) - valued) / valued).mean(axis=1).mean()
    return None if error is np.ma.masked else float(error), int(np.ma.count_masked(valued))


def coverage(
    model: ValueModel, state: AuctionState, estimate: Estimate, truth: Truth | None = None
) -> float | None:
    """The share of true values inside the estimate's 90% intervals; None if it gives none."""
    if not hasattr(estimate, "interval"):
        return None
    each = -(-_INTERVALS // state.market.bidders)
    bundles, values = (part[:, :each] for part in truth or uniform_truth(model, state))
    low, high = estimate.interval(bundles, LEVEL)
    return float(np.mean((low <= values) & (values <= high)))


def uniform_truth(model: ValueModel, state: AuctionState) -> Truth:
    """Uniform bundles, which depend only on the number of items, and their true values."""
    bidders, catalogue = state.market.bidders, state.market.catalogue
    items = np.random.default_rng(_TEST_SEED).random((TEST_BUNDLES, catalogue.items)) < 0.5
    bundles = np.broadcast_to(catalogue.count(items), (bidders, TEST_BUNDLES, catalogue.goods))
    return bundles, model.values(np.broadcast_to(items, (bidders, *items.shape)))
