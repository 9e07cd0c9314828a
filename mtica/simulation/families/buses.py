"""Bus routes: a district needs a garage, some routes share vehicles, and drivers grow scarce."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.table_model import TableModel

_ROUTES = 4
_SERVED = 3


@settings
class Buses:
    """Operators that have a garage in one district (group), and may open one in two others."""

    bidders: PositiveInt = 13
    districts: PositiveInt = 10

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.districts * _ROUTES)

    def __call__(self, seed: int) -> TableModel:
        rng = np.random.default_rng(seed)
        district = np.repeat(np.arange(self.districts), _ROUTES)
        fleet = rng.lognormal(0, 0.4, len(district))
        # A route ends at one of two termini of its district.
        terminus = 2 * district + rng.integers(2, size=len(district))
        bidders = []
        for _ in range(self.bidders):
            served = rng.permutation(self.districts)[:_SERVED]
            routes = (_ROUTES * served[:, None] + np.arange(_ROUTES)).ravel()
            size, ends = fleet[routes], terminus[routes]
            margin = 10 * rng.lognormal(0, 0.15) * size * rng.lognormal(0, 0.2, len(routes))
            shared = np.triu(ends[:, None] == ends, 1) * np.minimum.outer(size, size)
            pairs = rng.uniform(1, 3) * shared - rng.uniform(0.2, 0.6) * np.outer(size, size)
            garages = np.r_[0, rng.uniform(3, 10, len(served) - 1)]
            bidders.append((routes, partial(_earnings, margin, pairs, garages)))
        return TableModel.of(Catalogue.of_goods([1] * len(district), district.tolist()), bidders)


def _earnings(margin: Floats, pairs: Floats, garages: Floats, routes: Ints) -> Floats:
    opened = routes.reshape(len(routes), -1, _ROUTES).any(axis=-1)
    return ((margin + routes @ pairs) * routes).sum(axis=1) - opened @ garages
