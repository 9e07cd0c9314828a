"""What the auction needs from anything that learns values."""

from typing import Protocol, runtime_checkable

import jax

from mtica.market import Floats, History, Ints, Market


class Estimate(Protocol):
    """Learnt value functions."""

    def predict(self, bundles: Ints) -> Floats:
        """Values [bidders, k], in the bidders' own units, of bundles [bidders, k, goods]."""


@runtime_checkable
class Learner(Protocol):
    def __call__(self, market: Market, history: History, key: jax.Array) -> Estimate:
        """Fits all bidders at once. A bidder with no answers must not affect the others."""
