"""Query rules that learn nothing."""

import numpy as np

from mtica.auction.mechanism import Economy
from mtica.market import Counts
from mtica.market.sampling import uniform_bundles
from mtica.settings import settings


@settings
class RandomQueries:
    """Asks each bidder a uniformly random bundle."""

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        return uniform_bundles(economy.market, rng)


@settings
class RandomPartitions:
    """Deals all lots out at random, and asks each bidder its share."""

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        market = economy.market
        eligible = (market.reach > 0).T & economy.present
        chances = eligible / np.maximum(eligible.sum(axis=1, keepdims=True), 1)
        shares = rng.multinomial(market.catalogue.supply, chances).T
        return market.trim(shares, rng)
