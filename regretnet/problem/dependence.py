"""The two ways in which a profile's entries can depend on each other."""

import dataclasses
import hashlib

import numpy as np
from pydantic.dataclasses import dataclass

from regretnet.problem.distributions import STRICT


@dataclass(frozen=True, config=STRICT)
class Correlation:
    """A Gaussian copula, which joins the entries and keeps the distribution of each.

    Attributes:
        items: Between a bidder's values for any two items.
        bidders: Between the same entry of any two bidders. It multiplies the other two as well.
        budget: Between a bidder's budget and each of her values.
    """

    items: float = 0.0
    bidders: float = 0.0
    budget: float = 0.0

    def root(self, bidders: int, items: int) -> np.ndarray:
        """The matrix that turns independent normal draws into a profile's correlated ones."""
        within = np.full((items + 1, items + 1), self.items)
        within[-1], within[:, -1] = self.budget, self.budget
        across = np.full((bidders, bidders), self.bidders)
        for matrix in (within, across):
            np.fill_diagonal(matrix, 1)
        if all(abs(amount) <= 1 for amount in dataclasses.astuple(self)):
            variances, basis = np.linalg.eigh(np.kron(across, within))
            if variances.min() > -1e-9:
                return (basis * np.sqrt(variances.clip(0))) @ basis.T
        raise ValueError(f"No {bidders} bidders and {items} items can have {self}.")


@dataclasses.dataclass(frozen=True)
class Rows:
    """Observed profiles `[rows, bidders, entries]`, or types `[rows, 1, entries]` for any bidder.

    A checkpoint keeps the digest and never the rows, so sharing it shares nobody's profile.

    Attributes:
        training: The rows to learn from.
        held_out: The rows that only the audit sees.
        blur: `[bidders or 1, entries]`, the deviation of the noise added to each training draw.
    """

    digest: str
    training: np.ndarray | None = dataclasses.field(default=None, compare=False, repr=False)
    held_out: np.ndarray | None = dataclasses.field(default=None, compare=False, repr=False)
    blur: np.ndarray | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, training: np.ndarray, held_out: np.ndarray, blur: np.ndarray) -> "Rows":
        digest = hashlib.sha256(repr((training.shape, held_out.shape)).encode())
        for part in (training, held_out, blur):
            digest.update(part.tobytes())
        return cls(digest.hexdigest(), training, held_out, blur)
