"""The auction as pure transitions: start, then ask and tell until done, then settle.

This is Algorithm 1 of Maruo and Kashima. Queries depend only on the state, and the state holds
only the settings and the answers, so a record of the answers replays to the same auction.
"""

import math
from dataclasses import dataclass, replace

import chex
import jax
import numpy as np

from mtica.allocation.solver import Solver
from mtica.allocation.vcg import vcg
from mtica.auction.mechanism import Economy, Mechanism, QueryBudget
from mtica.auction.sampling import new_bundle
from mtica.clearing import Outcome
from mtica.errors import InputError
from mtica.learning.base import Estimate
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports

# Stands in the place of the absent bidder for the economy that has everyone.
MAIN = -1
_DRAW, _FIT, _QUERY = range(3)
_FEWEST_SLOTS, _SPARE_SLOTS = 25, 10


@dataclass(frozen=True, eq=False)
class AuctionState:
    """An auction between two rounds.

    Attributes:
        market: As the mechanism sees it; all bundles count the goods of this market.
        reports: The answers so far.
        asked: Every bundle asked or volunteered, answered or not, with a value of zero.
        round: The next round to ask, from 0.
    """

    mechanism: Mechanism
    market: Market
    budget: QueryBudget
    seed: int
    solver: Solver
    reports: Reports
    asked: Reports
    round: int

    @property
    def done(self) -> bool:
        return self.round >= self.budget.rounds


def start(
    mechanism: Mechanism,
    market: Market,
    budget: QueryBudget = QueryBudget(),
    *,
    seed: int = 1,
    solver: Solver = Solver(),
) -> AuctionState:
    """An auction in which nothing has been asked."""
    if seed < 0:
        raise InputError(f"the seed must not be negative, but is {seed}")
    market = market if mechanism.use_catalogue else market.unstructured()
    nothing = Reports.empty(market.bidders, budget.max, market.catalogue.goods)
    return AuctionState(mechanism, market, budget, seed, solver, nothing, nothing, round=0)


def fit(state: AuctionState, without: int = MAIN) -> Estimate | None:
    """What the learner makes of the reports of the economy without one bidder, or of all."""
    learner = state.mechanism.learner
    if learner is None or state.round == 0:
        return None
    key = jax.random.key(_rng(state, _FIT, without).integers(2**31))
    return learner(state.market, _seen(state, state.reports, without), key)


def ask(state: AuctionState, estimate: Estimate | None = None) -> Counts:
    """The next round's queries, [bidders, queries, goods], marginal economies first.

    An empty bundle means no query: that bidder has been asked every bundle that it may win.
    A caller that already has `fit(state)` can pass it as `estimate` to save the work.
    """
    if state.done:
        raise InputError("the auction has no rounds left")
    economies = draw_economies(state)
    queries = np.zeros((*economies.shape, state.market.catalogue.goods), np.int32)
    estimates: dict[int, Estimate | None] = {} if estimate is None else {MAIN: estimate}
    asked = state.asked
    for slot, drawn in enumerate(economies.T):
        for without in np.unique(drawn).tolist():
            if without not in estimates:
                estimates[without] = fit(state, without)
            wanted = drawn == without
            economy = Economy(
                market=state.market,
                reports=_seen(state, state.reports, without),
                asked=_seen(state, asked, without).bundles,
                present=_present(state, without),
                wanted=wanted,
                round=state.round,
                rounds=state.budget.rounds,
                solver=state.solver,
            )
            rng = _rng(state, _QUERY, without, slot)
            bundles = _next_queries(state.mechanism, economy, estimates[without], rng)
            queries[wanted, slot] = bundles[wanted]
        asked = _mark_asked(asked, queries[:, slot, None])
    return queries


def volunteer(state: AuctionState, bundles: Counts, values: Floats) -> AuctionState:
    """Records reports on bundles of the bidders' own choice, without ending the round.

    Args:
        state: The auction.
        bundles: [bidders, new, goods], padded with empty bundles.
        values: [bidders, new]; NaN means unanswered.
    """
    chex.assert_shape(bundles, (state.market.bidders, None, state.market.catalogue.goods))
    chex.assert_shape(values, bundles.shape[:2])
    answered = bundles.any(axis=-1) & ~np.isnan(values)
    if not ((values[answered] >= 0) & np.isfinite(values[answered])).all():
        raise InputError("a reported value is negative or infinite")
    if not state.market.permits(bundles.swapaxes(0, 1)).all():
        raise InputError("a reported bundle holds more than its bidder may win")
    reports = state.reports.add(bundles, values, answered)
    return replace(state, reports=reports, asked=_mark_asked(state.asked, bundles))


def tell(state: AuctionState, queries: Counts, values: Floats) -> AuctionState:
    """Ends the round with the answers [bidders, queries] to it; NaN means unanswered."""
    return replace(volunteer(state, queries, values), round=state.round + 1)


def settle(state: AuctionState, *, payments: bool = True) -> Outcome:
    """The best allocation of reported bundles and its VCG payments, after any round.

    Raises:
        SolverError: If either cannot be proved exact.
    """
    return vcg(state.market, state.reports, state.solver, payments=payments)


def draw_economies(state: AuctionState) -> Ints:
    """For each query of the round, [bidders, queries], who is left out of its economy."""
    bidders, budget = state.market.bidders, state.budget
    if state.round == 0:
        return np.full((bidders, budget.init), MAIN)
    economies = np.full((bidders, budget.round), MAIN)
    marginal = min(budget.round, bidders) - 1
    rng = _rng(state, _DRAW, MAIN)
    order = rng.permutation(bidders)
    for bidder in range(bidders):
        economies[bidder, :marginal] = order[order != bidder][:marginal]
        if state.mechanism.marginal_economies == "independent":
            order = rng.permutation(bidders)
    return economies


def _next_queries(
    mechanism: Mechanism, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
) -> Counts:
    market = economy.market
    bundles = np.array(mechanism.rule(economy, estimate, rng), np.int32)
    chex.assert_shape(bundles, market.caps.shape)
    if not market.permits(bundles)[economy.wanted].all():
        raise InputError("the query rule chose a bundle that its bidder may not win")
    for bidder in np.flatnonzero(economy.wanted & economy.is_known(bundles)):
        limits = market.caps[bidder], market.max_lots[bidder]
        bundles[bidder] = new_bundle(*limits, economy.asked[bidder], rng)
    return bundles


def _mark_asked(asked: Reports, bundles: Counts) -> Reports:
    return asked.add(bundles, np.zeros(bundles.shape[:2]), bundles.sum(axis=-1) > 0)


def _seen(state: AuctionState, reports: Reports, without: int) -> Reports:
    """What an economy may know. Not even its padding, which shapes random draws, shows more."""
    seen = reports.only(_present(state, without))
    return seen.padded(_slots(int(seen.mask.sum(axis=1).max()), state.budget.max))


def _slots(used: int, budget: int) -> int:
    """Unused slots cost time in every fit, but each new number of slots means compiling again."""
    if used > budget:
        return budget + math.ceil((used - budget) / _SPARE_SLOTS) * _SPARE_SLOTS
    half = math.ceil(budget / 2)
    return _slots(used, half) if half >= max(used, _FEWEST_SLOTS) else budget


def _present(state: AuctionState, without: int) -> Mask:
    return np.arange(state.market.bidders) != without


def _rng(state: AuctionState, purpose: int, without: int, slot: int = 0) -> np.random.Generator:
    """A stream per use, so that one economy's draws cannot shift another's."""
    return np.random.default_rng([state.seed, state.round, purpose, without - MAIN, slot])
