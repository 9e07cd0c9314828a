"""What the training loop needs from a method, and the parts that both methods use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from regretnet.networks import Outcome


class Metrics(NamedTuple):
    """A training batch's revenue, and its violations as means per bidder."""

    revenue: jax.Array
    regret: jax.Array
    ir_violation: jax.Array
    budget_violation: jax.Array


class Trainer(NamedTuple):
    """A method as pure functions.

    Attributes:
        steps: How many updates training takes.
        init: From a key to a state, which has the network's parameters as `params`.
        update: From a state, the step's number and a key to the next state and its metrics.
        rule: From parameters and `profiles[batch, bidders, items + 1]` to the outcome.
    """

    steps: int
    init: Callable[[jax.Array], Any]
    update: Callable[[Any, jax.Array, jax.Array], tuple[Any, Metrics]]
    rule: Callable[[Any, jax.Array], Outcome]


def utility(types: jax.Array, outcome: Outcome) -> jax.Array:
    """Value less payment, whatever the budget. Leading axes broadcast."""
    # A sum over so short an axis compiles to much faster code when it is written out.
    worth = (types[..., k] * outcome.allocation[..., k] for k in range(types.shape[-1] - 1))
    return sum(worth, -outcome.payments)


def face(reports: jax.Array, opponents: jax.Array, bidder: int) -> jax.Array:
    """The profiles in which `reports[..., entries]` meet `opponents[..., others, entries]`.

    Leading axes broadcast.
    """
    lead = jnp.broadcast_shapes(reports.shape[:-1], opponents.shape[:-2])
    own = jnp.broadcast_to(reports, (*lead, reports.shape[-1]))[..., None, :]
    others = jnp.broadcast_to(opponents, (*lead, *opponents.shape[-2:]))
    return jnp.concatenate([others[..., :bidder, :], own, others[..., bidder:, :]], axis=-2)


def outcome_of(bidder: int, outcome: Outcome, lead: tuple[int, ...]) -> Outcome:
    """One bidder's part of a batch's outcome, with the batch unfolded to the shape `lead`."""
    return Outcome(*(part[:, bidder].reshape(*lead, *part.shape[2:]) for part in outcome))
