"""What a simulation needs from a value model."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from mtica.market import Floats, Market, Mask
from mtica.market.arrays import numbers

# Of the instances that priors are learnt from: far from those that are tuned and reported on.
FIRST_SEED = 1_000_000


@dataclass(frozen=True, eq=False)
class Optimum:
    """The best allocation found under the true values, and how far from proved it is.

    Attributes:
        allocation: [bidders, items].
        welfare: Its true value, less the reserves of the lots sold.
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


def check_indicators(indicators: Mask, market: Market) -> None:
    """Without chex, which would load JAX before a simulator's settings are checked."""
    items = market.catalogue.items
    numbers("the sets of items", indicators, bidders=market.bidders, k=None, items=items)
