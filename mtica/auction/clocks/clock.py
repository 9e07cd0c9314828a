"""The combinatorial clock auction: one price per good, which rises while demand exceeds supply."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from mtica.auction.mechanism import Economy
from mtica.errors import InputError
from mtica.market import DemandQuery, Floats, Ints
from mtica.settings import settings

Share = Annotated[float, Field(gt=0, le=1)]
# However small its share of the budget, a phase of prices lasts until so many queries are spent.
_FEWEST_QUERIES = 4
# Without start prices, the clock starts at this share of the opening bids per lot.
_START = 0.2


def end_of(until: float, economy: Economy) -> int:
    """The queries spent when a phase of prices ends, that lasts until this share of the budget."""
    budget = economy.spent + economy.left
    return min(max(round(until * budget), _FEWEST_QUERIES), budget)


def last_round(economy: Economy) -> tuple[Floats, Ints]:
    """The latest prices, and the excess demand at them, each [goods]."""
    demands, supply = economy.history.demands, economy.market.catalogue.supply
    return demands.prices[:, -1].max(axis=0), demands.bundles[:, -1].sum(axis=0) - supply


def demand_at(prices: Floats, economy: Economy, *, with_value: bool = False) -> DemandQuery:
    """A round at these prices or the reserves, with values only if the budget has room."""
    prices = np.maximum(prices, economy.market.reserve) * np.ones(economy.market.caps.shape)
    return DemandQuery(prices, with_value and economy.left > 1)


class PricePhase:
    """What the phases that set prices without a learner have in common."""

    asks_demands = True

    def needs_estimate(self, economy: Economy) -> bool:
        return False


@settings
class Clock(PricePhase):
    """Asks at the reserves, then at the start prices, then raises those of over-demanded goods.

    Attributes:
        start: Per lot of each good. If None, the first round also asks for values, and the clock
            starts at a fifth of the mean value per lot of the bundles that hold the good. As that
            may be too high, a price then halves while the good has always been short of buyers.
        growth: The factor by which a price rises if its good is over-demanded in every round. It
            sets the increment: 131.5 is 5% a round over 100 rounds, and 63% over 10.
        raised: Whether every demand comes with its value, which makes a round cost two queries.
        until: The share of the budget after which the next phase takes over.
    """

    start: tuple[NonNegativeFloat, ...] | None = None
    growth: Annotated[float, Field(gt=1)] = 131.5
    raised: bool = False
    until: Share = 1.0

    def applies(self, economy: Economy) -> bool:
        return economy.spent < end_of(self.until, economy)

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> DemandQuery:
        market, asked = economy.market, economy.history.demands.mask.shape[1]
        if self.start is not None and len(self.start) != market.catalogue.goods:
            raise InputError(f"the clock needs {market.catalogue.goods} start prices, one per good")
        if asked == 0:
            return demand_at(market.reserve, economy, with_value=self.raised or not self.start)
        if asked == 1:
            start = np.array(self.start) if self.start else _START * _bids_per_lot(economy)
            return demand_at(start, economy, with_value=self.raised)
        prices, excess = last_round(economy)
        rounds = end_of(self.until, economy) / (1 + self.raised)
        prices = np.where(excess > 0, prices * self.growth ** (1 / rounds), prices)
        if not self.start:
            wanted = economy.history.demands.bundles[:, 1:].sum(axis=0)
            prices[(wanted < market.catalogue.supply).all(axis=0)] /= 2
        return demand_at(prices, economy, with_value=self.raised)


@settings
class Cleared(PricePhase):
    """Holds prices that clear the market, and asks once what the bundles are worth.

    That allocation is efficient, and with its values no other can outbid it.

    Attributes:
        until: The share of the budget after which the next phase takes over.
    """

    until: Share = 1.0

    def applies(self, economy: Economy) -> bool:
        answered = economy.history.demands.mask
        if economy.spent >= end_of(self.until, economy) or not answered[:, -1:].any(axis=1).all():
            return False
        prices, excess = last_round(economy)
        return bool(((excess == 0) | (excess < 0) & (prices <= economy.market.reserve)).all())

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> DemandQuery:
        values = economy.reports.value_of(economy.history.demands.bundles[:, -1:])
        return demand_at(last_round(economy)[0], economy, with_value=bool(np.isnan(values).any()))


def _bids_per_lot(economy: Economy) -> Floats:
    reports = economy.reports
    per_lot, held = reports.values / reports.bundles.sum(axis=-1).clip(1), reports.bundles > 0
    means = np.einsum("is,isg->g", per_lot, held) / held.sum(axis=(0, 1)).clip(1)
    # A price of 0 could never rise, and a good that nobody took may be a substitute later.
    return np.where(means > 0, means, means.mean())
