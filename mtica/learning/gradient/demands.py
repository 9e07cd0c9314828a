"""Trains one MVNN per bidder on demands and values alike, as ML-CCA and MLHCA do."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from mtica.allocation.climbing import climb
from mtica.allocation.compiled import compiled
from mtica.allocation.rules import Rules
from mtica.allocation.search import SurfaceValuations
from mtica.allocation.surface import Surface, values_on
from mtica.learning.base import FitInfo
from mtica.learning.gradient.learners import DemandLearner, NetworkEstimate
from mtica.learning.gradient.mvnn import MVNN, Variables
from mtica.market import History, Market

# Answers are padded to a multiple of this, so that few shapes are compiled.
_SLOTS = 50
# Steps between two searches for the networks' own demands.
_REFRESH = 20
# A bias learns as fast as a weight of a unit with so many inputs.
_BIAS_INPUTS = 16
# Errors in values count squared up to this fraction of the largest bid, and absolutely beyond it.
_HUBER = 0.05


class _Answers(NamedTuple):
    """Each field is [bidders, slots, ...], and money is relative to its bidder's largest bid."""

    bundles: Any
    amounts: Any
    mask: Any


def fit(
    learner: DemandLearner, market: Market, history: History, key: jax.Array
) -> NetworkEstimate:
    reports = history.reports.padded(_padded(history.reports.mask.sum(axis=1).max()))
    demands = history.demands.padded(_padded(history.demands.mask.shape[1]))
    costs = (demands.prices * demands.bundles).sum(axis=-1)
    largest = np.hstack([reports.values, costs]).max(axis=1, initial=0)
    value_scale, unit = float(largest.max()) or 1.0, np.where(largest > 0, largest, np.inf)
    surface, errors = _train(
        learner.network,
        key,
        _Answers(reports.bundles, reports.values / unit[:, None], reports.mask),
        _Answers(demands.bundles, demands.prices / unit[:, None, None], demands.mask),
        Rules.of(market),
        market.catalogue.supply,
        largest / value_scale,
        learner.steps,
        learner.learning_rate,
        learner.optimism,
        learner.anchor,
    )
    info = FitInfo(bool((np.asarray(errors) <= learner.tolerance).all()), learner.steps)
    return NetworkEstimate(SurfaceValuations(surface, value_scale), info)


def _padded(used: int) -> int:
    return used + -used % _SLOTS


@compiled(0)
def _train(
    network: MVNN,
    key: jax.Array,
    reports: _Answers,
    demands: _Answers,
    rules: Rules,
    supply: jax.Array,
    scale: jax.Array,
    steps: int,
    learning_rate: float,
    optimism: float,
    anchor: float,
) -> tuple[Surface, jax.Array]:
    """The networks times `scale` [bidders], and each one's error."""
    import optax  # Slow to import, and a stored program does not need it.

    chex.assert_equal_shape([demands.bundles, demands.amounts])
    (bidders, slots), prices = demands.mask.shape, demands.amounts
    surface = partial(network.surface, supply=supply, scale=jnp.ones(bidders))
    stacked = jax.vmap(network.init, (0, None))(jax.random.split(key, bidders), supply * 1.0)
    start = jax.tree.map(lambda leaf: leaf[0], stacked) | {"params": stacked["params"]}
    optimiser = optax.scale_by_adam()
    inputs = traverse_util.path_aware_map(
        lambda path, leaf: leaf.shape[-2] if "kernel" in str(path[-1]) else _BIAS_INPUTS, start
    )

    def pool(rivals: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The bundles that a demand must beat, demands first, and their cost at each price."""
        bundles = jnp.hstack([demands.bundles, rivals, reports.bundles])
        return bundles, bundles @ prices.mT

    def lopsided(excess: jax.Array) -> jax.Array:
        return optax.huber_loss(excess, delta=_HUBER) / _HUBER * (1 - optimism * jnp.sign(excess))

    def errors(variables: Variables, bundles: jax.Array, costs: jax.Array, miss: Any) -> jax.Array:
        values = values_on(surface(variables), bundles)
        error = _mean(miss(values[:, 2 * slots :] - reports.amounts), reports.mask)
        if not slots:
            return error
        forgone = (values[..., None] - costs).max(axis=1)
        earned = values[:, :slots] - (prices * demands.bundles).sum(axis=-1)
        return error + _mean(jax.nn.relu(forgone) - earned, demands.mask)

    def loss(variables: Variables, bundles: jax.Array, costs: jax.Array) -> jax.Array:
        moved = variables["params"]["kernel_1"] - start["params"]["kernel_1"]
        return errors(variables, bundles, costs, lopsided).sum() + anchor * jnp.square(moved).sum()

    def refreshed(variables: Variables, rivals: jax.Array, turn: jax.Array) -> jax.Array:
        """Climbs from the best bundle known, less a few goods in every other search."""
        bundles, costs = pool(rivals)
        best = (values_on(surface(variables), bundles)[..., None] - costs).argmax(axis=1)
        begun = jnp.take_along_axis(bundles, best[..., None], 1)
        dropped = jax.random.bernoulli(jax.random.fold_in(key, turn), 0.25, begun.shape[1:])
        kicked = (jnp.arange(slots) + turn) % 2 == 1
        return climb(surface(variables), rules, begun * ~(dropped & kicked[:, None]), prices)[0]

    def stretch(turn: jax.Array, carry: tuple[Variables, Any, jax.Array]) -> tuple[Any, ...]:
        variables, state, rivals = carry
        rivals = refreshed(variables, rivals, turn) if slots else rivals
        known = pool(rivals)

        def step(number: jax.Array, carry: tuple[Variables, Any]) -> tuple[Variables, Any]:
            variables, state = carry
            updates, state = optimiser.update(jax.grad(loss)(variables, *known), state)
            updates = jax.tree.map(jnp.divide, updates, inputs)
            rate = learning_rate * (1 + jnp.cos(jnp.pi * number / steps)) / 2
            return network.project(optax.tree.add_scale(variables, -rate, updates)), state

        span = turn * _REFRESH, jnp.minimum((turn + 1) * _REFRESH, steps)
        return *jax.lax.fori_loop(*span, step, (variables, state)), rivals

    carry = network.project(start), optimiser.init(start), demands.bundles * 1.0
    fitted, _, rivals = jax.lax.fori_loop(0, -(-steps // _REFRESH), stretch, carry)
    left = errors(fitted, *pool(rivals), jnp.abs) * (scale > 0)
    return network.surface(fitted, supply, scale), left


def _mean(errors: jax.Array, mask: jax.Array) -> jax.Array:
    return (errors * mask).sum(axis=1) / jnp.maximum(mask.sum(axis=1), 1)
