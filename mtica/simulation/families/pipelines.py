"""Gas transport: a shipment needs every pipe along a route, and may split over several routes."""

from itertools import combinations_with_replacement, permutations
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from mtica.market import Catalogue, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel

# How far south and east a shipment may go.
_TRIPS = np.array([[0, 1], [1, 0], [0, 2], [1, 1], [1, 2], [2, 1], [2, 2]])


@settings
class Pipelines:
    """Shippers on a grid of hubs whose pipes run south and east. The grid is not shown."""

    bidders: PositiveInt = 22
    rows: Annotated[int, Field(ge=2)] = 3
    columns: Annotated[int, Field(ge=2)] = 4
    lots: PositiveInt = 4

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.pipes * self.lots)

    @property
    def pipes(self) -> int:
        return 2 * self.rows * self.columns - self.rows - self.columns

    def __call__(self, seed: int) -> BidModel:
        rng, shape = np.random.default_rng(seed), np.array([self.rows, self.columns])
        trips, fuel, bids = _TRIPS[(shape > _TRIPS).all(axis=1)], rng.uniform(1, 3, self.pipes), []
        for _ in range(self.bidders):
            trip = rng.choice(trips)
            routes = self._routes(rng.integers(shape - trip), trip)
            volume = int(rng.integers(2, 5))
            # Each unit takes one of the routes, or stays.
            choices = np.array([*combinations_with_replacement(range(-1, len(routes)), volume)])[1:]
            flows = (choices[..., None] == np.arange(len(routes))).sum(axis=1)
            spread = 15 * trip.sum() ** 0.8 * rng.lognormal(0, 0.3)
            sales = spread * np.cumsum(rng.uniform(0.6, 1) ** np.arange(volume))
            packages, burnt = flows @ routes, fuel * rng.lognormal(0, 0.2, self.pipes)
            bids.append((packages, sales[flows.sum(axis=1) - 1] - packages @ burnt))
        return BidModel.of(Catalogue.of_goods([self.lots] * self.pipes), bids)

    def _routes(self, entry: Ints, trip: Ints) -> Ints:
        """The pipes of each way to make a trip, [routes, pipes]. Southward pipes come first."""
        orders = sorted(set(permutations([0] * trip[0] + [1] * trip[1])))
        routes = np.zeros((len(orders), self.pipes), int)
        for route, order in zip(routes, orders, strict=True):
            row, column = entry
            for east in order:
                first = east * (self.rows - 1) * self.columns
                route[first + row * (self.columns - east) + column] = 1
                row, column = row + 1 - east, column + east
        return routes
