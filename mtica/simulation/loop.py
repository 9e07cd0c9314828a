"""Runs an auction against simulated bidders and measures it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import chex
import numpy as np

from mtica.auction import AuctionState, ask, fit, settle, tell
from mtica.errors import SolverError
from mtica.learning.base import Estimate
from mtica.market import Counts, Floats
from mtica.simulation.base import ValueModel

TEST_BUNDLES = 200
_TEST_SEED = 0


@dataclass(frozen=True, eq=False)
class Round:
    """The auction after one round's answers.

    Attributes:
        state: Holds the reports so far.
        welfare: True value of the best allocation of those reports; None if not measured.
        mape: Error of the networks fitted to them; None without a learner or if not measured.
        mape_left_out: Pairs of a bidder and a test bundle that is worth nothing to it.
        seconds: Spent on the round, measurements included.
    """

    state: AuctionState
    welfare: float | None
    mape: float | None
    mape_left_out: int
    seconds: float


def simulate(
    state: AuctionState, model: ValueModel, *, noise: float = 0.0, measure: bool = True
) -> Iterator[Round]:
    """Answers the auction's queries from the model until it is done, and yields every round.

    Args:
        state: From `start`, on the model's market.
        model: Only its answers to the queries reach the mechanism.
        noise: Each answer is multiplied by 1 + noise * N(0, 1), and cut off at 0.
        measure: Whether to find each round's welfare and MAPE, which costs a solve.
    """
    estimate = None
    while not state.done:
        started = time.perf_counter()
        queries = ask(state, estimate)
        values = true_values(model, state, queries)
        errors = np.random.default_rng([state.seed, state.round]).standard_normal(values.shape)
        state = tell(state, queries, values * np.maximum(1 + noise * errors, 0))
        estimate, welfare, error, left_out = None, None, None, 0
        if measure:
            try:
                welfare = true_welfare(model, state, settle(state, payments=False).allocation)
            except SolverError:
                # The caller must get the answers before the error, so that it can save them.
                yield Round(state, None, None, 0, time.perf_counter() - started)
                raise
            estimate = fit(state)
        if estimate is not None:
            error, left_out = mape(model, state, estimate)
        yield Round(state, welfare, error, left_out, time.perf_counter() - started)


def true_values(model: ValueModel, state: AuctionState, bundles: Counts) -> Floats:
    """The model's values [bidders, k] of the auction's bundles [bidders, k, goods]."""
    values = np.asarray(model.values(state.market.catalogue.indicate(bundles)), np.float64)
    chex.assert_shape(values, bundles.shape[:2])
    return values


def true_welfare(model: ValueModel, state: AuctionState, allocation: Counts) -> float:
    return float(true_values(model, state, allocation[:, None]).sum())


def mape(model: ValueModel, state: AuctionState, estimate: Estimate) -> tuple[float | None, int]:
    """Mean absolute percentage error, and how many true values of 0 had to be left out.

    The test bundles are uniform and depend only on the number of items.
    """
    bidders, catalogue = state.market.bidders, state.market.catalogue
    items = np.random.default_rng(_TEST_SEED).random((TEST_BUNDLES, catalogue.items)) < 0.5
    bundles = np.broadcast_to(catalogue.count(items), (bidders, TEST_BUNDLES, catalogue.goods))
    truth = model.values(np.broadcast_to(items, (bidders, *items.shape)))
    truth = np.ma.masked_equal(truth, 0)
    error = (abs(estimate.predict(bundles) - truth) / truth).mean(axis=1).mean()
    return None if error is np.ma.masked else float(error), int(np.ma.count_masked(truth))
