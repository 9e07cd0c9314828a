"""The allocation and payment networks. Both kinds map `profiles[batch, bidders, items + 1]`."""

import functools
import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.methods.base import Outcome, Perceptron, features
from regretnet.problem.setting import Setting

# A payment cut off at the budget has no gradient, so it is held much closer to its edge.
_OVERSHOOT_WEIGHT = 100.0


class Saturation(NamedTuple):
    """How far the outputs behind each rule have run into their flat regions, on average."""

    allocation: jax.Array
    payments: jax.Array


class Exchangeable(nn.Module):
    """A claim and a charge for each bidder and item, `[2, batch, bidders, items]`.

    Every such cell has the same small network, whose layers also read the means over the cell's
    bidder and over its item (Hartford et al. 2018).
    """

    setting: Setting
    width: int
    depth: int

    @nn.compact
    def __call__(self, profiles: jax.Array) -> jax.Array:
        setting, bidders, items = self.setting, self.setting.bidders, self.setting.items
        own = features(profiles, setting).transpose(1, 2, 0)
        values = profiles[..., :-1].transpose(1, 2, 0) * (4 / setting.scale)
        rivals = [jnp.roll(values, k, axis=0) for k in range(1, bidders)] or [0 * values]
        # Means tell little of the best rival, who sets the price.
        inputs = [own[:, :items], values - functools.reduce(jnp.maximum, rivals)]
        if own.shape[1] > items:
            inputs.append(jnp.broadcast_to(own[:, items:], values.shape))
        first = nn.Dense(self.width, bias_init=nn.initializers.normal(0.5))
        hidden = first(jnp.stack(inputs, -1))
        kinds = (1 if setting.symmetric else bidders, 1 if setting.like_items else items)
        if kinds != (1, 1):
            table = self.param("kinds", nn.initializers.normal(0.1), (math.prod(kinds), self.width))
            hidden += table.reshape(*kinds, 1, self.width)
        hidden = nn.silu(hidden)
        for _ in range(self.depth - 1):
            by_item, by_bidder = (
                functools.reduce(jnp.add, h) for h in (hidden, hidden.swapaxes(0, 1))
            )
            pooled = [by_item[None] / bidders, by_bidder[:, None] / items]
            mixed = (nn.Dense(self.width, use_bias=False)(mean) for mean in pooled)
            hidden = nn.silu(sum(mixed, nn.Dense(self.width)(hidden)))
        return nn.Dense(2, kernel_init=nn.initializers.normal(0.01))(hidden).transpose(3, 2, 0, 1)


class ConstrainedNetwork(nn.Module):
    """Rules that respect supply and budgets, and under DSIC ex post IR, for any parameters.

    One network serves every bidder. It outputs a claim on each item,
    and claims are scaled down until they fit the supply. Unlike a softmax over bidders, this
    reaches a sell-out exactly and lets an allocation grow linearly with a budget.

    The perceptron sees a bidder's own report first and then the others' in turn, so it treats up to
    two like bidders alike. The `equivariant` network does so for any number, and for like items.
    """

    setting: Setting
    width: int
    depth: int
    equivariant: bool = False

    @nn.compact
    def __call__(self, profiles: jax.Array) -> tuple[Outcome, Saturation]:
        setting, items = self.setting, self.setting.items
        values, budgets = profiles[..., :-1], profiles[..., -1]
        own = features(profiles, setting)
        views = jnp.concatenate([jnp.roll(own, -k, axis=1) for k in range(setting.bidders)], -1)
        if not setting.symmetric:
            identity = jnp.tile(jnp.eye(setting.bidders), (len(profiles), 1, 1))
            own, views = (jnp.concatenate([part, identity], -1) for part in (own, views))

        def perceptron(outputs: int) -> Perceptron:
            return Perceptron(outputs, self.width, self.depth, nn.silu)

        if self.equivariant:
            cells = Exchangeable(setting, max(2, self.width // 2), self.depth)
            claims, charges = cells(profiles)
        elif setting.interim:
            claims = perceptron(items)(views)
        else:
            outputs = perceptron(items + 1)(views)
            claims, charges = outputs[..., :-1], outputs[..., -1:]
        allocation = self._fit(claims)
        if setting.interim:
            # Any BIC auction can charge its interim payments, which depend on the payer alone.
            charges = perceptron(1)(own)
            asked = nn.sigmoid(charges[..., 0] - 1) * jnp.minimum(budgets, setting.top_worth)
        else:
            asked = (nn.sigmoid(charges) * values * allocation).sum(-1)
        overshoot = nn.relu(asked - budgets).mean() / setting.scale
        return Outcome(allocation, jnp.minimum(asked, budgets)), Saturation(
            jnp.sqrt(1 + claims**2).sum(-1).mean(),
            jnp.sqrt(1 + charges**2).mean() + _OVERSHOOT_WEIGHT * overshoot,
        )

    def _fit(self, claims: jax.Array) -> jax.Array:
        if self.setting.demand == "unit":
            wanted = _softmax_with_spare(claims, axis=2)
        elif self.equivariant and not self.setting.budgeted:
            # Without budgets an item should change hands abruptly, as a softmax lets it.
            return self.setting.units * _softmax_with_spare(claims, axis=1)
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
        inputs = features(profiles, setting).reshape(len(profiles), -1)
        shape = (2 if unit_demand else 1, setting.bidders, setting.items)
        scores = Perceptron(int(np.prod(shape)), self.width, self.depth, jnp.tanh)(inputs)
        scores = scores.reshape(-1, *shape)
        allocation = setting.units * _softmax_with_spare(scores[:, 0], axis=1)
        if unit_demand:
            allocation = jnp.minimum(allocation, _softmax_with_spare(scores[:, 1], axis=2))
        charges = Perceptron(setting.bidders, self.width, self.depth, jnp.tanh)(inputs)
        # The offset starts every ReLU on its live side.
        return Outcome(allocation, setting.scale * nn.relu(charges + 0.1))


def _softmax_with_spare(scores: jax.Array, axis: int) -> jax.Array:
    """A softmax with one more entry, of score zero, that stands for no sale."""
    top = jax.lax.stop_gradient(nn.relu(scores.max(axis, keepdims=True)))
    weights = jnp.exp(scores - top)
    return weights / (jnp.exp(-top) + weights.sum(axis, keepdims=True))
