"""Houses: every buyer wants one, and they differ in what they care about."""

import numpy as np
from pydantic import PositiveInt
from scipy import sparse

from mtica.market import Catalogue, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel

_FEATURES = 3


@settings
class Houses:
    """Unit demand: a bundle is worth its best house."""

    bidders: PositiveInt = 40
    houses: PositiveInt = 30

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.houses)

    def __call__(self, seed: int) -> BidModel:
        rng = np.random.default_rng(seed)
        features = rng.lognormal(0, 0.4, (_FEATURES, self.houses))
        tastes = rng.dirichlet([2] * _FEATURES, self.bidders)
        wealth = 100 * rng.lognormal(0, 0.25, (self.bidders, 1))
        worth = wealth * (tastes @ features) * rng.lognormal(0, 0.1, (self.bidders, self.houses))
        singles = sparse.eye_array(self.houses)
        catalogue = Catalogue.of_goods([1] * self.houses)
        return BidModel.of(catalogue, [(singles, own) for own in worth])
