"""Gradients of a bidder's utility and payment in her own report."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.problem.outcomes import BATCH, in_batches
from regretnet.problem.setting import Auction, Setting

# (bidder, profiles[count, bidders, entries], her true values[count, items]) -> her utility and
# payment [count], and their gradients [count, entries].
Slopes = Callable[[int, np.ndarray, np.ndarray], list[np.ndarray]]


def differentiate(auction: Auction, setting: Setting) -> Slopes | None:
    """The auction's slopes, or None if JAX cannot trace it."""

    @jax.jit
    def slopes(bidder: jax.Array, profiles: jax.Array, values: jax.Array) -> list[jax.Array]:
        def outcome(reports: jax.Array) -> tuple[jax.Array, jax.Array]:
            seen = jnp.where(
                (jnp.arange(setting.bidders) == bidder)[:, None], reports[:, None], profiles
            )
            allocation, payments = auction(seen[..., :-1], seen[..., -1])
            payment = payments[:, bidder]
            return (allocation[:, bidder] * values).sum(-1) - payment, payment

        (utility, payment), back = jax.vjp(outcome, profiles[:, bidder])
        one, zero = jnp.ones_like(utility), jnp.zeros_like(utility)
        (rise,) = back((one, zero))
        (cost,) = back((zero, one)) if setting.budgeted else (0 * rise,)
        return [utility, payment, jnp.nan_to_num(rise), jnp.nan_to_num(cost)]

    # With the shape of the later calls, which then need no trace of their own.
    profiles = np.ones((BATCH, setting.bidders, setting.items + 1), np.float32)
    try:
        jax.eval_shape(slopes, 0, profiles, profiles[:, 0, :-1])
    except Exception:  # Code written for NumPy fails on tracers in many ways.
        return None
    return lambda bidder, *arrays: in_batches(functools.partial(slopes, bidder), *arrays)
