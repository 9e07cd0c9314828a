"""A network's values and slopes for NumPy, from one compiled program whatever the auction."""

from typing import Any

import jax
import numpy as np

from mtica.allocation.compiled import compiled, keep
from mtica.learning.families.base import CatalogueNetwork
from mtica.market import Counts, Floats

# One call takes so many points with so many bundles each. Fewer points of a large network keep
# its slopes within this many numbers.
_POINTS, _BUNDLES, _NUMBERS = 32, 10, 100_000


@jax.enable_x64(True)
def linearised(network: CatalogueNetwork, points: Floats, bundles: Counts) -> tuple[Floats, Floats]:
    """Values [n, k] and slopes [n, k, weights] of bundles [n, k, goods] at points [n, weights]."""
    (n, k, goods), weights = bundles.shape, points.shape[1]
    pages, size = -(-k // _BUNDLES) or 1, min(_NUMBERS // (_BUNDLES * weights) or 1, _POINTS)
    rows = n * pages
    padded = np.zeros((-(-rows // size) * size, _BUNDLES, goods), np.int32)
    padded[:rows].reshape(n, -1, goods)[:, :k] = bundles
    at = points[np.minimum(np.arange(len(padded)) // pages, n - 1)]
    calls = [
        _block(network, at[first : first + size], padded[first : first + size])
        for first in range(0, rows, size)
    ]
    values, slopes = (np.concatenate(each)[:rows] for each in zip(*calls, strict=True))
    return values.reshape(n, -1)[:, :k], slopes.reshape(n, -1, weights)[:, :k]


@compiled(0)
def _block(network: CatalogueNetwork, points: Any, bundles: Any) -> tuple[jax.Array, jax.Array]:
    return jax.vmap(network.linearise)(points, keep(jax.vmap(network.encode)(bundles)))


def batches(count: int, numbers_each: int) -> list[slice]:
    """Of about a million numbers, which bounds the memory."""
    size = 1_000_000 // max(numbers_each, 1) or 1
    return [slice(first, first + size) for first in range(0, count, size)]
