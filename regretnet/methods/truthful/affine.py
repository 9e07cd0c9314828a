"""An affine maximiser over regimes, for several additive bidders without budgets.

A regime r has a boost c[r] and reserves p[r, i, j], and bidder i has a weight w[i]. The auction
takes the regime and the allocation that reach

    W(v) = max over r of c[r] + sum over j of max(0, max over i of w[i] (v[i, j] - p[r, i, j])).

Bidder i keeps the utility (W(v) - W(v with her lowest values)) / w[i], so her interest is W itself
(Roberts 1979). A regime is, for each bidder, one two-part tariff: a fee that buys lower reserves.
"""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.methods.base import Outcome
from regretnet.methods.truthful.construction import Construction, anneal
from regretnet.problem.setting import Setting

_MAX_REGIMES = 32


def regime_affine_maximiser(setting: Setting) -> Construction:
    bidders, items = setting.bidders, setting.items
    axes = [setting.axes(bidder)[:-1] for bidder in range(bidders)]
    described = np.array([[(a.low, *a.location) for a in own] for own in axes], np.float32)
    lowest, centre, width = described.transpose(2, 0, 1) / setting.scale
    span = np.maximum(width * np.sqrt(12), 0.05 * centre)
    cuts = _discounts(bidders)

    def init(key: jax.Array) -> Any:
        fees = 0.045 * (cuts / 0.3) ** 1.3 @ span.sum(1)
        # Like items share their reserves, which leaves far fewer to learn.
        shape = (*cuts.shape, 1 if setting.like_items else items)
        return {
            "reserves": 0.1 - cuts[..., None] + 0.01 * jax.random.normal(key, shape),
            "boosts": jnp.float32(-fees / items**0.5),
            "log_weights": jnp.zeros(bidders),
        }

    def unpack(params: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Weights `[bidders, 1, 1]`, weighted reserves and boosts."""
        weights = jnp.exp(params["log_weights"] - params["log_weights"].mean())[:, None]
        reserves = weights * (centre + span * params["reserves"])
        return weights[..., None], reserves, params["boosts"] * items**0.5

    def variants(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Values `[bidders, items, batch]`, and the same with each bidder in turn at her lowest."""
        values = profiles[..., :-1].transpose(1, 2, 0) / setting.scale
        return values, jnp.where(np.eye(bidders)[..., None, None], lowest[..., None], values)

    def revenue(params: Any, profiles: jax.Array, progress: jax.Array) -> jax.Array:
        weights, reserves, boosts = unpack(params)
        values, without = variants(profiles)
        # The value sold is a derivative of W. A finite difference smooths it, with no softmax.
        step = anneal(0.08, 1e-3 if setting.discrete else 0.015, progress) * span.mean()
        moved = jnp.stack([(weights + step) * values, (weights - step) * values])
        bids = jnp.concatenate([moved, weights * without])
        totals = jax.lax.stop_gradient(_totals(bids, reserves, boosts))
        best = totals >= totals.max(1, keepdims=True) - 4e-6
        best = best / best.sum(1, keepdims=True)
        surplus = bids - jnp.einsum("vrb,rij->vijb", best, reserves)
        welfare = _top(surplus.swapaxes(0, 1)).sum(1) + jnp.einsum("vrb,r->vb", best, boosts)
        kept = (welfare[:2].mean(0) - welfare[2:]) / weights[:, 0]
        sold = (welfare[0] - welfare[1]) / (2 * step)
        return (sold - kept.sum(0)) * setting.scale * setting.units

    def rule(params: Any, profiles: jax.Array) -> Outcome:
        weights, reserves, boosts = unpack(params)
        values, without = variants(profiles)
        bids = weights * jnp.concatenate([values[None], without])
        totals = _totals(bids, reserves, boosts)
        surplus = bids[0].transpose(2, 0, 1) - reserves[totals[0].argmax(0)]
        wins = jax.nn.one_hot(surplus.argmax(1), bidders, axis=1) * (surplus >= 0)
        kept = ((totals[0].max(0) - totals[1:].max(1)) / weights[:, 0]).T * setting.scale
        # Only a bidder with values below the setting's lowest can prefer to stay away.
        wins *= (kept >= -1e-6 * setting.scale)[..., None]
        worth = (wins * profiles[..., :-1]).sum(-1)
        payments = (worth - kept).clip(0, worth) * setting.units
        pays = payments <= profiles[..., -1]
        return Outcome(wins * setting.units * pays[..., None], payments * pays)

    batch = 2048 if bidders**2 * items <= 150 else 512
    return Construction("regime_affine_maximiser", init, rule, revenue, 3000, batch, 0.01)


def _discounts(bidders: int) -> np.ndarray:
    """`[regimes, bidders]`: how far each reserve starts below the dearest, in spans of value."""
    levels = max(2, min(4, int(_MAX_REGIMES ** (1 / bidders))))
    # With many bidders, few of them pay a fee at once.
    regimes = sorted(itertools.product(range(levels), repeat=bidders), key=sum)[:_MAX_REGIMES]
    return np.array(regimes) * (0.3 if levels == 2 else 0.4 / (levels - 1))


def _totals(bids: jax.Array, reserves: jax.Array, boosts: jax.Array) -> jax.Array:
    """`[variants, regimes, batch]` from weighted `bids[variants, bidders, items, batch]`."""
    _, bidders, items, _ = bids.shape
    # Written out over the short axes, this compiles to one vectorised loop over the batch.
    tops = (
        _top([bids[:, None, i, j] - reserves[:, i, j, None] for i in range(bidders)])
        for j in range(items)
    )
    return sum(tops, boosts[:, None])


def _top(surpluses: Any) -> jax.Array:
    return functools.reduce(jnp.maximum, surpluses, jnp.zeros(()))
