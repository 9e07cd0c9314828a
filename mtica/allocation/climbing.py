"""Many quick searches for demands at once, for loops in which annealing would be too slow."""

import jax
import jax.numpy as jnp

from mtica.allocation.compiled import compiled
from mtica.allocation.rules import Rules
from mtica.allocation.surface import Surface, values_on

MOVES = 4


@compiled()
def climb(
    surface: Surface, rules: Rules, bundles: jax.Array, prices: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Makes the most profitable change to one good, a few times, and keeps to the rules.

    Args:
        surface: The values.
        rules: Of a market whose identical lots are one good.
        bundles: Permitted starts, [bidders, k, goods].
        prices: On the surface's scale; they broadcast to the bundles.

    Returns:
        Bundles that are at least as profitable, and their values [bidders, k].
    """
    goods = bundles.shape[-1]
    minimum = 1 if rules.minimum is None else rules.minimum

    def move(bundle: jax.Array, price: jax.Array) -> jax.Array:
        more = jnp.maximum(bundle + 1, minimum) - bundle
        fewer = jnp.where(bundle > minimum, -1, -bundle)
        slack = rules.most - bundle @ rules.weights.T
        fits = (more[:, None] * rules.weights <= slack[..., None]).all(axis=1)
        steps = jnp.hstack([more * (fits & (bundle + more <= rules.reach)), fewer])
        good = jnp.tile(jnp.arange(goods), 2)
        changes = jax.vmap(surface.change, (None, 0, 1), 1)(surface.state(bundle), good, steps)
        gains = changes - steps * jnp.tile(price, 2)
        chosen = steps * jax.nn.one_hot(gains.argmax(axis=1), 2 * goods) * (gains > 0)
        return bundle + chosen[:, :goods] + chosen[:, goods:]

    prices, moved = jnp.broadcast_to(prices, bundles.shape), jax.vmap(move, 1, 1)
    bundles = jax.lax.fori_loop(0, MOVES, lambda _, each: moved(each, prices), bundles * 1.0)
    return bundles, values_on(surface, bundles)
