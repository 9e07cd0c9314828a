"""The multi-region value model of SATS: Canada's 14 regions, each with lots in three bands."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from mtica.allocation import tables
from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.market import Catalogue, Floats, Ints, Market, Mask
from mtica.settings import settings
from mtica.simulation.instance import Solved
from mtica.simulation.java_random import Stream
from mtica.simulation.sats import Backend, SatsModel, SatsSimulator

REGIONS = 14
BASE_ITEMS = 98
_LOTS = (2, 2, 3)
_CAPACITY_RANGES = ((0.5, 1.0), (3.0, 4.0), (1.5, 2.5))
# fmt: off
_POPULATION = np.array([
    514711, 1061900, 749623, 1668504, 5683127, 2347556, 190271,
    10091045, 773104, 1208253, 2059248, 7297342, 4399805, 104625,
])
_BORDERS = np.array([
    (0, 1), (0, 3), (0, 6), (1, 2), (2, 3), (2, 4), (3, 4), (3, 6), (4, 6), (5, 7),
    (5, 8), (6, 8), (7, 8), (8, 9), (9, 10), (10, 11), (10, 13), (11, 12), (11, 13), (12, 13),
])
# fmt: on
# The ranges of a subscriber's value (alpha) and of the market share in a region (beta).
_RANGES = {
    "local": ((60, 100), (0.05, 0.12)),
    "regional": ((500, 840), (0.04, 0.1)),
    "national": ((700, 1200), (0.08, 0.22)),
}
_LEVELS = 3
_GAP = 1e-4
_MAX_PROVED_ITEMS = 3 * BASE_ITEMS
# The size of the table of values: bidders x regions x counts of lots.
_MAX_ENTRIES = 12_000_000
_WORK_LIMITS: dict[str, Any] = {"max_nodes": 500, "max_columns": 5_000}


@settings
class Mrvm(SatsSimulator):
    """MRVM instances by seed.

    Attributes:
        local: Bidders that want a few regions.
        regional: Bidders whose interest falls with the distance from their home.
        national: Bidders that want every region, and lose value for each one missed.
        items: A multiple of 98. SATS defines only 98; larger sizes multiply each band's lots.
        synergy: The factor on the capacity of 1, 2, ... lots of one band in one region. The last
            entry holds for all larger counts.
        backend: "pysats" takes the values from the real SATS.
    """

    bidder_types: ClassVar = ("local", "regional", "national")
    model_name: ClassVar = "MRVM"

    local: int = 3
    regional: int = 4
    national: int = 3
    items: int = BASE_ITEMS
    synergy: tuple[float, ...] = (1.0, 1.2, 1.1, 1.0)
    backend: Backend = "native"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.items < 1 or self.items % BASE_ITEMS:
            raise InputError(f"MRVM needs a multiple of {BASE_ITEMS} items, not {self.items}")
        Market.check_size(self.bidders, self.items)
        if not self.synergy or self.synergy[0] <= 0 or (np.diff(self.effective_lots) < 0).any():
            raise InputError("synergy needs positive factors under which more lots never give less")
        if self.backend == "pysats" and (self.items, self.synergy) != (BASE_ITEMS, Mrvm().synergy):
            raise InputError(f"pysats has MRVM only with {BASE_ITEMS} items and its own synergy")

    @property
    def lots(self) -> Ints:
        """Lots of each band in one region."""
        return np.array(_LOTS) * (self.items // BASE_ITEMS)

    @property
    def effective_lots(self) -> Floats:
        """What 0, 1, 2, ... lots of one band count for, synergy included."""
        counts = np.arange(self.lots.max() + 1)
        return counts * np.take(self.synergy, counts - 1, mode="clip")

    def native(self, seed: int) -> "MrvmModel":
        master = Stream(seed)
        *_, world = (master.child() for _ in range(3))
        capacity = []
        for limits in _CAPACITY_RANGES:
            world.below(1)  # SATS draws the number of lots from a range of one.
            capacity.append(world.uniform(*limits))
        drawn = [_draw_bidder(name, master.child()) for name in self.type_of_bidder]
        weight, share, discount = map(np.array, zip(*drawn, strict=True))
        market = Market.open(_catalogue(self.lots), self.bidders)
        by_count = np.outer(capacity, self.effective_lots)
        full = by_count[np.arange(len(_LOTS)), self.lots].sum()
        return MrvmModel(self, market, by_count / full, weight, share + 0.3, discount)


@dataclass(frozen=True, eq=False)
class MrvmModel(SatsModel):
    """One MRVM instance. Good `14 * band + region` is a band's lots in a region.

    Attributes:
        capacity: The fraction of a region's capacity in a number of lots, [bands, lots + 1].
        weight: The value of all of a region's lots, [bidders, regions].
        knee: The fraction of capacity past which more of it adds less, [bidders, regions].
        discount: The factor for missing 0, 1 or more regions, [bidders, 3].
    """

    capacity: Floats
    weight: Floats
    knee: Floats
    discount: Floats

    def under(self, market: Market) -> Self:
        weights = market.rows.weights.reshape(-1, len(_LOTS), REGIONS)
        if (weights.any(axis=1).sum(axis=1) > 1).any():
            raise InputError(
                "MRVM has no demand or optimum under a cap that spans regions; "
                "give each region a cap of its own"
            )
        return super().under(market)

    def table_problem(self) -> tables.TableProblem:
        """The values, tabulated for every count of lots that a region can give."""
        market, bidders = self.market, np.arange(self.market.bidders)
        catalogue = market.catalogue
        goods = np.arange(catalogue.goods).reshape(len(_LOTS), REGIONS).T
        counts = np.indices(catalogue.supply[goods[0]] + 1).reshape(len(_LOTS), -1).T
        table = self._region_values(bidders, counts[None, :, None]).swapaxes(1, 2).copy()
        if (market.minimum > 1).any() or not market.permits(catalogue.supply).all():
            for region in range(REGIONS):
                bundles = np.zeros((len(counts), 1, catalogue.goods), np.int32)
                bundles[:, 0, goods[region]] = counts
                table[:, region][~market.permits(bundles).T] = -np.inf
        options = np.broadcast_to(counts, (REGIONS, *counts.shape))
        return tables.TableProblem(table, self.discount, options, goods, catalogue.supply)

    @cached_property
    def _problem(self) -> tables.TableProblem | None:
        options = np.prod(self.market.catalogue.supply[::REGIONS] + 1)
        fits = self.market.bidders * REGIONS * options <= _MAX_ENTRIES
        return self.table_problem() if fits else None

    def _solve(self, present: Mask, solver: Solver) -> Solved | None:
        """To a gap of 1e-4. Past 294 items the work is limited, and the gap may be wider."""
        problem, market = self._problem, self.market
        if problem is None:
            return None
        allocation = np.zeros(market.caps.shape, np.int32)
        table, factor = problem.table[present], problem.factor[present]
        if not (table > 0).any():
            return Solved(allocation)
        if market.reserve.any():
            seller = market.reserve[problem.goods_of_group] @ problem.options[0].T
            table, factor = np.r_[table, seller[None]], np.r_[factor, np.ones((1, _LEVELS))]
        limits = {} if market.catalogue.items <= _MAX_PROVED_ITEMS else _WORK_LIMITS
        problem = replace(problem, table=table, factor=factor)
        found, _, bound = tables.solve(problem, solver, gap=_GAP, **limits)
        allocation[present] = found[: present.sum()]
        return Solved(allocation, bound - float(market.reserve @ market.catalogue.supply))

    def _demand(self, prices: Floats) -> Ints:
        """At each level of discount the regions are independent, but for how many may be missed."""
        problem = self._problem
        if problem is None:
            raise InputError("this MRVM has too many bidders and lots to answer demand queries")
        counts, everyone = problem.options[0, 1:], np.arange(self.market.bidders)
        cost = prices[:, problem.goods_of_group] @ counts.T
        shape = len(everyone), _LEVELS, REGIONS
        option, profit = np.zeros(shape, int), np.zeros(shape)
        for level, discount in enumerate(self.discount.T):
            net = discount[:, None, None] * problem.table[..., 1:] - cost
            option[:, level], profit[:, level] = net.argmax(axis=-1), net.max(axis=-1)
        rank = profit.argsort(axis=-1).argsort(axis=-1)
        covered = (profit > 0) | (rank >= np.array([0, 1, REGIONS])[:, None])
        best = everyone, np.where(covered, profit, 0).sum(axis=-1).argmax(axis=1)
        return (counts[option[best]] * covered[best][..., None]).mT.reshape(prices.shape)

    def _values(self, bidders: Ints, indicators: Mask) -> Floats:
        bundles = self.market.catalogue.count(indicators)
        counts = bundles.reshape(*bundles.shape[:2], len(_LOTS), REGIONS).swapaxes(-1, -2)
        missed = (~counts.any(axis=-1)).sum(axis=-1).clip(max=_LEVELS - 1)
        by_region = self._region_values(bidders, counts)
        return self.discount[bidders[:, None], missed] * by_region.sum(axis=-1)

    def _region_values(self, bidders: Ints, counts: Ints) -> Floats:
        """Undiscounted values [bidders, k, regions] of counts [bidders, k, regions, bands]."""
        held = self.capacity[np.arange(len(_LOTS)), counts].sum(axis=-1)
        knee = self.knee[bidders, None]
        quality = (
            0.27 * (held / 0.01).clip(0, 1)
            + 0.46 * ((held - 0.01) / (knee - 0.01)).clip(0, 1)
            + 0.27 * ((held - knee) / (1 - knee)).clip(0, 1)
        )
        return self.weight[bidders, None] * quality


def _catalogue(lots: Ints) -> Catalogue:
    bands = np.arange(len(lots))
    good_of_item = REGIONS * np.repeat(bands, lots)[:, None] + np.arange(REGIONS)
    return Catalogue(
        good_of_item=tuple(good_of_item.ravel().tolist()),
        group_of_good=tuple(range(REGIONS)) * len(lots),
        kind_of_good=tuple(np.repeat(bands, REGIONS).tolist()),
    )


def _draw_bidder(name: str, stream: Stream) -> tuple[Floats, Floats, Floats]:
    """A bidder's weights [regions], market shares [regions] and discounts [levels]."""
    alpha_range, share_range = _RANGES[name]
    alpha = stream.uniform(*alpha_range)
    share = np.array([stream.uniform(*share_range) for _ in range(REGIONS)])
    interest, discount = np.ones(REGIONS), np.ones(_LEVELS)
    if name == "local":
        wanted = 3 + stream.below(5)
        interest[stream.child().permutation(REGIONS)[wanted:]] = 0
    elif name == "regional":
        interest = _round_half_down(2 ** (-1.25 * _distances()[stream.below(REGIONS)]))
    else:
        discount = _round_half_down(1 - (np.arange(_LEVELS) * stream.uniform(0.1, 0.3)) ** 2)
    return alpha * interest * share * _POPULATION, share, discount


@cache
def _distances() -> Floats:
    """The borders to cross between any two regions."""
    borders = sparse.coo_array((np.ones(len(_BORDERS)), tuple(_BORDERS.T)), (REGIONS, REGIONS))
    return sparse.csgraph.shortest_path(borders.toarray(), directed=False)


def _round_half_down(numbers: Floats) -> Floats:
    return np.ceil(numbers * 1e5 - 0.5) / 1e5
