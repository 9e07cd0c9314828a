"""What the unit networks get wrong, and values that give unasked bundles the benefit of the doubt.

A network that cannot fit its reports proposes the same allocation however often it is asked. Here
its relative error is a Gaussian process over bundles. A reported bundle then counts as reported,
its neighbours are corrected in part, and the others may be worth more than they seem.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from scipy.spatial.distance import cdist

from mtica.allocation.compiled import keep_if_large
from mtica.allocation.network_milp import Layers
from mtica.allocation.surface import Surface
from mtica.market import Floats, Reports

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

    @classmethod
    def of(
        cls, reports: Reports, predicted: Floats, distance: Floats, floor: Floats, noise: Floats
    ) -> Self:
        """Errors are relative to the prediction, or to the bidder's `floor` if that is more."""
        errors = reports.mask * (reports.values - predicted) / np.maximum(predicted, floor[:, None])
        corrections = np.zeros_like(errors)
        for bidder, used in enumerate(reports.mask):
            points = reports.bundles[bidder, used] * distance[bidder]
            alike = np.exp(-cdist(points, points, "cityblock")) + _JITTER * np.eye(len(points))
            corrections[bidder, used] = np.linalg.solve(alike, errors[bidder, used])
        # A few reports can always be fitted, so a bidder's own errors count only half.
        own = np.square(errors).sum(axis=1) / reports.mask.sum(axis=1).clip(1)
        deviation = np.sqrt((own + noise**2) / 2)
        offset = np.where(reports.mask, 0, _UNUSED_SLOT)
        fields = reports.bundles, distance, offset, corrections, deviation
        return cls(*(jnp.asarray(field.T) for field in fields))


@struct.dataclass
class OptimisticSurface(Surface):
    """A `UnitSurface`'s values, corrected for their misfit and raised by `optimism` deviations.

    The state is the networks' own, their values [bidders], and the distance to each report
    [slots, bidders]. These values are for choosing queries, and need not be monotone.
    """

    networks: Any
    misfit: Misfit
    optimism: float

    def state(self, bundles: jax.Array) -> Any:
        sums, misfit = self.networks.state(bundles), self.misfit
        apart = (misfit.distance[:, None] * abs(sums.counts[:, None] - misfit.reported)).sum(axis=0)
        return sums, self.networks.value(sums), apart + misfit.offset

    def shift(self, state: Any, good: jax.Array, lots: jax.Array) -> Any:
        sums, value, apart = state
        excess = sums.counts[good] - self.misfit.reported[good]
        further = self.misfit.distance[good] * (abs(excess + lots) - abs(excess))
        value += self.networks.change(sums, good, lots)
        # All reading ends here, so that the sums can change in place.
        value, further, lots = keep_if_large((value, further, lots))
        return self.networks.shift(sums, good, lots), value, apart + further

    def value(self, state: Any) -> jax.Array:
        sums, value, apart = state
        alike = jnp.exp(-apart)
        # The deviation that the nearest report alone would leave.
        deviation = self.misfit.deviation * jnp.sqrt(jax.nn.relu(1 - alike.max(axis=0) ** 2))
        # The bundle may act like a larger one. That matters most where returns rise steeply,
        # and unlike a factor on the value it reaches past a step that was fitted too late.
        growth, ramps = 1 + self.optimism * deviation, self.networks.ramps
        raised = growth * (value - ramps(sums.progress)) + ramps(growth * sums.progress)
        return raised * (1 + (self.misfit.corrections * alike).sum(axis=0))

    def layers(self) -> list[Layers]:
        """The MILP sees the networks alone."""
        return self.networks.layers()
