"""What the four SATS simulators and their instances have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.market import Floats, Ints, Market, Mask
from mtica.simulation.base import Optimum, ValueModel, check_indicators
from mtica.simulation.forms.table_model import TableModel
from mtica.simulation.instance import Instance, Solved
from mtica.simulation.java_random import Stream
from mtica.simulation.pysats_backend import PysatsModel

Backend = Literal["native", "pysats"]
Allocation = dict[int, dict[str, Any]]


class SatsSimulator(ABC):
    """Base of a SATS model's settings: a count for each of `bidder_types`, and a `backend`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    bidder_types: ClassVar[tuple[str, ...]]
    model_name: ClassVar[str]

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

    def typical(self) -> Self:
        """The same simulator with the default number of bidders of each type."""
        return replace(self, **type(self)().counts)

    @abstractmethod
    def native(self, seed: int) -> "SatsModel":
        """The instance of a seed, computed here whatever the back end."""

    def __call__(self, seed: int) -> ValueModel:
        native = self.native(seed)
        if vars(self)["backend"] == "pysats":
            return PysatsModel.create(self.model_name, self.counts, seed, native.market)
        return native


@dataclass(frozen=True, eq=False)
class SatsModel(Instance):
    """One native instance. It also answers the common calls of a pysats model."""

    simulator: SatsSimulator
    market: Market

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""
        check_indicators(indicators, self.market)
        # The layout in memory sets the order of sums, and so their last digit.
        return self._values(np.arange(self.market.bidders), np.ascontiguousarray(indicators, bool))

    def bundle_values(self, bundles: Ints) -> Floats:
        return self.values(self.market.catalogue.indicate(bundles))

    @abstractmethod
    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        """As `values`, for the listed bidders only."""

    def get_model_name(self) -> str:
        return self.simulator.model_name

    def get_bidder_ids(self) -> list[int]:
        return list(range(self.market.bidders))

    def get_good_ids(self) -> list[int]:
        return list(range(self.market.catalogue.items))

    def get_goods_of_interest(self, bidder_id: int) -> list[int]:
        """The items that are worth something on their own."""
        singles = np.eye(self.market.catalogue.items, dtype=bool)
        return np.flatnonzero(self.calculate_values(bidder_id, singles)).tolist()

    def calculate_value(self, bidder_id: int, goods_vector: ArrayLike) -> float:
        return self.calculate_values(bidder_id, np.asarray(goods_vector)[None])[0]

    def calculate_values(self, bidder_id: int, goods_vector_2D: ArrayLike) -> list[float]:
        """Values of 0/1 vectors [k, items]. As in pysats, only entries equal to 1 count."""
        self._check_bidder(bidder_id)
        indicators, items = np.asarray(goods_vector_2D) == 1, self.market.catalogue.items
        if indicators.shape[:1] == (0,):
            return []
        if indicators.shape[1:] != (items,):
            raise InputError(f"each bundle must be a 0/1 vector over all {items} items")
        return self._values(np.array([bidder_id]), indicators[None])[0].tolist()

    def get_uniform_random_bids(
        self, bidder_id: int, number_of_bids: int, seed: int | None = None
    ) -> list[list[float]]:
        """Rows of a permitted 0/1 bundle and then its value. As in pysats, seed 0 means none."""
        self._check_bidder(bidder_id)
        stream = Stream(seed or int(np.random.default_rng().integers(2**63)))
        bundles = [self._uniform_bundle(bidder_id, stream) for _ in range(number_of_bids)]
        values = self.calculate_values(bidder_id, bundles)
        return [[*bundle, value] for bundle, value in zip(bundles, values, strict=True)]

    def get_efficient_allocation(self, display_output: bool = False) -> tuple[Allocation, float]:
        """Each bidder's `good_ids` and `value`, and the welfare. Nothing is displayed."""
        optimum = self._default_optimum
        if optimum is None:
            raise InputError("this instance is too large for its efficient allocation to be found")
        values = self.values(optimum.allocation[:, None])[:, 0].tolist()
        allocation = {
            bidder: {"good_ids": np.flatnonzero(items).tolist(), "value": values[bidder]}
            for bidder, items in enumerate(optimum.allocation)
        }
        return allocation, optimum.welfare

    @cached_property
    def _default_optimum(self) -> Optimum | None:
        return self.optimum(Solver())

    def _uniform_bundle(self, bidder: int, stream: Stream) -> list[int]:
        permitted = self.market.catalogue.indicate(self.market.caps[bidder])
        return [int(may_win and stream.uniform() >= 0.5) for may_win in permitted]

    def _check_bidder(self, bidder: int) -> None:
        if not 0 <= bidder < self.market.bidders:
            raise InputError(f"bidders are numbered 0 to {self.market.bidders - 1}, not {bidder}")


@dataclass(frozen=True, eq=False)
class ListedSatsModel(SatsModel):
    """An instance with so few bundles that demand and the optimum come from a list of them."""

    @abstractmethod
    def _table(self, bidder: int) -> tuple[Ints, Floats]:
        """The goods that the bidder cares for, and its values with an axis for each."""

    def _demand(self, prices: Floats) -> Ints:
        return self._listed._demand(prices)

    def _solve(self, present: Mask, solver: Solver) -> Solved:
        return self._listed._solve(present, solver)

    @cached_property
    def _listed(self) -> TableModel:
        wanted, tables = zip(*map(self._table, range(self.market.bidders)), strict=True)
        return TableModel(self.market, list(wanted), list(tables))
