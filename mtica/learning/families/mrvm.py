"""The network with the form of SATS's multi-region value model (MRVM).

It holds none of MRVM's constants, but its terms are MRVM's own. Results on MRVM say little about
values of another shape.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled
from mtica.allocation.table_valuations import Grid, TableValuations, best_choice
from mtica.learning.families.base import Block, CatalogueNetwork
from mtica.market import Counts, Floats, Ints, Market

# The fractions of a group's capacity at which the curve may bend.
_KNEES = np.array([1, 2, 3, 4, 6, 8], np.float32) / 8
# In a group of so many lots it may also bend within the first few, at a fraction that is learnt.
_MANY_LOTS = 16
# Each of the first lots of a good has a weight of its own; the later ones share one.
_OWN_WEIGHTS = 4
# Allocation tabulates every bidder's value of every choice of lots within a group.
_MAX_TABLE = 20_000_000
_CONTENDERS = 48
# They are demands at this fraction of the prices, so that near misses count too.
_DISCOUNT = 0.92
# Demands stand for what a bidder might win if the limits leave at least this share of their lots.
_KEPT = 0.9


class Code(NamedTuple):
    """Which lots are held, [..., groups, kinds * steps]; and whether any is, [..., groups]."""

    steps: jax.Array
    covered: jax.Array


class MrvmNetwork(CatalogueNetwork):
    """v(x) = (1 + bonus · coverage(x)) · Σ_r groups_r · curve(capacity(x_r)).

    Capacity weighs a group's lots by kind and by quantity. The curve is a sum of bounded ReLUs
    of it, from 0 to 1. Coverage rises when at most one group is missed, and again when none is.
    """

    @nn.nowrap
    def grid(self) -> Grid:
        return Grid.of(self.catalogue)

    @nn.nowrap
    def suits(self, bidders: int) -> bool:
        """Whether group and kind identify each good, and the allocation can be tabulated."""
        catalogue = self.catalogue
        cells = set(zip(catalogue.group_of_good, catalogue.kind_of_good, strict=True))
        if catalogue.groups < 2 or len(cells) < catalogue.goods:
            return False
        options = np.log(self.grid().sizes).sum()
        return options + np.log(bidders * catalogue.groups) <= np.log(_MAX_TABLE)

    @nn.nowrap
    def parts(self) -> Ints:
        return np.array(self.catalogue.group_of_good)

    @nn.nowrap
    def valuations(self, weights: Floats, value_scale: float) -> TableValuations:
        table, factor = _tabulate(self, weights, self.grid().options[None])
        return TableValuations.of(self.catalogue, table, factor, value_scale)

    @nn.nowrap
    def contenders(
        self,
        mean: Floats,
        sample: Callable[[int], Floats],
        market: Market,
        value_scale: float,
        rng: np.random.Generator,
    ) -> Counts | None:
        """Each bidder's demand under many draws, just below prices that clear one of them."""
        draws, grid = sample(_CONTENDERS), self.grid()
        # Expected values are less spread out than true ones, so prices come from a draw.
        options, costs = self.valuations(draws[:, 0], value_scale).offers(market)
        choice = np.asarray(_demands(self, mean, draws, options, _DISCOUNT * costs))
        demands = grid.gather(options[np.arange(len(options)), choice]).swapaxes(0, 1)
        trimmed = market.trim(demands, rng)
        return trimmed.swapaxes(0, 1) if trimmed.sum() >= _KEPT * demands.sum() else None

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        lots = self.grid().supply.sum(axis=1)
        steps = min(self.grid().supply.max(), _OWN_WEIGHTS + 1)
        blocks = {
            "groups": Block(lots / lots.sum(), log_sd=1.5, spread=0.6, role="money"),
            "kinds": Block(np.ones(self.catalogue.kinds), log_sd=0.8, spread=0.05),
            "quantity": Block(np.ones(steps), log_sd=0.3, spread=0.02),
            "curve": Block(np.r_[2, np.ones(len(_KNEES) - 1), 4, 0.2], log_sd=1.2, spread=0.1),
            "bonus": Block(np.array([0.15]), log_sd=1.0, spread=0.7, role="taste"),
            "coverage": Block(np.ones(2), log_sd=0.7, spread=0.05),
        }
        if lots.max() >= _MANY_LOTS:
            blocks["first_lots"] = Block(np.array([0.2, 1.5 / lots.max()]), log_sd=1.0, spread=0.1)
        return blocks

    @nn.nowrap
    def encode(self, bundles: jax.Array) -> Code:
        goods = self.grid().goods
        return self.encode_groups(jnp.where(goods >= 0, bundles[..., goods], 0))

    @nn.nowrap
    def encode_groups(self, counts: Any) -> Code:
        """Encodes counts [..., groups, kinds]."""
        before = np.arange(len(self.blocks()["quantity"].typical))
        widths = np.where(before < _OWN_WEIGHTS, 1, np.inf)
        steps = (counts[..., None] - before).clip(0, widths).reshape(*counts.shape[:-1], -1)
        return Code(steps, counts.any(axis=-1).astype(steps.dtype))

    def tables(self, code: Code) -> tuple[jax.Array, jax.Array]:
        """The curve at encoded options, [groups, options], and the factor for 0, 1, 2 missed."""
        return self.curve(code).T, self.factor(jnp.arange(3))

    def head(self, code: Code) -> jax.Array:
        missed = (1 - code.covered).sum(axis=-1)
        return self.factor(missed) * (self.weights["groups"] * self.curve(code)).sum(axis=-1)

    def factor(self, missed: jax.Array) -> jax.Array:
        """The multiplier on the groups' values when so many groups are missed."""
        weights = self.weights
        reached = jnp.clip(jnp.array([2, 1]) - missed[..., None], 0, 1)
        coverage = (reached * _normalised(weights["coverage"])).sum(axis=-1)
        return 1 + weights["bonus"][0] * coverage

    def curve(self, code: Code) -> jax.Array:
        """The share of each group's full value that its lots give, [..., groups]."""
        per_step = jnp.outer(self.weights["kinds"], self.weights["quantity"]).ravel() + 1e-12
        full = self.encode_groups(self.grid().supply).steps @ per_step
        capacity, weights = code.steps @ per_step / full, _normalised(self.weights["curve"])
        concave = (_below(capacity[..., None], _KNEES) * (weights[1:-1] / _KNEES)).sum(axis=-1)
        curve = weights[0] * code.covered + concave + weights[-1] * jax.nn.relu(2 * capacity - 1)
        if "first_lots" not in self.weights:
            return curve
        worth, knee = self.weights["first_lots"] + 1e-12
        return (curve + _below(capacity, knee) * (worth / knee)) / (1 + worth)


def _below(capacity: jax.Array, knee: Any) -> jax.Array:
    """As `minimum`, whose gradient allows for ties and is far slower."""
    return jnp.where(capacity < knee, capacity, knee)


def _normalised(weights: jax.Array) -> jax.Array:
    return weights / (weights.sum() + 1e-12)


@compiled(0)
def _tabulate(network: MrvmNetwork, weights: Any, options: Any) -> tuple[jax.Array, jax.Array]:
    code = network.encode_groups(options.swapaxes(0, 1))

    def one(own: jax.Array) -> tuple[jax.Array, Any]:
        variables = network.variables_of(own)
        curve, factor = network.apply(variables, code, method="tables")
        return variables["params"]["groups"][:, None] * curve, factor

    return jax.lax.map(one, weights)


@compiled(0)
def _demands(network: MrvmNetwork, mean: Any, draws: Any, options: Any, costs: Any) -> jax.Array:
    """The options [bidders, draws, groups] bought. The curve varies little, so it is the mean's."""
    code = network.encode_groups(options.swapaxes(0, 1))

    def one(bidder: tuple[jax.Array, ...]) -> jax.Array:
        mean, draws, cost = bidder
        curve: Any = network.apply(network.variables_of(mean), code, method="tables")[0]

        def demand(weights: jax.Array) -> jax.Array:
            variables = network.variables_of(weights)
            factor: Any = network.apply(variables, jnp.arange(3), method="factor")
            return best_choice(variables["params"]["groups"][:, None] * curve, factor, cost)

        return jax.vmap(demand)(draws)

    return jax.lax.map(one, (mean, draws, costs))
