"""Bids at simple prices, with no learner."""

import numpy as np

from mtica.auction.baselines import RandomPartitions
from mtica.auction.mechanism import Economy
from mtica.market import Counts, DemandQuery
from mtica.settings import settings


@settings
class SimpleBids:
    """Opens at the reserves, then at the mean bid per lot, then follows the excess demand."""

    asks_demands = True

    def __call__(
        self, economy: Economy, estimate: object, rng: np.random.Generator
    ) -> Counts | DemandQuery:
        market, demands, reports = economy.market, economy.history.demands, economy.reports
        if not economy.may_ask_demand or economy.left < 2:
            return RandomPartitions()(economy, None, rng)
        per_lot, held = reports.values / reports.bundles.sum(axis=-1).clip(1), reports.bundles > 0
        prices = np.einsum("is,isg->g", per_lot, held) / held.sum(axis=(0, 1)).clip(1)
        if (rounds := demands.mask.shape[1]) > 1:
            excess = demands.bundles[:, -1].sum(axis=0) / market.catalogue.supply - 1
            prices = demands.prices[:, -1].max(axis=0) * np.exp(excess.clip(-1, 1) / 2 / rounds)
        return DemandQuery(np.tile(np.maximum(prices, market.reserve), (market.bidders, 1)))
