"""Advertising spots: their audiences overlap, so each further spot reaches fewer new people."""

from functools import partial

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.table_model import TableModel

_SEGMENTS = 8
_SHORTLIST = 12


@settings
class Adverts:
    """Advertisers that value the share of each audience segment that sees at least one spot."""

    bidders: PositiveInt = 12
    spots: PositiveInt = 32

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.spots)

    def __call__(self, seed: int) -> TableModel:
        rng = np.random.default_rng(seed)
        audience = rng.dirichlet([0.3] * _SEGMENTS, self.spots)
        # The chance that a member of a segment sees a spot is 1 - exp(-exposure).
        exposure = 1.5 * rng.lognormal(0, 0.5, (self.spots, 1)) * audience
        bidders = []
        for _ in range(self.bidders):
            worth = 100 * rng.lognormal(0, 0.3) * rng.dirichlet([0.5] * _SEGMENTS)
            appeal = exposure @ worth * rng.lognormal(0, 0.5, self.spots)
            shortlist = np.argsort(-appeal)[:_SHORTLIST]
            bidders.append((shortlist, partial(_reached, exposure[shortlist], worth)))
        return TableModel.of(Catalogue.of_goods([1] * self.spots), bidders)


def _reached(exposure: Floats, worth: Floats, spots: Ints) -> Floats:
    return -np.expm1(-spots @ exposure) @ worth
