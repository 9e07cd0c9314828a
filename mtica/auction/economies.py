"""What each economy may know, and how one round's queries are put together from them."""

import math

import jax
import numpy as np

from mtica.auction.mechanism import Economy
from mtica.auction.state import AuctionState, mark_asked
from mtica.errors import InputError
from mtica.learning.base import Estimate
from mtica.market import Counts, DemandQuery, History, Ints, Mask, Reports
from mtica.market.arrays import amounts, counts
from mtica.market.sampling import new_bundle

# Stands in the place of the absent bidder for the economy that has everyone.
MAIN = -1
_DRAW, _FIT, _QUERY = range(3)
_FEWEST_SLOTS, _SPARE_SLOTS = 25, 10


def fit(state: AuctionState, without: int = MAIN) -> Estimate | None:
    """What the learner makes of all answers, or of those of all bidders but one.

    None without a learner, and before the first answer.
    """
    started = state.round > 0 or state.reports.mask.any()
    return _fit(state, _history(state, without), without) if started else None


def economy_of(state: AuctionState, without: int = MAIN) -> Economy:
    """What a query rule sees at the start of the next round."""
    return Round(state).economy(without, wanted=_present(state, without))


def draw_economies(state: AuctionState) -> Ints:
    """For each value query of the round, [bidders, queries], who is left out of its economy."""
    bidders = state.market.bidders
    economies = np.full((bidders, state.width), MAIN)
    if state.round == 0:
        return economies
    marginal = min(state.width, bidders) - 1
    rng = _rng(state, _DRAW, MAIN)
    order = rng.permutation(bidders)
    for bidder in range(bidders):
        economies[bidder, :marginal] = order[order != bidder][:marginal]
        if state.mechanism.marginal_economies == "independent":
            order = rng.permutation(bidders)
    return economies


class Round:
    """One call of `ask`. It fits an economy at most once, and only if the rule needs that."""

    def __init__(self, state: AuctionState, estimate: Estimate | None = None) -> None:
        self.state, self.asked = state, state.asked
        self.estimates: dict[int, Estimate | None] = {} if estimate is None else {MAIN: estimate}

    def queries(self) -> Counts | DemandQuery:
        state, economies = self.state, draw_economies(self.state)
        # The main economy decides the kind of the round. Its own value queries come last.
        proposal: Counts | None = None
        if state.mechanism.asks_demands:
            economy = self.economy(MAIN, _present(state, MAIN), may_ask_demand=True)
            first = self.propose(economy, MAIN, _rng(state, _QUERY, MAIN, state.width))
            if isinstance(first, DemandQuery):
                return first
            proposal = first
        queries = np.zeros((*economies.shape, state.market.catalogue.goods), np.int32)
        for slot, drawn in enumerate(economies.T):
            for without in np.unique(drawn).tolist():
                economy = self.economy(without, wanted=drawn == without)
                rng = _rng(state, _QUERY, without, slot)
                if without == MAIN and proposal is not None and not _holds(queries, proposal):
                    bundles, proposal = proposal, None
                else:
                    bundles = np.asarray(self.propose(economy, without, rng))
                queries[economy.wanted, slot] = _renewed(economy, bundles, rng)[economy.wanted]
            self.asked = mark_asked(self.asked, queries[:, slot, None])
        return queries

    def economy(self, without: int, wanted: Mask, *, may_ask_demand: bool = False) -> Economy:
        state, budget = self.state, self.state.budget
        later = (state.left - state.width) / budget.round
        later = math.ceil(later) if state.mechanism.asks_demands else math.floor(later)
        return Economy(
            market=state.market,
            history=_history(state, without),
            asked=_seen(state, self.asked, without).bundles,
            present=_present(state, without),
            wanted=wanted,
            round=state.round,
            rounds=state.round + 1 + later,
            spent=state.spent,
            left=state.left,
            solver=state.solver,
            may_ask_demand=may_ask_demand,
        )

    def propose(
        self, economy: Economy, without: int, rng: np.random.Generator
    ) -> Counts | DemandQuery:
        """The rule's choice, checked."""
        rule, estimate = self.state.mechanism.rule, None
        if economy.round > 0 and getattr(rule, "needs_estimate", lambda _: True)(economy):
            if without not in self.estimates:
                self.estimates[without] = _fit(self.state, economy.history, without)
            estimate = self.estimates[without]
        return _checked(economy, rule(economy, estimate, rng))


def _checked(economy: Economy, query: Ints | DemandQuery) -> Counts | DemandQuery:
    market, (bidders, goods) = economy.market, economy.market.caps.shape
    if isinstance(query, DemandQuery):
        if not economy.may_ask_demand:
            raise InputError(
                "a query rule may return a DemandQuery only if it has asks_demands = True, "
                "and only where economy.may_ask_demand"
            )
        if query.cost > economy.left:
            raise InputError("the query rule asks a demand and its value, but one query is left")
        prices = amounts("query rule's prices", query.prices, bidders=bidders, goods=goods)
        return DemandQuery(prices, bool(query.with_value))
    bundles = counts("the query rule's bundles", query, bidders=bidders, goods=goods)
    for bidder in np.flatnonzero(economy.wanted & ~market.permits(bundles)).tolist():
        objection = market.objection(bidder, bundles[bidder])
        raise InputError(f"the query rule chose a bundle that its bidder may not win: {objection}")
    return bundles


def _holds(queries: Counts, bundles: Counts) -> bool:
    """Whether the round's queries so far hold one of the bundles [bidders, goods]."""
    same = (queries == bundles[:, None]).all(axis=-1).any(axis=-1)
    return bool((same & bundles.any(axis=-1)).any())


def _renewed(economy: Economy, bundles: Counts, rng: np.random.Generator) -> Counts:
    bundles = bundles.copy()
    for bidder in np.flatnonzero(economy.wanted & economy.is_known(bundles)).tolist():
        bundles[bidder] = new_bundle(economy.market, bidder, economy.asked[bidder], rng)
    return bundles


def _fit(state: AuctionState, history: History, without: int) -> Estimate | None:
    learner = state.mechanism.learner
    if learner is None:
        return None
    key = jax.random.key(_rng(state, _FIT, without).integers(2**31))
    return learner(state.market, history, key)


def _history(state: AuctionState, without: int) -> History:
    demands = state.history.demands.only(_present(state, without))
    return History(_seen(state, state.reports, without), demands)


def _seen(state: AuctionState, reports: Reports, without: int) -> Reports:
    """What an economy may know. Not even its padding, which shapes random draws, shows more."""
    present = _present(state, without)
    used = int(reports.mask[present].sum(axis=1).max(initial=0))
    return reports.padded(_slots(used, state.budget.max), present)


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
