"""Emission permits: one may be kept for a later year, but never used before its own."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.table_model import TableModel

_YEARS = 3


@settings
class Permits:
    """Emitters that cover what is dearest to abate. Kinds are three vintages, then offsets."""

    bidders: PositiveInt = 18
    lots: PositiveInt = 14
    offsets: PositiveInt = 8

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, _YEARS * self.lots + self.offsets)

    def __call__(self, seed: int) -> TableModel:
        rng = np.random.default_rng(seed)
        activity, goods, bidders = rng.lognormal(0, 0.2, _YEARS), np.arange(_YEARS + 1), []
        for _ in range(self.bidders):
            year = np.repeat(np.arange(_YEARS), 1 + rng.binomial(4, rng.uniform(0, 0.7), _YEARS))
            cost = 30 * rng.lognormal(0, 0.3) * activity[year] * rng.lognormal(0, 0.4, len(year))
            # A permit costs interest until the last year; an offset has to be verified.
            upkeep = np.r_[rng.uniform(0.5, 2) * np.arange(_YEARS)[::-1], rng.uniform(2, 10)]
            bidders.append((goods, partial(_saved, year, cost, upkeep, 1 + len(year) // 5)))
        supply = [self.lots] * _YEARS + [self.offsets]
        return TableModel.of(Catalogue.of_goods(supply, kinds=goods.tolist()), bidders)


def _saved(year: Ints, cost: Floats, upkeep: Floats, most_offsets: int, lots: Ints) -> Floats:
    """Covers the dearest emissions first, which is best since what can be covered is a matroid."""
    valid = lots[:, :_YEARS].cumsum(axis=1) + np.minimum(lots[:, _YEARS:], most_offsets)
    # How many more emissions of each year or before could be covered, [years, bundles].
    spare, saved = valid.T.copy(), -(lots @ upkeep)
    for emission in np.argsort(-cost):
        covered = (spare[year[emission] :] > 0).all(axis=0)
        spare[year[emission] :] -= covered
        saved += cost[emission] * covered
    return saved
