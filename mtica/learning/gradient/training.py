"""Trains one network per bidder, all in one compiled loop (equation 3 of Maruo and Kashima)."""

from functools import partial
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from mtica.allocation.compiled import compiled
from mtica.allocation.search import SurfaceValuations
from mtica.allocation.surface import Surface
from mtica.learning.base import FitInfo
from mtica.learning.gradient.learners import NetworkEstimate, NetworkLearner
from mtica.learning.gradient.mvnn import Variables
from mtica.learning.opaque import OpaqueSurface
from mtica.learning.sharing import frobenius_penalty
from mtica.market import History, Market


def fit(
    learner: NetworkLearner, market: Market, history: History, key: jax.Array
) -> NetworkEstimate:
    reports = history.reports
    # Each network learns values relative to its own bidder's largest report.
    largest = reports.values.max(axis=1)
    value_scale = float(largest.max()) or 1.0
    targets = reports.values / np.where(largest > 0, largest, 1)[:, None]
    supply = market.catalogue.supply
    scale = largest / value_scale
    surface, errors = train(learner, key, reports.bundles, targets, reports.mask, supply, scale)
    info = FitInfo(bool((np.asarray(errors) <= learner.tolerance**2).all()), learner.steps)
    return NetworkEstimate(SurfaceValuations(surface, value_scale), info)


def coupled(learner: NetworkLearner, params: Variables) -> list[jax.Array]:
    """The weight matrices under the penalty."""
    flat = traverse_util.flatten_dict(params, sep="/")
    # Sorting by length first puts layer 10 after layer 9.
    names = sorted((name for name in flat if "kernel" in name), key=lambda n: (len(n), n))
    half = len(names) // 2
    chosen = {"none": [], "front": names[:half], "rear": names[max(half - 1, 0) :]}
    return [flat[name] for name in chosen.get(learner.shared_layers, names)]


@compiled(0)
def train(
    learner: NetworkLearner,
    key: jax.Array,
    bundles: jax.Array,
    targets: jax.Array,
    mask: jax.Array,
    supply: jax.Array,
    scale: jax.Array,
) -> tuple[Surface, jax.Array]:
    """Networks fitted to `targets` [bidders, slots] times `scale`, and each one's squared error."""
    import optax  # Slow to import, and a stored program does not need it.

    chex.assert_shape([targets, mask], bundles.shape[:2])
    network, shares = learner.network, bundles / supply
    membership = mask.any(axis=1).astype(float)
    weights = mask / jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
    project = getattr(network, "project", lambda variables: variables)

    # Only the collection `params` has a bidder axis; any other is common to all bidders.
    stacked = jax.vmap(network.init, (0, None))(jax.random.split(key, len(mask)), shares[0, 0])
    start = jax.tree.map(lambda leaf: leaf[0], stacked) | {"params": stacked["params"]}

    def squared_errors(variables: Variables) -> jax.Array:
        def forward(params: Variables, bundle: jax.Array) -> Any:
            return network.apply(variables | {"params": params}, bundle)

        predictions = jax.vmap(jax.vmap(forward, (None, 0)))(variables["params"], shares)
        chex.assert_equal_shape([predictions, targets])
        return weights * jnp.square(predictions - targets)

    def loss(variables: Variables) -> jax.Array:
        error, shared = squared_errors(variables).sum(), coupled(learner, variables["params"])
        return error + learner.sharing * sum(frobenius_penalty(w, membership) for w in shared)

    optimiser = optax.chain(
        optax.add_decayed_weights(2 * learner.l2),
        optax.adam(optax.cosine_decay_schedule(learner.learning_rate, learner.steps)),
    )

    def step(_: int, carry: tuple[Variables, Any]) -> tuple[Variables, Any]:
        variables, state = carry
        updates, state = optimiser.update(jax.grad(loss)(variables), state, variables)
        return project(optax.apply_updates(variables, updates)), state

    fitted, _ = jax.lax.fori_loop(0, learner.steps, step, (project(start), optimiser.init(start)))
    surface = getattr(network, "surface", partial(OpaqueSurface, network))
    return surface(fitted, supply, scale), squared_errors(fitted).sum(axis=1)
