"""What demands reveal of the values that were not asked: Afriat's inequalities.

A bidder that demands x at prices p makes a profit u = v(x) - p·x, and no bundle y gives more:
v(y) - p·y ≤ u. So a known value bounds each profit from below, and a profit each value from above.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mtica.market.arrays import Floats
from mtica.market.history import History, Reports


def named(history: History) -> Reports:
    """The reports, followed by the other demands at values of 0."""
    known, demands = history.reports, history.demands
    for bundles, answered in zip(demands.bundles.swapaxes(0, 1), demands.mask.T, strict=True):
        new = (answered & bundles.any(axis=1))[:, None] & (known.find(bundles[:, None]) < 0)
        known = known.add(bundles[:, None], np.zeros(new.shape), new)
    return known


@dataclass(frozen=True, eq=False)
class Revealed:
    """Bounds on the value of every bundle that was reported or demanded.

    Where imprecise answers contradict each other, reports stand and the bounds meet.

    Attributes:
        least: The reports, followed by the other demands at their lower bounds.
        most: Their upper bounds, [bidders, slots]; infinite where there is none.
        profits: The upper bound on each demand's profit, [bidders, rounds].
    """

    least: Reports
    most: Floats
    profits: Floats

    @classmethod
    def of(cls, history: History) -> Self:
        known, demands = named(history), history.demands
        slots = np.arange(known.mask.shape[1] + 1)
        # The last slot is the empty bundle. Like those of no use, it is fixed at 0.
        values = np.pad(known.values, ((0, 0), (0, 1)))
        unasked = (slots >= history.reports.mask.sum(axis=1, keepdims=True)) & (
            slots < known.mask.sum(axis=1, keepdims=True)
        )
        costs = np.pad(demands.prices @ known.bundles.mT, ((0, 0), (0, 0), (0, 1)))
        chosen = (known.find(demands.bundles) % len(slots))[..., None] == slots
        chosen &= demands.mask[..., None]

        def profits(values: Floats) -> Floats:
            return (values[:, None] - costs).min(axis=2, where=chosen, initial=np.inf)

        least, most = values, np.where(unasked, np.inf, values)
        for _ in demands.mask.T:
            before = least, most
            best = (least[:, None] - costs).max(axis=2, keepdims=True)
            least = np.where(unasked, (best + costs).max(axis=1, where=chosen, initial=0), values)
            most = np.where(unasked, (profits(most)[..., None] + costs).min(axis=1), values)
            if np.allclose(before, (least, most), rtol=1e-12, atol=0):
                break
        # A contradiction is a cycle, which drives the bounds past each other.
        crossed, profit = least > most, profits(most)
        least[crossed] = most[crossed] = ((least + most) / 2)[crossed].clip(0)
        return cls(Reports(known.bundles, least[:, :-1], known.mask), most[:, :-1], profit)

    def valued(self, guesses: Floats) -> Reports:
        """The bundles at guessed values [bidders, slots], held within the bounds."""
        least = self.least
        return Reports(least.bundles, guesses.clip(least.values, self.most), least.mask)
