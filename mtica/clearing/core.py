"""Minimum-revenue core prices nearest to VCG, in rational arithmetic.

With d the winners' discounts from their bids, the core is 0 <= d <= VCG's discounts and, for each
set L of winners, sum(d[L]) <= W - W(without L). Sets are added as coalitions turn out to block
(Day and Raghavan 2007). Of the points with the largest total discount, the one nearest to VCG is
taken (Day and Cramton 2012).
"""

from fractions import Fraction

import numpy as np

from mtica.clearing.amounts import Whole, whole_units
from mtica.market import Mask


class Discounts:
    """The largest total discount under the limits so far, nearest to `most`.

    That is the projection of `most + pull` for any large enough `pull`, so one quadratic program
    does the work of a linear and a quadratic one. It is solved by the dual active-set method of
    Goldfarb and Idnani, which goes on from its last answer when a limit is added.
    """

    def __init__(self, most: Whole) -> None:
        count = len(most)
        # By Cramer's rule and Hadamard's bound, no multiplier of the total is larger.
        pull = sum(most) * count ** (count // 2 + 1) + 1
        self._most, self._point = most, most + Fraction(pull)
        self._rows, self._limits = np.zeros((0, count), object), np.zeros(0, object)
        self._limited = np.zeros(count, bool)
        # The rows that bind, their multipliers, and the inverse of their Gram matrix as whole
        # numbers over its determinant.
        self._active, self._multipliers = self._rows, np.zeros(0, object)
        self._adjugate, self._determinant = np.zeros((0, 0), object), 1

    def limit(self, winners: Mask, total: int) -> None:
        """Holds the discounts of these winners to a total."""
        # A winner's own bounds come in only when needed, which keeps the matrices small.
        new = np.flatnonzero(winners & ~self._limited)
        own = (new[:, None] == np.arange(len(winners))).astype(int)
        self._rows = np.vstack([self._rows, winners.astype(int), own, -own])
        self._limits = np.concatenate([self._limits, [total], self._most[new], 0 * self._most[new]])
        self._limited |= winners

    def best(self) -> Whole:
        """The discounts, as fractions."""
        while len(self._limits):
            point, denominator = whole_units(self._point)
            excess = self._rows @ point - self._limits * denominator
            if excess[worst := excess.argmax()] <= 0:
                break
            self._enforce(self._rows[worst], self._limits[worst])
        return np.minimum(self._point, self._most)

    def _enforce(self, row: Whole, limit: int) -> None:
        """Moves to the row's plane, letting go of rows whose multipliers reach zero on the way."""
        multiplier = Fraction(0)
        while True:
            adjugate, determinant = self._adjugate, self._determinant
            shift = adjugate @ (self._active @ row)
            direction = determinant * row - shift @ self._active
            slope = row @ direction
            steps = {j: self._multipliers[j] / s for j, s in enumerate(shift) if s > 0}
            if slope:
                steps[-1] = (row @ self._point - limit) / slope
            j = min(steps, key=steps.__getitem__)
            self._point = self._point - steps[j] * direction
            self._multipliers = self._multipliers - steps[j] * shift
            multiplier += steps[j] * determinant
            if j < 0:
                break
            kept = np.arange(len(shift)) != j
            self._determinant = adjugate[j, j]
            smaller = adjugate[j, j] * adjugate - np.outer(adjugate[j], adjugate[j])
            self._adjugate = smaller[kept][:, kept] // determinant
            self._active, self._multipliers = self._active[kept], self._multipliers[kept]
        inner = (slope * adjugate + np.outer(shift, shift)) // determinant
        last = np.append(-shift, np.array([determinant], object))
        self._adjugate = np.vstack([np.column_stack([inner, -shift]), last])
        self._determinant = slope
        self._active = np.vstack([self._active, row])
        self._multipliers = np.append(self._multipliers, np.array([multiplier], object))
