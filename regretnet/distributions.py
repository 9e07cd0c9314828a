"""One-dimensional distributions of values and budgets."""

import itertools
import math
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from pydantic import ConfigDict, Discriminator, Tag
from pydantic.dataclasses import dataclass

STRICT = ConfigDict(extra="forbid")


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

    def quantile(self, level: ArrayLike) -> jax.Array:
        """The amount below which a share `level` of the draws lies."""
        return self.low + (self.high - self.low) * jnp.asarray(level)

    def round_down(self, amount: jax.Array) -> jax.Array:
        """The largest possible draw up to `amount`, or the lowest if there is none."""
        return jnp.clip(amount, self.low, self.high)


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
    def masses(self) -> np.ndarray:
        """The probability of each point."""
        masses = np.array(self.probabilities or [1.0] * len(self.points))
        return masses / masses.sum()

    def quantile(self, level: ArrayLike) -> jax.Array:
        """The amount below which a share `level` of the draws lies."""
        return self._step(np.cumsum(self.masses)[:-1], level)

    def round_down(self, amount: jax.Array) -> jax.Array:
        """The largest possible draw up to `amount`, or the lowest if there is none."""
        return self._step(np.array(self.points[1:]), amount)

    def _step(self, thresholds: np.ndarray, position: ArrayLike) -> jax.Array:
        passed = jnp.asarray(position)[..., None] >= thresholds.astype(np.float32)
        return jnp.array(self.points, jnp.float32)[passed.sum(-1)]


def _kind(given: Any) -> str:
    discrete = isinstance(given, Discrete) or (isinstance(given, dict) and "points" in given)
    return "discrete" if discrete else "uniform"


# The tag lets a config write `{low: 0, high: 1}` or `{points: [1, 2]}` and get one error, not two.
Distribution = Annotated[
    Annotated[Uniform, Tag("uniform")] | Annotated[Discrete, Tag("discrete")],
    Discriminator(_kind),
]

NO_BUDGET = Discrete((math.inf,))
