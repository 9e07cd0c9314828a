"""Parcels of land on a map: a buyer needs one of a few connected plots, whole."""

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Counts, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel


@settings
class Parcels:
    """The best of 1 to 4 plots of 2 to 6 parcels. The catalogue does not show the map."""

    bidders: PositiveInt = 20
    rows: PositiveInt = 6
    columns: PositiveInt = 6

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.rows * self.columns)

    def __call__(self, seed: int) -> BidModel:
        rng, parcels = np.random.default_rng(seed), self.rows * self.columns
        common, bids = rng.uniform(5, 15, parcels), []
        for _ in range(self.bidders):
            home, size = int(rng.integers(parcels)), min(int(rng.integers(2, 7)), parcels)
            plots = np.array([self._grow(home, size, rng) for _ in range(rng.integers(1, 5))])
            bids.append((plots, size**0.2 * plots @ (common * rng.lognormal(0, 0.3, parcels))))
        return BidModel.of(Catalogue.of_goods([1] * parcels), bids)

    def _grow(self, home: int, size: int, rng: np.random.Generator) -> Counts:
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        plot, beside = np.zeros(len(row), np.int32), np.zeros(len(row), bool)
        for _ in range(size):
            parcel = rng.choice(np.flatnonzero(beside & (plot == 0))) if plot.any() else home
            plot[parcel] = 1
            beside |= abs(row - row[parcel]) + abs(column - column[parcel]) == 1
        return plot
