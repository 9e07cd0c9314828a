"""Who takes part, and what each bidder may win."""

from dataclasses import dataclass
from typing import Self

import chex
import numpy as np

from mtica.errors import InputError
from mtica.market.catalogue import Catalogue, Counts, Ints, Mask

MAX_BIDDERS = 1_000
MAX_ITEMS = 5_000


@dataclass(frozen=True, eq=False)
class Market:
    """A catalogue and the published allocation limits.

    Attributes:
        catalogue: What is for sale.
        caps: The most lots of each good that a bidder may win, [bidders, goods].
        max_lots: The most lots that a bidder may win in all, [bidders].
    """

    catalogue: Catalogue
    caps: Counts
    max_lots: Counts

    def __post_init__(self) -> None:
        self.check_size(self.bidders, self.catalogue.items)
        chex.assert_shape(self.caps, (self.bidders, self.catalogue.goods))

    @staticmethod
    def check_size(bidders: int, items: int) -> None:
        """Refuses a size past the limits; call it before building anything that large."""
        if not 1 <= bidders <= MAX_BIDDERS:
            raise InputError(f"an auction needs 1 to {MAX_BIDDERS:,} bidders, not {bidders:,}")
        if not 1 <= items <= MAX_ITEMS:
            raise InputError(f"an auction needs 1 to {MAX_ITEMS:,} lots, not {items:,}")

    @classmethod
    def open(cls, catalogue: Catalogue, bidders: int) -> Self:
        """A market in which anyone may win anything."""
        cls.check_size(bidders, catalogue.items)
        caps = np.tile(catalogue.supply, (bidders, 1))
        return cls(catalogue, caps, np.full(bidders, catalogue.items, np.int32))

    @property
    def bidders(self) -> int:
        return len(self.max_lots)

    def unstructured(self) -> Self:
        """The same market with every item as a good of its own."""
        caps = self.catalogue.indicate(self.caps).astype(np.int32)
        return type(self)(self.catalogue.unstructured(), caps, self.max_lots)

    def permits(self, bundles: Ints) -> Mask:
        """Whether each bidder may win its bundle: [..., bidders, goods] to [..., bidders]."""
        within_caps = ((bundles >= 0) & (bundles <= self.caps)).all(axis=-1)
        return within_caps & (bundles.sum(axis=-1) <= self.max_lots)

    def is_feasible(self, allocation: Ints) -> bool:
        """Whether an allocation [bidders, goods] respects the limits and the supply."""
        within_supply = (allocation.sum(axis=0) <= self.catalogue.supply).all()
        return bool(within_supply and self.permits(allocation).all())
