"""Regional licences: a network needs a block of lots in a region, and gains from adjoining ones."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from mtica.market import Catalogue, Counts, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.forms.terms import ladder, step

_BANDS = np.array([1.5, 1.0])
_LONGEST_ARC = 10
_MOST = 4


@settings
class Blocks:
    """Bidders for an arc of a ring of regions (groups), each with two bands (kinds)."""

    bidders: PositiveInt = 16
    regions: Annotated[int, Field(ge=3)] = 10
    lots: PositiveInt = 4

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.regions * len(_BANDS) * self.lots)

    def __call__(self, seed: int) -> TermModel:
        rng, shape = np.random.default_rng(seed), (self.bidders, self.regions)
        people = rng.lognormal(0, 0.7, self.regions)
        length = rng.integers(2, min(self.regions, _LONGEST_ARC) + 1, (self.bidders, 1))
        start = rng.integers(self.regions, size=(self.bidders, 1))
        wanted = (np.arange(self.regions) - start) % self.regions < length
        block, size = rng.integers(2, 4, self.bidders), 10 * rng.lognormal(0, 0.4, length.shape)
        band = _BANDS * rng.lognormal(0, 0.4, (self.bidders, 1, len(_BANDS)))
        worth = (wanted * size * people * rng.lognormal(0, 0.15, shape))[..., None] * band
        # Link r joins region r to the one before it.
        link = 0.5 * size * np.minimum(wanted * people, np.roll(wanted * people, 1, axis=1))

        goods = np.arange(self.regions * len(_BANDS)).reshape(self.regions, -1)
        bidders = [
            [
                ladder(good, [b, b + 1], worth[i].flat[good] * np.array([b, b + 0.4]))
                for good in np.flatnonzero(worth[i])
            ]
            + [step([goods[r - 1], goods[r]], b, link[i, r]) for r in np.flatnonzero(link[i])]
            for i, b in enumerate(block)
        ]
        region, kind = np.divmod(goods.ravel(), len(_BANDS))
        catalogue = Catalogue.of_goods([self.lots] * goods.size, region.tolist(), kind.tolist())
        return TermModel.of(catalogue, bidders, partial(_best, worth, link, block, self.lots))


def _best(worth: Floats, link: Floats, block: Ints, lots: int, prices: Floats) -> Counts:
    """Dynamic programming round the ring, on whether each region has a block's number of lots."""
    counts = np.indices([min(lots, _MOST) + 1] * len(_BANDS)).reshape(len(_BANDS), -1)
    b, everyone = block[:, None, None], np.arange(len(block))
    profit = worth @ (b * (counts >= b) + 0.4 * (counts > b)) - prices.reshape(worth.shape) @ counts
    profit = np.stack([profit, np.where(counts.sum(axis=0) >= b, profit, -np.inf)], axis=2)
    option, profit = profit.argmax(axis=-1), profit.max(axis=-1)

    # [bidders, state of the last region, state of the current one]
    total, came_from = np.where(np.eye(2), 0, -np.inf) + np.zeros((len(block), 1, 1)), []
    for region in range(link.shape[1]):
        ways = total[..., None] + link[:, region, None, None, None] * np.diag([0, 1])
        came_from.append(ways.argmax(axis=2))
        total = ways.max(axis=2) + profit[:, region, None]
    state = last = total.diagonal(axis1=1, axis2=2).argmax(axis=1)
    chosen = np.zeros(link.shape, int)
    for region in reversed(range(link.shape[1])):
        chosen[:, region] = option[everyone, region, state]
        state = came_from[region][everyone, last, state]
    return counts.T[chosen].reshape(prices.shape).astype(np.int32)
