"""Distributions of one value or one budget."""

import dataclasses
import itertools
import math
from typing import Annotated, Any, Protocol, runtime_checkable

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Discriminator, Tag
from pydantic.dataclasses import dataclass

STRICT = ConfigDict(extra="forbid")
_KNOTS = 1025
_TAIL = 1e-4  # An unbounded law ends where this share of its draws is left.


@runtime_checkable
class Distribution(Protocol):
    """A distribution of amounts. A setting takes any such object as a continuous one."""

    def quantile(self, level: np.ndarray) -> Any:
        """The amount below which a share `level` of the draws lies, for each level."""


@dataclass(frozen=True, config=STRICT)
class Uniform:
    """Uniform on the interval from `low` to `high`."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not 0 <= self.low < self.high < math.inf:
            raise ValueError(
                f"A uniform distribution needs finite bounds with 0 <= low < high, "
                f"not low={self.low} and high={self.high}."
            )

    @property
    def size(self) -> float:
        """How many amounts are possible."""
        return math.inf

    @property
    def location(self) -> tuple[float, float]:
        """A centre and a width by which to standardise amounts."""
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    def quantile(self, level: Any) -> Any:
        return self.low + (self.high - self.low) * level

    def round_down(self, amount: Any) -> Any:
        """The largest possible draw up to `amount`, or the lowest if there is none."""
        return amount.clip(self.low, self.high)


@dataclass(frozen=True, config=STRICT)
class Discrete:
    """A distribution on increasing `points`, equally likely unless `probabilities` are given."""

    points: tuple[float, ...]
    probabilities: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        increasing = all(a < b for a, b in itertools.pairwise(self.points))
        if not (self.points and self.points[0] >= 0 and increasing):
            raise ValueError(
                f"The points of a distribution must be non-negative and strictly increasing, "
                f"not {list(self.points)}."
            )
        if self.probabilities is not None and not (
            len(self.probabilities) == len(self.points)
            and min(self.probabilities) > 0
            and math.isclose(sum(self.probabilities), 1, abs_tol=1e-6)
        ):
            raise ValueError(
                f"A distribution needs one positive probability per point, summing to 1, "
                f"not {list(self.probabilities)}."
            )

    @property
    def low(self) -> float:
        return self.points[0]

    @property
    def high(self) -> float:
        return self.points[-1]

    @property
    def size(self) -> float:
        return len(self.points)

    @property
    def location(self) -> tuple[float, float]:
        return (self.low + self.high) / 2, (self.high - self.low) / math.sqrt(12)

    @property
    def masses(self) -> np.ndarray:
        """The probability of each point."""
        masses = np.array(self.probabilities or [1.0] * len(self.points))
        return masses / masses.sum()

    def quantile(self, level: Any) -> Any:
        return self._step(np.cumsum(self.masses)[:-1], level)

    def round_down(self, amount: Any) -> Any:
        return self._step(np.array(self.points[1:]), amount)

    def _step(self, thresholds: np.ndarray, position: Any) -> Any:
        passed = namespace(position).asarray(position)[..., None] >= thresholds.astype(np.float32)
        return namespace(position).array(self.points, np.float32)[passed.sum(-1)]


@dataclass(frozen=True, config=STRICT)
class Tabulated:
    """A continuous distribution, by its `quantiles` at evenly spaced levels from 0 to 1.

    Every law and every user's `Distribution` becomes one, so a checkpoint needs neither to load.
    """

    quantiles: tuple[float, ...] = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        rising = all(a <= b for a, b in itertools.pairwise(self.quantiles))
        if not (self.quantiles and rising and 0 <= self.low < self.high < math.inf):
            raise ValueError(
                "A distribution's quantiles must be finite numbers that rise with the level, "
                "some of them above zero; check its parameters."
            )

    @property
    def low(self) -> float:
        return self.quantiles[0]

    @property
    def high(self) -> float:
        return self.quantiles[-1]

    @property
    def size(self) -> float:
        return math.inf

    @property
    def location(self) -> tuple[float, float]:
        return float(np.mean(self.quantiles)), float(np.std(self.quantiles))

    def quantile(self, level: Any) -> Any:
        knots, cells = namespace(level).array(self.quantiles, np.float32), len(self.quantiles) - 1
        cell = namespace(level).asarray(level * cells).astype(np.int32).clip(0, cells - 1)
        return knots[cell] + (level * cells - cell) * (knots[cell + 1] - knots[cell])

    def round_down(self, amount: Any) -> Any:
        return amount.clip(self.low, self.high)


Axis = Uniform | Discrete | Tabulated
NO_BUDGET = Discrete((math.inf,))


def law(name: str, **parameters: float) -> Tabulated:
    """The continuous `scipy.stats` distribution of this name, as in `law("beta", a=1, b=2)`."""
    from scipy import stats

    family = getattr(stats, str(name), None)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(f"scipy.stats has no continuous distribution named '{name}'.")
    shapes = (family.shapes or "").replace(",", " ").split()
    numbers = all(isinstance(amount, int | float) for amount in parameters.values())
    if not (numbers and set(shapes) <= parameters.keys() <= {*shapes, "loc", "scale"}):
        needs = f"needs {', '.join(shapes)} and " if shapes else ""
        raise ValueError(f"{name} {needs}may have loc and scale, all numbers, not {parameters}.")
    return _tabulate(family(**parameters).ppf)


def _tabulate(quantile: Any) -> Tabulated:
    levels = np.linspace(0, 1, _KNOTS)
    with np.errstate(divide="ignore"):
        amounts = np.asarray(quantile(levels), float)
    if amounts.shape != levels.shape:
        raise ValueError("A distribution's quantile must return one amount for each level.")
    if amounts[-1] == math.inf:
        amounts = np.append(amounts[:-1], quantile(np.array([1 - _TAIL])))
    # Nobody need take what she values below zero.
    return Tabulated(tuple(np.maximum(amounts, 0)))


def namespace(array: Any) -> Any:
    """NumPy for its own arrays, which spares the audit many small compilations."""
    return array.__array_namespace__() if hasattr(array, "__array_namespace__") else np


def _adopt(given: Any) -> Any:
    if isinstance(given, dict) and "law" in given:
        return law(given["law"], **{k: v for k, v in given.items() if k != "law"})
    if isinstance(given, Distribution) and not isinstance(given, Axis):
        return _tabulate(given.quantile)
    return _tabulate(given.ppf) if hasattr(given, "ppf") else given


def _kind(given: Any) -> str:
    fields = given if isinstance(given, dict) else dir(given)
    return "discrete" if "points" in fields else "table" if "quantiles" in fields else "uniform"


# The tag lets a config write `{low: 0, high: 1}` or `{points: [1, 2]}` and get one error only.
GivenAxis = Annotated[
    Annotated[Uniform, Tag("uniform")]
    | Annotated[Discrete, Tag("discrete")]
    | Annotated[Tabulated, Tag("table")],
    Discriminator(_kind),
    BeforeValidator(_adopt),
]


@dataclass(frozen=True, config=STRICT)
class PerItem:
    """A distribution of value for each item."""

    items: tuple[GivenAxis, ...]
