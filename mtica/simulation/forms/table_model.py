"""Any values at all, where each bidder cares for so few goods that its bundles can be listed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mtica.allocation.solver import Solver
from mtica.clearing import Bids, determine_winners
from mtica.errors import InputError
from mtica.market import Catalogue, Counts, Floats, Ints, Market, Mask
from mtica.simulation.forms.relaxation import Bound, Relaxation
from mtica.simulation.instance import Instance, Solved

MAX_BUNDLES = 2**20
# How many of the most promising bundles each attempt at the optimum may hold.
_ATTEMPTS = (200, 1_000, 5_000, 25_000)
_MAX_NODES = 50_000
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class TableModel(Instance):
    """One instance.

    Attributes:
        market: What is for sale, and the rules.
        wanted: For each bidder, the goods that it cares for.
        tables: For each bidder, its values with an axis for each such good, from none to all lots.
    """

    market: Market
    wanted: list[Ints]
    tables: list[Floats]

    @classmethod
    def of(
        cls, catalogue: Catalogue, bidders: Sequence[tuple[ArrayLike, Callable[[Ints], Floats]]]
    ) -> Self:
        """An open market, with free disposal: a bundle is worth the best of its parts.

        Args:
            catalogue: What is for sale.
            bidders: For each, the goods that it cares for, and a function from counts of those,
                [bundles, wanted], to what it earns by using all of them, [bundles].
        """
        wanted, tables = [np.asarray(goods) for goods, _ in bidders], []
        for goods, (_, earnings) in zip(wanted, bidders, strict=True):
            shape = catalogue.supply[goods] + 1
            if shape.prod(dtype=float) > MAX_BUNDLES:
                raise InputError(f"a bidder's goods make more than {MAX_BUNDLES:,} bundles to list")
            table = np.array(earnings(_counts(shape)), float).reshape(shape)
            table.flat[0] = 0
            for axis in range(table.ndim):
                table = np.maximum.accumulate(table, axis)
            tables.append(table)
        return cls(Market.open(catalogue, len(bidders)), wanted, tables)

    def bundle_values(self, bundles: Ints) -> Floats:
        each = zip(bundles, self.wanted, self.tables, strict=True)
        return np.array([table[*own[:, goods].T] for own, goods, table in each])

    def _demand(self, prices: Floats) -> Ints:
        bundles = np.zeros(prices.shape, np.int32)
        for bidder, (goods, table) in enumerate(zip(self.wanted, self.tables, strict=True)):
            best = self._profits(bidder, prices[bidder]).argmax()
            bundles[bidder, goods] = np.unravel_index(best, table.shape)
        return bundles

    def _solve(self, present: Mask, solver: Solver) -> Solved:
        """Packs the bundles that lose least at the LP's prices, until no other one could help.

        An allocation falls short of the LP's bound by at least what its bundles lose.
        """
        bound = self._relaxation.solve(present)
        best, welfare, ceiling = np.zeros(self.market.caps.shape, np.int32), 0.0, bound.value
        for count in _ATTEMPTS:
            bids, left_out = self._promising(present, bound, bound.value - welfare, count)
            found = determine_winners(self.market, bids, solver, max_nodes=_MAX_NODES)
            if found.welfare > welfare:
                best, welfare = found.allocation, found.welfare
            ceiling = min(ceiling, max(found.bound, bound.value - left_out))
            if ceiling <= welfare * (1 + _ROUNDING):
                return Solved(best)
            if not found.proved:
                break
        return Solved(best, ceiling)

    def _promising(
        self, present: Mask, bound: Bound, slack: float, count: int
    ) -> tuple[Bids, float]:
        """Up to `count` bundles that lose less than the slack, and the least that another loses."""
        prices, slack = bound.prices + self.market.reserve, slack + _ROUNDING * bound.value
        entries, losses = [], []
        for bidder, useful in enumerate(self._useful):
            loss = bound.profits[bidder] - self._profits(bidder, prices)
            near = np.flatnonzero(useful & (loss < slack) & present[bidder])
            if len(near) > count:
                near = near[np.argpartition(loss[near], count)[: count + 1]]
            entries.append(near)
            losses.append(loss[near])
        loss = np.concatenate(losses)
        if len(loss) > count:
            slack = np.partition(loss, count)[count]
        # Ties at the edge stay in, or an LP with many best bundles would leave none.
        entries = [near[own <= slack] for near, own in zip(entries, losses, strict=True)]
        bids = Bids(
            np.repeat(np.arange(len(entries)), [len(near) for near in entries]),
            np.concatenate([*map(self._bundles, range(len(entries)), entries)]),
            np.concatenate([*map(np.take, self.tables, entries)]),
        )
        return bids, slack

    def _profits(self, bidder: int, prices: Floats) -> Floats:
        """Of every entry of a bidder's table, flattened; -inf where it may not be won."""
        table, cost = self._permitted[bidder], np.zeros(1)
        for price, size in zip(prices[self.wanted[bidder]][::-1], table.shape[::-1], strict=True):
            cost = (price * np.arange(size)[:, None] + cost).ravel()
        return np.subtract(table.ravel(), cost, out=cost)

    def _bundles(self, bidder: int, entries: Ints) -> Counts:
        bundles = np.zeros((len(entries), self.market.catalogue.goods), np.int32)
        bundles.T[self.wanted[bidder]] = np.unravel_index(entries, self.tables[bidder].shape)
        return bundles

    @cached_property
    def _permitted(self) -> list[Floats]:
        market, tables = self.market, []
        for bidder, table in enumerate(self.tables):
            largest = self._bundles(bidder, np.array([table.size - 1]))
            if (market.minimum > 1).any() or not market.permits(largest, bidder).all():
                permits = market.permits(self._bundles(bidder, np.arange(table.size)), bidder)
                table = np.where(permits.reshape(table.shape), table, -np.inf)
            tables.append(table)
        return tables

    @cached_property
    def _useful(self) -> list[Mask]:
        """The entries, flattened, that are worth more than with any one lot fewer."""
        masks = []
        for table in self._permitted:
            useful = table.ravel() > 0
            for axis, size in enumerate(table.shape):
                shape = -1, size, int(np.prod(table.shape[axis + 1 :]))
                along = table.reshape(shape)
                useful.reshape(shape)[:, 1:] &= along[:, 1:] > along[:, :-1]
            masks.append(useful)
        return masks

    @cached_property
    def _relaxation(self) -> Relaxation:
        return Relaxation(self.market, self.bid)


def _counts(shape: Ints) -> Ints:
    return np.indices(shape.tolist()).reshape(len(shape), -1).T
