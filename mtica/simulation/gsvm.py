"""The global synergy value model of SATS: 18 items, each of which adds 20% to all the others."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.settings import settings
from mtica.simulation.java_random import Stream
from mtica.simulation.sats import Backend, ListedSatsModel, SatsSimulator
from mtica.simulation.subsets import ITEMS, decode, subset_sums

_NATIONAL_CIRCLE = 12
_POSITIONS = 6
_DEAR_ITEMS = range(4, 8)
_REGIONAL_LIMIT = 4


@settings
class Gsvm(SatsSimulator):
    """GSVM instances by seed.

    Attributes:
        regional: Bidders that want 6 items and may win any 4.
        national: Bidders that want, and may win, only items 0 to 11.
        backend: "pysats" takes the values from the real SATS.
    """

    bidder_types: ClassVar = ("regional", "national")
    model_name: ClassVar = "GSVM"

    regional: int = 6
    national: int = 1
    backend: Backend = "native"

    def native(self, seed: int) -> "GsvmModel":
        master = Stream(seed)
        master.child()
        base, interest = np.zeros((self.bidders, ITEMS)), np.zeros((self.bidders, ITEMS), bool)
        is_national = np.arange(self.bidders) >= self.regional
        for bidder, national in enumerate(is_national):
            stream, place = master.child(), bidder % _POSITIONS
            if national:
                interest[bidder, :_NATIONAL_CIRCLE] = True
            else:
                interest[bidder, (2 * place + np.arange(4)) % _NATIONAL_CIRCLE] = True
                interest[bidder, _NATIONAL_CIRCLE + (place + np.arange(2)) % _POSITIONS] = True
            for item in np.flatnonzero(interest[bidder]).tolist():
                top = (10 if national else 20) * (2 if item in _DEAR_ITEMS else 1)
                base[bidder, item] = stream.uniform(0, top)
        caps = (interest | ~is_national[:, None]).astype(np.int32)
        max_lots = np.where(is_national, _NATIONAL_CIRCLE, _REGIONAL_LIMIT).astype(np.int32)
        market = Market(Catalogue.of_goods([1] * ITEMS), caps, max_lots)
        return GsvmModel(self, market, base, interest)


@dataclass(frozen=True, eq=False)
class GsvmModel(ListedSatsModel):
    """One GSVM instance. Values ignore the allocation limits, which are in the market.

    Attributes:
        base: Each item's value on its own, [bidders, items].
        interest: The items that count towards the synergy, [bidders, items].
    """

    base: Floats
    interest: Mask

    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        wanted = indicators & self.interest[bidders, None]
        return (0.8 + 0.2 * wanted.sum(axis=-1)) * (wanted * self.base[bidders, None]).sum(axis=-1)

    def _table(self, bidder: int) -> tuple[Ints, Floats]:
        wanted = np.flatnonzero(self.interest[bidder])
        size = subset_sums(np.ones(len(wanted)))
        return wanted, (0.8 + 0.2 * size) * subset_sums(self.base[bidder, wanted])

    def _uniform_bundle(self, bidder: int, stream: Stream) -> list[int]:
        if self.simulator.type_of_bidder[bidder] != "regional":
            return super()._uniform_bundle(bidder, stream)
        permitted = _regional_bundles()
        return permitted[stream.below(len(permitted))].astype(int).tolist()


@cache
def _regional_bundles() -> Mask:
    return decode(np.flatnonzero(np.bitwise_count(np.arange(2**ITEMS)) <= _REGIONAL_LIMIT))
