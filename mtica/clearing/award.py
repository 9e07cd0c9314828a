"""The exact winners, and the questions that a payment rule may ask about them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mtica.allocation.solver import Solver
from mtica.clearing.amounts import Amount, whole_units
from mtica.clearing.bids import Bids
from mtica.clearing.packing import Packing
from mtica.errors import InputError
from mtica.market import Ints, Mask

# Is told the stage of the work, the steps done and, where known, their number.
Progress = Callable[[str, int, int | None], None]


class Names(NamedTuple):
    """What the bidders and the goods are called."""

    bidders: Sequence[str]
    goods: Sequence[str]


class Objection(NamedTuple):
    """These winners, [winners], can together be let off at most so much of their bids."""

    winners: Mask
    discount: Fraction


def draw(seed: int, bidder: str, bundle: Iterable[tuple[str, int]]) -> int:
    """A bid's number in the draw. Of tied allocations, the one with the largest sum wins."""
    terms = sorted((good.casefold(), lots) for good, lots in bundle)
    text = f"{seed}|{bidder.casefold()}|" + " + ".join(f"{lots} x {good}" for good, lots in terms)
    return 1 + int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)


class Award:
    """The allocation of the highest welfare, in which the seller bids the reserve on each lot.

    The bids must keep to the market's rules. A winner is referred to by its place in `winners`.

    Attributes:
        winners: The bidders that win, in rising order, [winners].
        won: The numbers of their winning bids, [winners].
        values: What they bid, [winners].
        reserves: The reserve prices of their bundles, [winners].
        tied: Whether the draw decided against another allocation.
        unit: Every bid and reserve is a whole multiple of this.
        progress: For a rule to say how far it is.
    """

    def __init__(
        self,
        supply: Ints,
        bids: Bids,
        reserve: Sequence[Amount],
        *,
        solver: Solver = Solver(),
        seed: int = 0,
        names: tuple[Sequence[str], Sequence[str]] | None = None,
        progress: Progress = lambda stage, done, total: None,
    ) -> None:
        if len(reserve) != len(supply) or min(reserve) < 0:
            raise InputError("every good needs one reserve, of 0 or more")
        amounts, denominator = whole_units([*bids.values, *reserve])
        values, per_lot = np.split(amounts, [len(bids)])
        lots, ends = bids.bundles, bids.bundles.indptr
        running = np.append(0, np.cumsum(per_lot[lots.indices] * lots.data.astype(object)))
        reserves = running[ends[1:]] - running[ends[:-1]]
        numbers = np.flatnonzero((values > 0) & (values >= reserves) & (np.diff(ends) > 0))
        numbers = numbers[np.argsort(bids.bidder[numbers], kind="stable")]

        self.unit, self.progress = Fraction(1, denominator), progress
        self._bids, self._surplus = bids[numbers], (values - reserves)[numbers]
        self._packing = Packing(self._bids.bidder, self._bids.bundles, supply, solver)
        progress("winners", 0, None)
        self._won, self.tied = self._decide(seed, names and Names(*names))
        self.winners, self.won = self._bids.bidder[self._won], numbers[self._won]
        self.values = [value * self.unit for value in values[self.won]]
        self.reserves = [price * self.unit for price in reserves[self.won]]

    def loss_without(self, *winners: int) -> Fraction:
        """How much welfare would be lost if these winners had not bid."""
        absent = np.isin(self._bids.bidder, self.winners[list(winners)])
        without = self._packing.best(np.where(absent, -1, self._surplus)).won
        return self._loss(without) * self.unit

    def objections(self, discounts: Sequence[Fraction]) -> list[Objection]:
        """Limits of the core that these discounts from the bids break; none if they are in it."""
        cuts, denominator = whole_units([discount / self.unit for discount in discounts])
        lowered = self._surplus * denominator
        for winner, cut in zip(self.winners, cuts, strict=True):
            lowered[self._bids.bidder == winner] -= cut
        objections = []
        for rival in self._packing.better(lowered, than=self._won):
            for part in self._separate_changes(rival):
                losers = ~np.isin(self.winners, self._bids.bidder[part])
                if cuts[losers].sum() > (loss := self._loss(part)) * denominator:
                    objections.append(Objection(losers, loss * self.unit))
        return objections

    def _loss(self, won: Mask) -> int:
        return self._surplus[self._won].sum() - self._surplus[won].sum()

    def _separate_changes(self, rival: Mask) -> list[Mask]:
        """Allocations that each make one of the rival's changes which touch no other.

        Their limits are stronger than the rival's own (Bünz, Seuken and Lubin 2015).
        """
        changed = np.flatnonzero(rival != self._won)
        uses = self._packing.rows[:, changed]
        count, labels = connected_components(sparse.csr_array(uses.T @ uses), directed=False)
        every = np.arange(len(rival))
        return [self._won ^ np.isin(every, changed[labels == label]) for label in range(count)]

    def _decide(self, seed: int, names: Names | None) -> tuple[Mask, bool]:
        bids, best = self._bids, self._packing.best(self._surplus)
        if not (best.contenders & ~best.won).any():
            return best.won, False
        contenders = [j for j in np.flatnonzero(best.contenders) if bids.stand_in(j) == j]

        def best_by(second: Sequence[int]) -> Mask:
            ranks = np.full(len(bids), -1, object)
            ranks[contenders] = self._surplus[contenders] * (sum(second) + 1) + second
            return self._packing.best(ranks).won

        won = best_by([self._number(bid, seed, names) for bid in contenders])
        # Leaving unsold a lot that was bid its reserve does not count as another allocation.
        return won, bool((best_by([int(not won[bid]) for bid in contenders]) & ~won).any())

    def _number(self, bid: int, seed: int, names: Names | None) -> int:
        bidder, lots = self._bids.bidder[bid], self._bids.bundles
        span = slice(*lots.indptr[bid : bid + 2])
        goods = [names.goods[good] if names else str(good) for good in lots.indices[span]]
        bundle = zip(goods, lots.data[span].tolist(), strict=True)
        return draw(seed, names.bidders[bidder] if names else str(bidder), bundle)
