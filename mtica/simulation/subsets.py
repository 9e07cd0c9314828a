"""Sets of the 18 items of GSVM and LSVM, few enough to list."""

import numpy as np

from mtica.market import Floats, Ints, Mask

ITEMS = 18
_BITS = 1 << np.arange(ITEMS)


def encode(indicators: Mask) -> Ints:
    """Sets [..., items] as numbers, item j being bit j."""
    return indicators @ _BITS


def decode(codes: Ints) -> Mask:
    return (codes[..., None] & _BITS) > 0


def subset_sums(amounts: Floats) -> Floats:
    """The total of every subset of some amounts, with an axis of length 2 for each amount."""
    sums = np.zeros(1)
    for amount in amounts[::-1]:
        sums = np.concatenate([sums, sums + amount])
    return sums.reshape([2] * len(amounts))
