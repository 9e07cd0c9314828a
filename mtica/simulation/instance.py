"""What the value models of this package have in common."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Solver
from mtica.errors import InputError, SolverError
from mtica.market import Counts, Floats, Ints, Market, Mask
from mtica.simulation.base import Optimum, check_indicators

# The charge per lot that makes the smallest of equally good bundles the best, as a fraction of
# what everything is worth to the bidder.
_TIE = 1e-10
# The widest gap at which a marginal economy's optimum still enters a VCG payment.
VCG_GAP = 3e-3


class Solved(NamedTuple):
    """An allocation [bidders, goods], and a bound on welfare; one of 0 says that it is exact."""

    allocation: Ints
    bound: float = 0.0


class Instance(ABC):
    """A frozen dataclass with a `market`, whose demand and optimum keep to that market's rules.

    Welfare is net of reserves throughout: the seller values each lot at its reserve.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    market: Market

    @abstractmethod
    def bundle_values(self, bundles: Ints) -> Floats:
        """True values [bidders, k] of each bidder's own bundles, [bidders, k, goods]."""

    @abstractmethod
    def _demand(self, prices: Floats) -> Ints:
        """As `demand`, at positive prices."""

    @abstractmethod
    def _solve(self, present: Mask, solver: Solver) -> Solved | None:
        """The best allocation among the bidders that are present; None if it is out of reach."""

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""
        check_indicators(indicators, self.market)
        return self.bundle_values(self.market.catalogue.count(indicators))

    def demand(self, prices: Floats) -> Counts:
        """Each bidder's most profitable permitted bundle; of several, one with the fewest lots.

        Args:
            prices: Per lot, [bidders, goods], or [goods] if they are the same for all.
        """
        prices, shape = np.asarray(prices, np.float64), self.market.caps.shape
        if prices.shape not in (shape, shape[1:]) or not (prices >= 0).all():
            raise InputError(f"a demand query needs prices ≥ 0 of the shape {shape}")
        # A lot that costs more than everything is worth stays unwanted, and sums stay exact.
        prices = np.minimum(prices, 2 * self._scale) + _TIE * self._scale
        return self._demand(prices).astype(np.int32)

    def optimum(self, solver: Solver) -> Optimum | None:
        """The efficient allocation and a bound; None if the instance is too large to bound."""
        return self._optimum(np.ones(self.market.bidders, bool), solver)

    def contributions(self, optimum: Optimum, solver: Solver) -> Floats | None:
        """The welfare lost without each bidder, [bidders]; None if it cannot be had closely."""
        lost = np.zeros(self.market.bidders)
        if optimum.gap > VCG_GAP:
            return None
        for winner in self._winners(optimum):
            without = self._optimum(np.arange(len(lost)) != winner, solver)
            if without is None or without.bound - without.welfare > VCG_GAP * optimum.welfare:
                return None
            lost[winner] = optimum.welfare - without.welfare
        return lost

    def under(self, market: Market) -> Self:
        """The same values in a market with the same catalogue and bidders, but other rules."""
        return replace(self, market=market)

    @cached_property
    def identity(self) -> str:
        """Equal only for instances with the same values and rules."""
        digest = hashlib.sha256()
        for part in _contents(self):
            digest.update(part)
        return digest.hexdigest()

    def _optimum(self, present: Mask, solver: Solver) -> Optimum | None:
        solved, market = self._solve(present, solver), self.market
        if solved is None:
            return None
        if not market.is_feasible(solved.allocation):
            raise SolverError("the efficient allocation found breaks the market's rules")
        items, welfare = market.catalogue.deal(solved.allocation), self._welfare(solved.allocation)
        return Optimum(items, welfare, max(welfare, solved.bound))

    def _welfare(self, allocation: Ints) -> float:
        values = self.bundle_values(allocation[:, None])
        return float(values.sum() - allocation.sum(axis=0) @ self.market.reserve)

    def _winners(self, optimum: Optimum) -> Ints:
        return np.flatnonzero(self.values(optimum.allocation[:, None]))

    def bid(self, prices: Floats) -> tuple[Counts, Floats]:
        """The demands and their values, [bidders]."""
        bundles = self.demand(prices)
        return bundles, self.bundle_values(bundles[:, None])[:, 0]

    @cached_property
    def _scale(self) -> Floats:
        supply = self.market.catalogue.supply
        most = self.bundle_values(np.broadcast_to(supply, (self.market.bidders, 1, len(supply))))
        return np.where(most > 0, most, 1)


def _contents(data: Any) -> Iterator[bytes]:
    """The bytes of the data that a dataclass was made from. Functions are left out."""
    if is_dataclass(data):
        yield type(data).__name__.encode()
        for field in fields(data):
            yield from _contents(getattr(data, field.name))
    elif sparse.issparse(data):
        yield from _contents([data.data, data.indices, data.indptr])
    elif isinstance(data, list):
        for each in data:
            yield from _contents(each)
    elif isinstance(data, np.ndarray):
        yield repr(data.shape).encode() + data.tobytes()
    elif not callable(data):
        yield repr(data).encode()
