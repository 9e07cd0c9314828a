"""Values given by exclusive bids, with free disposal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mtica.allocation.solver import Solver
from mtica.clearing import Bids, clear, determine_winners
from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.simulation.base import Optimum
from mtica.simulation.instance import Instance, Solved

_MAX_NODES = 100_000
_ROUNDING = 1e-9
_CHUNK = 2**22


@dataclass(frozen=True, eq=False)
class BidModel(Instance):
    """One instance, in which a bundle is worth the best of its bidder's packages inside it.

    Attributes:
        market: What is for sale, and the rules.
        bidder: Whose package it is, in rising order, [packages].
        packages: Not empty, [packages, goods].
        worth: Positive, [packages].
    """

    market: Market
    bidder: Ints
    packages: sparse.csr_array
    worth: Floats

    @classmethod
    def of(
        cls, catalogue: Catalogue, bidders: Sequence[tuple[ArrayLike | sparse.sparray, ArrayLike]]
    ) -> Self:
        """An open market, from each bidder's packages [packages, goods] and their values."""
        worth = [np.asarray(values, float) for _, values in bidders]
        bidder = np.repeat(np.arange(len(bidders)), [len(each) for each in worth])
        packages = sparse.vstack([sparse.csr_array(own) for own, _ in bidders])
        bids = Bids(bidder, packages, np.concatenate(worth))
        return cls.of_bids(Market.open(catalogue, len(bidders)), bids)

    @classmethod
    def of_bids(cls, market: Market, bids: Bids) -> Self:
        """Takes sealed bids as the true values."""
        kept = np.flatnonzero((bids.values > 0) & (np.diff(bids.bundles.indptr) > 0))
        bids = bids[kept[np.argsort(bids.bidder[kept], kind="stable")]]
        return cls(market, bids.bidder, bids.bundles, bids.values.astype(float))

    def bundle_values(self, bundles: Ints) -> Floats:
        bidders, k, _ = bundles.shape
        values, needs = np.zeros((bidders, k)), self.packages
        if not needs.nnz:
            return values
        owner = np.repeat(self.bidder, np.diff(needs.indptr))
        first, width = _starts(self.bidder), max(1, _CHUNK // needs.nnz)
        for chunk in (slice(at, at + width) for at in range(0, k, width)):
            enough = bundles[owner, chunk, needs.indices] >= needs.data[:, None]
            inside = np.logical_and.reduceat(enough, needs.indptr[:-1])
            best = np.maximum.reduceat(self.worth[:, None] * inside, first)
            values[self.bidder[first], chunk] = best
        return values

    def contributions(self, optimum: Optimum, solver: Solver) -> Floats | None:
        if optimum.gap > _ROUNDING:
            return super().contributions(optimum, solver)
        outcome = clear(self.market, self._permitted, "vcg", solver)
        assert outcome.payments is not None
        return outcome.values - outcome.payments

    def _demand(self, prices: Floats) -> Ints:
        bids, bundles = self._permitted, np.zeros(prices.shape, np.int32)
        if not len(bids):
            return bundles
        lots, first = bids.bundles, _starts(bids.bidder)
        costs = prices[np.repeat(bids.bidder, np.diff(lots.indptr)), lots.indices] * lots.data
        profit = bids.values - np.add.reduceat(costs, lots.indptr[:-1])
        best = np.zeros(len(prices))
        best[bids.bidder[first]] = np.maximum.reduceat(profit, first)
        chosen = np.flatnonzero((profit == best[bids.bidder]) & (profit > 0))
        chosen = chosen[_starts(bids.bidder[chosen])]
        bundles[bids.bidder[chosen]] = lots[chosen].toarray()
        return bundles

    def _solve(self, present: Mask, solver: Solver) -> Solved:
        bids = self._permitted[present[self._permitted.bidder]]
        winners = determine_winners(self.market, bids, solver, max_nodes=_MAX_NODES)
        return Solved(winners.allocation, winners.bound)

    @cached_property
    def _permitted(self) -> Bids:
        """The packages that may be won, once each is filled up to the minimum blocks."""
        filled = self.packages.copy()
        filled.data = np.maximum(filled.data, self.market.minimum[filled.indices])
        bids = Bids(self.bidder, filled, self.worth)
        return bids[bids.permitted(self.market)]


def _starts(labels: Ints) -> Ints:
    return np.flatnonzero(np.diff(labels, prepend=-1))
