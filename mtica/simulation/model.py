"""Value models made of terms, which gives them values, demand and an optimum."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import chex
import numpy as np
from scipy import sparse

from mtica.allocation.solver import Solver
from mtica.market import Catalogue, Counts, Floats, Market, Mask
from mtica.simulation import program
from mtica.simulation.base import Optimum, break_ties
from mtica.simulation.terms import Term, Terms, menu

_GAP = 0.0
_MAX_NODES = 200

Shortcut = Callable[[Floats], Counts]


@dataclass(frozen=True, eq=False)
class TermModel:
    """One instance of a family.

    Attributes:
        market: What is for sale, and the rules.
        terms: The true values.
        shortcut: From positive prices [bidders, goods] to the most profitable bundles within the
            supply, whatever the other rules. Without one, every demand costs a MILP.
    """

    market: Market
    terms: Terms
    shortcut: Shortcut | None = None

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        bidders: Sequence[Sequence[Term]],
        shortcut: Shortcut | None = None,
    ) -> Self:
        """An open market in which each bidder's value is the sum of its terms."""
        market = Market.open(catalogue, len(bidders))
        return cls(market, Terms.of(bidders, catalogue.goods), shortcut)

    @classmethod
    def of_bids(cls, catalogue: Catalogue, bids: Sequence[tuple[Counts, Floats]]) -> Self:
        """An open market in which a bundle is worth the best of its bidder's packages inside it.

        Args:
            catalogue: What is for sale.
            bids: Each bidder's packages [packages, goods], within the supply, and their values.
        """
        market = Market.open(catalogue, len(bids))
        terms = Terms.of([[menu(*own)] for own in bids], catalogue.goods)
        packages = sparse.csr_array(terms.needs @ terms.measures)
        first = np.flatnonzero(np.diff(terms.bidder, prepend=-1))

        def best(prices: Floats) -> Counts:
            profit = terms.worth - packages @ prices.ravel()
            chosen = np.lexsort((-profit, terms.bidder))[first]
            taken = packages[chosen[profit[chosen] > 0]].sum(axis=0)
            return taken.reshape(prices.shape).astype(np.int32)

        return cls(market, terms, best)

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""
        chex.assert_shape(indicators, (self.market.bidders, None, self.market.catalogue.items))
        return self.terms.values(self.market.catalogue.count(indicators))

    def demand(self, prices: Floats) -> Counts:
        """Each bidder's smallest most profitable permitted bundle at prices [bidders, goods]."""
        prices = break_ties(prices, self.market, self._most)
        bundles, open_ = np.zeros(prices.shape, np.int32), np.ones(len(prices), bool)
        if self.shortcut is not None:
            bundles = self.shortcut(prices).astype(np.int32)
            open_ = ~self.market.permits(bundles)
        for bidder in np.flatnonzero(open_):
            alone = np.arange(len(prices)) == bidder
            found, _ = program.solve(self.terms, self.market, Solver("highs"), alone, prices)
            bundles[bidder] = found[bidder]
        return bundles

    def optimum(self, solver: Solver) -> Optimum:
        """The efficient allocation, as far as a fixed amount of work proves it."""
        everyone, free = np.ones(self.market.bidders, bool), np.zeros(self.market.caps.shape)
        allocation, bound = program.solve(
            self.terms, self.market, solver, everyone, free, gap=_GAP, max_nodes=_MAX_NODES
        )
        welfare = float(self.terms.values(allocation[:, None]).sum())
        return Optimum(self.market.catalogue.deal(allocation), welfare, max(welfare, bound))

    @cached_property
    def identity(self) -> str:
        """Equal only for instances with the same values and rules."""
        digest = hashlib.sha256(repr(self.market.catalogue).encode())
        for field in (*vars(self.terms).values(), self.market.caps, self.market.max_lots):
            parts = (field.data, field.indices, field.indptr) if sparse.issparse(field) else [field]
            for part in parts:
                digest.update(part.tobytes())
        return f"terms {digest.hexdigest()}"

    @cached_property
    def _most(self) -> Floats:
        return self.terms.values(self.market.caps[:, None])[:, 0]
