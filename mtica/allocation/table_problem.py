"""Allocation problems in which a bidder's value is a discounted sum of one table per group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtica.errors import InputError
from mtica.market import Counts, Floats, Ints, Mask
from mtica.market.arrays import numbers


@dataclass(frozen=True, eq=False)
class TableProblem:
    """Values v_i(x) = factor[i, min(u, levels - 1)] * sum_r table[i, r, option of x in group r].

    Here u is the number of groups in which x takes option 0. A *choice*, [bidders, groups], names
    each bidder's option in each group.

    Attributes:
        table: [bidders, groups, options]; 0 for option 0, and -inf for a forbidden option.
        factor: [bidders, levels], not negative and not rising with the level.
        options: Lots of each of a group's goods, [groups, options, width]. Option 0 is empty.
            One that exceeds the supply, or takes lots of padding, is never chosen.
        goods_of_group: [groups, width], padded with -1. No good is in two groups.
        supply: [goods].
    """

    table: Floats
    factor: Floats
    options: Ints
    goods_of_group: Ints
    supply: Ints

    def __post_init__(self) -> None:
        bidders, groups, options = self.table.shape
        numbers("the factors", self.factor, bidders=bidders, levels=None)
        width = numbers("the goods", self.goods_of_group, groups=groups, width=None).shape[1]
        numbers("the options", self.options, groups=groups, options=options, width=width)
        if self.options[:, 0].any() or self.table[..., 0].any():
            raise InputError("option 0 must be empty and worth 0")
        if not self.table.max(initial=0) < np.inf or (self.table[self.table < 0] > -np.inf).any():
            raise InputError("a table holds a negative, infinite or missing value")
        if not (np.diff(self.factor, append=0) <= 0).all():
            raise InputError("factors must not be negative, nor rise with the level")

    @cached_property
    def group_supply(self) -> Ints:
        """[groups, width], zero for padding."""
        return np.pad(self.supply.astype(int), (0, 1))[self.goods_of_group]

    @cached_property
    def allowed(self) -> Mask:
        """Which options other than 0 a bidder can take, [bidders, groups, options]."""
        fits, some = np.ones(self.options.shape[:2], bool), np.zeros(self.options.shape[:2], bool)
        for lots, supply in zip(np.moveaxis(self.options, -1, 0), self.group_supply.T, strict=True):
            fits, some = fits & (lots <= supply[:, None]), some | (lots > 0)
        return fits & some & (self.table > -np.inf)

    def entries(self, choice: Ints) -> Floats:
        """The table entries of a choice, [bidders, groups]."""
        return np.take_along_axis(self.table, choice[..., None], axis=-1)[..., 0].astype(float)

    def factor_at(self, missed: Ints) -> Floats:
        """Each bidder's factor when it misses so many groups, [bidders]."""
        return self.factor[np.arange(len(missed)), np.minimum(missed, self.factor.shape[1] - 1)]

    def welfare(self, choice: Ints) -> float:
        return float(self.factor_at((choice == 0).sum(axis=1)) @ self.entries(choice).sum(axis=1))

    def allocation(self, choice: Ints) -> Counts:
        """The bundles of a choice, [bidders, goods]."""
        padded = np.zeros((len(choice), len(self.supply) + 1), np.int32)
        padded[:, self.goods_of_group] = self.options[np.arange(choice.shape[1]), choice]
        return padded[:, :-1]
