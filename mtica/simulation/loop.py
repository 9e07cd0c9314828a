"""Runs an auction against simulated bidders."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from mtica.auction import AuctionState, ask, fit, settle, tell
from mtica.errors import SolverError
from mtica.learning.base import Estimate
from mtica.simulation.base import ValueModel
from mtica.simulation.bidders import Bidders, Strategy
from mtica.simulation.measures import coverage, mape, true_welfare, uniform_truth


@dataclass(frozen=True, eq=False)
class Round:
    """The auction after one round's answers.

    Attributes:
        state: Holds the reports so far.
        welfare: True welfare of the best allocation of those reports; None if not measured.
        mape: Error of the networks fitted to them; None without a learner or if not measured.
        mape_left_out: Pairs of a bidder and a test bundle that is worth nothing to it.
        seconds: Spent on the round, measurements included.
        coverage: The share of true values inside the fit's 90% intervals, where it has them.
        estimate: That fit, if it was measured.
    """

    state: AuctionState
    welfare: float | None
    mape: float | None
    mape_left_out: int
    seconds: float
    coverage: float | None = None
    estimate: Estimate | None = None


def simulate(
    state: AuctionState,
    model: ValueModel,
    *,
    noise: float = 0.0,
    measure: bool = True,
    strategy: Strategy | None = None,
) -> Iterator[Round]:
    """Answers the auction's queries from the model until it is done, and yields every round.

    Args:
        state: From `start`, on the model's market.
        model: Only its answers to the queries reach the mechanism.
        noise: Each reported value is multiplied by 1 + noise * N(0, 1), and cut off at 0.
        measure: Whether to find each round's welfare, MAPE and coverage, which costs a solve.
        strategy: How some bidders depart from the truth.

    Raises:
        InputError: At once, if the model cannot answer this mechanism.
    """
    return _rounds(state, Bidders.of(model, state, strategy, noise), measure)


def _rounds(state: AuctionState, bidders: Bidders, measure: bool) -> Iterator[Round]:
    model, estimate, truth = bidders.model, None, None
    while not state.done:
        started = time.perf_counter()
        query = ask(state, estimate)
        state = bidders.add_bids(tell(state, query, bidders.answer(query, state)))
        estimate, welfare, error, left_out, covered = None, None, None, 0, None
        if measure:
            try:
                welfare = true_welfare(model, state, settle(state, payments=False).allocation)
            except SolverError:
                # The caller must get the answers before the error, so that it can save them.
                yield Round(state, None, None, 0, time.perf_counter() - started)
                raise
            estimate = fit(state)
        if estimate is not None:
            truth = truth or uniform_truth(model, state)
            error, left_out = mape(model, state, estimate, truth)
            covered = coverage(model, state, estimate, truth)
        seconds = time.perf_counter() - started
        yield Round(state, welfare, error, left_out, seconds, covered, estimate)
