"""Weighted sets of types: enumerated where they are few, evenly spread otherwise."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.errors import RegretNetError
from regretnet.problem.distributions import Axis, Discrete, namespace
from regretnet.problem.setting import Setting

Axes = Sequence[Axis]


class Sample(NamedTuple):
    """Points `[count, axes]` with weights `[count]` that sum to one."""

    points: jax.Array
    weights: jax.Array


def support_size(axes: Axes) -> float:
    """How many points the axes span together; infinite if any is continuous."""
    return math.prod(axis.size for axis in axes)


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


def quantiles(axes: Axes, levels: Any) -> Any:
    """Maps `levels[..., axes]` in the unit cube to points of the axes."""
    return _by_axis(axes, "quantile", levels)


def round_down(axes: Axes, points: Any) -> Any:
    """For each entry of `points[..., axes]` the largest possible one up to it, or the lowest."""
    return _by_axis(axes, "round_down", points)


def _by_axis(axes: Axes, method: str, points: Any) -> Any:
    parts, start = [points[..., :0]], 0
    for axis, run in itertools.groupby(axes):
        stop = start + len(list(run))
        parts.append(getattr(axis, method)(points[..., start:stop]))
        start = stop
    return namespace(points).concatenate(parts, axis=-1).astype(np.float32)


def sobol(dimensions: int, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """The first points of a Sobol sequence, scrambled if there is an `rng`."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimensions, scramble=rng is not None, rng=rng)
    return sequence.random_base2((count - 1).bit_length())[:count]


def at_levels(axis: Axis, levels: np.ndarray) -> Discrete:
    """The discrete distribution of the axis's quantiles at these equally likely levels."""
    points, counts = np.unique(axis.quantile(levels).astype(np.float32), return_counts=True)
    return Discrete(tuple(points), tuple(counts / len(levels)))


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
        return support([a if a in discrete else at_levels(a, middles) for a in axes])
    levels = sobol(len(axes), 2 ** (count.bit_length() - 1))
    nodes = quantiles(axes, levels + 0.5 / len(levels))
    return nodes, np.full(len(nodes), 1 / len(nodes))


def spread(key: jax.Array, axes: Axes, count: int) -> Sample:
    """The whole support if it has at most `count` points, else a randomly shifted Sobol set."""
    if support_size(axes) <= count:
        return Sample(*(jnp.asarray(part, jnp.float32) for part in support(axes)))
    return Sample(quantiles(axes, _levels(key, axes, count)), jnp.full(count, 1 / count))


def _levels(key: jax.Array, axes: Axes, count: int) -> jax.Array:
    varying = np.array([axis.low < axis.high for axis in axes])
    levels = np.zeros((count, len(axes)))
    rest = sobol(max(1, varying.sum() - 1), count)
    # An even first coordinate keeps the set balanced for any count, not only powers of two.
    levels[:, varying] = np.column_stack([np.arange(count) / count, rest])[:, : varying.sum()]
    shifted = jax.random.uniform(key, (len(axes),)) + levels
    return shifted - (shifted >= 1)


def training_profiles(key: jax.Array, setting: Setting, count: int) -> Sample:
    """At most `count` profiles `[count, bidders, entries]`, none of them held out."""
    axes, rows, shape = setting.profile_axes, setting.rows, (-1, setting.bidders, setting.items + 1)
    weights = jnp.full(count, 1 / count)
    if rows and rows.training is not None:
        row_key, noise_key = jax.random.split(key)
        size, present, _ = rows.training.shape
        picks = jax.random.randint(row_key, (count, setting.bidders // present), 0, size)
        drawn = jnp.asarray(rows.training)[picks].reshape(shape)
        if rows.blur is not None and rows.blur.any():
            drawn += rows.blur * jax.random.normal(noise_key, drawn.shape)
        points = round_down(axes, drawn.reshape(count, -1))
    elif setting.independent:
        points, weights = spread(key, axes, count)
    else:
        points = quantiles(axes, _correlate(setting, jax.random.uniform(key, (count, len(axes)))))
    return Sample(points.reshape(shape), weights)


def fresh_profiles(
    setting: Setting, groups: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Profiles that training never saw, `[groups, count, bidders, entries]`.

    The groups are independent of each other. Observed rows may be too few for so many.
    """
    shape = (setting.bidders, setting.items + 1)
    if setting.rows is None:
        levels = _correlate(setting, shifted_sobol(math.prod(shape), groups, count, rng))
        return quantiles(setting.profile_axes, levels).reshape(groups, count, *shape)
    if (rows := setting.rows.held_out) is None:
        raise RegretNetError("A checkpoint holds no observed rows; make the setting again.")
    if rows.shape[1] == setting.bidders:
        return rows[: groups * count, None]
    # Each group has rows of its own, and no row bids against itself.
    size = max(setting.bidders, len(rows) // groups)
    pools = rows[: min(groups, len(rows) // size) * size, 0].reshape(-1, size, shape[1])
    shuffles = -(-count // (size // setting.bidders))
    order = rng.permuted(np.tile(np.arange(size), (len(pools), shuffles, 1)), axis=-1)
    picks = order[..., : size - size % setting.bidders].reshape(len(pools), -1, setting.bidders)
    return pools[np.arange(len(pools))[:, None, None], picks[:, :count]]


def shifted_sobol(dimensions: int, groups: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Independent shifts of one Sobol set, `[groups, count, dimensions]`."""
    levels = sobol(dimensions, count, rng) + rng.random((groups, 1, dimensions))
    return levels - (levels >= 1)


def _correlate(setting: Setting, levels: Any) -> Any:
    if setting.independent or setting.correlation is None:
        return levels
    from scipy import special

    normal: Any = jax.scipy.special if isinstance(levels, jax.Array) else special
    root = setting.correlation.root(setting.bidders, setting.items)
    return normal.ndtr(normal.ndtri(levels.clip(1e-7, 1 - 1e-7)) @ root)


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
