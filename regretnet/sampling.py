"""Weighted sets of types: enumerated where they are few, evenly spread otherwise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy.stats import qmc

from regretnet.distributions import Discrete, Uniform

Axes = Sequence[Uniform | Discrete]


class Sample(NamedTuple):
    """Points `[count, axes]` with weights `[count]` that sum to one."""

    points: jax.Array
    weights: jax.Array


def support_size(axes: Axes) -> float:
    """How many points the axes span together; infinite if any is continuous."""
    return math.prod(len(a.points) if isinstance(a, Discrete) else math.inf for a in axes)


def dimensions(axes: Axes) -> int:
    """How many of the axes vary."""
    return sum(axis.low < axis.high for axis in axes)


def cartesian(ticks: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
    """Every combination of one tick per axis, `[count, axes]`, the last axis running fastest."""
    rows = np.zeros((1, 0))
    for column in map(np.asarray, ticks):
        rows = np.column_stack([rows.repeat(len(column), axis=0), np.tile(column, len(rows))])
    return rows


def support(axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """All points of discrete axes, and their probabilities."""
    discrete = [axis for axis in axes if isinstance(axis, Discrete)]
    assert len(discrete) == len(axes)
    points = cartesian([np.array(axis.points) for axis in discrete]).astype(np.float32)
    return points, cartesian([axis.masses for axis in discrete]).prod(axis=1)


def quantiles(axes: Axes, levels: ArrayLike) -> jax.Array:
    """Maps `levels[..., axes]` in the unit cube to points of the axes."""
    levels = jnp.asarray(levels)
    return jnp.stack([axis.quantile(levels[..., k]) for k, axis in enumerate(axes)], axis=-1)


def midpoints(axes: Axes, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` quadrature nodes, and their weights.

    They are the support if it fits, the midpoint rule if one axis is continuous, and otherwise a
    Sobol set centred in its cells.
    """
    if support_size(axes) <= count:
        return support(axes)
    discrete = [axis for axis in axes if isinstance(axis, Discrete)]
    cells = int(count // support_size(discrete))
    if len(discrete) == len(axes) - 1 and cells >= 64:
        middles = (np.arange(cells) + 0.5) / cells
        return support(
            [
                a if a in discrete else Discrete(tuple(a.low + middles * (a.high - a.low)))
                for a in axes
            ]
        )
    levels = qmc.Sobol(len(axes), scramble=False).random_base2(count.bit_length() - 1)
    nodes = np.asarray(quantiles(axes, levels + 0.5 / len(levels)))
    return nodes, np.full(len(nodes), 1 / len(nodes))


def spread(key: jax.Array, axes: Axes, count: int) -> Sample:
    """The whole support if it has at most `count` points, else a randomly shifted Sobol set."""
    if support_size(axes) <= count:
        return Sample(*(jnp.asarray(part, jnp.float32) for part in support(axes)))
    varying = np.array([axis.low < axis.high for axis in axes])
    levels = np.zeros((count, len(axes)))
    sobol = qmc.Sobol(max(1, varying.sum() - 1), scramble=False)
    rest = sobol.random_base2(math.ceil(math.log2(count)))[:count]
    # An even first coordinate keeps the set balanced for any count, not only powers of two.
    levels[:, varying] = np.column_stack([np.arange(count) / count, rest])[:, : varying.sum()]
    shifted = (levels + jax.random.uniform(key, (len(axes),))) % 1
    return Sample(quantiles(axes, shifted), jnp.full(count, 1 / count))


def with_boundary(key: jax.Array, axes: Axes, count: int) -> Sample:
    """Evenly spread points, plus weightless points on the faces and corners of the axes' box.

    Extreme reports are the favourite lies, and a sample of true types never holds them.
    """
    if support_size(axes) <= count:
        return spread(key, axes, count)
    inner_key, face_key = jax.random.split(key)
    if len(axes) == 1:
        # One draw per stratum, unlike an even grid, sometimes gives a type a very close neighbour.
        strata = (jnp.arange(count) + jax.random.uniform(inner_key, (count,))) / count
        inner = Sample(quantiles(axes, strata[:, None]), jnp.full(count, 1 / count))
        levels = jnp.array([[0.0], [1.0]])
    else:
        inner = spread(inner_key, axes, count)
        levels = jax.random.uniform(face_key, (count // 4, len(axes)), minval=-1, maxval=2)
    return Sample(
        jnp.concatenate([inner.points, quantiles(axes, levels.clip(0, 1))]),
        jnp.concatenate([inner.weights, jnp.zeros(len(levels))]),
    )


def product(first: Sample, second: Sample) -> Sample:
    """Every point of `first` joined with every point of `second`."""
    left = jnp.repeat(first.points, len(second.points), axis=0)
    right = jnp.tile(second.points, (len(first.points), 1))
    return Sample(jnp.hstack([left, right]), jnp.outer(first.weights, second.weights).ravel())
