"""The learner of `mtica`: fit all bidders together, then find each one's posterior."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from pydantic import InstanceOf, PositiveInt

from mtica.errors import InputError
from mtica.learning.belief import Belief, believe
from mtica.learning.catalogue_network import CatalogueNetwork
from mtica.learning.group_network import GroupNetwork
from mtica.learning.pooling import Data, pool
from mtica.learning.prior import Prior
from mtica.learning.unit_network import UnitNetwork
from mtica.market import Floats, History, Ints, Market
from mtica.settings import settings


def network_for(market: Market) -> CatalogueNetwork:
    return (GroupNetwork if GroupNetwork.suits(market) else UnitNetwork)(market.catalogue)


@dataclass(frozen=True, eq=False)
class HierarchicalEstimate:
    """A belief about each bidder's weights, with money counted in multiples of `unit`.

    Attributes:
        weights: The belief's mean, [bidders, weights].
        centre: Of the joint fit, [weights].
    """

    network: CatalogueNetwork
    belief: Belief
    weights: Floats
    centre: Floats
    unit: float

    @jax.enable_x64(True)
    def predict(self, bundles: Ints) -> Floats:
        chex.assert_shape(bundles, (len(self.weights), None, self.network.catalogue.goods))
        return self.unit * np.asarray(_predict(self.network, self.weights, bundles))


@settings
class HierarchicalLearner:
    """Monotone networks built from the catalogue, with a posterior for every bidder.

    Attributes:
        steps: Evaluations of the loss in the joint fit.
        share: If false, each bidder is fitted alone.
        prior: Learnt from simulated bidders on the same catalogue.
    """

    steps: PositiveInt = 50
    share: bool = True
    prior: InstanceOf[Prior] | None = None

    # Reports pin some directions a million times more tightly than others: too much for float32.
    @jax.enable_x64(True)
    def __call__(self, market: Market, history: History, key: jax.Array) -> HierarchicalEstimate:
        reports = history.reports
        network = network_for(market) if self.prior is None else self.prior.network
        if network.catalogue != market.catalogue:
            raise InputError("the prior was learnt on another catalogue than this auction's")
        if isinstance(network, GroupNetwork) and not GroupNetwork.suits(market):
            raise InputError("the prior was learnt on a smaller market, or one with fewer limits")
        unit = float(reports.values.max()) or 1.0
        layout = network.layout() if self.prior is None else self.prior.layout()
        classes = None if self.prior is None else self.prior.classes(unit)
        # Rounding hides the last bits, which depend on the unit of money and could tip a choice.
        values = (reports.values / unit).astype(np.float32).astype(np.float64)
        data = _data(network, reports.bundles, values, reports.mask)

        def fit(data: Data) -> tuple[Belief, jax.Array]:
            population = pool(network, layout, data, self.steps)
            return believe(network, layout, population, data, classes), population.centre[None]

        if self.share:
            belief, centres = jax.device_get(fit(data))
        else:
            alone = jax.tree.map(lambda leaf: np.asarray(leaf)[:, None], data)
            fits = [fit(jax.tree.map(lambda x, i=i: x[i], alone)) for i in range(market.bidders)]
            belief, centres = jax.tree.map(lambda *leaves: np.concatenate(leaves), *fits)
        return HierarchicalEstimate(network, belief, belief.mean(), centres.mean(axis=0), unit)


@partial(jax.jit, static_argnums=0)
def _data(network: CatalogueNetwork, bundles: Any, values: Any, mask: Any) -> Data:
    codes = jax.lax.map(network.encode, bundles)
    typical = network.value(jnp.asarray(network.layout().typical), codes)
    size = values.sum(axis=1) / jnp.maximum(typical.sum(axis=1), 1e-12)
    # A bidder that has reported only zeros, or nothing, is taken to be as small as the smallest.
    return Data(codes, values, mask, jnp.where(size > 0, size, size.min(where=size > 0, initial=1)))


@partial(jax.jit, static_argnums=0)
def _predict(network: CatalogueNetwork, weights: Any, bundles: Any) -> jax.Array:
    def one(bidder: tuple[jax.Array, jax.Array]) -> Any:
        return network.apply(network.variables_of(bidder[0]), bidder[1])

    return jax.lax.map(one, (weights, bundles))
