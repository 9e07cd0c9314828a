"""Truckload lanes: a lane pays when others bring the truck back, and a fleet has its limit."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from mtica.market import Catalogue, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.table_model import TableModel

_NEARBY = 12
_LANES_A_CITY = 4
_EMPTY_RUN = 3.0


@settings
class Freight:
    """Carriers that bid for the lanes near their depot. The catalogue does not show the network."""

    bidders: PositiveInt = 14
    cities: Annotated[int, Field(gt=_LANES_A_CITY)] = 10

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.cities * _LANES_A_CITY)

    def __call__(self, seed: int) -> TableModel:
        rng = np.random.default_rng(seed)
        place = rng.random((self.cities, 2))
        distance = np.linalg.norm(place[:, None] - place, axis=-1)
        origin = np.repeat(np.arange(self.cities), _LANES_A_CITY)
        end = distance.argsort(axis=1)[:, 1 : 1 + _LANES_A_CITY].ravel()
        flow = np.eye(self.cities)[end] - np.eye(self.cities)[origin]
        rate, bidders = 8 * rng.lognormal(0, 0.3, len(origin)), []
        for _ in range(self.bidders):
            away = np.linalg.norm(place - rng.random(2), axis=-1)
            lanes = np.argsort(away[origin] + away[end], kind="stable")[:_NEARBY]
            margin = rate[lanes] * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.2, len(lanes))
            touched = flow[lanes][:, flow[lanes].any(axis=0)]
            bidders.append((lanes, partial(_earnings, margin, touched, int(rng.integers(3, 9)))))
        return TableModel.of(Catalogue.of_goods([1] * len(origin)), bidders)


def _earnings(margin: Floats, flow: Floats, trucks: int, lanes: Ints) -> Floats:
    """Each truck too many or too few in a city is one end of an empty run."""
    earned = lanes @ margin - _EMPTY_RUN * abs(lanes @ flow).sum(axis=1)
    return np.where(lanes.sum(axis=1) <= trucks, earned, 0)
