"""Random changes to bundles, for compiled searches that only ever evaluate whole bundles.

Bundles here are floats [..., goods, lanes], where a lane is one of several searches side by side.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import keep
from mtica.allocation.rules import Rules
from mtica.market import Market

# Uniform random numbers that one piece uses up.
DICE = 3
# Cumulative chances that a piece is nothing, a lot, some of a good, a good or a group; else all.
_SIZES = 0.3, 0.6, 0.76, 0.89, 0.97
_SHORT_SUM = 64


class Moves(NamedTuple):
    """A market's rules, and each good's part of the catalogue, [goods]."""

    rules: Rules
    part: Any

    @classmethod
    def of(cls, market: Market) -> Self:
        moves = cls(Rules.of(market), market.catalogue.part_of_good)
        return jax.tree.map(lambda leaf: jax.device_put(np.asarray(leaf, np.float32)), moves)

    def permit(self, bundles: jax.Array) -> jax.Array:
        """From [bidders, k, goods, lanes] to [bidders, k, lanes]. Pooled blocks are not checked."""
        rules = self.rules
        broken = bundles > rules.reach[:, None, :, None]
        if rules.minimum is not None:
            alone = jnp.zeros_like(rules.pool).at[rules.pool.astype(int)].add(1) == 1
            block = rules.minimum * alone[rules.pool.astype(int)]
            broken |= (bundles > 0) & (bundles < block[:, None])
        allowed = ~broken.any(axis=2)
        if len(rules.weights):
            used = jnp.einsum("ikgl,rg->ikrl", bundles, rules.weights, precision="highest")
            allowed &= (used <= rules.most[:, None, :, None]).all(axis=2)
        return keep(allowed)

    def piece(self, bundles: jax.Array, dice: jax.Array) -> jax.Array:
        """Random pieces [n, k, goods, lanes] of bundles [n, goods, lanes], by dice [DICE, n, k]."""
        which, size, share = dice[..., None, None]
        held, part = (bundles > 0).astype(jnp.float32), self.part[:, None]
        if len(part) <= _SHORT_SUM:  # A small product is several times as fast as a running sum.
            rank = keep(jnp.einsum("gh,nhl->ngl", np.tri(len(part), dtype=np.float32), held))
        else:
            rank = keep(held.cumsum(axis=1))
        chosen = keep(jnp.floor(which * rank[:, None, -1:]) + 1) == keep(rank * held)[:, None]
        beside = keep((chosen * part).sum(axis=2, keepdims=True)) == part
        nothing, one, some, good, group = (size < limit for limit in _SIZES)
        fraction = jnp.where(some | (~good & (share < 0.5)), jnp.where(one, 1e-6, 1 - share), 1)
        # The fractions of the chosen good, of the rest of its group, and of all other goods.
        own, near, far = keep([jnp.where(no, 0, fraction) for no in (nothing, good, group)])
        fraction = jnp.where(chosen, own, jnp.where(beside, near, far))
        return keep(jnp.ceil(fraction * bundles[:, None]))

    def nearby(self, bundles: jax.Array, known: jax.Array, dice: jax.Array) -> jax.Array:
        """Bundles [bidders, k, goods, lanes] that each bidder might take in place of its own.

        The first is the empty bundle or one of the `known` [bidders, slots, goods], which may lie
        far away. A bundle that is not permitted is left as it was. Dice are [2, DICE, bidders, k].
        """
        own, room = bundles[:, None], (self.rules.reach[..., None] - bundles).clip(0)
        changed = own - self.piece(bundles, dice[0]) + self.piece(room, dice[1])
        slot = (dice[0, 0, :, 0] * (known.any(axis=2).sum(axis=1) + 1)).astype(int)
        far = known.at[np.arange(len(known)), slot].get(mode="fill", fill_value=0)
        first = (np.arange(dice.shape[-1]) == 0)[:, None, None]
        changed = keep(jnp.where(first, far[:, None, :, None], changed))
        return keep(jnp.where(self.permit(changed)[:, :, None], changed, own))
