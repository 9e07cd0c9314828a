"""Bounds on welfare from demand alone: the LP over bundles, solved by column generation.

Any prices p prove that no allocation is worth more than p @ supply plus every bidder's best
profit at p. The least such bound is the LP's value.
"""

from collections.abc import Callable
from typing import NamedTuple

import highspy
import numpy as np

from mtica.market import Counts, Floats, Market, Mask

_MAX_ROUNDS = 400
# Wentges's smoothing: the LP's own prices swing widely, so ask between them and the best so far.
_SMOOTHING = 0.7


class Bound(NamedTuple):
    """Prices [goods] above the reserve, each bidder's best profit at them, and what they prove."""

    prices: Floats
    profits: Floats
    value: float


class Relaxation:
    """The LP of one market, net of the reserve. Each solve reuses the bundles found before.

    Args:
        market: The supply and the reserve.
        bid: From prices [bidders, goods] to the demanded bundles and their values.
        tolerance: Stop once the bound is within this fraction of the LP's value.
    """

    def __init__(
        self,
        market: Market,
        bid: Callable[[Floats], tuple[Counts, Floats]],
        tolerance: float = 1e-7,
    ) -> None:
        self._market, self._bid, self._tolerance = market, bid, tolerance
        self._goods, self._start = market.catalogue.goods, np.zeros(market.catalogue.goods)
        self._found: set[tuple[int, bytes]] = set()
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("presolve", "off")
        most = np.r_[market.catalogue.supply, np.ones(market.bidders)]
        self._highs.addRows(len(most), np.full(len(most), -np.inf), most, 0, [], [], [])
        self._unit = 0.0

    def solve(self, present: Mask) -> Bound:
        """The least bound found on the welfare of the bidders that are present."""
        for bidder, here in enumerate(present.tolist()):
            self._highs.changeRowBounds(self._goods + bidder, -np.inf, float(here))
        best, smoothing = self._probe(self._start, present), _SMOOTHING
        for _ in range(_MAX_ROUNDS):
            if best.value == 0:
                break
            self._highs.run()
            reached = -self._unit * self._highs.getInfo().objective_function_value
            if best.value - reached <= self._tolerance * best.value:
                break
            dual = -self._unit * np.array(self._highs.getSolution().row_dual[: self._goods])
            known = len(self._found)
            trial = self._probe(smoothing * best.prices + (1 - smoothing) * dual.clip(0), present)
            best = min(best, trial, key=lambda bound: bound.value)
            if len(self._found) == known and not smoothing:
                break
            smoothing = _SMOOTHING if len(self._found) > known else 0.0
        if present.all():
            self._start = best.prices
        return best

    def _probe(self, prices: Floats, present: Mask) -> Bound:
        """The bound at some prices. The bundles demanded there join the LP."""
        market = self._market
        reserve = market.reserve
        bundles, values = self._bid(np.broadcast_to(prices + reserve, market.caps.shape))
        net = values - bundles @ reserve
        self._unit = self._unit or (present * net).max() / 1e3
        for bidder in np.flatnonzero(present & (net > 0)).tolist():
            bundle = bundles[bidder]
            if (key := (bidder, bundle.tobytes())) not in self._found:
                self._found.add(key)
                goods = np.flatnonzero(bundle)
                rows, lots = [*goods, self._goods + bidder], [*bundle[goods], 1]
                self._highs.addCol(-net[bidder] / self._unit, 0, np.inf, len(rows), rows, lots)
        profits = present * (net - bundles @ prices).clip(min=0)
        return Bound(prices, profits, float(prices @ market.catalogue.supply + profits.sum()))
