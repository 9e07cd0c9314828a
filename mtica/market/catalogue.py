"""The public description of what is for sale."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mtica.errors import InputError
from mtica.market.arrays import Counts, Ints, Mask


def _numbered(labels: Iterable[Hashable]) -> tuple[int, ...]:
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(label, len(numbers)) for label in labels)


@dataclass(frozen=True)
class Catalogue:
    """Which items are identical, and each good's group (a region, say) and kind (a band, say).

    Goods, groups and kinds are each numbered from 0 without gaps. A catalogue is hashable, so
    it can be a static argument of compiled code.
    """

    good_of_item: tuple[int, ...]
    group_of_good: tuple[int, ...]
    kind_of_good: tuple[int, ...]

    def __post_init__(self) -> None:
        if not self.good_of_item:
            raise InputError("the catalogue has no items")
        for name, numbers in vars(self).items():
            if set(numbers) != set(range(len(set(numbers)))):
                raise InputError(f"{name} must be numbered from 0 without gaps")
        if not len(set(self.good_of_item)) == len(self.group_of_good) == len(self.kind_of_good):
            raise InputError("the catalogue needs one group and one kind for every good")

    @classmethod
    def of_goods(
        cls,
        supply: Sequence[int],
        groups: Sequence[Hashable] | None = None,
        kinds: Sequence[Hashable] | None = None,
    ) -> Self:
        """Lists the items good by good. Without labels, all goods share one group or kind."""
        if any(lots < 1 for lots in supply):
            raise InputError("every good needs a supply of at least 1")
        unlabelled = [0] * len(supply)
        return cls(
            good_of_item=tuple(good for good, lots in enumerate(supply) for _ in range(lots)),
            group_of_good=_numbered(unlabelled if groups is None else groups),
            kind_of_good=_numbered(unlabelled if kinds is None else kinds),
        )

    @property
    def items(self) -> int:
        return len(self.good_of_item)

    @property
    def goods(self) -> int:
        return len(self.group_of_good)

    @property
    def groups(self) -> int:
        return max(self.group_of_good) + 1

    @property
    def kinds(self) -> int:
        return max(self.kind_of_good) + 1

    @property
    def structured(self) -> bool:
        """Whether there are groups or identical lots, so that a lot tells of other lots."""
        return self.groups > 1 or self.items > self.goods

    @cached_property
    def supply(self) -> Counts:
        """Lots of each good, [goods]."""
        return np.bincount(self.good_of_item).astype(np.int32)

    @property
    def part_of_good(self) -> Ints:
        """Each good's group, [goods]; where there is only one group, each good stands alone."""
        return np.array(self.group_of_good) if self.groups > 1 else np.arange(self.goods)

    @cached_property
    def _items_by_good(self) -> Ints:
        return np.argsort(self.good_of_item, kind="stable")

    @cached_property
    def _first_lot(self) -> Ints:
        return np.cumsum(self.supply) - self.supply

    def unstructured(self) -> Self:
        """The same items with nothing said about them: each is a good of its own."""
        return self.of_goods([1] * self.items)

    def count(self, indicators: ArrayLike) -> Counts:
        """Turns 0/1 vectors [..., items] into bundles [..., goods]."""
        by_good = np.asarray(indicators, np.int32)[..., self._items_by_good]
        return np.add.reduceat(by_good, self._first_lot, axis=-1, dtype=np.int32)

    def indicate(self, bundles: Ints, skip: Ints | int = 0) -> Mask:
        """Turns bundles [..., goods] into 0/1 vectors [..., items].

        A bundle takes the lowest-numbered lots of each good after the first `skip`.
        """
        good = np.array(self.good_of_item)
        place = np.argsort(self._items_by_good) - self._first_lot[good]
        first = np.broadcast_to(skip, bundles.shape)[..., good]
        return (first <= place) & (place < first + bundles[..., good])

    def deal(self, allocation: Ints) -> Mask:
        """Turns a feasible allocation [bidders, goods] into disjoint sets, [bidders, items]."""
        return self.indicate(allocation, skip=np.cumsum(allocation, axis=0) - allocation)
