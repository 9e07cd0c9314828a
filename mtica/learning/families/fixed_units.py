"""Bounded-ReLU units that follow from a catalogue alone."""

from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mtica.market import Catalogue, Ints, Mask

_MAX_PAIRS = 500
_KNOTS = np.array([0, 1, 2, 3, 4, 6, 8, 10, 12, 16, *(2 ** np.arange(5, 13))])


class Units(NamedTuple):
    """Unit u is the bounded ReLU of Σ_j slopes[u, j] · inputs[sources[u, j]] + biases[u].

    The inputs are each good's count, whether that count is above 0, and the number of lots in
    each set of goods. The units come in four runs: each good's share of its supply, then these:

    Attributes:
        lots: Ramps over a good's count; this is the good, [units].
        sizes: Ramps over the lots in a set; this is the ramp's length, [units].
        pairs: The first good's share, if some of the second is held, [units, 2].
        mutual: Whether that pair is of two single lots, and so stands for both orders.
        sets: [sets, goods]: all goods, each group and each kind.
    """

    lots: Ints
    sizes: Ints
    pairs: Ints
    mutual: Mask
    sets: sparse.coo_array
    sources: Ints
    slopes: np.ndarray
    biases: np.ndarray


def _knots(lots: int) -> list[int]:
    return [*_KNOTS[lots > _KNOTS].tolist(), lots]


@lru_cache(maxsize=8)
def units_of(catalogue: Catalogue) -> Units:
    goods, supply = catalogue.goods, catalogue.supply
    labels = np.array([[0] * goods, catalogue.group_of_good, catalogue.kind_of_good])
    members = (np.flatnonzero(row == n).tolist() for row in labels for n in range(row.max() + 1))
    sets = [each for each in dict.fromkeys(map(tuple, members)) if len(each) > 1]

    shares = [(good, 0, supply[good]) for good in range(goods)]
    lots = [
        (good, start, end)
        for good in range(goods)
        for start in (0, 1)
        for end in _knots(supply[good])
        if start < end and (start, end) != (0, supply[good])
    ]
    sizes = [
        (2 * goods + number, *span)
        for number, each in enumerate(sets)
        for span in pairwise(_knots(supply[list(each)].sum()))
    ]
    source, start, end = np.transpose(shares + lots + sizes)
    ramps = np.c_[source, source, 1 / (end - start), 0 * source, -start / (end - start)]

    pairs = _pairs(sets, supply)
    one, other = pairs.T
    both = np.c_[one, goods + other, 1 / supply[one], np.ones(len(pairs)), -np.ones(len(pairs))]
    table = np.vstack([ramps, both])
    entries = np.array([(n, good) for n, each in enumerate(sets) for good in each], int)
    rows, columns = entries.reshape(-1, 2).T.astype(np.int32)
    # JAX remembers how it converted an array, so a 64-bit one could not serve both precisions.
    return Units(
        lots=source[goods : goods + len(lots)].astype(np.int32),
        sizes=(end - start)[goods + len(lots) :],
        pairs=pairs.astype(np.int32),
        mutual=supply[one] * supply[other] == 1,
        sets=sparse.coo_array((np.ones(len(rows)), (rows, columns)), (len(sets), goods)),
        sources=table[:, :2].astype(np.int32),
        slopes=table[:, 2:4].astype(np.float32),
        biases=table[:, 4].astype(np.float32),
    )


def _pairs(sets: list[tuple[int, ...]], supply: Ints) -> Ints:
    """The pairs within each set in turn, for as long as they stay few enough to learn."""
    pairs: dict[tuple[int, ...], None] = {}
    for each in sets:
        if len(pairs) + len(each) * (len(each) - 1) // 2 <= _MAX_PAIRS:
            pairs |= dict.fromkeys(combinations(each, 2))
    reversed_pairs = [(b, a) for a, b in pairs if supply[a] * supply[b] > 1]
    return np.array([*pairs, *reversed_pairs], int).reshape(-1, 2)


@lru_cache(maxsize=8)
def kernels_of(catalogue: Catalogue) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The units' weights [goods, units] on each good's count, and on its being above 0."""
    units, goods = units_of(catalogue), catalogue.goods
    size = len(units.biases)
    entries = units.sources.ravel(), np.repeat(np.arange(size), 2)
    shape = 2 * goods + units.sets.shape[0], size
    kernel = sparse.csr_array((units.slopes.ravel(), entries), shape)
    return kernel[:goods] + units.sets.T @ kernel[2 * goods :], kernel[goods : 2 * goods]


@lru_cache(maxsize=8)
def wiring_of(catalogue: Catalogue) -> tuple[Ints, np.ndarray, np.ndarray]:
    """For each good, the units that it feeds and both weights on them, padded: [goods, links]."""
    per_lot, per_first = kernels_of(catalogue)
    links = sparse.csr_array(per_lot + per_first)
    links.eliminate_zeros()
    goods, units = links.nonzero()
    places = goods, np.arange(len(goods)) - links.indptr[goods]
    fed, lot, first = np.zeros((3, catalogue.goods, np.diff(links.indptr).max()), np.float32)
    fed[places], lot[places], first[places] = units, per_lot[goods, units], per_first[goods, units]
    return fed.astype(np.int32), lot, first
