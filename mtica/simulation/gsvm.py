"""The global synergy value model of SATS: 18 items, each of which adds 20% to all the others."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from mtica.allocation.solver import Solver
from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.settings import settings
from mtica.simulation.base import Optimum
from mtica.simulation.java_random import Stream
from mtica.simulation.sats import Backend, SatsModel, SatsSimulator
from mtica.simulation.subsets import ITEMS, best_subsets, decode, pack, subset_sums, subsets_of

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
class GsvmModel(SatsModel):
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

    def _demand(self, prices: Floats) -> Ints:
        return best_subsets(self._tables, self.interest, prices)

    @cached_property
    def _tables(self) -> list[Floats]:
        tables = []
        for base, wanted, limit in zip(self.base, self.interest, self.market.max_lots, strict=True):
            size = subset_sums(np.ones(wanted.sum()))
            tables.append((size <= limit) * (0.8 + 0.2 * size) * subset_sums(base[wanted]))
        return tables

    def optimum(self, solver: Solver) -> Optimum:
        """The efficient allocation within the limits, exactly."""
        offers = []
        # Of the bidders with the same interests, only the keenest few can win a given set.
        for interest in np.unique(self.interest, axis=0):
            alike = np.flatnonzero((self.interest == interest).all(axis=1))
            sets, limit = subsets_of(interest), self.market.max_lots[alike[0]]
            sets = sets[sets.sum(axis=1) <= limit]
            values = self._values(alike, sets[None])
            rivals = interest.sum() if limit == _REGIONAL_LIMIT else 1
            for keen in np.argsort(-values, axis=0, kind="stable")[:rivals]:
                offers.append((alike[keen], sets, values[keen, np.arange(len(sets))]))
        bidder, sets, values = map(np.concatenate, zip(*offers, strict=True))
        single = self.market.max_lots == _REGIONAL_LIMIT
        return self._optimum(pack(bidder, sets, values, single, solver))

    def _uniform_bundle(self, bidder: int, stream: Stream) -> list[int]:
        if self.market.max_lots[bidder] != _REGIONAL_LIMIT:
            return super()._uniform_bundle(bidder, stream)
        permitted = _regional_bundles()
        return permitted[stream.below(len(permitted))].astype(int).tolist()


@cache
def _regional_bundles() -> Mask:
    return decode(np.flatnonzero(np.bitwise_count(np.arange(2**ITEMS)) <= _REGIONAL_LIMIT))
