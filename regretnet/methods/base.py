"""What the training loop needs from a method, and the parts that the methods share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.compiling import Options
from regretnet.problem.setting import Setting


class Outcome(NamedTuple):
    """`allocation[..., items]` in expected units, and `payments[...]`."""

    allocation: jax.Array
    payments: jax.Array


class State(NamedTuple):
    params: Any
    optimizer: Any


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
        finish: From the last state and a key to the state that is kept.
        construction: From parameters to the name of the rule, if it is truthful by construction.
            Such a rule gets reports as they are, and any other gets them rounded into the setting.
        method: The method with the choices that it made for this setting, for the checkpoint.
        compiler_options: For XLA, if it knows them, and for this trainer's loop alone.
    """

    steps: int
    init: Callable[[jax.Array], Any]
    update: Callable[[Any, jax.Array, jax.Array], tuple[Any, Metrics]]
    rule: Callable[[Any, jax.Array], Outcome]
    finish: Callable[[Any, jax.Array], Any] | None = None
    construction: Callable[[Any], str] | None = None
    method: "Method | None" = None
    compiler_options: Options = ()


@runtime_checkable
class Method(Protocol):
    """A way to learn an auction: a frozen dataclass whose fields are numbers, text or `None`."""

    def trainer(self, setting: Setting) -> Trainer:
        """The method's pure functions for this setting."""


class Perceptron(nn.Module):
    outputs: int
    width: int
    depth: int
    activation: Callable[[jax.Array], jax.Array]

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        hidden = inputs.reshape(-1, inputs.shape[-1])
        for layer in range(self.depth):
            # Random first biases spread the units' bends over the inputs.
            bias = nn.initializers.normal(0.5 if layer == 0 else 0.0)
            hidden = self.activation(nn.Dense(self.width, bias_init=bias)(hidden))
        outputs = nn.Dense(self.outputs, kernel_init=nn.initializers.normal(0.01))(hidden)
        return outputs.reshape(*inputs.shape[:-1], self.outputs)


def features(profiles: jax.Array, setting: Setting) -> jax.Array:
    """The entries of each type that can vary, centred and at about unit variance."""
    chex.assert_shape(profiles, (None, setting.bidders, setting.items + 1))

    def describe(axis: Any) -> tuple[float, ...]:
        low, high = (min(end, setting.top_worth) for end in (axis.low, axis.high))
        if low < high == axis.high:
            return high, *axis.location
        return high, (low + high) / 2, (high - low) / math.sqrt(12)

    described = np.array([describe(axis) for axis in setting.profile_axes], np.float32)
    high, centre, width = described.T.reshape(3, setting.bidders, -1)
    spread = np.where(width > 0, width, np.float32(setting.top_value / math.sqrt(12)))
    scaled = (jnp.minimum(profiles, high) - centre) * (1 / spread)
    return scaled if width[:, -1].any() else scaled[..., :-1]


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
