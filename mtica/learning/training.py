"""Trains one network per bidder, all in one compiled loop (equation 3 of Maruo and Kashima)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import traverse_util
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from mtica.learning.mvnn import MVNN, Variables
from mtica.learning.sharing import frobenius_penalty
from mtica.learning.surfaces import OpaqueSurface, Surface
from mtica.market import Floats, History, Ints, Market
from mtica.settings import settings


@dataclass(frozen=True, eq=False)
class NetworkEstimate:
    """The fitted networks, and the amount of money that their output of 1 stands for."""

    surface: Surface
    unit: float

    def predict(self, bundles: Ints) -> Floats:
        chex.assert_rank(bundles, 3)
        return self.unit * np.asarray(_predict(self.surface, bundles), np.float64)


@jax.jit
def _predict(surface: Surface, bundles: jax.Array) -> jax.Array:
    return jax.vmap(lambda each: surface.value(surface.sums(each)), 1, 1)(bundles)


@settings
class NetworkLearner:
    """Fits a fresh network per bidder by full-batch Adam on the mean squared error.

    Attributes:
        network: Any Flax module from shares of the supply [goods] to a scalar. If it has
            `project(variables)`, that is applied after every step.
        shared_layers: Of the K layers, `front` couples 1 to K // 2 and `rear` K // 2 to K.
        sharing: λ, the weight of the Frobenius penalty on those layers.
        steps: Passes over the reports.
        learning_rate: At the start; it decays along a cosine.
        l2: The weight of the squared norm of the parameters.
    """

    network: nn.Module = MVNN()
    shared_layers: Literal["none", "front", "rear", "all"] = "none"
    sharing: NonNegativeFloat = 1e-10
    steps: PositiveInt = 271
    learning_rate: PositiveFloat = 2.03e-3
    l2: NonNegativeFloat = 4.2e-8

    def __call__(self, market: Market, history: History, key: jax.Array) -> NetworkEstimate:
        reports = history.reports
        # Each network learns values relative to its own bidder's largest report.
        largest = reports.values.max(axis=1)
        unit = float(largest.max()) or 1.0
        targets = reports.values / np.where(largest > 0, largest, 1)[:, None]
        supply = market.catalogue.supply
        surface = train(self, key, reports.bundles, targets, reports.mask, supply, largest / unit)
        return NetworkEstimate(surface, unit)

    def coupled(self, params: Variables) -> list[jax.Array]:
        """The weight matrices under the penalty."""
        flat = traverse_util.flatten_dict(params, sep="/")
        # Sorting by length first puts layer 10 after layer 9.
        names = sorted((name for name in flat if "kernel" in name), key=lambda n: (len(n), n))
        half = len(names) // 2
        chosen = {"none": [], "front": names[:half], "rear": names[max(half - 1, 0) :]}
        return [flat[name] for name in chosen.get(self.shared_layers, names)]


@partial(jax.jit, static_argnums=0)
def train(
    learner: NetworkLearner,
    key: jax.Array,
    bundles: jax.Array,
    targets: jax.Array,
    mask: jax.Array,
    supply: jax.Array,
    scale: jax.Array,
) -> Surface:
    """Fits `targets` [bidders, queries], then multiplies each network by its `scale`."""
    chex.assert_shape([targets, mask], bundles.shape[:2])
    network, shares = learner.network, bundles / supply
    membership = mask.any(axis=1).astype(float)
    weights = mask / jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
    project = getattr(network, "project", lambda variables: variables)

    # Only the collection `params` has a bidder axis; any other is common to all bidders.
    stacked = jax.vmap(network.init, (0, None))(jax.random.split(key, len(mask)), shares[0, 0])
    start = jax.tree.map(lambda leaf: leaf[0], stacked) | {"params": stacked["params"]}

    def loss(variables: Variables) -> jax.Array:
        def forward(params: Variables, bundle: jax.Array) -> Any:
            return network.apply(variables | {"params": params}, bundle)

        params = variables["params"]
        predictions = jax.vmap(jax.vmap(forward, (None, 0)))(params, shares)
        chex.assert_equal_shape([predictions, targets])
        penalty = sum(frobenius_penalty(layer, membership) for layer in learner.coupled(params))
        return (weights * jnp.square(predictions - targets)).sum() + learner.sharing * penalty

    optimiser = optax.chain(
        optax.add_decayed_weights(2 * learner.l2),
        optax.adam(optax.cosine_decay_schedule(learner.learning_rate, learner.steps)),
    )

    def step(_: int, carry: tuple[Variables, Any]) -> tuple[Variables, Any]:
        variables, state = carry
        updates, state = optimiser.update(jax.grad(loss)(variables), state, variables)
        return project(optax.apply_updates(variables, updates)), state

    fitted, _ = jax.lax.fori_loop(0, learner.steps, step, (project(start), optimiser.init(start)))
    if isinstance(network, MVNN):
        return network.surface(fitted, supply, scale)
    return OpaqueSurface(network, fitted, supply, scale)
