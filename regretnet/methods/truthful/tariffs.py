"""Sequential tariffs, for additive bidders with budgets and several items.

Bidders come in turn. A network looks at the stock that is left, and splits each item's stock over a
fixed grid of prices. The bidder buys the tranches in the order of value for money, until none is
worth its price or her budget is spent. That is her best purchase, and her report changes no price.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.methods.base import Outcome
from regretnet.methods.truthful.construction import Construction
from regretnet.methods.truthful.prices import price_grids
from regretnet.problem.setting import Setting

_PRICES = 24
_WIDTH = 16
_BISECTIONS = 26


class SequentialTariffs(nn.Module):
    setting: Setting

    @nn.compact
    def __call__(self, profiles: jax.Array) -> Outcome:
        setting = self.setting
        grids = [price_grids(setting, bidder, _PRICES) for bidder in range(setting.bidders)]
        longest = max(len(grid) for own in grids for grid in own)
        prices = np.array([[np.resize(grid, longest) for grid in own] for own in grids])
        turns = nn.scan(_Turn, variable_axes={"params": 0}, split_rngs={"params": True})
        stock = jnp.ones((setting.items, len(profiles)))
        _, (shares, payments) = turns(setting)(stock, (prices, profiles.transpose(1, 2, 0)))
        return Outcome(setting.units * shares.transpose(2, 0, 1), payments.T)


class _Turn(nn.Module):
    setting: Setting

    @nn.compact
    def __call__(self, stock: jax.Array, bidder: Any) -> tuple[jax.Array, Any]:
        """From `stock[items, batch]`, `prices[items, tranches]` and `types[entries, batch]`."""
        (prices, types), units = bidder, self.setting.units
        values, budget = types[:-1], jnp.minimum(types[-1], 2 * self.setting.top_worth) / units
        kinds = 1 if self.setting.like_items else self.setting.items
        normal, zeros = nn.initializers.normal(1.0), nn.initializers.zeros
        first = self.param("first", normal, (3, _WIDTH, 1))
        hidden = first[0] * (3 * stock[:, None] - 2) + first[1] * (3 * stock.mean(0) - 2) + first[2]
        hidden = nn.silu(hidden + self.param("kinds", zeros, (kinds, _WIDTH, 1)))
        last = self.param("last", zeros, (prices.shape[1], _WIDTH))
        logits = last @ hidden / 3 + self.param("offsets", zeros, (kinds, prices.shape[1], 1))
        # Weights that sum to less than one hold some of the stock back.
        weights = jnp.exp(logits.clip(-30, 30))
        sizes = stock[:, None] * weights / (1 + weights.sum(1, keepdims=True))
        costs = sizes * prices[..., None]
        bought = _knapsack(values[:, None] / prices[..., None], costs, budget)
        shares = jnp.minimum((bought * sizes).sum(1), stock)
        payment = jnp.minimum((bought * costs).sum((0, 1)), (shares * values).sum(0))
        return stock - shares, (shares, jnp.minimum(payment, budget) * units)


def _knapsack(returns: jax.Array, costs: jax.Array, budget: jax.Array) -> jax.Array:
    """The share bought of each tranche `[items, tranches, batch]`, given its value for money."""
    rates, fixed = jax.lax.stop_gradient((returns, costs))

    def halve(_: int, ends: Any) -> Any:
        low, high = ends
        middle = jnp.sqrt(low * high)
        over = jnp.where(rates >= middle, fixed, 0).sum((0, 1)) > budget
        return jnp.where(over, middle, low), jnp.where(over, high, middle)

    ends = jnp.ones_like(budget), 1.01 * jnp.maximum(rates.max((0, 1)), 1)
    low, high = jax.lax.fori_loop(0, _BISECTIONS, halve, ends)
    whole, marginal = rates >= high, (rates >= low) & (rates < high)
    left = budget - (costs * whole).sum((0, 1))
    needed = (costs * marginal).sum((0, 1))
    return whole + marginal * (left / jnp.maximum(needed, 1e-15)).clip(0, 1)


def sequential_tariffs(setting: Setting) -> Construction:
    network = SequentialTariffs(setting)

    def init(key: jax.Array) -> Any:
        return network.init(key, jnp.ones((1, setting.bidders, setting.items + 1)))

    def rule(params: Any, profiles: jax.Array) -> Any:
        return network.apply(params, profiles)

    def revenue(params: Any, profiles: jax.Array, progress: jax.Array) -> jax.Array:
        return rule(params, profiles).payments.sum(1)

    batch = 1024 if 1 < setting.bidders * setting.items <= 16 else 256
    steps = 500 if setting.items == 1 else 2000
    return Construction("sequential_tariffs", init, rule, revenue, steps, batch, 0.05)
