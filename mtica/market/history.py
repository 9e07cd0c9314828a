"""What the bidders have answered: values of bundles, and demands at prices."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtica.market.arrays import Counts, Floats, Ints, Mask, numbers


@dataclass(frozen=True, eq=False)
class Reports:
    """Each bidder's valued bundles in order, padded to one length.

    The empty bundle is worth 0 to everyone and is not listed.

    Attributes:
        bundles: [bidders, slots, goods], zero in unused slots.
        values: [bidders, slots], in the bidders' own money, zero in unused slots.
        mask: [bidders, slots], true in the slots that hold a report, which come first.
    """

    bundles: Counts
    values: Floats
    mask: Mask

    def __post_init__(self) -> None:
        shape = numbers("bundles", self.bundles, bidders=None, slots=None, goods=None).shape
        for name in ("values", "mask"):
            numbers(name, getattr(self, name), bidders=shape[0], slots=shape[1])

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
        grown = self.padded(max(self.mask.shape[1], slot.max(initial=-1) + 1))
        target = np.nonzero(mask)[0], slot[mask]
        grown.bundles[target], grown.values[target] = bundles[mask], values[mask]
        grown.mask[target] = True
        return grown

    def padded(self, slots: int, present: Mask | None = None) -> Self:
        """A copy in so many slots, which must be enough, of the bidders that are `present`."""
        bidders, _, goods = self.bundles.shape
        copy = self.empty(bidders, slots, goods)
        kept = np.nonzero(self.mask if present is None else self.mask & present[:, None])
        copy.bundles[kept], copy.values[kept] = self.bundles[kept], self.values[kept]
        copy.mask[kept] = True
        return copy

    def only(self, present: Mask) -> Self:
        """Erases the reports of the bidders that are not `present`, [bidders]."""
        return self.padded(self.mask.shape[1], present)

    def find(self, bundles: Ints) -> Ints:
        """The slots [bidders, k] that hold the bundles [bidders, k, goods]; -1 where none does."""
        found = np.full(bundles.shape[:2], -1)
        for bidder, wanted in enumerate(bundles.astype(np.int32, copy=False)):
            own = self.bundles[bidder, self.mask[bidder]].astype(np.int32, copy=False)
            slots = {bundle.tobytes(): slot for slot, bundle in enumerate(own)}
            found[bidder] = [slots.get(bundle.tobytes(), -1) for bundle in wanted]
        return found

    def value_of(self, bundles: Ints) -> Floats:
        """Reported values [bidders, k] of bundles [bidders, k, goods]; NaN where there is none."""
        values = np.column_stack([self.values, np.full(len(self.values), np.nan)])
        return np.where(bundles.any(axis=-1), np.take_along_axis(values, self.find(bundles), 1), 0)


@dataclass(frozen=True, eq=False)
class Demands:
    """The answers to demand queries, with one slot for each round of them.

    Attributes:
        prices: Per lot, [bidders, slots, goods]; zero where there was no answer.
        bundles: The most profitable bundle at those prices, [bidders, slots, goods]. An empty one
            is an answer too. Its value, where that was given, is among the reports.
        mask: Who answered, [bidders, slots].
    """

    prices: Floats
    bundles: Counts
    mask: Mask

    @classmethod
    def empty(cls, bidders: int, slots: int, goods: int) -> Self:
        shape = bidders, slots, goods
        return cls(np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape[:2], bool))

    def add(self, prices: Floats, bundles: Counts, answered: Mask) -> Self:
        """Appends one round: prices and bundles [bidders, goods], and who answered."""
        grown = self.padded(self.mask.shape[1] + 1)
        grown.prices[answered, -1] = prices[answered]
        grown.bundles[answered, -1], grown.mask[:, -1] = bundles[answered], answered
        return grown

    def padded(self, slots: int, present: Mask | None = None) -> Self:
        """A copy in so many slots, which must be enough, of the bidders that are `present`."""
        bidders, _, goods = self.bundles.shape
        copy = self.empty(bidders, slots, goods)
        kept = np.nonzero(self.mask if present is None else self.mask & present[:, None])
        copy.prices[kept], copy.bundles[kept] = self.prices[kept], self.bundles[kept]
        copy.mask[kept] = True
        return copy

    def only(self, present: Mask) -> Self:
        """Erases the demands of the bidders that are not `present`, [bidders]."""
        return self.padded(self.mask.shape[1], present)


@dataclass(frozen=True, eq=False)
class History:
    """All that the bidders have answered."""

    reports: Reports
    demands: Demands

    @classmethod
    def of(cls, reports: Reports) -> Self:
        """A history without demands."""
        bidders, _, goods = reports.bundles.shape
        return cls(reports, Demands.empty(bidders, 0, goods))

    def profits(self) -> Floats:
        """Each demand's reported value less its cost, [bidders, slots]; infinite if unknown."""
        demands = self.demands
        costs = (demands.prices * demands.bundles).sum(axis=-1)
        profits = self.reports.value_of(demands.bundles) - costs
        return np.where(demands.mask & ~np.isnan(profits), profits, np.inf)

    def only(self, present: Mask) -> Self:
        """Erases the answers of the bidders that are not `present`, [bidders]."""
        return type(self)(self.reports.only(present), self.demands.only(present))


@dataclass(frozen=True, eq=False)
class DemandQuery:
    """Asks every bidder for its most profitable bundle among those that it may win.

    Attributes:
        prices: Per lot, [bidders, goods].
        with_value: Whether to ask for that bundle's value too, which makes the answer a bid.
    """

    prices: Floats
    with_value: bool = True

    @property
    def cost(self) -> int:
        """In queries."""
        return 2 if self.with_value else 1


@dataclass(frozen=True, eq=False)
class DemandAnswer:
    """The answers to a `DemandQuery`.

    Attributes:
        bundles: [bidders, goods]; empty for a bidder that wants nothing at these prices.
        values: Of those bundles, [bidders]; NaN where not given.
        answered: [bidders]. The other fields are ignored for a bidder that did not answer.
    """

    bundles: Counts
    values: Floats
    answered: Mask
