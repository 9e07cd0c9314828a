"""Cloud capacity: a replica needs processors, memory and accelerators together, in one zone."""

from itertools import combinations_with_replacement

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel

_LOTS = (10, 10, 4)
# Lots of each resource for one replica: of a web service, a database, training and inference.
_RECIPES = np.array([[1.5, 0.7, 0], [0.6, 2.0, 0], [0.7, 1.0, 1.0], [1.0, 0.5, 0.5]])
_USABLE = 3


@settings
class Compute:
    """Tenants that run up to 2 to 4 replicas. Groups are zones, and kinds are resources."""

    bidders: PositiveInt = 14
    zones: PositiveInt = 4

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.zones * sum(_LOTS))

    def __call__(self, seed: int) -> BidModel:
        rng, bids = np.random.default_rng(seed), []
        for _ in range(self.bidders):
            recipe = _RECIPES[rng.integers(len(_RECIPES))] * rng.lognormal(0, 0.2, len(_LOTS))
            zones = rng.permutation(self.zones)[:_USABLE]
            # Each replica runs in one of the zones, or in none.
            places = combinations_with_replacement([-1, *zones], int(rng.integers(2, 5)))
            replicas = (np.array(list(places))[1:, :, None] == np.arange(self.zones)).sum(axis=1)
            served = replicas @ rng.uniform(0.6, 1, self.zones)
            resilience = np.where(np.count_nonzero(replicas, axis=1) > 1, rng.uniform(1, 1.3), 1)
            size = 10 * rng.lognormal(0, 0.3) * recipe @ [1, 1, 3]
            packages = np.ceil(replicas[..., None] * recipe).reshape(len(replicas), -1)
            bids.append((packages, size * resilience * served ** rng.uniform(0.6, 0.95)))
        zone, resource = np.divmod(np.arange(self.zones * len(_LOTS)), len(_LOTS))
        catalogue = Catalogue.of_goods(_LOTS * self.zones, zone.tolist(), resource.tolist())
        return BidModel.of(catalogue, bids)
