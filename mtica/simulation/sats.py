"""What the four SATS simulators and their instances have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import chex
import numpy as np

from mtica.errors import InputError
from mtica.market import Floats, Ints, Market, Mask
from mtica.simulation.base import ValueModel

Backend = Literal["native", "pysats"]


class SatsSimulator(ABC):
    """Base of the settings of a SATS model, which has one count for each of `bidder_types`."""

    bidder_types: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name, count in self.counts.items():
            if count < 0:
                raise InputError(f"the number of {name} bidders must not be negative: {count}")
        Market.check_size(self.bidders, items=1)

    @property
    def counts(self) -> dict[str, int]:
        """Bidders of each type, in the order of their numbers."""
        return {name: getattr(self, name) for name in self.bidder_types}

    @property
    def bidders(self) -> int:
        return sum(self.counts.values())

    @property
    def type_of_bidder(self) -> list[str]:
        return [name for name, count in self.counts.items() for _ in range(count)]

    def typical(self: Any) -> Any:
        """The same simulator with the default number of bidders of each type."""
        default = type(self)()
        return replace(self, **default.counts)

    @abstractmethod
    def native(self, seed: int) -> "SatsModel":
        """The instance of a seed, computed here."""

    def __call__(self, seed: int) -> ValueModel:
        return self.native(seed)


@dataclass(frozen=True, eq=False)
class SatsModel(ABC):
    """One native instance."""

    simulator: SatsSimulator
    seed: int
    market: Market

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""
        chex.assert_shape(indicators, (self.market.bidders, None, self.market.catalogue.items))
        return self._values(np.arange(self.market.bidders), np.asarray(indicators, bool))

    @abstractmethod
    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        """As `values`, for the listed bidders only."""
