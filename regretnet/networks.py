"""The allocation and payment networks. Both kinds map `profiles[batch, bidders, items + 1]`."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.setting import Setting

# A payment cut off at the budget has no gradient, so it is held much closer to its edge.
_OVERSHOOT_WEIGHT = 100.0


class Outcome(NamedTuple):
    """`allocation[..., items]` in expected units, and `payments[...]`."""

    allocation: jax.Array
    payments: jax.Array


class Saturation(NamedTuple):
    """How far the outputs behind each rule have run into their flat regions, on average."""

    allocation: jax.Array
    payments: jax.Array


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


class ConstrainedNetwork(nn.Module):
    """Rules that respect supply and budgets, and under DSIC ex post IR, for any parameters.

    One network serves every bidder, seeing her own report first. It outputs a claim on each item,
    and claims are scaled down until they fit the supply. Unlike a softmax over bidders, this
    reaches a sell-out exactly and lets an allocation grow linearly with a budget.
    """

    setting: Setting
    width: int
    depth: int

    @nn.compact
    def __call__(self, profiles: jax.Array) -> tuple[Outcome, Saturation]:
        setting, items = self.setting, self.setting.items
        values, budgets = profiles[..., :-1], profiles[..., -1]
        own = _features(profiles, setting)
        views = jnp.concatenate([jnp.roll(own, -k, axis=1) for k in range(setting.bidders)], -1)
        if not setting.symmetric:
            identity = jnp.tile(jnp.eye(setting.bidders), (len(profiles), 1, 1))
            own, views = (jnp.concatenate([part, identity], -1) for part in (own, views))

        def perceptron(outputs: int) -> Perceptron:
            return Perceptron(outputs, self.width, self.depth, nn.silu)

        if setting.interim:
            # Any BIC auction can charge its interim payments, which depend on the payer alone.
            claims, charge = perceptron(items)(views), perceptron(1)(own)[..., 0]
            allocation = self._fit(claims)
            asked = nn.sigmoid(charge - 1) * jnp.minimum(budgets, setting.top_worth)
        else:
            outputs = perceptron(items + 1)(views)
            claims, charge = outputs[..., :-1], outputs[..., -1]
            allocation = self._fit(claims)
            asked = nn.sigmoid(charge) * (values * allocation).sum(-1)
        overshoot = nn.relu(asked - budgets).mean() / setting.top_value
        return Outcome(allocation, jnp.minimum(asked, budgets)), Saturation(
            jnp.sqrt(1 + claims**2).sum(-1).mean(),
            jnp.sqrt(1 + charge**2).mean() + _OVERSHOOT_WEIGHT * overshoot,
        )

    def _fit(self, claims: jax.Array) -> jax.Array:
        if self.setting.demand == "unit":
            wanted = _softmax_with_spare(claims, axis=2)
        else:
            wanted = self.setting.units * nn.softplus(claims - 1) / 4
        return wanted / jnp.maximum(1, wanted.sum(1, keepdims=True) / self.setting.units)


class PaperNetwork(nn.Module):
    """The talk's two networks: a softmax over who gets each item, and payments through a ReLU."""

    setting: Setting
    width: int
    depth: int

    @nn.compact
    def __call__(self, profiles: jax.Array) -> Outcome:
        setting, unit_demand = self.setting, self.setting.demand == "unit"
        inputs = _features(profiles, setting).reshape(len(profiles), -1)
        shape = (2 if unit_demand else 1, setting.bidders, setting.items)
        scores = Perceptron(int(np.prod(shape)), self.width, self.depth, jnp.tanh)(inputs)
        scores = scores.reshape(-1, *shape)
        allocation = setting.units * _softmax_with_spare(scores[:, 0], axis=1)
        if unit_demand:
            allocation = jnp.minimum(allocation, _softmax_with_spare(scores[:, 1], axis=2))
        charges = Perceptron(setting.bidders, self.width, self.depth, jnp.tanh)(inputs)
        # The offset starts every ReLU on its live side.
        return Outcome(allocation, setting.top_value * nn.relu(charges + 0.1))


def _softmax_with_spare(scores: jax.Array, axis: int) -> jax.Array:
    """A softmax with one more entry, of score zero, that stands for no sale."""
    top = jax.lax.stop_gradient(nn.relu(scores.max(axis, keepdims=True)))
    weights = jnp.exp(scores - top)
    return weights / (jnp.exp(-top) + weights.sum(axis, keepdims=True))


def _features(profiles: jax.Array, setting: Setting) -> jax.Array:
    """The entries of each type that can vary, centred and at about unit variance."""
    chex.assert_shape(profiles, (None, setting.bidders, setting.items + 1))
    ends = [[(a.low, a.high) for a in setting.axes(bidder)] for bidder in range(setting.bidders)]
    low, high = np.moveaxis(np.minimum(ends, setting.top_worth), -1, 0)
    span = np.where(high > low, high - low, setting.top_value)
    scaled = (jnp.minimum(profiles, high) - (low + high) / 2) * (np.sqrt(12) / span)
    return scaled if (high > low)[:, -1].any() else scaled[..., :-1]
