"""Which bids fit together."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from mtica.market import Floats, Ints, Mask

_MOST_PAIRS = 10**9
_SMALL_MATRIX = 10_000


@dataclass(frozen=True, eq=False)
class Conflicts:
    """What each bid uses up: its lots, and its bidder's one win. Goods and wins are *resources*.

    Attributes:
        bidder: In rising order, [bids].
        lots: Within the supply, [bids, goods].
        supply: [goods].
    """

    bidder: Ints
    lots: sparse.csr_array
    supply: Floats

    def __len__(self) -> int:
        return len(self.bidder)

    def only(self, kept: Ints) -> Self:
        return type(self)(self.bidder[kept], self.lots[kept], self.supply)

    @cached_property
    def first(self) -> Ints:
        """Each bidder's first bid."""
        return np.flatnonzero(np.diff(self.bidder, prepend=-1))

    @cached_property
    def owner(self) -> Ints:
        """As `bidder`, but numbered without gaps."""
        return np.searchsorted(self.bidder[self.first], self.bidder)

    @cached_property
    def uses(self) -> sparse.csr_array:
        """[bids, resources]."""
        lots, ends = self.lots, self.lots.indptr[1:]
        counts = np.insert(lots.data.astype(float), ends, 1)
        resources = np.insert(lots.indices, ends, len(self.supply) + self.owner)
        starts = lots.indptr + np.arange(len(self) + 1)
        return sparse.csr_array((counts, resources, starts), (len(self), len(self.limits)))

    @cached_property
    def limits(self) -> Floats:
        """[resources]."""
        return np.append(self.supply, np.ones(len(self.first)))

    @cached_property
    def rows(self) -> sparse.csc_array:
        """[resources, bids]."""
        return self.uses.T

    @cached_property
    def scarce(self) -> Mask:
        """The resources that do not suffice for all bids, [resources]."""
        return self.rows @ np.ones(len(self)) > self.limits

    def left(self, accepted: Mask) -> Floats:
        """From [sets, bids] to what each set leaves, [sets, resources]."""
        return self.limits - (self._quick_rows @ accepted.T).T

    def costs(self, prices: Floats) -> Floats:
        """From [sets, goods] to the price of each bid's bundle, [sets, bids]."""
        return (self._quick_lots @ prices.T).T

    def fit(self, left: Floats) -> Mask:
        """From [sets, resources] to the bids that could each be added, [sets, bids]."""
        needs, resource, count = self._needs
        return (needs @ (count > left[:, resource]).T).T == 0

    def utility(self, net: Floats) -> Floats:
        """Each bidder's largest gain, or 0: from [..., bids] to [..., bidders]."""
        single = len(self.first) == len(self)
        return np.maximum(net if single else np.maximum.reduceat(net, self.first, axis=-1), 0)

    def greedy(self, order: Ints) -> Ints:
        """Takes each of these bids in turn if it still fits."""
        left, taken, uses = self.limits.tolist(), [], self.uses[order]
        needs, ends = list(zip(uses.indices.tolist(), uses.data.tolist(), strict=True)), uses.indptr
        for bid, start, end in zip(order.tolist(), ends.tolist(), ends[1:].tolist(), strict=False):
            for resource, count in needs[start:end]:
                if count > left[resource]:
                    break
            else:
                taken.append(bid)
                for resource, count in needs[start:end]:
                    left[resource] -= count
        return np.array(taken, np.intp)

    def ceilings_of_large_bids(self, values: Floats) -> Floats:
        """A bound on the welfare with each bid accepted, from the bids that it leaves room for.

        An LP is no help where large bundles exclude each other, as it accepts a little of each.
        """
        ceilings = np.full(len(self), np.inf)
        sizes = np.add.reduceat(self.lots.data, self.lots.indptr[:-1])
        large = np.flatnonzero(4 * sizes > self.supply.sum())
        if not 0 < len(large) * len(self) <= _MOST_PAIRS:
            return ceilings
        # Two bundles clash if they overlap when one takes each good's first lots and one its last.
        supply = self.supply.astype(int)
        good = np.repeat(np.arange(len(supply)), supply)
        place = np.arange(len(good)) - (np.cumsum(supply) - supply)[good]
        counts = self.lots.astype(np.int16).toarray()[:, good]
        first_lots = np.packbits(counts > place, axis=1)
        last_lots = np.packbits(counts >= supply[good] - place, axis=1).T.copy()
        for bid in large:
            clash = np.bitwise_or.reduce(first_lots[bid, :, None] & last_lots)
            others = np.maximum.reduceat(values * (clash == 0), self.first)
            ceilings[bid] = values[bid] + others.sum() - others[self.owner[bid]]
        return ceilings

    def components(self) -> Ints:
        """Numbers the groups of bids that share no scarce resource with each other, [bids]."""
        bid, resource = self.uses[:, self.scarce].nonzero()
        size = len(self) + len(self.limits)
        graph = sparse.coo_array((np.ones(len(bid)), (bid, len(self) + resource)), (size, size))
        return sparse.csgraph.connected_components(graph, directed=False)[1][: len(self)]

    @cached_property
    def _needs(self) -> tuple[Any, Ints, Ints]:
        """Which bid needs which distinct pair of a resource and a count, and those pairs."""
        uses, base = self.uses, int(self.limits.max()) + 1
        codes = uses.indices * np.int64(base) + uses.data.astype(np.int64)
        pairs, pair = np.unique(codes, return_inverse=True)
        needs = sparse.csr_array((np.ones(len(pair), np.float32), pair, uses.indptr))
        return _quick(needs), *np.divmod(pairs, base)

    @cached_property
    def _quick_rows(self) -> Any:
        return _quick(self.rows)

    @cached_property
    def _quick_lots(self) -> Any:
        return _quick(self.lots.astype(float))


def _quick(matrix: sparse.sparray) -> Any:
    """A small product takes less time dense than SciPy takes to start a sparse one."""
    return matrix.toarray() if math.prod(matrix.shape) <= _SMALL_MATRIX else matrix
