"""A prior: classes of bidders, found by clustering the weights of simulated ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mtica.market import Floats

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    from mtica.learning.bayes.belief import LearntClasses
    from mtica.learning.families.base import CatalogueNetwork, Layout

# The prior's mix of classes counts as much as this many real bidders.
_STRENGTH = 10


@dataclass(frozen=True, eq=False)
class Prior:
    """What simulated bidders say about real ones, for one network.

    Attributes:
        network: Whose weights it describes.
        centres: The joint fit's centre in each simulated auction, [auctions, weights].
        share: With `mean` and `deviation`, each weight's mixture in each class, in the bidders'
            own money, [classes, parts, weights].
        frequency: Of each class, [classes].
    """

    network: "CatalogueNetwork"
    centres: Floats
    share: Floats
    mean: Floats
    deviation: Floats
    frequency: Floats

    def layout(self) -> "Layout":
        """The network's layout, with the common weights expected where the simulations had them."""
        layout, logs = self.network.layout(), np.log(self.centres)
        return layout._replace(
            typical=np.where(layout.common, np.exp(logs.mean(axis=0)), layout.typical),
            log_sd=np.where(layout.common, np.hypot(logs.std(axis=0), 0.1), layout.log_sd),
        )

    def classes(self, value_scale: float) -> "LearntClasses":
        """The classes, with money counted in multiples of `value_scale`."""
        from mtica.learning.bayes.belief import LearntClasses
        from mtica.learning.bayes.propagation import Mixture

        scale = np.where(self.network.layout().money, value_scale, 1)
        weights = Mixture(self.share, self.mean / scale, self.deviation / scale)
        return LearntClasses(weights, _STRENGTH * self.frequency)
