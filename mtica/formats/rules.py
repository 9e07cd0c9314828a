"""The rules of a sale as its files state them: as a market, and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from mtica.formats.amounts import EXACT, money, places, total
from mtica.formats.bundles import Bundle, Item, Notation
from mtica.formats.sale import Cap
from mtica.market import Catalogue, Limits, Market


@dataclass(frozen=True)
class Rules:
    """Items and caps for so many bidders. Unlike a market, it has names and exact amounts."""

    items: Sequence[Item]
    bidders: int
    caps: Sequence[Cap] = ()

    @cached_property
    def market(self) -> Market:
        _, supply, groups, kinds, reserve, minimum = zip(*self.items, strict=True)
        market = Market.open(Catalogue.of_goods(supply, groups, kinds), self.bidders)
        lots, max_lots = market.caps.copy(), market.max_lots.copy()
        rows: dict[tuple[int, ...], np.ndarray] = {}
        for cap in self.caps:
            # In whole numbers, a bundle that just meets a cap cannot pass it by rounding.
            shift = places(cap.weights)
            weights = np.array([int(weight.scaleb(shift)) for weight in cap.weights])
            everything = int(weights @ supply)
            most = min(int(cap.most.scaleb(shift, EXACT)), everything)
            whose = slice(None) if cap.bidder is None else cap.bidder
            counted = weights > 0
            lots[whose, counted] = np.minimum(lots[whose, counted], most // weights[counted])
            if (weights == weights[0]).all():
                max_lots[whose] = np.minimum(max_lots[whose], most // weights[0])
            elif counted.sum() > 1 and most:
                row = rows.setdefault(tuple(weights.tolist()), np.full(self.bidders, everything))
                row[whose] = np.minimum(row[whose], most)
        limits = Limits(
            np.reshape(list(rows), (len(rows), len(supply))),
            np.reshape(list(rows.values()), (len(rows), self.bidders)).T,
        )
        return replace(
            market,
            caps=lots,
            max_lots=max_lots,
            limits=limits,
            minimum=np.array(minimum),
            reserve=np.array(reserve, float),
        )

    @cached_property
    def notation(self) -> Notation:
        return Notation(self.items)

    def caps_on(self, bidder: int) -> list[Cap]:
        return [cap for cap in self.caps if cap.bidder in (None, bidder)]

    def reserve(self, bundle: Bundle) -> Decimal:
        return weighed([item.reserve for item in self.items], bundle)

    def describe(self, cap: Cap) -> str:
        """What the cap counts."""
        return "lots in all" if set(cap.weights) == {1} else self.notation.write(cap.weights)

    def objections(self, bidder: int, bundle: Bundle, value: Decimal | None) -> Iterator[str]:
        """Each reason why this bid cannot win, in words for its bidder."""
        for lots, item in zip(bundle, self.items, strict=True):
            if 0 < lots < item.minimum:
                yield f"it has {lots} x {item.name}, below the minimum of {item.minimum}"
        for cap in self.caps_on(bidder):
            if (count := weighed(cap.weights, bundle)) > cap.most:
                yield (
                    f"it counts {money(count)} against the cap of {money(cap.most)} "
                    f"on {self.describe(cap)}"
                )
        if value is not None and value < (reserve := self.reserve(bundle)):
            yield f"its value is below the reserve of {money(reserve)} for these lots"


def weighed(weights: Sequence[Decimal], bundle: Bundle) -> Decimal:
    """The exact sum of a weight or price per lot over a bundle."""
    terms = zip(weights, bundle, strict=True)
    return total(EXACT.multiply(weight, lots) for weight, lots in terms if lots)
