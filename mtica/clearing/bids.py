"""Sealed bids on bundles."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mtica.clearing.amounts import Amount
from mtica.errors import InputError
from mtica.market import Ints, Market, Mask, Reports

# Of bundles that are written out in full at one time.
_DENSE_CELLS = 2**22


class Bids:
    """A list of bids in any order, of which each bidder wins at most one.

    Attributes:
        bidder: Whose bid it is, [bids].
        bundles: Lots of each good, [bids, goods]; given dense or sparse, and kept sparse.
        values: [bids]. Floats, or integers, decimals or fractions where every digit counts.
    """

    def __init__(
        self,
        bidder: ArrayLike,
        bundles: ArrayLike | sparse.sparray,
        values: Sequence[Amount] | NDArray[Any],
    ) -> None:
        lots = sparse.csr_array(bundles, copy=True)
        lots.sum_duplicates()
        lots.eliminate_zeros()
        owners = np.asarray(bidder)
        # A list stays as it is: NumPy would turn large integers beside a float into floats.
        self.values = values if isinstance(values, np.ndarray) else np.array(values, object)
        if lots.ndim != 2 or not owners.shape == self.values.shape == lots.shape[:1]:
            raise InputError("every bid needs one bidder, one row of counts and one value")
        if any((counts < 0).any() or (counts % 1).any() for counts in (owners, lots.data)):
            raise InputError("bidders' numbers and counts of lots must be whole and not negative")
        if not np.isfinite(self.values.astype(float)).all():
            raise InputError("the value of a bid must be a finite number")
        self.bidder, self.bundles = owners.astype(np.intp), lots.astype(np.int64)

    @classmethod
    def from_reports(cls, reports: Reports) -> Self:
        """Every report as a bid, bidder by bidder."""
        mask = reports.mask
        return cls(np.nonzero(mask)[0], reports.bundles[mask], reports.values[mask])

    def __len__(self) -> int:
        return len(self.bidder)

    def __getitem__(self, kept: Mask | Ints) -> Self:
        part = copy(self)
        part.bidder, part.values = self.bidder[kept], self.values[kept]
        part.bundles = self.bundles[kept]
        return part

    def permitted(self, market: Market) -> Mask:
        """Whether each bid keeps to the supply and the market's rules, [bids]."""
        goods = market.catalogue.goods
        if self.bundles.shape[1] != goods or (self.bidder >= market.bidders).any():
            raise InputError(f"the bids do not fit {market.bidders} bidders and {goods} goods")
        permitted, rows = np.zeros(len(self), bool), _DENSE_CELLS // goods
        for first in range(0, len(self), rows):
            part = slice(first, first + rows)
            bundles = self.bundles if rows >= len(self) else self.bundles[part]
            permitted[part] = market.permits(bundles.toarray(), self.bidder[part])
        return permitted

    def stand_ins(self, bids: Ints) -> Ints:
        """For each of these, its bidder's smallest bid that offers as much for a part of it."""
        stand_ins = bids.copy()
        wanted = np.flatnonzero(np.isin(self.bidder, self.bidder[bids]))
        offers: dict[tuple[int, Amount], list[int]] = {}
        for bid, *offer in zip(wanted, self.bidder[wanted], self.values[wanted], strict=True):
            offers.setdefault(tuple(offer), []).append(int(bid))
        for alike in (np.array(group) for group in offers.values() if len(group) > 1):
            lots = self.bundles[alike]
            bundles = lots[:, np.unique(lots.indices)].toarray()
            sizes = bundles.sum(axis=1)
            for place in np.flatnonzero(np.isin(bids, alike)):
                own = bundles[np.searchsorted(alike, bids[place])]
                inside = np.flatnonzero((bundles <= own).all(axis=1))
                stand_ins[place] = alike[inside[sizes[inside].argmin()]]
        return stand_ins
