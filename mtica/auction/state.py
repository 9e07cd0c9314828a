"""An auction between two rounds, and how answers enter it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mtica.allocation.solver import Solver
from mtica.auction.mechanism import Mechanism
from mtica.errors import InputError
from mtica.market import Counts, DemandAnswer, DemandQuery, Floats, History, Market, Reports
from mtica.market.arrays import amounts, counts, numbers
from mtica.market.budget import QueryBudget


@dataclass(frozen=True, eq=False)
class AuctionState:
    """The settings and the answers, and nothing else. No transition changes a state in place.

    Attributes:
        market: As the mechanism sees it; all bundles count the goods of this market.
        history: The answers so far.
        asked: Every bundle whose value was asked or given, with a value of zero.
        round: The next round to ask, from 0.
        spent: Queries per bidder so far.
    """

    mechanism: Mechanism
    market: Market
    budget: QueryBudget
    seed: int
    solver: Solver
    history: History
    asked: Reports
    round: int = 0
    spent: int = 0

    @property
    def reports(self) -> Reports:
        return self.history.reports

    @property
    def left(self) -> int:
        """Queries per bidder that the budget still holds."""
        return self.budget.max - self.spent

    @property
    def width(self) -> int:
        """Queries per bidder in the next round, if it asks value queries; 0 if there is none."""
        full = self.budget.round if self.round else self.budget.init
        # The paper's auction asks whole rounds only. Demand rounds leave odd remainders.
        return min(full, self.left) if self.mechanism.asks_demands or full <= self.left else 0

    @property
    def done(self) -> bool:
        return self.width <= 0


def volunteer(state: AuctionState, bundles: ArrayLike, values: ArrayLike) -> AuctionState:
    """Records reports on bundles of the bidders' own choice, without ending the round.

    Args:
        state: The auction.
        bundles: [bidders, new, goods], padded with empty bundles.
        values: [bidders, new]; NaN means unanswered.

    Raises:
        InputError: If a bundle breaks a rule, or already has another value.
    """
    bidders, goods = state.market.caps.shape
    bundles = counts("the bundles", bundles, bidders=bidders, queries=None, goods=goods)
    values = amounts("values", values, gaps=True, bidders=bidders, queries=bundles.shape[1])
    _check_permitted(state.market, bundles)
    history = replace(state.history, reports=_record(state.reports, bundles, values))
    return replace(state, history=history, asked=mark_asked(state.asked, bundles))


def take_demands(state: AuctionState, query: DemandQuery, answer: DemandAnswer) -> AuctionState:
    """Records demands and their values. Of a bidder's bids on one bundle, the highest stands."""
    market, (bidders, goods) = state.market, state.market.caps.shape
    prices = amounts("prices", query.prices, bidders=bidders, goods=goods)
    answered = numbers("answered", answer.answered, bidders=bidders).astype(bool)
    bundles = numbers("the demands", answer.bundles, bidders=bidders, goods=goods)
    bundles = counts("the demands", np.where(answered[:, None], bundles, 0), rows=None, goods=None)
    values = numbers("the values", answer.values, bidders=bidders)
    values = amounts("values", np.where(bundles.any(axis=1), values, np.nan), gaps=True, rows=None)
    valued = ~np.isnan(values)
    if valued.any() and not query.with_value:
        raise InputError("this demand query did not ask for values; give NaN, or use volunteer")
    _check_permitted(market, bundles[:, None])

    slot = state.reports.find(bundles[:, None])[:, 0]
    reports = state.reports.add(bundles[:, None], values[:, None], (valued & (slot < 0))[:, None])
    again = np.flatnonzero(valued & (slot >= 0))
    np.maximum.at(reports.values, (again, slot[again]), values[again])
    history = History(reports, state.history.demands.add(prices, bundles, answered))
    asked = mark_asked(state.asked, (bundles * valued[:, None])[:, None])
    return replace(state, history=history, asked=asked)


def mark_asked(asked: Reports, bundles: Counts) -> Reports:
    new = bundles.any(axis=-1) & (asked.find(bundles) < 0)
    return asked.add(bundles, np.zeros(new.shape), new)


def _check_permitted(market: Market, bundles: Counts) -> None:
    for slot, bidder in np.argwhere(~market.permits(bundles.swapaxes(0, 1))).tolist():
        objection = market.objection(bidder, bundles[bidder, slot])
        raise InputError(f"bidder {bidder} may not win a bundle that it reports: {objection}")


def _record(reports: Reports, bundles: Counts, values: Floats) -> Reports:
    """Adds the valued bundles that are new. One that is not must repeat its value."""
    new = bundles.any(axis=-1) & ~np.isnan(values)
    earlier = reports.value_of(bundles)
    for bidder, used in enumerate(new):
        known: dict[bytes, float] = {}
        for slot in np.flatnonzero(used):
            key, value = bundles[bidder, slot].tobytes(), values[bidder, slot]
            first = known.get(key, earlier[bidder, slot])
            known[key], used[slot] = value, np.isnan(first)
            if not used[slot] and first != value:
                raise InputError(
                    f"bidder {bidder} gives two values for one bundle, {first} and {value}"
                )
    return reports.add(bundles, values, new)
