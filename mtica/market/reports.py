"""The answers to value queries."""

from dataclasses import dataclass
from typing import Self

import chex
import numpy as np

from mtica.market.catalogue import Counts, Floats, Mask


@dataclass(frozen=True, eq=False)
class Reports:
    """Each bidder's reports in order, padded so that compiled code sees one shape.

    The empty bundle is worth 0 to everyone and is not listed.

    Attributes:
        bundles: [bidders, queries, goods], zero in unused slots.
        values: [bidders, queries], in the bidders' own units, zero in unused slots.
        mask: [bidders, queries], true in the slots that hold a report, which come first.
    """

    bundles: Counts
    values: Floats
    mask: Mask

    def __post_init__(self) -> None:
        chex.assert_rank(self.bundles, 3)
        chex.assert_shape([self.values, self.mask], self.bundles.shape[:2])

    @classmethod
    def empty(cls, bidders: int, slots: int, goods: int) -> Self:
        return cls(
            np.zeros((bidders, slots, goods), np.int32),
            np.zeros((bidders, slots)),
            np.zeros((bidders, slots), bool),
        )

    def add(self, bundles: Counts, values: Floats, mask: Mask) -> Self:
        """Appends the reports [bidders, new, ...] that `mask` marks, adding slots if needed."""
        slot = self.mask.sum(axis=1, keepdims=True) + mask.cumsum(axis=1) - 1
        bidders, slots, goods = self.bundles.shape
        grown = self.empty(bidders, max(slots, slot.max(initial=0) + 1), goods)
        target = np.nonzero(mask)[0], slot[mask]
        for field, old, new in (
            (grown.bundles, self.bundles, bundles),
            (grown.values, self.values, values),
            (grown.mask, self.mask, mask),
        ):
            field[:, :slots] = old
            field[target] = new[mask]
        return grown

    def only(self, present: Mask) -> Self:
        """Erases every trace of the bidders that are not `present`, [bidders]."""
        mask = self.mask & present[:, None]
        return type(self)(self.bundles * mask[..., None], self.values * mask, mask)

    def padded(self, slots: int) -> Self:
        """The same reports in so many slots, which must be enough."""
        bidders, _, goods = self.bundles.shape
        return self.empty(bidders, slots, goods).add(self.bundles, self.values, self.mask)
