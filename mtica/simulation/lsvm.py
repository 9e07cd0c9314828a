"""The local synergy value model of SATS: 18 items on a grid, worth more when they adjoin."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.settings import settings
from mtica.simulation.java_random import Stream
from mtica.simulation.sats import Backend, ListedSatsModel, SatsSimulator
from mtica.simulation.subsets import ITEMS, decode, encode, subset_sums

_ROWS, _COLUMNS = 3, 6
_HAS_LEFT = encode(np.arange(ITEMS) % _COLUMNS > 0)
# The top of the base values' range, the greatest synergy, and the size that reaches half of it.
_PARAMETERS = {"national": (9, 3.2, 10), "regional": (20, 1.6, 4)}


@settings
class Lsvm(SatsSimulator):
    """LSVM instances by seed.

    Attributes:
        national: Bidders that want every item.
        regional: Bidders that want the items within two steps of their centre.
        backend: "pysats" takes the values from the real SATS.
    """

    bidder_types: ClassVar = ("national", "regional")
    model_name: ClassVar = "LSVM"

    national: int = 1
    regional: int = 5
    backend: Backend = "native"

    def native(self, seed: int) -> "LsvmModel":
        master = Stream(seed)
        master.child()
        base, factor = np.zeros((self.bidders, ITEMS)), np.zeros((self.bidders, ITEMS + 1))
        for bidder, name in enumerate(self.type_of_bidder):
            place, stream = master.child(), master.child()
            centre = _COLUMNS * place.below(_ROWS) + place.below(_COLUMNS)
            top, synergy, midpoint = _PARAMETERS[name]
            for item in range(ITEMS) if name == "national" else _within_two_steps(centre):
                base[bidder, item] = stream.uniform(3, top)
            factor[bidder] = 1 + synergy / (1 + np.exp(midpoint - np.arange(ITEMS + 1)))
        market = Market.open(Catalogue.of_goods([1] * ITEMS), self.bidders)
        return LsvmModel(self, market, base, factor)


@dataclass(frozen=True, eq=False)
class LsvmModel(ListedSatsModel):
    """One LSVM instance.

    Attributes:
        base: [bidders, items], zero for an item of no interest.
        factor: The factor on a connected set of wanted items, by its size, [bidders, items + 1].
    """

    base: Floats
    factor: Floats

    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        base = self.base[bidders, None]
        left = encode(indicators & (base > 0))
        values = np.zeros(left.shape)
        while left.any():
            part = _first_component(left)
            factor = self.factor[bidders[:, None], np.bitwise_count(part)]
            values += factor * (decode(part) * base).sum(axis=-1)
            left ^= part
        return values

    def _table(self, bidder: int) -> tuple[Ints, Floats]:
        base, wanted = self.base[bidder], np.flatnonzero(self.base[bidder])
        left = subset_sums(np.exp2(wanted)).astype(int)
        sums, table = subset_sums(base[::-1]).ravel(), np.zeros(left.shape)
        while left.any():
            part = _first_components()[left]
            table += self.factor[bidder, np.bitwise_count(part)] * sums[part]
            left ^= part
        return wanted, table


def _first_component(sets: Ints) -> Ints:
    """The items of each encoded set that are connected to its lowest one."""
    part = sets & -sets
    while True:
        sideways = (part << 1) & _HAS_LEFT | (part & _HAS_LEFT) >> 1
        grown = sets & (part | sideways | part << _COLUMNS | part >> _COLUMNS)
        if (grown == part).all():
            return part
        part = grown


@cache
def _first_components() -> Ints:
    return _first_component(np.arange(2**ITEMS))


def _within_two_steps(centre: int) -> list[int]:
    """In the breadth-first order in which SATS draws their values."""
    near = _neighbours(centre)
    return list(dict.fromkeys([centre, *near, *(far for one in near for far in _neighbours(one))]))


def _neighbours(item: int) -> list[int]:
    row, column = divmod(item, _COLUMNS)
    around = (row - 1, column), (row, column + 1), (row + 1, column), (row, column - 1)
    return [_COLUMNS * r + c for r, c in around if 0 <= r < _ROWS and 0 <= c < _COLUMNS]
