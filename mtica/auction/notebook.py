"""One bidder and one bundle at a time, for working with an auction by hand."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mtica.auction.economies import fit
from mtica.auction.mechanism import Mechanism
from mtica.auction.state import AuctionState, volunteer
from mtica.auction.transitions import start
from mtica.errors import InputError
from mtica.learning.base import Estimate, Posterior
from mtica.market import Counts
from mtica.market.arrays import amounts, counts
from mtica.market.budget import QueryBudget


class Prediction(NamedTuple):
    """An expected value, and the ends of its interval; those are None if the learner has none."""

    value: float
    low: float | None
    high: float | None


def add_reports(state: AuctionState, rows: Iterable[tuple[int, ArrayLike, float]]) -> AuctionState:
    """Records rows of a bidder's number, a count for each good and a value. They cost no query."""
    own: list[list[tuple[Counts, float]]] = [[] for _ in range(state.market.bidders)]
    for bidder, bundle, value in rows:
        report = _bundle(state, bundle), float(amounts("values", value))
        if report[1] and not report[0].any():
            raise InputError(f"bidder {bidder} values the empty bundle, which is worth 0")
        own[_bidder(state, bidder)].append(report)
    shape = len(own), max(map(len, own))
    bundles, values = np.zeros((*shape, state.market.catalogue.goods), np.int32), np.zeros(shape)
    for bidder, reports in enumerate(own):
        for slot, report in enumerate(reports):
            bundles[bidder, slot], values[bidder, slot] = report
    return volunteer(state, bundles, values)


def predict(
    state: AuctionState,
    bidder: int,
    bundle: ArrayLike,
    level: float = 0.9,
    *,
    estimate: Estimate | None = None,
) -> Prediction:
    """What the learner thinks a bundle [goods] is worth to one bidder.

    Pass `fit(state)` as `estimate` to ask about many bundles with one fit.
    """
    bidder, bundle = _bidder(state, bidder), _bundle(state, bundle)
    if (bundle > state.market.catalogue.supply).any():
        raise InputError("the bundle holds more lots than are for sale")
    if state.mechanism.learner is None:
        raise InputError("this mechanism has no learner; branch to one that has")
    # The other bidders' answers say what a bidder may like, but not how much money it has.
    answered = state.reports.mask[bidder].any()
    if not answered or (estimate := estimate or fit(state)) is None:
        raise InputError(f"bidder {bidder} has reported no value yet")
    bundles = np.tile(bundle, (state.market.bidders, 1, 1))
    value = float(estimate.predict(bundles)[bidder, 0])
    if not isinstance(estimate, Posterior):
        return Prediction(value, None, None)
    low, high = estimate.interval(bundles, level)
    return Prediction(value, float(low[bidder, 0]), float(high[bidder, 0]))


def branch(
    state: AuctionState,
    *,
    mechanism: Mechanism | None = None,
    budget: QueryBudget | None = None,
    seed: int | None = None,
) -> AuctionState:
    """The same answers under other settings. A larger budget reopens a finished auction."""
    mechanism, budget = mechanism or state.mechanism, budget or state.budget
    seed = state.seed if seed is None else seed
    fresh = start(mechanism, state.market, budget, seed=seed, solver=state.solver)
    if fresh.market.catalogue.goods != state.market.catalogue.goods:
        raise InputError("these answers count identical lots, so the mechanism needs use_catalogue")
    if budget.max < state.spent:
        raise InputError(f"{state.spent} queries are spent, so the budget cannot be {budget.max}")
    return replace(
        fresh, history=state.history, asked=state.asked, round=state.round, spent=state.spent
    )


def _bidder(state: AuctionState, bidder: int) -> int:
    if bidder not in range(state.market.bidders):
        raise InputError(f"bidders are numbered 0 to {state.market.bidders - 1}, not {bidder!r}")
    return int(bidder)


def _bundle(state: AuctionState, bundle: ArrayLike) -> Counts:
    return counts("a bundle", bundle, goods=state.market.catalogue.goods)
