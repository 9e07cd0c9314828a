"""What the unit networks get wrong, and values that give unasked bundles the benefit of the doubt.

A network that cannot fit its reports proposes the same allocation however often it is asked. Here
its relative error is a Gaussian process over bundles. A reported bundle then counts as reported,
its neighbours are corrected in part, and the others may be worth more than they seem.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from scipy.spatial.distance import cdist

from mtica.learning.hierarchical import HierarchicalEstimate
from mtica.learning.unit_network import UnitSurface, unit_surface, wantedness
from mtica.market import Reports

# The errors of two bundles that differ by one wanted lot have a correlation of exp(-this).
_DISTANCE_PER_LOT = 0.3
# Errors are relative to the prediction, or to this fraction of the bidder's size if that is more.
_SMALLEST_VALUE = 0.05
# Keeps the solve stable where reports differ only in lots of no worth.
_JITTER = 1e-3
_UNUSED_SLOT = 1e3


class Misfit(NamedTuple):
    """Every field ends with a bidder axis.

    Attributes:
        reported: The bundles, [goods, slots, bidders].
        distance: What a lot adds to the distance between two bundles, [goods, bidders].
        offset: Added to the distance to each slot, to put unused ones far away.
        corrections: The Gaussian process's coefficient for each slot, [slots, bidders].
        deviation: Of the relative error far from all reports, [bidders].
    """

    reported: jax.Array
    distance: jax.Array
    offset: jax.Array
    corrections: jax.Array
    deviation: jax.Array


def misfit_of(estimate: HierarchicalEstimate, reports: Reports) -> Misfit:
    worth = unit_surface(estimate.network, estimate.weights).progress.T
    distance = _DISTANCE_PER_LOT * np.asarray(wantedness(worth))
    predicted = estimate.predict(reports.bundles)
    floor = _SMALLEST_VALUE * estimate.unit * estimate.belief.size[:, None]
    errors = reports.mask * (reports.values - predicted) / np.maximum(predicted, floor)
    corrections = np.zeros_like(errors)
    for bidder, used in enumerate(reports.mask):
        points = reports.bundles[bidder, used] * distance[bidder]
        alike = np.exp(-cdist(points, points, "cityblock")) + _JITTER * np.eye(len(points))
        corrections[bidder, used] = np.linalg.solve(alike, errors[bidder, used])
    # A few reports can always be fitted, so a bidder's own errors count only half.
    own = np.square(errors).sum(axis=1) / reports.mask.sum(axis=1).clip(1)
    deviation = np.sqrt((own + estimate.belief.noise**2) / 2)
    offset = np.where(reports.mask, 0, _UNUSED_SLOT)
    fields = reports.bundles, distance, offset, corrections, deviation
    return Misfit(*(jnp.asarray(field.T) for field in fields))


@struct.dataclass
class OptimisticSurface:
    """The networks' values, corrected for their misfit and raised by `optimism` deviations.

    The state is the networks' own, their values [bidders], and the distance to each report
    [slots, bidders]. These values are for choosing queries, and need not be monotone.
    """

    networks: UnitSurface
    misfit: Misfit
    optimism: float

    def sums(self, bundles: jax.Array) -> Any:
        sums, misfit = self.networks.sums(bundles), self.misfit
        apart = (misfit.distance[:, None] * abs(sums.counts[:, None] - misfit.reported)).sum(axis=0)
        return sums, self.networks.value(sums), apart + misfit.offset

    def shift(self, state: Any, good: jax.Array, lots: jax.Array) -> Any:
        sums, value, apart = state
        excess = sums.counts[good] - self.misfit.reported[good]
        further = self.misfit.distance[good] * (abs(excess + lots) - abs(excess))
        value += self.networks.change(sums, good, lots)
        return self.networks.shift(sums, good, lots), value, apart + further

    def value(self, state: Any) -> jax.Array:
        sums, value, apart = state
        alike = jnp.exp(-apart)
        # The doubt that the nearest report alone would leave.
        doubt = self.misfit.deviation * jnp.sqrt(jax.nn.relu(1 - alike.max(axis=0) ** 2))
        # The bundle may act like a larger one. That matters most where returns rise steeply,
        # and unlike a factor on the value it reaches past a step that was fitted too late.
        growth, ramps = 1 + self.optimism * doubt, self.networks.ramps
        hope = growth * (value - ramps(sums.progress)) + ramps(growth * sums.progress)
        return hope * (1 + (self.misfit.corrections * alike).sum(axis=0))

    def change(self, state: Any, good: jax.Array, lots: jax.Array) -> jax.Array:
        return self.value(self.shift(state, good, lots)) - self.value(state)
