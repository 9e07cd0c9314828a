"""The exact winners, and the questions that a payment rule may ask about them."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from mtica.allocation.solver import Solver
from mtica.clearing.amounts import Amount, whole_product, whole_units
from mtica.clearing.bids import Bids
from mtica.clearing.conflicts import Conflicts
from mtica.clearing.packing import Packing
from mtica.errors import InputError
from mtica.market import Ints, Mask

# Is told the stage of the work, the steps done and, where known, their number.
Progress = Callable[[str, int, int | None], None]

# The most allocations that one round of objections draws on.
_RIVALS = 20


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
        reserves, ends = whole_product(bids.bundles, per_lot), bids.bundles.indptr
        numbers = np.flatnonzero((values > 0) & (values >= reserves) & (np.diff(ends) > 0))
        numbers = numbers[np.argsort(bids.bidder[numbers], kind="stable")]

        self.unit, self._progress = Fraction(1, denominator), progress
        self._bids, self._surplus = bids[numbers], (values - reserves)[numbers]
        conflicts = Conflicts(self._bids.bidder, self._bids.bundles, supply.astype(float))
        self._packing = Packing(conflicts, solver, lambda: progress(*self._stage))
        self._stage: tuple[str, int, int | None] = "winners", 0, None
        self._rounds = 0
        self._won, self.tied = self._decide(seed, Names(*names) if names else None)
        self.winners, self.won = self._bids.bidder[self._won], numbers[self._won]
        self.values = [value * self.unit for value in values[self.won]]
        self.reserves = [price * self.unit for price in reserves[self.won]]

    @cached_property
    def contributions(self) -> list[Fraction]:
        """How much welfare would be lost without each winner, [winners]."""
        losses: dict[int, Fraction] = {}
        self._stage = "VCG payments", 0, len(self.winners)
        for bidder, won in self._packing.without_each(self._surplus, self.winners):
            losses[bidder] = self._loss(won) * self.unit
            self._stage = "VCG payments", len(losses), len(self.winners)
        return [losses[bidder] for bidder in self.winners]

    def loss_without(self, *winners: int) -> Fraction:
        """How much welfare would be lost if these winners had not bid."""
        absent = np.isin(self._bids.bidder, self.winners[list(winners)])
        return self._loss(self._packing.best(np.where(absent, -1, self._surplus)).won) * self.unit

    def objections(self, discounts: Sequence[Fraction]) -> list[Objection]:
        """Limits of the core that these discounts from the bids break; none if they are in it."""
        self._stage, self._rounds = ("core prices", self._rounds, None), self._rounds + 1
        cuts, denominator = whole_units([discount / self.unit for discount in discounts])
        by_bidder = np.zeros(self._bids.bidder.max(initial=0) + 1, object)
        by_bidder[self.winners] = cuts
        lowered = self._surplus * denominator - by_bidder[self._bids.bidder]
        rivals = self._packing.better(lowered, than=lowered[self._won].sum())
        rivals.sort(key=lambda rival: -lowered[rival].sum())
        objections = []
        for part in chain.from_iterable(map(self._separate_changes, rivals[:_RIVALS])):
            losers = ~np.isin(self.winners, self._bids.bidder[part])
            if cuts[losers].sum() > (loss := self._loss(part)) * denominator:
                objections.append(Objection(losers, loss * self.unit))
        return objections

    def _loss(self, won: Ints) -> int:
        return self._surplus[self._won].sum() - self._surplus[won].sum()

    def _separate_changes(self, rival: Ints) -> list[Ints]:
        """Allocations that each make one of the rival's changes which touch no other.

        Their limits are stronger than the rival's own (Bünz, Seuken and Lubin 2015).
        """
        changed, conflicts = np.setxor1d(rival, self._won), self._packing.conflicts
        left = conflicts.supply - conflicts.lots[np.intersect1d(rival, self._won)].sum(axis=0)
        labels = replace(conflicts.only(changed), supply=left).components()
        return [np.setxor1d(self._won, changed[labels == label]) for label in np.unique(labels)]

    def _decide(self, seed: int, names: Names | None) -> tuple[Ints, bool]:
        won, contenders = self._packing.best(self._surplus)
        if len(contenders) == len(won):
            return won, False
        bids = self._bids[contenders]
        stand_ins = bids.stand_ins(np.arange(len(bids)))
        won = contenders[stand_ins[np.searchsorted(contenders, won)]]
        contenders = contenders[np.unique(stand_ins)]

        def best_by(second: list[int]) -> Ints:
            """The best allocation with the largest sum of these numbers, one per contender."""
            ranks = np.full(len(self._bids), -1, object)
            ranks[contenders] = self._surplus[contenders] * (sum(second) + 1) + second
            return self._packing.best(ranks).won

        def has_rival(won: Ints) -> bool:
            # Leaving unsold a lot that was bid its reserve does not count as another allocation.
            others = np.isin(contenders, won, invert=True)
            return bool(others.any() and len(np.setdiff1d(best_by(others.tolist()), won)))

        if not has_rival(won):
            return won, False
        drawn = best_by([self._number(bid, seed, names) for bid in contenders])
        return drawn, not np.isin(won, drawn).all() or has_rival(drawn)

    def _number(self, bid: int, seed: int, names: Names | None) -> int:
        bidder, lots = self._bids.bidder[bid], self._bids.bundles
        span = slice(*lots.indptr[bid : bid + 2])
        goods = [names.goods[good] if names else str(good) for good in lots.indices[span]]
        bundle = zip(goods, lots.data[span].tolist(), strict=True)
        return draw(seed, names.bidders[bidder] if names else str(bidder), bundle)
