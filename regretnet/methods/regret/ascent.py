"""Training's search for lies where types are too many to compare, or depend on each other."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.problem.sampling import quantiles, round_down
from regretnet.problem.setting import Setting

_CANDIDATES = 8
_BISECTIONS = 6


def best_lies(
    judge: Callable[[jax.Array], tuple[jax.Array, jax.Array]],
    setting: Setting,
    profiles: jax.Array,
    liar: jax.Array,
    key: jax.Array,
    steps: int,
) -> jax.Array:
    """The profiles `[batch, bidders, entries]` with the best lie found for each row's liar.

    Gradient ascent starts from the truth, and from the best of a few sampled reports.

    Args:
        judge: From profiles `[tries, batch, bidders, entries]` to the liar's utility and payment.
        liar: `[batch, bidders, 1]`, true for one bidder a row.
    """
    axes = setting.profile_axes
    described = [(a.low, a.high, 12**0.5 * a.location[1] if a.size == np.inf else 0) for a in axes]
    low, high, span = np.array(described, np.float32).T.reshape(3, *profiles.shape[1:])

    def by_axis(function: Callable, points: jax.Array) -> jax.Array:
        return function(axes, points.reshape(*points.shape[:-2], -1)).reshape(points.shape)

    def spending_all(key: jax.Array) -> jax.Array:
        """Reports that cost just the true budget, by bisection. Slivers of lotteries lie there."""
        levels = jax.random.uniform(key, (_CANDIDATES, len(profiles), 1, profiles.shape[-1]))
        aims = (profiles[..., :-1] - low[:, :-1]) * (0.5 + levels[..., :-1]) + 1e-9 * setting.scale
        budget = profiles[..., -1:]
        claimed = jnp.maximum(budget, by_axis(quantiles, levels**0.5 + 0 * liar)[..., -1:])

        def along(distance: jax.Array) -> jax.Array:
            lie = jnp.concatenate([low[:, :-1] + distance[..., None, None] * aims, claimed], -1)
            return jnp.where(liar, by_axis(round_down, lie), profiles)

        def halve(step: int, distance: jax.Array) -> jax.Array:
            cheap = judge(along(distance))[1] < jnp.where(liar, budget, 0).sum((1, 2))
            return distance + jnp.where(cheap, 0.5, -0.5) * 0.5**step

        return along(jax.lax.fori_loop(0, _BISECTIONS, halve, jnp.ones(levels.shape[:2])))

    # A candidate changes a few entries or all, often to an end of their range, or scales values.
    count = _CANDIDATES * (1 if span[:, :-1].any() else 6)
    levels, chances = jax.random.uniform(key, (2, count, len(profiles), 1, profiles.shape[-1]))
    drawn = by_axis(
        quantiles, jnp.broadcast_to((1.5 * levels - 0.25).clip(0, 1), (count, *profiles.shape))
    )
    kind = np.arange(count)[:, None, None, None] % 4
    changed = jnp.where(chances < np.array([1, 0.5, 0.2, 0])[kind], drawn, profiles)
    changed = changed.at[3::4, ..., :-1].set(profiles[..., :-1] * 2 * levels[3::4, ..., :1])
    candidates = jnp.where(liar, by_axis(round_down, changed), profiles)
    if setting.budgeted and span[:, :-1].any():
        candidates = jnp.concatenate([candidates, spending_all(jax.random.fold_in(key, 1))])
    sampled = _best(candidates, judge(candidates)[0])
    if not span.any():
        return sampled

    def total(reports: jax.Array) -> tuple[jax.Array, jax.Array]:
        gains = judge(reports)[0]
        return gains.sum(), gains

    def climb(carry: Any, size: Any) -> tuple[Any, Any]:
        reports, mean, square = carry
        slope, gains = jax.grad(total, has_aux=True)(reports)
        slope = jnp.where(liar & (span > 0), slope, 0) * span
        mean, square = 0.5 * mean + 0.5 * slope, 0.7 * square + 0.3 * slope**2
        pace = size / (jnp.sqrt(square) + 0.1 * jnp.sqrt(square.mean(-1, keepdims=True)) + 1e-20)
        return ((reports + pace * mean * span).clip(low, high), mean, square), (reports, gains)

    starts = jnp.stack([profiles, sampled])
    zeros = jnp.zeros_like(starts)
    sizes = jnp.geomspace(0.08, 0.01, steps)
    visited, gains = jax.lax.scan(climb, (starts, zeros, zeros), sizes)[1]
    return _best(visited.reshape(-1, *profiles.shape), gains.reshape(-1, len(profiles)))


def _best(reports: jax.Array, gains: jax.Array) -> jax.Array:
    return reports[gains.argmax(0), np.arange(gains.shape[1])]
