"""Who takes part, and what each bidder may win."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from mtica.errors import InputError
from mtica.market.arrays import Counts, Floats, Ints, Mask, amounts, counts, numbers
from mtica.market.catalogue import Catalogue
from mtica.market.limits import EVERYONE, Limits

MAX_BIDDERS = 1_000
MAX_ITEMS = 5_000
MAX_QUERIES = 500
# A fit takes up to 100 bytes for each of bidders x reports x (3 lots + 500), so 6 GB for these.
_MAX_CELLS = 60_000_000
# The largest markets get a leaner learner, which has room for so many in any case.
_ALWAYS_ALLOWED = 10
# Bidders x reports x goods. At five times this a round passed 8 GB, and its LPs took minutes.
_MAX_ENTRIES = 10_000_000
# Stands for a rule that was not given, until `__post_init__` fills it in.
_UNSET = cast(Any, None)


@dataclass(frozen=True, eq=False)
class Market:
    """A catalogue and the published rules. A rule that is left out binds nobody.

    Attributes:
        catalogue: What is for sale.
        caps: The most lots of each good that a bidder may win, [bidders, goods].
        max_lots: The most lots that a bidder may win in all, [bidders].
        limits: Caps on weighted sums of lots.
        minimum: A winner takes no lot of a good, or at least so many, [goods].
        reserve: The seller's own bid on each lot of a good, [goods].
        pool: Goods with the same number here count together towards their minimum, [goods].
            `unstructured` pools the lots that were one good.
    """

    catalogue: Catalogue
    caps: Counts
    max_lots: Counts
    _: KW_ONLY
    limits: Limits = _UNSET
    minimum: Counts = _UNSET
    reserve: Floats = _UNSET
    pool: Counts = _UNSET

    def __post_init__(self) -> None:
        max_lots = counts("max_lots", self.max_lots, bidders=None)
        bidders, goods = len(max_lots), self.catalogue.goods
        self.check_size(bidders, self.catalogue.items)
        fields = vars(self)
        defaults = {
            "limits": Limits.none(bidders, goods),
            "minimum": np.ones(goods),
            "reserve": np.zeros(goods),
            "pool": np.arange(goods),
        }
        fields.update({name: value for name, value in defaults.items() if fields[name] is None})
        fields.update(
            max_lots=max_lots,
            caps=counts("caps", self.caps, bidders=bidders, goods=goods),
            minimum=counts("minimum", self.minimum, goods=goods).clip(1),
            reserve=amounts("reserves", self.reserve, goods=goods),
            pool=counts("pool", self.pool, goods=goods),
        )
        numbers("limits' weights", self.limits.weights, rows=None, goods=goods)
        numbers("limits' most", self.limits.most, bidders=bidders, rows=None)

    @staticmethod
    def check_size(bidders: int, items: int) -> None:
        """Refuses a size past the limits; call it before building anything that large."""
        if not 1 <= bidders <= MAX_BIDDERS:
            raise InputError(f"an auction needs 1 to {MAX_BIDDERS:,} bidders, not {bidders:,}")
        if not 1 <= items <= MAX_ITEMS:
            raise InputError(f"an auction needs 1 to {MAX_ITEMS:,} lots, not {items:,}")

    @classmethod
    def open(cls, catalogue: Catalogue, bidders: int, **rules: Any) -> Self:
        """A market in which anyone may win anything, but for the `rules` given by keyword."""
        cls.check_size(bidders, catalogue.items)
        caps, max_lots = np.tile(catalogue.supply, (bidders, 1)), np.full(bidders, catalogue.items)
        free: dict[str, Any] = {"caps": caps, "max_lots": max_lots}
        return cls(catalogue, **(free | rules))

    @property
    def bidders(self) -> int:
        return len(self.max_lots)

    @property
    def most_reports(self) -> int:
        """How many reports of each bidder a learner has the memory for."""
        fitted = _MAX_CELLS // (self.bidders * (3 * self.catalogue.items + 500))
        return min(max(fitted, _ALWAYS_ALLOWED), _MAX_ENTRIES // self.caps.size)

    def check_queries(self, queries: int) -> None:
        """Refuses a budget whose last rounds would run out of memory."""
        if queries > self.most_reports:
            lots, goods = self.catalogue.items, self.catalogue.goods
            size = f"{self.bidders:,} bidders and {lots:,} {'distinct ' * (goods == lots)}lots"
            raise InputError(f"{size} allow at most {self.most_reports} queries, not {queries}")

    @cached_property
    def rows(self) -> Limits:
        """`max_lots` and `limits` in one form, without the rows that `caps` already ensure."""
        ones, most = np.ones((1, self.catalogue.goods)), self.max_lots[:, None].astype(float)
        every = Limits(ones, most, ("the cap on lots in all",)) + self.limits
        return every.only(np.flatnonzero(every.broken(self.caps).any(axis=0)))

    @cached_property
    def reach(self) -> Counts:
        """The most lots of each good that a bidder may win, by all rules, [bidders, goods]."""
        reach = self.room(np.zeros_like(self.caps))
        return reach * ~self.short(reach)

    @cached_property
    def has_blocks(self) -> bool:
        return bool((self.minimum > 1).any())

    def room(self, bundles: Ints) -> Counts:
        """How many lots of any one good the caps and limits let a bidder add, [bidders, goods]."""
        room = (np.minimum(self.caps, self.catalogue.supply) - bundles).astype(np.int32)
        slack = self.rows.ceiling - bundles @ self.rows.weights.T
        for weights, left in zip(self.rows.weights, slack.T, strict=True):
            counted = weights > 0
            room[:, counted] = np.minimum(room[:, counted], left[:, None] / weights[counted])
        return room

    def pooled(self, bundles: Ints) -> Ints:
        """For each good, the lots that count towards its minimum; [..., goods] to the same."""
        if len(np.unique(self.pool)) == len(self.pool):
            return bundles
        totals = np.zeros((self.pool.max() + 1, *bundles.shape[:-1]), int)
        np.add.at(totals, self.pool, np.moveaxis(bundles, -1, 0))
        return np.moveaxis(totals[self.pool], 0, -1)

    def short(self, bundles: Ints) -> Mask:
        """The goods of which a bundle holds less than a block; [..., goods] to the same."""
        if not self.has_blocks:
            return np.zeros(bundles.shape, bool)
        return (bundles > 0) & (self.pooled(bundles) < self.minimum)

    def permits(self, bundles: Ints, bidder: Ints | int | slice = EVERYONE) -> Mask:
        """Whether each bidder may win its bundle: [..., bidders, goods] to [..., bidders].

        With `bidder`, the bundles [k, goods] are all that bidder's, or each that of `bidder[k]`.
        """
        allowed = (bundles >= 0) & (bundles <= self.reach[bidder]) & ~self.short(bundles)
        return np.asarray(allowed.all(axis=-1) & ~self.rows.broken(bundles, bidder).any(axis=-1))

    def is_feasible(self, allocation: Ints) -> bool:
        """Whether an allocation [bidders, goods] respects the rules and the supply."""
        within_supply = (allocation.sum(axis=0) <= self.catalogue.supply).all()
        return bool(within_supply and self.permits(allocation).all())

    def objection(self, bidder: int, bundle: Ints, names: Sequence[str] = ()) -> str | None:
        """Why the bidder may not win the bundle [goods], or None. `names` are the goods'."""
        bundle, rows = np.asarray(bundle), self.rows
        most = np.minimum(self.caps[bidder], self.catalogue.supply)
        for good in np.flatnonzero((bundle < 0) | (bundle > most) | self.short(bundle)).tolist():
            held = f"it holds {bundle[good]} of {names[good] if len(names) else f'good {good}'}"
            if bundle[good] > most[good]:
                return f"{held}, and at most {most[good]} may be won"
            return f"{held}, and a winner takes none or at least {self.minimum[good]}"
        used = rows.weights @ bundle
        for row in np.flatnonzero(used > rows.ceiling[bidder]).tolist():
            allowed = f"which allows {rows.most[bidder, row]:.12g}"
            return f"it counts {used[row]:.12g} towards {rows.names[row]}, {allowed}"
        return None

    def trim(self, bundles: Ints, rng: np.random.Generator) -> Counts:
        """Drops random lots from the bundles [..., bidders, goods] until they are permitted."""
        trimmed = np.clip(bundles, 0, self.caps * (self.reach > 0)).astype(np.int32)
        trimmed = np.minimum(trimmed, self.catalogue.supply)
        trimmed *= ~self.short(trimmed)
        only_totals = not self.limits and not self.has_blocks
        for place in map(tuple, np.argwhere(self.rows.broken(trimmed).any(axis=-1))):
            bidder, bundle = place[-1], trimmed[place]
            if only_totals:
                trimmed[place] = rng.multivariate_hypergeometric(bundle, self.max_lots[bidder])
            else:
                trimmed[place] = self._shed(bidder, np.minimum(bundle, self.reach[bidder]), rng)
        return trimmed * ~self.short(trimmed)

    def _shed(self, bidder: int, bundle: Counts, rng: np.random.Generator) -> Ints:
        """Lines the lots up at random, and cuts the line off where each row is used up."""
        lots = rng.permutation(np.repeat(np.arange(len(bundle)), bundle))
        lots = lots[np.argsort(self.pool[lots], kind="stable")]
        first, turn = np.searchsorted(self.pool[lots], self.pool[lots]), rng.random(len(lots))
        # A block stands together, ahead of its good's other lots, so that a cut spoils only one.
        in_block = np.arange(len(lots)) - first < self.minimum[lots]
        turn = np.where(in_block, turn[first], turn[first] + turn * (1 - turn[first]))
        lots = lots[np.argsort(turn, kind="stable")]
        for weights, most in zip(self.rows.weights, self.rows.ceiling[bidder], strict=True):
            lots = lots[(weights[lots] == 0) | (weights[lots].cumsum() <= most)]
        return np.bincount(lots, minlength=len(bundle))

    def only(self, present: Mask) -> Self:
        """The market in which the bidders that are not `present`, [bidders], may win nothing."""
        return self if present.all() else replace(self, caps=self.caps * present[:, None])

    def alone(self, bidder: int) -> Self:
        """The market of one bidder."""
        own = slice(bidder, bidder + 1)
        limits = replace(self.limits, most=self.limits.most[own])
        return replace(self, caps=self.caps[own], max_lots=self.max_lots[own], limits=limits)

    def unstructured(self) -> Self:
        """The same market, under the same rules, with every item as a good of its own."""
        good = np.array(self.catalogue.good_of_item)
        # "At most k of these lots" becomes a limit on their sum.
        capped = np.flatnonzero(((self.caps > 0) & (self.caps < self.catalogue.supply)).any(axis=0))
        names = tuple(f"the cap on good {each}" for each in capped)
        caps = Limits(capped[:, None] == good, self.caps[:, capped].astype(float), names)
        return type(self)(
            self.catalogue.unstructured(),
            self.caps[:, good].clip(max=1),
            self.max_lots,
            limits=replace(self.limits, weights=self.limits.weights[:, good]) + caps,
            minimum=self.minimum[good],
            reserve=self.reserve[good],
            pool=self.pool[good],
        )
