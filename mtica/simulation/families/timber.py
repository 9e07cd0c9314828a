"""Standing timber: a mill pays off only at scale, and no further than it can saw."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.table_model import TableModel

_NEARBY = 6


@settings
class Timber:
    """Mills with S-shaped returns to volume, less haulage. Stands have 1 to 4 lots, unlabelled."""

    bidders: PositiveInt = 14
    stands: PositiveInt = 18

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, sum(self.lots))

    @property
    def lots(self) -> list[int]:
        return [1 + stand % 4 for stand in range(min(self.stands, 10**6))]

    def __call__(self, seed: int) -> TableModel:
        rng = np.random.default_rng(seed)
        place, volume = rng.random((self.stands, 2)), rng.lognormal(0, 0.35, self.stands)
        bidders = []
        for _ in range(self.bidders):
            distance = np.linalg.norm(place - rng.random(2), axis=-1)
            stands = np.argsort(distance)[:_NEARBY]
            usable = volume[stands] * rng.lognormal(0, 0.15, len(stands))
            scale = rng.uniform(2, 6)
            most = 40 * scale * rng.lognormal(0, 0.2)
            haulage = 12 * distance[stands] * volume[stands]
            bidders.append((stands, partial(_earnings, usable, haulage, scale, most)))
        return TableModel.of(Catalogue.of_goods(self.lots), bidders)


def _earnings(usable: Floats, haulage: Floats, scale: float, most: float, lots: Ints) -> Floats:
    load = (lots @ usable / scale) ** 3
    return most * load / (1 + load) - lots @ haulage
