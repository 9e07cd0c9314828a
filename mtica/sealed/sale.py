"""A sealed-bid sale as its files state it, and its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mtica.clearing import Award, Bids, PaymentRule, Solver, charge, to_decimal
from mtica.clearing.amounts import whole_product, whole_units
from mtica.clearing.award import Progress
from mtica.errors import InputError
from mtica.formats.amounts import CENTS, Currency, places
from mtica.formats.bids import BidFile, read_bids
from mtica.formats.bundles import Bundle
from mtica.formats.rules import Rules
from mtica.formats.sale import Cap, read_caps, read_items
from mtica.market import MAX_BIDDERS, Ints, Mask


class Line(NamedTuple):
    """What a bidder wins, bid for that and pays. A loser's bundle is empty."""

    bidder: str
    bundle: str
    value: Decimal
    payment: Decimal


class Result(NamedTuple):
    """A line per bidder, whether the draw decided, and whether a payment had to be rounded."""

    lines: list[Line]
    tied: bool
    rounded: bool


@dataclass(frozen=True)
class Sale:
    """The bids and the rules.

    A file may have more bidders than a market takes, so all that have no cap of their own share
    one *seat* in the market.

    Attributes:
        seat: [bidders].
    """

    file: BidFile
    rules: Rules
    seat: Ints
    notes: list[str]

    @classmethod
    def read(cls, bids: Path, items: Path | None, caps: Path | None) -> Self:
        currency = Currency()
        listed, notes = read_items(items, currency) if items else (None, [])
        file = read_bids(bids, listed, currency)
        stated, more = read_caps(caps, file.items, file.bidders) if caps else ([], [])
        capped = sorted({cap.bidder for cap in stated if cap.bidder is not None})
        if len(capped) >= MAX_BIDDERS:
            raise InputError(f"{caps} names more bidders than the limit of {MAX_BIDDERS - 1:,}")
        seat = np.zeros(len(file.bidders), int)
        seat[capped] = 1 + np.arange(len(capped))
        seated: Sequence[Cap] = [
            cap if cap.bidder is None else cap._replace(bidder=seat[cap.bidder]) for cap in stated
        ]
        return cls(
            file, Rules(file.items, len(capped) + 1, seated), seat, notes + file.notes + more
        )

    @cached_property
    def decimals(self) -> int:
        return places([*self.file.values, *self._reserve])

    @cached_property
    def eligible(self) -> Mask:
        """The bids that keep to the rules and reach the reserve, [bids]."""
        file = self.file
        eligible = Bids(self.seat[file.bidder], file.bundles, file.values).permitted(
            self.rules.market
        )
        if any(self._reserve):
            amounts, _ = whole_units([*file.values, *self._reserve])
            values, per_lot = np.split(amounts, [len(eligible)])
            eligible &= values >= whole_product(file.bundles, per_lot)
        return eligible

    def exclusions(self) -> Iterator[tuple[int, str, str]]:
        """The row and the bidder of each other bid, and why it cannot win."""
        file = self.file
        for bid in np.flatnonzero(~self.eligible).tolist():
            bidder = file.bidder[bid]
            reasons = self.rules.objections(self.seat[bidder], self._bundle(bid), file.values[bid])
            yield file.rows[bid], file.bidders[bidder], "; ".join(reasons)

    def settle(self, rule: PaymentRule, solver: Solver, seed: int, progress: Progress) -> Result:
        file, numbers = self.file, np.flatnonzero(self.eligible)
        award = Award(
            self.rules.market.catalogue.supply,
            Bids(file.bidder, file.bundles, file.values)[numbers],
            self._reserve,
            solver=solver,
            seed=seed,
            names=(file.bidders, [item.name for item in file.items]),
            progress=progress,
        )
        exact = charge(award, rule)
        payments = [to_decimal(payment, max(self.decimals, CENTS)) for payment in exact]
        lines = [Line(name, "", Decimal(0), Decimal(0)) for name in file.bidders]
        for bidder, bid, payment in zip(award.winners, numbers[award.won], payments, strict=True):
            bundle = self.rules.notation.write(self._bundle(bid))
            lines[bidder] = Line(file.bidders[bidder], bundle, file.values[bid], payment)
        return Result(lines, award.tied, rounded=payments != exact)

    @property
    def _reserve(self) -> list[Decimal]:
        return [item.reserve for item in self.file.items]

    def _bundle(self, bid: int) -> Bundle:
        return tuple(self.file.bundles[[bid]].toarray()[0].tolist())
