"""What is sold, to whom, and which incentives the auction must give.

Arrays throughout the package use these axes. A *type* is a vector of `items` values followed by a
budget. A *profile* is one type per bidder: `[bidders, items + 1]`.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Discriminator, InstanceOf, Tag
from pydantic.dataclasses import dataclass

from regretnet.problem.dependence import Correlation, Rows
from regretnet.problem.distributions import NO_BUDGET, STRICT, Axis, GivenAxis, PerItem

MAX_BIDDERS = 10
MAX_ITEMS = 10
MAX_UNITS = 100
MAX_DISCRETE_TYPES = 2_500  # The audit tries every one of them as a misreport.
AMOUNT_RANGE = (1e-6, 1e12)  # Of the top value, so that float32 products stay meaningful.

# (values[batch, bidders, items], budgets[batch, bidders])
#     -> (allocation[batch, bidders, items], payments[batch, bidders]), as NumPy or JAX arrays.
Auction = Callable[[Any, Any], tuple[Any, Any]]

_SHARED_OR_LISTED = Discriminator(lambda x: "each" if isinstance(x, list | tuple) else "all")
_Own = Annotated[
    Annotated[GivenAxis, Tag("alike")] | Annotated[PerItem, Tag("by item")],
    Discriminator(
        lambda x: (
            "by item" if isinstance(x, PerItem) or (type(x) is dict and "items" in x) else "alike"
        )
    ),
]
_Values = Annotated[
    Annotated[_Own, Tag("all")] | Annotated[tuple[_Own, ...], Tag("each")], _SHARED_OR_LISTED
]
_Budgets = Annotated[
    Annotated[GivenAxis | None, Tag("all")] | Annotated[tuple[GivenAxis | None, ...], Tag("each")],
    _SHARED_OR_LISTED,
]


@dataclass(frozen=True, config=STRICT)
class Setting:
    """An auction design problem.

    Attributes:
        bidders: How many bidders there are.
        items: How many distinct items there are.
        values: The distribution of the value of one unit of an item: one for all, or one a bidder.
            Each may be a `PerItem`.
        budgets: Likewise for budgets. `None` is no budget; a single point is a public budget.
        units: How many identical units there are of each item.
        demand: `additive` bidders value every unit; `unit` bidders take one unit at most.
        incentives: `dsic` makes truth best against any reports, with ex post IR; `bic` makes it
            best on average over the opponents, with interim IR.
        correlation: Joins the entries of a profile, which are otherwise independent.
        rows: The profiles behind a setting that `observed` or `sampled` made.
    """

    bidders: int
    items: int
    values: _Values
    budgets: _Budgets = None
    units: int = 1
    demand: Literal["additive", "unit"] = "additive"
    incentives: Literal["dsic", "bic"] = "dsic"
    correlation: Correlation | None = None
    rows: InstanceOf[Rows] | None = None

    def __post_init__(self) -> None:
        for name, limit in (("bidders", MAX_BIDDERS), ("items", MAX_ITEMS), ("units", MAX_UNITS)):
            if not 1 <= getattr(self, name) <= limit:
                raise ValueError(f"{name} must be from 1 to {limit}, not {getattr(self, name)}.")
        for name in ("values", "budgets"):
            given = getattr(self, name)
            if isinstance(given, tuple) and len(given) != self.bidders:
                raise ValueError(
                    f"{name} lists {len(given)} distributions for {self.bidders} bidders."
                )
        for own in self.values if isinstance(self.values, tuple) else (self.values,):
            if isinstance(own, PerItem) and len(own.items) != self.items:
                raise ValueError(
                    f"values lists {len(own.items)} distributions for {self.items} items."
                )
        if self.correlation:
            self.correlation.root(self.bidders, self.items)
        if self.interim and not self.independent:
            raise ValueError("incentives=bic needs independent values and budgets; use dsic.")
        if not AMOUNT_RANGE[0] <= self.top_value <= AMOUNT_RANGE[1]:
            raise ValueError(
                f"The highest value must be from {AMOUNT_RANGE[0]:g} to {AMOUNT_RANGE[1]:g}, "
                f"not {self.top_value:g}."
            )
        for bidder in range(self.bidders):
            count = math.prod(axis.size for axis in self.axes(bidder) if axis.size < math.inf)
            if count > MAX_DISCRETE_TYPES:
                raise ValueError(
                    f"Bidder {bidder} has {count:,} discrete types, past the limit of "
                    f"{MAX_DISCRETE_TYPES:,}: use fewer points or a continuous distribution."
                )

    def axes(self, bidder: int) -> tuple[Axis, ...]:
        """The distribution of each entry of a bidder's type: her values, then her budget."""
        value = self.values[bidder] if isinstance(self.values, tuple) else self.values
        budget = self.budgets[bidder] if isinstance(self.budgets, tuple) else self.budgets
        values = value.items if isinstance(value, PerItem) else (value,) * self.items
        return (*values, budget or NO_BUDGET)

    def opposing_axes(self, bidder: int) -> tuple[Axis, ...]:
        """The axes of all other bidders, in order."""
        return tuple(
            a for other in range(self.bidders) if other != bidder for a in self.axes(other)
        )

    @property
    def profile_axes(self) -> tuple[Axis, ...]:
        """The axes of all bidders, in order."""
        return self.axes(0) + self.opposing_axes(0)

    @property
    def independent(self) -> bool:
        """Whether the axes alone describe the distribution of profiles."""
        return self.rows is None and self.correlation in (None, Correlation())

    @property
    def symmetric(self) -> bool:
        """Whether all bidders are alike."""
        return all(self.axes(bidder) == self.axes(0) for bidder in range(self.bidders))

    @property
    def like_items(self) -> bool:
        return all(len(set(self.axes(bidder)[:-1])) == 1 for bidder in range(self.bidders))

    @property
    def discrete(self) -> bool:
        return all(axis.size < math.inf for axis in self.profile_axes)

    @property
    def budgeted(self) -> bool:
        return any(self.axes(bidder)[-1] != NO_BUDGET for bidder in range(self.bidders))

    @property
    def interim(self) -> bool:
        """Whether incentives are judged on average over opponents, of whom there are some."""
        return self.incentives == "bic" and self.bidders > 1

    @property
    def top_value(self) -> float:
        """The highest value of one unit."""
        return max(axis.high for axis in self._value_axes)

    @property
    def scale(self) -> float:
        """The scale of money: the top value, unless that lies far out in a thin tail."""
        return min(
            self.top_value,
            max(centre + 2 * width for centre, width in (a.location for a in self._value_axes)),
        )

    @property
    def _value_axes(self) -> list[Axis]:
        return [axis for bidder in range(self.bidders) for axis in self.axes(bidder)[:-1]]

    @property
    def top_worth(self) -> float:
        """The most that any allocation is worth to a bidder. No larger budget can bind."""
        return self.top_value * (1 if self.demand == "unit" else self.items * self.units)
