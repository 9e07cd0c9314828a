"""Capacity at several sites: all lots are substitutes, up to what a buyer needs."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Market
from mtica.settings import settings
from mtica.simulation.forms.knapsack import best_fill
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.forms.terms import ceiling

_KINDS = np.array([1.0, 1.8, 3.0])


@settings
class Capacity:
    """Buyers that can use 3 to 8 sites (groups), each with lots of three sizes (kinds)."""

    bidders: PositiveInt = 30
    sites: PositiveInt = 8
    lots: PositiveInt = 4

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.sites * len(_KINDS) * self.lots)

    def __call__(self, seed: int) -> TermModel:
        rng = np.random.default_rng(seed)
        site, kind = np.divmod(np.arange(self.sites * len(_KINDS)), len(_KINDS))
        quality = rng.uniform(0.6, 1.4, self.sites)
        order = rng.random((self.bidders, self.sites)).argsort(axis=1)
        usable = order < rng.integers(3, 9, (self.bidders, 1))
        fit = _KINDS * rng.lognormal(0, 0.25, (self.bidders, len(_KINDS)))
        yields = (usable * quality)[:, site] * fit[:, kind]
        needs = rng.uniform(4, 16, (self.bidders, 1)) * [1, 2]
        worth = 10 * rng.lognormal(0, 0.4, (self.bidders, 1)) * [0.7, 0.3] * needs
        bidders = [
            [
                ceiling(np.flatnonzero(own), own[own > 0], *tier)
                for tier in np.c_[needs[i], worth[i]]
            ]
            for i, own in enumerate(yields)
        ]
        catalogue = Catalogue.of_goods([self.lots] * len(site), site.tolist(), kind.tolist())
        shortcut = partial(best_fill, yields, needs, worth, catalogue.supply)
        return TermModel.of(catalogue, bidders, shortcut)
