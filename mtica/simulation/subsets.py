"""Sets of the 18 items of GSVM and LSVM, few enough to list."""

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Ints, Mask

ITEMS = 18
_BITS = 1 << np.arange(ITEMS)


def encode(indicators: Mask) -> Ints:
    """Sets [..., items] as numbers, item j being bit j."""
    return indicators @ _BITS


def decode(codes: Ints) -> Mask:
    return (codes[..., None] & _BITS) > 0


def subsets_of(items: Mask) -> Mask:
    """Every non-empty subset, [subsets, items]."""
    codes = np.arange(1, 2 ** items.sum())
    subsets = np.zeros((len(codes), ITEMS), bool)
    subsets[:, items] = decode(codes)[:, : items.sum()]
    return subsets


def subset_sums(amounts: Floats) -> Floats:
    """The total of every subset of some amounts, amount j being bit j of the index."""
    sums = np.zeros(2 ** len(amounts))
    for bit, amount in enumerate(amounts):
        np.add(sums[: 1 << bit], amount, out=sums[1 << bit : 2 << bit])
    return sums


def best_subsets(tables: list[Floats], wanted: Mask, prices: Floats) -> Counts:
    """Each bidder's most profitable set, from its value of every subset of its wanted items."""
    bundles = np.zeros(wanted.shape, np.int32)
    for bidder, (table, own) in enumerate(zip(tables, wanted, strict=True)):
        code = np.argmax(table - subset_sums(prices[bidder, own]))
        bundles[bidder, own] = decode(code)[: own.sum()]
    return bundles


def pack(bidder: Ints, sets: Mask, values: Floats, single: Mask, solver: Solver) -> Counts:
    """The best allocation [bidders, items] of disjoint sets from a list.

    Args:
        bidder: Who would get each set, [sets].
        sets: [sets, items].
        values: [sets].
        single: Who may get only one set, [bidders]. The others must value a union of sets at no
            less than its parts.
        solver: Proves the optimum.
    """
    one_each = sparse.csr_array(np.flatnonzero(single)[:, None] == bidder)
    rows = sparse.vstack([sparse.csr_array(sets.T), one_each], dtype=float)
    solution = solver.maximise(Milp(values, rows, row_upper=1.0), plain=True)
    if not solution.proved:
        raise SolverError(f"{solver.name} could not prove the efficient allocation")
    allocation = np.zeros((len(single), ITEMS), np.int32)
    np.add.at(allocation, bidder[solution.x > 0], sets[solution.x > 0])
    return allocation
