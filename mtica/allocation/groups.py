"""Allocation and demand under group networks, whose values can be tabulated."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.tables import TableProblem
from mtica.learning.group_network import GroupNetwork
from mtica.market import Counts, Floats


def table_problem(network: GroupNetwork, weights: Floats, caps: Counts) -> TableProblem:
    """The problem for the bidders' weights [bidders, weights] and limits [bidders, goods]."""
    table, factor = jax.device_get(_tabulate(network, weights, caps))
    options, goods = network.options(), network.goods_of_group()
    by_group = np.broadcast_to(options, (len(goods), *options.shape))
    return TableProblem(table, factor, by_group, goods, network.catalogue.supply)


def _permitted(network: GroupNetwork, caps: jax.Array) -> jax.Array:
    """Which options one bidder may take, [groups, options]."""
    return (jnp.append(caps, 0)[network.goods_of_group()][:, None] >= network.options()).all(-1)


@partial(jax.jit, static_argnums=0)
def _tabulate(network: GroupNetwork, weights: Any, caps: Any) -> tuple[jax.Array, jax.Array]:
    def one(bidder: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, Any]:
        variables = network.variables_of(bidder[0])
        curve, factor = network.apply(variables, method="tables")
        table = variables["params"]["groups"][:, None] * curve
        return jnp.where(_permitted(network, bidder[1]), table, -jnp.inf), factor

    return jax.lax.map(one, (weights, caps))


@partial(jax.jit, static_argnums=0)
def demands(network: GroupNetwork, mean: Any, draws: Any, caps: Any, prices: Any) -> jax.Array:
    """What each bidder would buy under each draw of its weights, [bidders, draws, goods].

    Args:
        network: The bidders' network.
        mean: [bidders, weights]. The curve varies little, so it is taken from these.
        draws: [bidders, draws, weights].
        caps: [bidders, goods].
        prices: Per lot, [goods].
    """
    options, catalogue = network.options(), network.catalogue
    costs = jnp.append(prices, 0)[network.goods_of_group()] @ options.T
    missed = jnp.arange(3)

    def bidder_demands(bidder: tuple[jax.Array, ...]) -> jax.Array:
        mean, draws, caps = bidder
        curve: Any = network.apply(network.variables_of(mean), method="tables")[0]
        cost = jnp.where(_permitted(network, caps), costs, 1e9)[:, 1:]

        def demand(weights: jax.Array) -> jax.Array:
            variables = network.variables_of(weights)
            factor: Any = network.apply(variables, missed, method="factor")
            worth = jnp.outer(factor, variables["params"]["groups"])[..., None]
            surplus = (worth * curve[:, 1:] - cost).max(axis=-1)
            # To keep its factor a bidder may skip no group, only the worst one, or any.
            worst = surplus == surplus.min(axis=1, keepdims=True)
            skipped = (surplus < 0) & (missed[:, None] + worst >= 2)
            level = jnp.where(skipped, 0, surplus).sum(axis=1).argmax()
            choice = 1 + (worth[level] * curve[:, 1:] - cost).argmax(axis=-1)
            counts = jnp.asarray(options)[jnp.where(skipped[level], 0, choice)]
            return counts[np.array(catalogue.group_of_good), np.array(catalogue.kind_of_good)]

        return jnp.minimum(jax.vmap(demand)(draws), caps)

    return jax.lax.map(bidder_demands, (mean, draws, caps))
