"""What a simulation needs from a value model."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from mtica.errors import InputError
from mtica.market import Floats, Market, Mask

_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best allocation found under the true values, and how far from proved it is.

    Attributes:
        allocation: [bidders, items].
        welfare: Its true value.
        bound: No allocation is worth more.
    """

    allocation: Mask
    welfare: float
    bound: float

    @property
    def gap(self) -> float:
        return (self.bound - self.welfare) / self.bound if self.bound else 0.0


class ValueModel(Protocol):
    """One instance: a market and its bidders' true values.

    A model that knows its optimum also has `optimum(solver) -> Optimum`. One that answers demand
    queries has `demand(prices)`, from each bidder's prices per lot [bidders, goods] to its most
    profitable permitted counts [bidders, goods], without lots that add nothing.
    """

    @property
    def market(self) -> Market: ...

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""


@runtime_checkable
class Simulator(Protocol):
    def __call__(self, seed: int) -> ValueModel:
        """The instance of a seed."""


def break_ties(prices: Floats, market: Market, most: Floats) -> Floats:
    """Prices under which, of equally profitable bundles, one with the fewest lots is the best.

    Args:
        prices: Per lot, [bidders, goods] or [goods].
        market: Gives the shape.
        most: No bundle is worth more to the bidder, [bidders].
    """
    prices = np.asarray(prices, np.float64)
    if prices.shape not in (market.caps.shape, market.caps.shape[1:]) or not (prices >= 0).all():
        raise InputError(f"a demand query needs prices ≥ 0 of the shape {market.caps.shape}")
    scale = np.where(most > 0, most, 1)[:, None]
    # A lot that costs more than everything is worth stays unwanted, and sums stay exact.
    return np.minimum(prices, 2 * scale) + _TIE * scale
