"""Ship charters: each cargo takes one vessel, and a vessel carries one cargo."""

import numpy as np
from pydantic import PositiveInt

from mtica.market import Catalogue, Market
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel

_TONNAGE = np.array([1.0, 1.7, 2.8])
_LOTS = (3, 2, 1)
_CANDIDATES = 5


@settings
class Charters:
    """Traders that match 2 to 4 cargoes to vessels. Groups are ports, and kinds are classes."""

    bidders: PositiveInt = 20
    ports: PositiveInt = 7

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.ports * sum(_LOTS))

    def __call__(self, seed: int) -> BidModel:
        rng = np.random.default_rng(seed)
        port, size = np.divmod(np.arange(self.ports * len(_LOTS)), len(_LOTS))
        place, bids = rng.random((self.ports, 2)), []
        for _ in range(self.bidders):
            packages, worth = np.zeros((1, len(port)), np.int8), np.zeros(1)
            for _ in range(rng.integers(2, 5)):
                carried = np.minimum(rng.uniform(0.7, 3), _TONNAGE[size])
                ballast = np.linalg.norm(place - place[rng.integers(self.ports)], axis=-1)[port]
                earned = 20 * rng.lognormal(0, 0.3) * carried - (3 + 12 * ballast) * _TONNAGE[size]
                vessels = np.argsort(-earned)[:_CANDIDATES]
                # The cargo goes on one of those vessels, or stays.
                choices = np.r_[vessels, -1][:, None] == np.arange(len(port))
                packages = (packages[:, None] + choices).reshape(-1, len(port))
                worth = np.add.outer(worth, np.r_[earned[vessels], 0]).ravel()
            bids.append((packages, worth))
        catalogue = Catalogue.of_goods(_LOTS * self.ports, port.tolist(), size.tolist())
        return BidModel.of(catalogue, bids)
