"""How efficient an outcome is, proved from the answers alone.

A bidder that demands x at prices p, and values it at v, has a profit of u = v - p·x, and so values
no permitted bundle y above u + p·y. At any other prices q its profit is then at most
u + reach·max(p - q, 0). For q at or above the reserves r, no allocation gains more from trade than

    (q - r)·supply + Σ_i (the least such bound on bidder i's profit at q).

With q the common prices of a round that everyone answered, that is the usual bound of linear
programming duality. It also covers a bidder that missed the round, or had prices of its own.
Where v was not asked, the other answers bound it; see `Revealed`.
All this assumes that the values are true and the demands are best.
"""

import numpy as np

from mtica.market.arrays import Floats, Ints
from mtica.market.history import History
from mtica.market.revealed import Revealed
from mtica.market.rules import Market

# A demand may fall short of a known bundle by this fraction of its bidder's largest value, from
# rounding. The bound allows for the shortfall.
_ROUNDING = 1e-5


def certified_share(market: Market, history: History, allocation: Ints) -> float | None:
    """A lower bound on the efficiency of an allocation of reported bundles, net of the reserves.

    None if the answers prove no bound, or contradict each other.
    """
    bound = welfare_bound(market, history)
    if bound is None:
        return None
    values = history.reports.value_of(allocation[:, None])
    gains = np.nansum(values) - allocation.sum(axis=0) @ market.reserve
    return min(float(gains / bound), 1.0) if bound > 0 else 1.0


def welfare_bound(market: Market, history: History) -> float | None:
    """The least proved bound on any allocation's value less its reserves, or None."""
    profits = _profits(history)
    if profits is None:
        return None
    prices, reach, bound = history.demands.prices, market.reach, np.inf
    for asked in np.maximum(prices.max(axis=0), market.reserve):
        at_most = profits + np.einsum("isg,ig->is", (prices - asked).clip(0), reach)
        total = at_most.min(axis=1)[reach.any(axis=1)].sum()
        bound = min(bound, total + (asked - market.reserve) @ market.catalogue.supply)
    return float(bound) if bound < np.inf else None


def _profits(history: History) -> Floats | None:
    """Bounds on the demands' profits, [bidders, slots], or infinity; None on a contradiction."""
    reports, demands, most = history.reports, history.demands, Revealed.of(history).profits
    others = reports.values[:, None] - demands.prices @ reports.bundles.mT
    least = others.max(axis=-1, initial=0)
    slack = _ROUNDING * reports.values.max(axis=1, keepdims=True, initial=0)
    return None if (least > most + slack).any() else np.maximum(least, most)
