"""Rounds of prices, at which each bidder names its best package."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from mtica.allocation.valuations import Valuations
from mtica.auction.informed import Allocation, Fraction
from mtica.auction.mechanism import Economy, QueryRule
from mtica.auction.phases import Phased, require
from mtica.auction.prices import prices_from_bids
from mtica.auction.takeovers import pack
from mtica.learning.base import Estimate, Learner
from mtica.market import Counts, DemandQuery, Demands, Floats, History, certified_share
from mtica.market.contradictions import without_wild
from mtica.market.revealed import Revealed
from mtica.settings import settings

# An allocation that is certified to be this efficient needs no more prices.
_SETTLED = 0.99
# Where less than this share of the welfare is in packages that were demanded, the learner's own
# packages are the better ones. Values then serve better than demands, and get so much more time.
_NAMED, _EARLIER = 0.8, 4 / 3
# Prices are far too low if demand is so many times the supply. They then rise with this power.
_SHORTAGE, _RISE = 1.5, 0.4
# Where many want every lot, they herd on the slightly cheaper ones. So a shortage of this part of
# that at the reserves says nothing of the level.
_HERDING = 0.1
# Among single lots, the learner counts in full once this share of the bidders has split a package.
_SPLITTING = 0.2
# There, the last prices have this weight, each moved by this power of its excess demand.
_STEADY, _ADJUSTMENT = 0.5, 0.35
# And a lot that nobody demanded costs at most so much of its last price: once, and twice in a row.
_UNSOLD = 0.7, 0.45
# Unless the demands cost under this part of all lots. Then the level was too high, not that price.
_SLUMP = 0.5


@settings
class Bidding:
    """A phase of demands at common prices, first at the reserves.

    A demand tells far more than its value does, at the same cost. So the value is asked only in
    the first round, and after that the learner guesses it.

    Attributes:
        closing: The fraction of the budget, at the end, that it leaves to later phases.
        streak: After so many demands it leaves them one round, so that there is an allocation to
            settle on should the auction end early, and the learner sees its errors.
        learnt: The weight of the learner's prices in a geometric mean with those from the bids.
            The first are nearer the truth, and the second draw out more varied packages.
        with_values: Asks every demand's value, and so needs no learner.
    """

    closing: Fraction = 0.3
    streak: PositiveInt = 3
    learnt: Fraction = 0.5
    with_values: bool = False

    asks_demands = True

    def check(self, learner: Learner | None) -> None:
        if not self.with_values:
            require(self, learner, "predict")

    def needs_estimate(self, economy: Economy) -> bool:
        # One bid each teaches a learner no more than its prior.
        return not self.with_values and economy.history.demands.mask.shape[1] > 1

    def applies(self, economy: Economy) -> bool:
        if not economy.may_ask_demand or economy.left < 2:
            return False
        if not economy.round:
            return True
        asked = economy.history.demands.mask.shape[1]
        closing = self.closing * (economy.spent + economy.left)
        if economy.left <= round(closing) or (asked - 1) // self.streak > economy.round - asked:
            return False
        history = without_wild(economy.history)
        allocation = pack(economy, history.reports).allocation
        if economy.left <= round(_EARLIER * closing) and _learnt_well(economy, allocation):
            return False
        return (certified_share(economy.market, history, allocation) or 0) < _SETTLED

    def __call__(
        self, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
    ) -> DemandQuery:
        market = economy.market
        prices = self._prices(economy, estimate) if economy.round else market.reserve
        prices = np.tile(np.maximum(prices, market.reserve), (market.bidders, 1))
        return DemandQuery(prices, with_value=self.with_values or not economy.round)

    def _prices(self, economy: Economy, estimate: Estimate | None) -> Floats:
        market, history = economy.market, without_wild(economy.history)
        if estimate is None or not self.needs_estimate(economy):
            return prices_from_bids(market, history)
        revealed = Revealed.of(history)
        guessed = revealed.valued(estimate.predict(revealed.least.bundles))
        prices = prices_from_bids(market, History(guessed, history.demands))
        demands, structured = history.demands, market.catalogue.structured
        # Whole packages fit together only if many are named, which these prices bring about.
        trust = 1 if structured else min(_splitting(demands) / _SPLITTING, 1)
        if not (trust and self.learnt) or (learnt := _cautious(estimate).prices(market)) is None:
            return prices
        aim = _between(prices, np.maximum(learnt, prices / 10), self.learnt)
        last, supply = demands.prices[:, -1].max(axis=0), market.catalogue.supply
        if not structured:
            # Both estimates swing from round to round where each lot has a price of its own.
            excess = (demands.bundles[:, -1].sum(axis=0) / supply + 1) / 2
            aim = _between(prices, _between(aim, last * excess**_ADJUSTMENT, _STEADY), trust)
        herding = _HERDING * demands.bundles[:, 0].sum() / market.catalogue.items
        if (shortage := _shortage(economy)) > max(_SHORTAGE, herding):
            aim *= max(shortage**_RISE * (last @ supply) / (aim @ supply), 1)
        if structured or shortage <= _SLUMP:
            return aim
        return _between(aim, _marked_down(aim, demands), trust)


@settings
class BidsAndValues(Phased):
    """`Bidding` and `Allocation`, with their settings in one place."""

    closing: Fraction = Bidding().closing
    streak: PositiveInt = Bidding().streak
    learnt: Fraction = Bidding().learnt
    takeover_rounds: Fraction = 0.25
    # Higher than for values alone: after few reports, the expected gain in welfare is overstated.
    revenue_weight: NonNegativeFloat = 0.5

    @property
    def phases(self) -> tuple[QueryRule, ...]:
        rest = Allocation(takeover_rounds=self.takeover_rounds, revenue_weight=self.revenue_weight)
        return Bidding(self.closing, self.streak, self.learnt), rest


def _cautious(estimate: Estimate) -> Valuations:
    """An estimate that is no `Posterior` has only its mean."""
    return estimate.cautious() if hasattr(estimate, "cautious") else estimate.mean()


def _between(prices: Floats, others: Floats, weight: float) -> Floats:
    return prices ** (1 - weight) * others**weight


def _marked_down(prices: Floats, demands: Demands) -> Floats:
    """Lower for unsold lots. No answer says how far their worth lies below the last price."""
    before, unsold = demands.bundles[:, -2:].sum(axis=0) == 0
    most = demands.prices[:, -1].max(axis=0) * np.take(_UNSOLD, before)
    return np.where(unsold, np.minimum(prices, most), prices)


def _splitting(demands: Demands) -> float:
    """The share of the bidders that have demanded a package, and also a part of it."""
    bundles, lots = demands.bundles, demands.bundles.sum(axis=2, keepdims=True)
    # Round by round, as all pairs of rounds at once would take gigabytes near the limits.
    inside = np.dstack([(bundles <= each[:, None]).all(axis=2) for each in bundles.swapaxes(0, 1)])
    return float((inside & (lots > 0) & (lots < lots.mT)).any(axis=(1, 2)).mean())


def _shortage(economy: Economy) -> float:
    """The cost of the latest demands over that of all lots."""
    demands = economy.history.demands
    prices = demands.prices[:, -1].max(axis=0)
    return float(
        demands.bundles[:, -1].sum(0) @ prices / (economy.market.catalogue.supply @ prices or 1)
    )


def _learnt_well(economy: Economy, allocation: Counts) -> bool:
    """Whether prices are about right, and the winners hold packages that the learner chose."""
    values = economy.reports.value_of(allocation[:, None])[:, 0]
    named = (economy.history.demands.bundles == allocation[:, None]).all(axis=2).any(axis=1)
    chosen = values[named].sum() < _NAMED * values.sum()
    return bool(chosen and economy.market.catalogue.structured) and _shortage(economy) <= _SHORTAGE
