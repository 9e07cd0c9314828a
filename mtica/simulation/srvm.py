"""The single-region value model of SATS: 29 lots in three bands."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.settings import settings
from mtica.simulation.java_random import Stream
from mtica.simulation.sats import Backend, ListedSatsModel, SatsSimulator

_LOTS = (6, 14, 9)
# Past so many lots of a band, more add only their logarithm.
_THRESHOLDS = np.array([4, 2, 2])
_MEANS = {
    "small": (0, 0, 8),
    "high_frequency": (0, 70, 15),
    "secondary": (200, 70, 15),
    "primary": (300, 70, 15),
}


@settings
class Srvm(SatsSimulator):
    """SRVM instances by seed.

    Attributes:
        small: Bidders that value only the last band.
        high_frequency: Bidders that value the last two.
        secondary: Bidders that value all three.
        primary: Likewise, with more value and more synergy in the first.
        backend: "pysats" takes the values from the real SATS.
    """

    bidder_types: ClassVar = tuple(_MEANS)
    model_name: ClassVar = "SRVM"

    small: int = 2
    high_frequency: int = 1
    secondary: int = 2
    primary: int = 2
    backend: Backend = "native"

    def native(self, seed: int) -> "SrvmModel":
        master = Stream(seed)
        master.child()
        drawn = [_draw_bidder(name, master) for name in self.type_of_bidder]
        band_values, bonus = map(np.array, zip(*drawn, strict=True))
        market = Market.open(Catalogue.of_goods(_LOTS, kinds=range(len(_LOTS))), self.bidders)
        return SrvmModel(self, market, band_values, bonus)


@dataclass(frozen=True, eq=False)
class SrvmModel(ListedSatsModel):
    """One SRVM instance.

    Attributes:
        band_values: The value of a number of one band's lots, [bidders, bands, lots + 1].
        bonus: The factor on a bundle with lots in several bands, [bidders].
    """

    band_values: Floats
    bonus: Floats

    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        bundles = self.market.catalogue.count(indicators)
        by_band = self.band_values[bidders[:, None, None], np.arange(len(_LOTS)), bundles]
        several = np.count_nonzero(bundles, axis=-1) > 1
        return np.where(several, self.bonus[bidders, None], 1) * by_band.sum(axis=-1)

    def _table(self, bidder: int) -> tuple[Ints, Floats]:
        counts = np.indices([lots + 1 for lots in _LOTS])
        every = self.market.catalogue.indicate(counts.reshape(len(_LOTS), -1).T)
        values = self._values(np.array([bidder]), every[None])
        return np.arange(len(_LOTS)), values.reshape(counts.shape[1:])


def _draw_bidder(name: str, master: Stream) -> tuple[Floats, float]:
    _, strengths, bases, synergies, bonuses = (master.child() for _ in range(5))
    strength = strengths.uniform(0.75, 1.25)
    base = np.array([mean * strength * bases.uniform(0.75, 1.25) for mean in _MEANS[name]])
    lowest = 3.75 if name == "primary" else 1.75, 1.75, 1.75
    synergy = np.array([synergies.uniform(low, low + 0.5) for low in lowest])

    counts = np.arange(max(_LOTS) + 1)
    within = np.minimum(counts, _THRESHOLDS[:, None])
    # SATS rounds both up: the fraction to five decimals, the logarithm to five digits.
    fraction = np.ceil(1e5 * (within - 1).clip(min=0) / within.clip(min=1)) / 1e5
    logarithm = np.log(counts - within + 1)
    scale = np.where(logarithm < 1, 1e5, 1e4)
    lots = within + fraction * synergy[:, None] + np.ceil(logarithm * scale) / scale
    return base[:, None] * lots, bonuses.uniform(1, 1.2)
