"""What a run finds, as one type for each task. These types write result.json and read it back."""

from collections.abc import KeysView
from typing import Any, Literal

import pydantic

from mtica.errors import SolverError

Family = Literal["spectrum", "revenue"]

# An optimum counts as proved within this gap. Past it, efficiency is stated against the bound.
PROVED_GAP = 1e-4


class Fields(pydantic.BaseModel):
    """Checked fields. `fields["name"]` and `dict(fields)` give plain data, as the file holds it.

    A field that is added later needs a default, which older files then take.
    """

    model_config = pydantic.ConfigDict(frozen=True, strict=True, allow_inf_nan=False)

    def keys(self) -> KeysView[str]:
        return (type(self).model_fields | (self.model_extra or {})).keys()

    def __contains__(self, name: object) -> bool:
        return name in self.keys()

    def __getitem__(self, name: str) -> Any:
        return self.model_dump(include={name})[name]

    def numbers(self) -> dict[str, float]:
        """The fields that are one known number."""
        return {name: value for name, value in self if isinstance(value, int | float)}


class ValueReport(Fields):
    """A bundle, by its item numbers, and the value that the bidder gave for it."""

    items: list[int]
    value: float


class DemandReport(Fields):
    """The bundle that a bidder demanded at prices per lot of each good."""

    prices: list[float]
    items: list[int]


class Answers(Fields):
    """All that each bidder said, in order."""

    reports: list[list[ValueReport]]
    demands: list[list[DemandReport]]


class Stopped(SolverError):
    """A solve failed after bidders had answered. Their answers are not lost."""

    def __init__(self, message: str, answers: Answers) -> None:
        super().__init__(message)
        self.answers = answers


class Fit(Fields):
    """A `FitInfo`: whether a fit met its stopping test, its steps, and what it threw away."""

    converged: bool
    steps: int
    discarded: dict[str, int]
    network: str | None = None


class Fits(Fields):
    """The rounds' fits in all: how many were made, how many converged, and what they threw away."""

    count: int
    converged: int
    discarded: dict[str, int]


class Round(Fields):
    """How the auction would have ended after one round. `queries` is each bidder's so far."""

    round: int
    queries: int
    welfare: float | None
    efficiency: float | None
    mape: float | None
    mape_left_out: int
    seconds: float
    coverage: float | None = None
    fit: Fit | None = None


class SpectrumResult(Fields):
    """One combinatorial auction among simulated bidders. Whatever was not measured is None.

    Attributes:
        efficiency: Welfare over the optimum, or over its bound if the gap is above PROVED_GAP.
        welfare: True value of the allocation.
        optimal_welfare: True value of the best allocation found under full information.
        optimum_bound: No allocation is worth more.
        optimum_gap: The relative distance between those two.
        mape: The final estimate's mean relative error on uniform bundles, as a fraction.
        mape_left_out: How many true values of 0 that leaves out.
        items: How many items were for sale.
        allocation: Each bidder's item numbers.
        reported_values: What each bidder reported for its items.
        payments: What each bidder pays.
        revenue: Their sum.
        reports: Each bidder's reported values, in order.
        demands: Each bidder's demands, in order. A value that came with one is in `reports`.
        rounds: The opening round first.
        seconds: Spent on the run.
        certified_efficiency: Reported welfare over the bound that the answers alone prove.
        vcg_revenue: What VCG would collect under full information.
        tied: Whether a draw chose among allocations of equal reported welfare.
        true_values: What each bidder's items are worth to it.
        liars: The bidders that followed a strategy in place of the plain truth.
        reserves: Of the lots sold. They are part of `revenue`, and taken off every welfare.
        coverage: The share of true values inside the final estimate's 90% intervals.
        fits: How the fits after the rounds went.
        compile_seconds: The part of `seconds` that JAX spent compiling, where that was measured.
    """

    efficiency: float | None
    welfare: float
    optimal_welfare: float | None
    optimum_bound: float | None
    optimum_gap: float | None
    mape: float | None
    mape_left_out: int
    items: int
    allocation: list[list[int]] = pydantic.Field(repr=False)
    reported_values: list[float] = pydantic.Field(repr=False)
    payments: list[float] | None = pydantic.Field(repr=False)
    revenue: float | None
    reports: list[list[ValueReport]] = pydantic.Field(repr=False)
    demands: list[list[DemandReport]] = pydantic.Field(repr=False)
    rounds: list[Round] = pydantic.Field(repr=False)
    seconds: float
    certified_efficiency: float | None = None
    vcg_revenue: float | None = None
    tied: bool | None = None
    true_values: list[float] | None = pydantic.Field(None, repr=False)
    liars: list[int] = pydantic.Field([], repr=False)
    reserves: float = 0.0
    coverage: float | None = None
    fits: Fits | None = None
    compile_seconds: float | None = None

    @property
    def run_seconds(self) -> float:
        """Without compilation, which falls to whichever run comes first."""
        return self.seconds - (self.compile_seconds or 0)

    @property
    def utilities(self) -> list[float] | None:
        """Each bidder's true value less its payment."""
        if self.true_values is None or self.payments is None:
            return None
        return [value - paid for value, paid in zip(self.true_values, self.payments, strict=True)]


class Audited(Fields, extra="allow"):
    """An audit's means; all but revenue are per bidder. Its other findings are extra fields.

    Attributes:
        settled: Whether the search for lies had stopped finding better ones.
    """

    revenue: float
    regret: float
    ir_violation: float
    budget_violation: float
    settled: bool


class RevenueResult(Audited):
    """One learnt auction's audit.

    Attributes:
        optimal_revenue: Of truthful auctions, where it is known.
        baselines: Classical auctions by name, audited on the same profiles.
        menu: With one bidder, the learnt auction as an exactly truthful menu.
        seconds: Spent on the run.
        construction: What an exactly truthful auction was built as.
        held_out: How many observed profiles were kept from training, for the audit.
    """

    optimal_revenue: float | None
    baselines: dict[str, Audited] = pydantic.Field(repr=False)
    menu: Audited | None = pydantic.Field(repr=False)
    seconds: float
    construction: str | None = None
    held_out: int | None = None


Result = SpectrumResult | RevenueResult
RESULTS: dict[Family, type[Result]] = {"spectrum": SpectrumResult, "revenue": RevenueResult}
