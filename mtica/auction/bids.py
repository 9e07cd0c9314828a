"""Rounds of bids: each bidder names its best package at given prices, and that package's value."""

import math

import numpy as np
from pydantic import NonNegativeFloat

from mtica.auction.informed import Allocation, Fraction
from mtica.auction.mechanism import Economy, QueryRule
from mtica.auction.phases import Phased
from mtica.auction.prices import asked_prices, prices_from_bids
from mtica.auction.takeovers import pack
from mtica.learning.base import Estimate
from mtica.market import DemandQuery, Reports
from mtica.market.contradictions import without_wild
from mtica.settings import settings


@settings
class Bidding:
    """A phase of bids at common prices, first at the reserves.

    After the opening bids comes one round of the later phases' value queries. From then on, it
    asks for more bids for as long as the bids alone make a better allocation than those values do.
    That is so where packages are small, or the learner cannot forecast unasked bundles.

    Attributes:
        opening: The number of opening bids, as a fraction of the budget. Each costs two queries.
        learnt: The weight of the learner's prices in a geometric mean with those from the bids.
            The first tend to be too high, and the second too low.
        gap: Bidding ends once the bound on welfare is within this fraction of what the reports
            could give if lots were divisible. No common prices can then draw out much more.
    """

    opening: Fraction = 0.3
    learnt: Fraction = 0.5
    gap: Fraction = 0.03

    asks_demands = True

    def applies(self, economy: Economy) -> bool:
        if not economy.may_ask_demand or economy.left < 2:
            return False
        history, rounds = without_wild(economy.history), economy.history.demands.mask.shape[1]
        least = asked_prices(economy.market, history)[1].min(initial=np.inf)
        if rounds > 1 and least <= (1 + self.gap) * pack(economy, history.reports, nodes=1).bound:
            return False
        if economy.spent == 2 * rounds:
            return rounds < math.ceil(self.opening * (economy.spent + economy.left) - 1e-9)
        reports, bid = history.reports, np.zeros_like(history.reports.mask)
        slots = reports.find(history.demands.bundles)
        bid[np.nonzero(slots >= 0)[0], slots[slots >= 0]] = True
        bids, values = (
            pack(economy, Reports(reports.bundles, reports.values, reports.mask & kind)).welfare
            for kind in (bid, ~bid)
        )
        return values < bids

    def needs_estimate(self, economy: Economy) -> bool:
        # Among single, unlabelled lots a few bids tell the learner too little about the others.
        catalogue = economy.market.catalogue
        return self.learnt > 0 and (catalogue.groups > 1 or catalogue.items > catalogue.goods)

    def __call__(
        self, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
    ) -> DemandQuery:
        market, prices = economy.market, economy.market.reserve
        if economy.round:
            prices = prices_from_bids(market, without_wild(economy.history))
        learnt = None
        if estimate is not None and self.needs_estimate(economy):
            learnt = estimate.mean().prices(market)
        if learnt is not None:
            prices = prices ** (1 - self.learnt) * np.maximum(learnt, prices / 10) ** self.learnt
        return DemandQuery(np.tile(np.maximum(prices, market.reserve), (market.bidders, 1)))


@settings
class BidsAndValues(Phased):
    """`Bidding` and `Allocation`, with their settings in one place."""

    opening: Fraction = Bidding().opening
    learnt: Fraction = Bidding().learnt
    takeover_rounds: Fraction = Allocation().takeover_rounds
    # Higher than for values alone: after few reports, the expected gain in welfare is overstated.
    revenue_weight: NonNegativeFloat = 0.5

    @property
    def phases(self) -> tuple[QueryRule, ...]:
        rest = Allocation(takeover_rounds=self.takeover_rounds, revenue_weight=self.revenue_weight)
        return Bidding(self.opening, self.learnt), rest
