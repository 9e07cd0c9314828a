"""Extends a rule that is defined on a setting's types to any report."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from regretnet.errors import RegretNetError
from regretnet.setting import Auction, Setting

# Outcomes shrink by a few float32 roundings, so that supply, IR and budgets hold exactly in
# whatever precision they are checked.
_MARGIN = 1 - 2**-21


def on_any_report(
    rule: Callable[[jax.Array], tuple[jax.Array, jax.Array]], setting: Setting
) -> Auction:
    """Turns `rule(profiles[batch, bidders, items + 1])` into a compiled, checked auction.

    Each value and budget is rounded down to one that the setting allows, and a bidder with one
    below them all wins and pays nothing. So a report outside the setting can only get what one
    inside it gets, and an audit of the setting's types covers every lie.
    """
    axes = [setting.axes(bidder) for bidder in range(setting.bidders)]
    lowest = np.array([[axis.low for axis in own] for own in axes], np.float32)

    @jax.jit
    def outcome(values: jax.Array, budgets: jax.Array) -> tuple[jax.Array, jax.Array]:
        budgets = jnp.where(budgets >= setting.top_worth, jnp.inf, budgets)
        reported = jnp.concatenate([values, budgets[..., None]], axis=-1)
        rounded = [
            jnp.stack([axis.round_down(reported[:, bidder, k]) for k, axis in enumerate(own)], -1)
            for bidder, own in enumerate(axes)
        ]
        allocation, payments = rule(jnp.stack(rounded, axis=1))
        takes_part = (reported >= lowest).all(-1)
        return allocation * takes_part[..., None] * _MARGIN, payments * takes_part * _MARGIN**2

    def auction(values: ArrayLike, budgets: ArrayLike) -> tuple[jax.Array, jax.Array]:
        return outcome(*checked(values, budgets, setting.bidders, setting.items))

    return auction


def checked(
    values: ArrayLike, budgets: ArrayLike, bidders: int, items: int
) -> tuple[ArrayLike, ArrayLike]:
    """The reports in float32, or an error that says what is wrong with them."""
    arrays = [
        part.astype(jnp.float32) if isinstance(part, jax.Array) else np.asarray(part, np.float32)
        for part in (values, budgets)
    ]
    shapes = [part.shape for part in arrays]
    if shapes[0][1:] != (bidders, items) or shapes[1] != shapes[0][:2]:
        raise RegretNetError(
            f"Expected values of shape (batch, {bidders}, {items}) and budgets of shape "
            f"(batch, {bidders}), not {shapes[0]} and {shapes[1]}."
        )
    for name, part in zip(("Values", "Budgets"), arrays, strict=True):
        if not isinstance(part, jax.core.Tracer) and not (np.asarray(part) >= 0).all():
            raise RegretNetError(f"{name} must be numbers that are not negative.")
    return arrays[0], arrays[1]
