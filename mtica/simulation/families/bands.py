"""One nationwide spectrum award: blocks in five bands, and a bonus for holding low with high."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Counts, Floats, Market
from mtica.settings import settings
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.forms.terms import ladder, step

_WORTH = np.array([30, 24, 6, 3, 4])
_SIDES = [0, 1], [2, 3, 4]
_BONUS_LOTS = 2, 4
_EXTRA = 4
_MOST = 8


@settings
class Bands:
    """Incumbents, and entrants of half their size: the last three of every seven bidders.

    Attributes:
        bidders: How many.
        lots: In the two low bands and the three high ones, which are the kinds.
    """

    bidders: PositiveInt = 7
    lots: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (6, 4, 14, 9, 8)

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, sum(self.lots))

    def __call__(self, seed: int) -> TermModel:
        rng, shape = np.random.default_rng(seed), (self.bidders, len(_WORTH))
        size = rng.lognormal(0, 0.2, self.bidders) / np.where(np.arange(self.bidders) % 7 < 4, 1, 2)
        worth = size[:, None] * _WORTH * rng.lognormal(0, 0.3, shape)
        block = rng.integers([1, 1, 2, 2, 2], [3, 3, 5, 5, 5], shape)
        lots = block[..., None] + np.arange(_EXTRA + 1)
        extra = np.cumsum(0.6 ** np.arange(_EXTRA + 1)) - 1
        rungs = worth[..., None] * (1.3 * block[..., None] + extra)
        bidders = [
            [*map(ladder, range(len(_WORTH)), lots[i], rungs[i]), step(_SIDES, _BONUS_LOTS, bonus)]
            for i, bonus in enumerate(25 * size)
        ]
        table = (rungs[..., None] * (lots[..., None] <= np.arange(_MOST + 1))).max(axis=2)
        catalogue = Catalogue.of_goods(self.lots, kinds=range(len(_WORTH)))
        return TermModel.of(catalogue, bidders, partial(_best, table, 25 * size, catalogue.supply))


def _best(table: Floats, bonus: Floats, supply: Counts, prices: Floats) -> Counts:
    """The low and the high bands are independent, once it is settled whether to earn the bonus."""
    bundles, totals = [], np.stack([np.zeros_like(bonus), bonus])
    for side, least in zip(_SIDES, _BONUS_LOTS, strict=True):
        counts = np.indices(supply[side].clip(max=_MOST) + 1).reshape(len(side), -1).T
        profit = table[:, side, counts].sum(axis=-1) - prices[:, side] @ counts.T
        profit = np.stack([profit, np.where(counts.sum(axis=1) >= least, profit, -np.inf)])
        bundles.append(counts[profit.argmax(axis=-1)])
        totals += profit.max(axis=-1)
    return np.concatenate(bundles, axis=-1)[totals.argmax(axis=0), np.arange(len(bonus))]
