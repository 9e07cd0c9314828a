"""The auction as pure transitions: start, then ask and tell until done, then settle.

This is Algorithm 1 of Maruo and Kashima, with rounds of demand queries added. Queries depend only
on the state, and the state holds only the settings and the answers, so a record of the answers
replays to the same auction.
"""

from dataclasses import replace

from numpy.typing import ArrayLike

from mtica.allocation.solver import Solver
from mtica.auction.clocks import bids_with_demands
from mtica.auction.economies import Round
from mtica.auction.mechanism import Mechanism
from mtica.auction.state import AuctionState, take_demands, volunteer
from mtica.clearing import Bids, Outcome, PaymentRule, clear
from mtica.errors import InputError
from mtica.learning.base import Estimate
from mtica.market import (
    Counts,
    DemandAnswer,
    DemandQuery,
    History,
    Market,
    Reports,
    certified_share,
)
from mtica.market.budget import QueryBudget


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
    market.check_queries(budget.max)
    mechanism.check(market)
    nothing = Reports.empty(market.bidders, 0, market.catalogue.goods)
    return AuctionState(mechanism, market, budget, seed, solver, History.of(nothing), nothing)


def ask(state: AuctionState, estimate: Estimate | None = None) -> Counts | DemandQuery:
    """The next round: a `DemandQuery`, or bundles to value, [bidders, queries, goods].

    Value queries from marginal economies come first. An empty bundle means no query: that bidder
    has been asked every bundle that it may win. A caller that already has `fit(state)` can pass it
    as `estimate` to save the work.
    """
    if state.done:
        raise InputError("the auction has no rounds left")
    return Round(state, estimate).queries()


def tell(
    state: AuctionState, query: ArrayLike | DemandQuery, answer: ArrayLike | DemandAnswer
) -> AuctionState:
    """Ends the round with its answers: a `DemandAnswer`, or values [bidders, queries].

    A value of NaN means unanswered.
    """
    if state.done:
        raise InputError("the auction has no rounds left")
    if isinstance(query, DemandQuery) and isinstance(answer, DemandAnswer):
        cost, told = query.cost, take_demands(state, query, answer)
    elif isinstance(query, DemandQuery) or isinstance(answer, DemandAnswer):
        raise InputError("a DemandQuery takes a DemandAnswer, and value queries take values")
    else:
        cost, told = state.width, volunteer(state, query, answer)
    if cost > state.left:
        raise InputError(f"this round costs {cost} queries, but only {state.left} is left")
    return replace(told, round=state.round + 1, spent=state.spent + cost)


def settle(
    state: AuctionState, *, payments: bool = True, rule: str | PaymentRule = "vcg"
) -> Outcome:
    """The best allocation of the bids and its payments, after any round.

    Args:
        state: The auction.
        payments: Whether to compute them.
        rule: `vcg`, `core`, `bid`, or a payment rule of your own.

    Raises:
        SolverError: If either cannot be proved exact.
    """
    clock = state.mechanism.clock_bids
    bids = bids_with_demands(state.history) if clock else Bids.from_reports(state.reports)
    return clear(state.market, bids, rule if payments else None, state.solver, seed=state.seed)


def certified_efficiency(state: AuctionState, outcome: Outcome) -> float | None:
    """The efficiency that the bids alone prove, if values are true and demands are best.

    Values count net of the reserves. None without a bound, or if the answers contradict it.
    """
    return certified_share(state.market, state.history, outcome.allocation)
