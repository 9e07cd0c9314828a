"""Linear limits on what one bidder may win."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtica.errors import InputError
from mtica.market.arrays import Floats, Ints, Mask, amounts, numbers

# Three lots of weight 0.1 fit a limit of 0.3, although their binary sum is above it.
_ROUNDING = 1e-12
EVERYONE = slice(None)


@dataclass(frozen=True, eq=False)
class Limits:
    """Bidder i may win bundle x only if `weights @ x <= most[i]`.

    Attributes:
        weights: What a lot counts in each row, from 0 up, [rows, goods].
        most: [bidders, rows]; infinite for a bidder that a row does not bind.
        names: What to call each row when a bundle breaks it. Optional.
    """

    weights: Floats
    most: Floats
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        weights = amounts("limits' weights", self.weights, rows=None, goods=None)
        most = numbers("limits' most", self.most, bidders=None, rows=len(weights)).astype(float)
        if not (most >= 0).all():
            raise InputError("a limit is negative or not a number")
        names = tuple(self.names) or tuple(f"limit {row + 1}" for row in range(len(weights)))
        if len(names) != len(weights):
            raise InputError(f"{len(weights)} limits need as many names, not {len(names)}")
        vars(self).update(weights=weights, most=most, names=names)

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: Self) -> Self:
        weights, most = np.vstack([self.weights, other.weights]), np.hstack([self.most, other.most])
        return type(self)(weights, most, self.names + other.names)

    @classmethod
    def none(cls, bidders: int, goods: int) -> Self:
        return cls(np.zeros((0, goods)), np.zeros((bidders, 0)))

    @property
    def ceiling(self) -> Floats:
        """`most` with room for rounding: what to compare a computed sum with."""
        return self.most * (1 + _ROUNDING)

    def broken(self, bundles: Ints, bidder: Ints | int | slice = EVERYONE) -> Mask:
        """The rows that each bundle breaks: [..., bidders, goods] to [..., bidders, rows]."""
        return bundles @ self.weights.T > self.ceiling[bidder]

    def only(self, rows: Ints) -> Self:
        names = tuple(self.names[row] for row in rows)
        return type(self)(self.weights[rows], self.most[:, rows], names)
