"""Extends a rule that is defined on a setting's types to any report."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from regretnet.compiling import precise
from regretnet.errors import RegretNetError
from regretnet.problem.sampling import round_down
from regretnet.problem.setting import Auction, Setting

# Outcomes shrink by a few float32 roundings, so that supply, IR and budgets hold exactly in
# whatever precision they are checked.
_MARGIN = 1 - 2**-21
_FAR_PAST_THE_TOP = 1e3

Rule = Callable[[jax.Array], tuple[jax.Array, jax.Array]]


def on_any_report(rule: Rule, setting: Setting) -> Auction:
    """Turns `rule(profiles[batch, bidders, items + 1])` into a compiled, checked auction.

    Each value and budget is rounded down to one that the setting allows, and a bidder with one
    below them all wins and pays nothing. So a report outside the setting can only get what one
    inside it gets, and an audit of the setting's types covers every lie.
    """
    axes = setting.profile_axes
    lowest = np.array([axis.low for axis in axes], np.float32).reshape(setting.bidders, -1)

    def outcome(values: jax.Array, budgets: jax.Array) -> tuple[jax.Array, jax.Array]:
        budgets = jnp.where(budgets >= setting.top_worth, jnp.inf, budgets)
        reported = jnp.concatenate([values, budgets[..., None]], axis=-1)
        rounded = round_down(axes, reported.reshape(-1, len(axes))).reshape(reported.shape)
        allocation, payments = rule(rounded)
        takes_part = (reported >= lowest).all(-1)
        return allocation * takes_part[..., None] * _MARGIN, payments * takes_part * _MARGIN**2

    return _compiled(outcome, setting)


def as_reported(rule: Rule, setting: Setting) -> Auction:
    """The same for a rule that is truthful on all reports, which rounding would spoil."""

    def outcome(values: jax.Array, budgets: jax.Array) -> tuple[jax.Array, jax.Array]:
        values = jnp.minimum(values, _FAR_PAST_THE_TOP * setting.top_value)
        allocation, payments = rule(jnp.concatenate([values, budgets[..., None]], axis=-1))
        return allocation * _MARGIN, payments * _MARGIN**2

    return _compiled(outcome, setting)


def _compiled(outcome: Auction, setting: Setting) -> Auction:
    compiled = jax.jit(precise(outcome))

    def auction(values: ArrayLike, budgets: ArrayLike) -> tuple[jax.Array, jax.Array]:
        return compiled(*checked(values, budgets, setting.bidders, setting.items))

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
