"""Calls an auction that somebody else wrote, and checks what comes back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regretnet.errors import RegretNetError
from regretnet.problem.setting import Auction

BATCH = 1024  # One size, so that a jitted auction compiles once; small, to stay in the CPU cache.


def evaluate(auction: Auction, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The allocation and payments, in float64, at `profiles[count, bidders, items + 1]`."""
    _, bidders, entries = profiles.shape
    expected = ((BATCH, bidders, entries - 1), (BATCH, bidders))

    def outcome(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares, charges = map(np.asarray, auction(batch[..., :-1], batch[..., -1]))
        if (shares.shape, charges.shape) != expected:
            raise RegretNetError(
                f"The auction must return an allocation of shape {expected[0]} and payments of "
                f"shape {expected[1]}, not {shares.shape} and {charges.shape}."
            )
        return shares, charges

    allocation, payments = in_batches(outcome, profiles.astype(np.float32, copy=False))
    if not (np.isfinite(allocation).all() and np.isfinite(payments).all()):
        raise RegretNetError("The auction returned an allocation or a payment that is not finite.")
    return allocation, payments


def in_batches(function: Callable[..., Any], *arrays: np.ndarray) -> list[np.ndarray]:
    """The function's results for all rows, in float64, from calls on batches of one size."""
    count, results = len(arrays[0]), []
    for start in range(0, count, BATCH):
        batches = [array[start : start + BATCH] for array in arrays]
        if count - start < BATCH:
            batches = [np.resize(batch, (BATCH, *batch.shape[1:])) for batch in batches]
        results.append(function(*batches))
    return [np.concatenate(parts, dtype=float)[:count] for parts in zip(*results, strict=True)]
