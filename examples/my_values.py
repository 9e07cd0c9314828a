from dataclasses import dataclass

import numpy as np

from mtica.market import Catalogue, Market


@dataclass
class ConcaveModel:
    market: Market
    weights: np.ndarray  # [bidders, items]

    def values(self, indicators):  # [bidders, k, items] -> [bidders, k]
        return np.sqrt(np.einsum("bki,bi->bk", indicators, self.weights))


@dataclass
class Concave:
    bidders: int
    items: int

    def __call__(self, seed):
        market = Market.open(Catalogue.of_goods([1] * self.items), self.bidders)
        return ConcaveModel(market, np.random.default_rng(seed).random((self.bidders, self.items)))
