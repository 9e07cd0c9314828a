"""The network for a catalogue of groups that each hold lots of a few kinds."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mtica.learning.catalogue_network import Block, CatalogueNetwork
from mtica.market import Ints, Market

# The fractions of a group's capacity at which the curve may bend.
_KNEES = np.array([1, 2, 3, 4, 6, 8], np.float32) / 8
# Each of the first lots of a good has a weight of its own; the later ones share one.
_OWN_WEIGHTS = 4
# Allocation tabulates every bidder's value of every choice of lots within a group.
_MAX_TABLE = 20_000_000


class Code(NamedTuple):
    """Which lots are held, [..., groups, kinds, steps]; and whether any is, [..., groups]."""

    steps: jax.Array
    covered: jax.Array


class GroupNetwork(CatalogueNetwork):
    """v(x) = (1 + bonus · coverage(x)) · Σ_r groups_r · curve(capacity(x_r)).

    Capacity weighs a group's lots by kind and by quantity. The curve is a sum of bounded ReLUs
    of it, from 0 to 1. Coverage rises when at most one group is missed, and again when none is.
    """

    @staticmethod
    def suits(market: Market) -> bool:
        """Whether group and kind identify each good, and the allocation can be tabulated."""
        catalogue = market.catalogue
        cells = set(zip(catalogue.group_of_good, catalogue.kind_of_good, strict=True))
        if catalogue.groups < 2 or len(cells) < catalogue.goods:
            return False
        if (market.max_lots < market.caps.sum(axis=1)).any():
            return False
        options = np.log(GroupNetwork(catalogue).supply().max(axis=0) + 1).sum()
        return options + np.log(market.bidders * catalogue.groups) <= np.log(_MAX_TABLE)

    @nn.nowrap
    def goods_of_group(self) -> Ints:
        """[groups, kinds], with -1 where a group lacks a kind."""
        catalogue = self.catalogue
        goods = np.full((catalogue.groups, catalogue.kinds), -1)
        goods[catalogue.group_of_good, catalogue.kind_of_good] = np.arange(catalogue.goods)
        return goods

    @nn.nowrap
    def supply(self) -> Ints:
        """[groups, kinds]."""
        return np.append(self.catalogue.supply, 0)[self.goods_of_group()]

    @nn.nowrap
    def options(self) -> Ints:
        """Every choice of lots within a group, [options, kinds], the empty one first."""
        sizes = self.supply().max(axis=0) + 1
        return np.indices(sizes).reshape(len(sizes), -1).T

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        lots = self.supply().sum(axis=1)
        steps = min(self.supply().max(), _OWN_WEIGHTS + 1)
        return {
            "groups": Block(lots / lots.sum(), doubt=1.5, spread=0.6, role="money"),
            "kinds": Block(np.ones(self.catalogue.kinds), doubt=0.8, spread=0.05),
            "quantity": Block(np.ones(steps), doubt=0.3, spread=0.02),
            "curve": Block(np.r_[2, np.ones(len(_KNEES) - 1), 4, 0.2], doubt=1.2, spread=0.1),
            "bonus": Block(np.array([0.15]), doubt=1.0, spread=0.7, role="taste"),
            "coverage": Block(np.ones(2), doubt=0.7, spread=0.05),
        }

    @nn.nowrap
    def encode(self, bundles: jax.Array) -> Code:
        goods = self.goods_of_group()
        return self.encode_groups(jnp.where(goods >= 0, bundles[..., goods], 0))

    @nn.nowrap
    def encode_groups(self, counts: jax.Array) -> Code:
        """Encodes counts [..., groups, kinds]."""
        before = np.arange(len(self.blocks()["quantity"].typical))
        widths = np.where(before < _OWN_WEIGHTS, 1, np.inf)
        steps = jnp.clip(counts[..., None] - before, 0, widths)
        return Code(steps, jnp.minimum(counts.sum(axis=-1), 1.0))

    def tables(self) -> tuple[jax.Array, jax.Array]:
        """The curve at every option, [groups, options], and the factor for 0, 1, 2 missed."""
        # The barrier stops the compiler from slowly evaluating a large table's code itself.
        counts = jax.lax.optimization_barrier(jnp.asarray(self.options()[:, None]))
        return self.curve(self.encode_groups(counts)).T, self.factor(jnp.arange(3))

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
        per_step = jnp.outer(self.weights["kinds"], self.weights["quantity"]) + 1e-12
        full = (self.encode_groups(jnp.asarray(self.supply())).steps * per_step).sum(axis=(-2, -1))
        capacity = (code.steps * per_step).sum(axis=(-2, -1)) / full
        weights = _normalised(self.weights["curve"])
        concave = (jnp.minimum(capacity[..., None] / _KNEES, 1) * weights[1:-1]).sum(axis=-1)
        return weights[0] * code.covered + concave + weights[-1] * jax.nn.relu(2 * capacity - 1)


def _normalised(weights: jax.Array) -> jax.Array:
    return weights / (weights.sum() + 1e-12)
