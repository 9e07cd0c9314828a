"""What is sold, to whom, and which incentives the auction must give.

Arrays throughout the package use these axes. A *type* is a vector of `items` values followed by a
budget. A *profile* is one type per bidder: `[bidders, items + 1]`.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Discriminator, Tag
from pydantic.dataclasses import dataclass

from regretnet.distributions import NO_BUDGET, STRICT, Discrete, Distribution, Uniform

MAX_BIDDERS = 10
MAX_ITEMS = 10
MAX_UNITS = 100
MAX_DISCRETE_TYPES = 2_500  # The audit tries every one of them as a misreport.
AMOUNT_RANGE = (1e-6, 1e12)  # Of the top value, so that float32 products stay meaningful.

# (values[batch, bidders, items], budgets[batch, bidders])
#     -> (allocation[batch, bidders, items], payments[batch, bidders]), as NumPy or JAX arrays.
Auction = Callable[[Any, Any], tuple[Any, Any]]

_SHARED_OR_LISTED = Discriminator(lambda x: "each" if isinstance(x, list | tuple) else "all")
_Values = Annotated[
    Annotated[Distribution, Tag("all")] | Annotated[tuple[Distribution, ...], Tag("each")],
    _SHARED_OR_LISTED,
]
_Budgets = Annotated[
    Annotated[Distribution | None, Tag("all")]
    | Annotated[tuple[Distribution | None, ...], Tag("each")],
    _SHARED_OR_LISTED,
]


@dataclass(frozen=True, config=STRICT)
class Setting:
    """An auction design problem. All values and budgets are drawn independently.

    Attributes:
        bidders: How many bidders there are.
        items: How many distinct items there are.
        values: The distribution of the value of one unit of an item: one for all, or one a bidder.
        budgets: Likewise for budgets. `None` is no budget; a single point is a public budget.
        units: How many identical units there are of each item.
        demand: `additive` bidders value every unit; `unit` bidders take one unit at most.
        incentives: `dsic` makes truth best against any reports, with ex post IR; `bic` makes it
            best on average over the opponents, with interim IR.
    """

    bidders: int
    items: int
    values: _Values
    budgets: _Budgets = None
    units: int = 1
    demand: Literal["additive", "unit"] = "additive"
    incentives: Literal["dsic", "bic"] = "dsic"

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
        if not AMOUNT_RANGE[0] <= self.top_value <= AMOUNT_RANGE[1]:
            raise ValueError(
                f"The highest value must be from {AMOUNT_RANGE[0]:g} to {AMOUNT_RANGE[1]:g}, "
                f"not {self.top_value:g}."
            )
        for bidder in range(self.bidders):
            count = math.prod(len(a.points) for a in self.axes(bidder) if isinstance(a, Discrete))
            if count > MAX_DISCRETE_TYPES:
                raise ValueError(
                    f"Bidder {bidder} has {count:,} discrete types, past the limit of "
                    f"{MAX_DISCRETE_TYPES:,}: use fewer points or a uniform distribution."
                )

    def axes(self, bidder: int) -> tuple[Uniform | Discrete, ...]:
        """The distribution of each entry of a bidder's type: her values, then her budget."""
        value = self.values[bidder] if isinstance(self.values, tuple) else self.values
        budget = self.budgets[bidder] if isinstance(self.budgets, tuple) else self.budgets
        return (value,) * self.items + (budget or NO_BUDGET,)

    def opposing_axes(self, bidder: int) -> tuple[Uniform | Discrete, ...]:
        """The axes of all other bidders, in order."""
        return tuple(
            a for other in range(self.bidders) if other != bidder for a in self.axes(other)
        )

    @property
    def profile_axes(self) -> tuple[Uniform | Discrete, ...]:
        """The axes of all bidders, in order."""
        return self.axes(0) + self.opposing_axes(0)

    @property
    def symmetric(self) -> bool:
        return all(self.axes(bidder) == self.axes(0) for bidder in range(self.bidders))

    @property
    def discrete(self) -> bool:
        return all(isinstance(axis, Discrete) for axis in self.profile_axes)

    @property
    def budgeted(self) -> bool:
        return any(self.axes(bidder)[-1] != NO_BUDGET for bidder in range(self.bidders))

    @property
    def interim(self) -> bool:
        """Whether incentives are judged on average over opponents, of whom there are some."""
        return self.incentives == "bic" and self.bidders > 1

    @property
    def top_value(self) -> float:
        """The highest value of one unit, which is the scale of money in this setting."""
        return max(self.axes(bidder)[0].high for bidder in range(self.bidders))

    @property
    def top_worth(self) -> float:
        """The most that any allocation is worth to a bidder. No larger budget can bind."""
        return self.top_value * (1 if self.demand == "unit" else self.items * self.units)
