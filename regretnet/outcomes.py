"""Calls an auction that somebody else wrote, and checks what comes back."""

import numpy as np

from regretnet.errors import RegretNetError
from regretnet.setting import Auction

_BATCH = 2048  # One size, so that a jitted auction compiles once; small, to stay in the CPU cache.


def evaluate(auction: Auction, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The allocation and payments, in float64, at `profiles[count, bidders, items + 1]`."""
    count, bidders, entries = profiles.shape
    expected = ((_BATCH, bidders, entries - 1), (_BATCH, bidders))
    allocation, payments = np.empty((count, bidders, entries - 1)), np.empty((count, bidders))
    for start in range(0, count, _BATCH):
        batch = profiles[start : start + _BATCH].astype(np.float32)
        size = len(batch)
        if size < _BATCH:
            batch = np.resize(batch, (_BATCH, bidders, entries))
        shares, charges = map(np.asarray, auction(batch[..., :-1], batch[..., -1]))
        if (shares.shape, charges.shape) != expected:
            raise RegretNetError(
                f"The auction must return an allocation of shape {expected[0]} and payments of "
                f"shape {expected[1]}, not {shares.shape} and {charges.shape}."
            )
        allocation[start : start + size], payments[start : start + size] = (
            shares[:size],
            charges[:size],
        )
    if not (np.isfinite(allocation).all() and np.isfinite(payments).all()):
        raise RegretNetError("The auction returned an allocation or a payment that is not finite.")
    return allocation, payments
