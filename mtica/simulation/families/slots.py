"""Airport slots: a flight needs one to take off and one to land, and either alone is useless."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from mtica.market import Catalogue, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel

_TRAFFIC = np.array([1.4, 0.8, 1.0, 1.3])


@settings
class Slots:
    """Airlines with 2 to 4 flights from a hub. Groups are airports, and kinds are periods."""

    bidders: PositiveInt = 15
    airports: Annotated[int, Field(ge=2)] = 6
    lots: PositiveInt = 3

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.airports * len(_TRAFFIC) * self.lots)

    def __call__(self, seed: int) -> BidModel:
        rng, periods = np.random.default_rng(seed), len(_TRAFFIC)
        airport, period = np.divmod(np.arange(self.airports * periods), periods)
        appeal, bids = rng.lognormal(0, 0.4, self.airports), []
        for _ in range(self.bidders):
            flights = min(int(rng.integers(2, 5)), self.airports - 1)
            hub, *there = rng.choice(self.airports, flights + 1, replace=False)
            leaves = rng.choice(periods, flights, replace=False)
            takes_off = (airport == hub) & (period == leaves[:, None])
            lands = (airport == np.c_[there]) & (period == (leaves[:, None] + 1) % periods)
            worth = 10 * rng.lognormal(0, 0.3) * appeal[hub] * appeal[there] * _TRAFFIC[leaves]
            worth *= rng.lognormal(0, 0.2, flights)
            flown = np.indices([2] * flights).reshape(flights, -1).T[1:]
            bids.append((flown @ (takes_off | lands), flown @ worth))
        catalogue = Catalogue.of_goods(
            [self.lots] * len(airport), airport.tolist(), period.tolist()
        )
        return BidModel.of(catalogue, bids)
