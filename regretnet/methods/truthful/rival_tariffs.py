"""Rival-dependent tariffs, for like units and budgets.

A tariff offers tranches at rising prices, and a bidder buys while her value covers the price and
her money lasts. Bidders come in pairs, each pair to the stock that is left. The leader's tariff
worsens as the follower's value or budget rises. Whoever buys one of the follower's tranches has a
value of at least its price and a budget of at least the earlier ones' cost. That weakest buyer
leaves the leader her largest purchase, and the tranche is cut to fit beside it. No tariff reads its
own bidder's report.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.methods.base import Outcome, Perceptron, features
from regretnet.methods.truthful.construction import Construction, anneal
from regretnet.methods.truthful.prices import posted_level, price_grids
from regretnet.problem.distributions import Discrete
from regretnet.problem.setting import Setting

_LEADING_TRANCHES = 32
_TRANCHES = 64
_TERMS = 24
_KNOTS = 12
_PACE = 8  # Tables learn this much faster than networks, which would collapse at their rate.
# A follower proves her budget by what she has bought. Without a little stock to start on, she
# could buy nothing at all, and no gradient would show it.
_SPARED = 0.01
_TINY = 1e-6
_BUDGETS = 8  # Over which training averages each tariff's revenue.

# From a follower's value and budget to what the leader then buys.
_Taken = Callable[[jax.Array, jax.Array], jax.Array]


class _Tariff(NamedTuple):
    """`[tranches, batch or 1]`: prices, sizes, and the chance that a value covers each price."""

    prices: Any
    sizes: jax.Array
    chances: Any

    def spending(self, budgets: jax.Array) -> jax.Array:
        """On each tranche, by a bidder whose value covers them all."""
        costs = self.prices * self.sizes
        return (budgets[..., None, :] - _cumulate(costs) + costs).clip(0, costs)

    def buy(self, value: jax.Array, budget: jax.Array, blur: Any) -> tuple[jax.Array, jax.Array]:
        """The amount and the payment. With a `blur`, a value covers a learnt price by degrees."""
        covers = value >= self.prices
        if blur is not None and isinstance(self.prices, jax.Array):
            covers = nn.sigmoid((value - self.prices) / blur)
        spent = covers * self.spending(budget)
        return (spent / self.prices).sum(0), spent.sum(0)


class _Leader(nn.Module):
    """A tariff that worsens with a sum of products that rise in the rival's value and budget."""

    setting: Setting
    bidder: int

    @nn.compact
    def __call__(self, stock: jax.Array, types: jax.Array, blur: Any) -> tuple[_Tariff, _Taken]:
        setting, rival = self.setting, self.bidder + 1
        axis, limit = setting.axes(self.bidder)[0], jnp.minimum(stock, _most(setting))
        grid = price_grids(setting, self.bidder, _LEADING_TRANCHES)[0][:, None]
        count = len(grid) if isinstance(axis, Discrete) else _LEADING_TRANCHES
        money = setting.axes(rival)[1].quantile(np.linspace(0, 1, _KNOTS) ** 2)
        knots = (
            np.append(np.float32(0), price_grids(setting, rival, 2 * _KNOTS)[0]),
            np.unique(np.minimum([0, *money], setting.top_worth).astype(np.float32)),
        )
        counts = {"rises": count + 1, "by_value": len(knots[0]), "by_budget": len(knots[1])}
        rises, *slopes = (
            nn.softmax(_PACE * self.param(name, _bumps, (size, _TERMS)), axis=0)[:-1]
            for name, size in counts.items()
        )
        seen = 3 * stock[:, None] / setting.units - 2
        outputs = Perceptron(_TERMS + count, 8, 1, nn.silu)(seen).T
        scales, gaps = nn.softplus(outputs[:_TERMS]) / _TERMS, nn.softplus(outputs[_TERMS:])
        first = np.arange(count)[:, None] == 0
        base = _cumulate(gaps * np.where(first, posted_level(setting, [self.bidder]), 0.2 / count))

        def tariff(*rivals_type: jax.Array) -> _Tariff:
            strength = jnp.ones(())
            for entry, at, slope in zip(rivals_type, knots, slopes, strict=True):
                strength *= slope.T @ ((entry - at[:-1, None]) / np.diff(at)[:, None]).clip(0, 1)
            if isinstance(axis, Discrete):
                # The only prices worth asking are the values, so the amounts must give way.
                offered = _cumulate(rises) @ (3 * stock * scales * (1 - strength))
                sizes = jnp.diff(jnp.minimum(offered, limit), axis=0, prepend=0).clip(0)
                return _Tariff(grid, sizes, _chances(setting, self.bidder, grid))
            # Half of the terms raise all prices alike.
            steps = _cumulate(jnp.where(np.arange(_TERMS) % 2, rises, first))
            levels = jnp.minimum(base + steps @ (2 * scales * strength), 1)
            spared = _SPARED * (setting.axes(rival)[1].size > 1) * stock
            sizes = jnp.broadcast_to(jnp.minimum(limit, stock - spared) / count, levels.shape)
            return _Tariff(axis.quantile(levels).clip(_TINY * setting.scale), sizes, 1 - levels)

        def taken(*rivals_type: jax.Array) -> jax.Array:
            value, budget = types[self.bidder]
            return tariff(*rivals_type).buy(value, budget, blur)[0]

        return tariff(*types[rival]), taken


class _Follower(nn.Module):
    """Tranches that each take a share of the room that their weakest buyer would find."""

    setting: Setting
    bidder: int

    @nn.compact
    def __call__(self, seen: jax.Array, stock: jax.Array, taken: _Taken) -> _Tariff:
        setting, (axis, money) = self.setting, self.setting.axes(self.bidder)
        if isinstance(axis, Discrete):
            (grid,) = price_grids(setting, self.bidder, _TRANCHES)
            # Smaller tranches tell more of their buyer's budget.
            prices: Any = grid.repeat(_TRANCHES // len(grid) if money.size > 1 else 1)[:, None]
            chances = _chances(setting, self.bidder, prices)
            # Unless she starts by taking the room that the leader leaves, none is ever left.
            dear = chances <= 1 - posted_level(setting, range(setting.bidders))
            logits = Perceptron(len(prices), 32, 2, nn.silu)(seen).T + np.where(dear, 2, -2)
        else:
            outputs = Perceptron(2 * _TRANCHES + 1, 32, 2, nn.silu)(seen).T
            logits, first, gaps = 3 * outputs[:_TRANCHES] - 1, outputs[-1], outputs[_TRANCHES:-1]
            level = np.clip(posted_level(setting, [self.bidder]), 0.05, 0.95)
            above = nn.sigmoid(np.log(1 / level - 1) - first / 2)
            chances = above * jnp.exp(-_cumulate(nn.softplus(gaps)) * (0.6 / _TRANCHES))
            prices = axis.quantile(1 - chances).clip(_TINY * setting.scale)
        shares = nn.sigmoid(logits)

        def offer(sold: Any, tranche: Any) -> tuple[Any, jax.Array]:
            (amount, cost), (price, share) = sold, tranche
            room = jnp.minimum(stock - taken(price, cost), _most(setting))
            size = share * nn.relu(room - amount)
            return (amount + size, cost + price * size), size

        _, sizes = jax.lax.scan(offer, (0 * stock, 0 * stock), (prices, shares))
        return _Tariff(prices, sizes, chances)


class RivalTariffs(nn.Module):
    setting: Setting

    @nn.compact
    def __call__(self, profiles: jax.Array, blur: Any = None) -> Outcome:
        """With a `blur`, values cover prices by degrees, and payments are only right on average."""
        setting = self.setting
        types = jnp.minimum(profiles, np.array([np.inf, 2 * setting.top_worth])).transpose(1, 2, 0)
        seen = features(profiles, setting).clip(-4, 4)
        stock = jnp.full(len(profiles), float(setting.units))
        amounts, payments = [], []

        def sell(bidder: int, tariff: _Tariff, stock: jax.Array) -> jax.Array:
            value, budget = types[bidder]
            amount, payment = tariff.buy(value, budget, blur)
            if blur is None:
                # Only a rounding can pass these limits.
                amount = amount.clip(0, jnp.minimum(stock, _most(setting)))
                payment = jnp.minimum(payment, jnp.minimum(amount * value, budget))
            elif setting.independent:
                # Her own type is then independent of her tariff, and can be averaged out.
                # Neighbours in a Sobol set have evenly spread budgets.
                budgets = jnp.stack([jnp.roll(budget, shift) for shift in range(_BUDGETS)])
                payment = (tariff.chances * tariff.spending(budgets).mean(0)).sum(0)
            amounts.append(amount)
            payments.append(payment)
            return stock - amount

        # With an odd number of bidders, the first follows nobody.
        for follower in range(1 - setting.bidders % 2, setting.bidders, 2):
            found, inputs = stock, 3 * stock[:, None] / setting.units - 2
            taken: _Taken = lambda value, budget: 0 * budget  # noqa: E731
            if follower:
                tariff, taken = _Leader(setting, follower - 1)(stock, types, blur)
                stock = sell(follower - 1, tariff, stock)
                inputs = jnp.concatenate([inputs, seen[:, follower - 1]], -1)
            stock = sell(follower, _Follower(setting, follower)(inputs, found, taken), stock)
        return Outcome(jnp.stack(amounts, 1)[..., None], jnp.stack(payments, 1))


def rival_tariffs(setting: Setting) -> Construction:
    network = RivalTariffs(setting)

    def init(key: jax.Array) -> Any:
        return network.init(key, jnp.ones((1, setting.bidders, 2)))

    def rule(params: Any, profiles: jax.Array, blur: Any = None) -> Any:
        return network.apply(params, profiles, blur)

    def revenue(params: Any, profiles: jax.Array, progress: jax.Array) -> jax.Array:
        # With less blur a few profiles carry the gradient, and Adam then drifts downhill.
        blur = setting.scale * anneal(0.012, 0.003, progress)
        return rule(params, profiles, blur).payments.sum(1)

    steps = (
        2000 if setting.discrete else 7000 if setting.bidders <= 3 else 10_000 // setting.bidders
    )
    return Construction("rival_tariffs", init, rule, revenue, steps, 128, 0.024 / _PACE)


def _most(setting: Setting) -> float:
    return 1.0 if setting.demand == "unit" else float(setting.units)


def _cumulate(amounts: jax.Array) -> jax.Array:
    # On a CPU this product is several times as fast as a cumulative sum.
    return jnp.matmul(np.tri(len(amounts), dtype=np.float32), amounts)


def _chances(setting: Setting, bidder: int, prices: np.ndarray) -> Any:
    values = np.float32(setting.axes(bidder)[0].quantile((np.arange(4000) + 0.5) / 4000))
    return (values >= prices).mean(1, keepdims=True)


def _bumps(key: jax.Array, shape: tuple[int, int]) -> jax.Array:
    """Logits that peak at a random place in each column."""
    peaks = jax.random.uniform(key, shape[1:], minval=0.0, maxval=1.1)
    return -((peaks - np.linspace(0, 1, shape[0])[:, None]) ** 2) / (0.1 * _PACE)
