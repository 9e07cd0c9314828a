"""A market's rules as arrays, for compiled code."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from mtica.market import Market

# Running sums in 32 bits drift. What slips through this margin is trimmed on the host.
_MARGIN = 1e-5


class Rules(NamedTuple):
    """A rule that binds nobody has no entries, so it compiles to nothing.

    Attributes:
        reach: [bidders, goods].
        weights: Of the linear limits, [rows, goods].
        most: [bidders, rows].
        minimum: [goods]; None without minimum blocks.
        pool: [goods], numbered from 0.
    """

    reach: Any
    weights: Any
    most: Any
    minimum: Any
    pool: Any

    @classmethod
    def of(cls, market: Market) -> Self:
        rows, minimum = market.rows, market.minimum if market.has_blocks else None
        most = np.minimum(rows.most, market.reach @ rows.weights.T) * (1 + _MARGIN)
        pool = np.unique(market.pool, return_inverse=True)[1].astype(np.int32)
        return cls(market.reach, rows.weights, most, minimum, pool)

    def own(self, bidder: int) -> Self:
        """One bidder's rules, without the bidder axis."""
        return self._replace(reach=self.reach[bidder], most=self.most[bidder])

    def nearest(self, bundles: jax.Array, priority: jax.Array) -> jax.Array:
        """One bidder's bundles [k, goods] made permitted, by dropping lots of high `priority`."""
        if self.minimum is not None:
            bundles = jnp.where(bundles > 0, bundles.clip(self.minimum).clip(0, self.reach), 0)
        if len(self.weights):
            order = priority.argsort(axis=1)

            def shed(lots: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
                weights, most = row[0][order], row[1]
                left = most - (weights * lots).cumsum(axis=1) + weights * lots
                fitting = jnp.where(weights > 0, left / weights, jnp.inf)
                return fitting.clip(0, lots).astype(lots.dtype), None

            ordered = jnp.take_along_axis(bundles, order, axis=1)
            kept, _ = jax.lax.scan(shed, ordered, (self.weights, self.most))
            bundles = bundles.at[np.arange(len(bundles))[:, None], order].set(kept)
        if self.minimum is not None:
            pooled = jnp.zeros_like(bundles).at[:, self.pool].add(bundles)[:, self.pool]
            bundles *= pooled >= self.minimum
        return bundles
