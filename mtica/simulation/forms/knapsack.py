"""Exact demand for lots that all fill one need, for all bidders at once."""

import numpy as np

from mtica.market import Counts, Floats, Ints


def best_fill(yields: Floats, needs: Floats, worth: Floats, lots: Ints, prices: Floats) -> Counts:
    """Maximises sum_t worth[t] * min(1, yields @ x / needs[t]) - prices @ x in whole x <= lots.

    This is Pisinger's expanding core (Operations Research 45, 1997). It starts from the
    fractional optimum rounded down, and varies the goods in the order of their reduced costs. It
    keeps only undominated bundles whose reduced costs leave room to beat the best so far.

    Args:
        yields: [bidders, goods].
        needs: [bidders, tiers].
        worth: [bidders, tiers].
        lots: [goods] or [bidders, goods].
        prices: Positive, [bidders, goods].
    """
    everyone = np.arange(len(yields))
    lots = np.where(yields > 0, lots, 0)
    slopes = worth / needs
    rate = _marginal_rate(yields, needs, slopes, lots, prices)
    reduced = rate[:, None] * yields - prices
    bundles = np.where(reduced > 0, lots, 0).astype(np.int32)
    peak = (slopes[:, None] * np.minimum(needs[..., None], needs[:, None])).sum(axis=-1)
    peak = (peak - rate[:, None] * needs).max(axis=1).clip(min=0)
    bound = peak + (reduced * bundles).sum(axis=1)
    regret = np.where(lots > 0, abs(reduced), np.inf)

    who, lost = everyone, np.zeros(len(everyone))
    filled, cost = (yields * bundles).sum(axis=1), (prices * bundles).sum(axis=1)
    states, best = bundles.copy(), np.full(len(everyone), -np.inf)
    stride = 1 + (yields * lots).sum(axis=1).max()
    for good in regret.argsort(axis=1).T:
        hopeful = lost + regret[who, good[who]] < (bound - best)[who]
        if not hopeful.any():
            break
        parent, moved = np.nonzero(
            hopeful[:, None] & (np.arange(lots.max() + 1) <= lots[who, good[who], None])
        )
        who = who[parent]
        at = who, good[who]
        change = np.where(reduced[at] > 0, -moved, moved)
        filled, cost = filled[parent] + change * yields[at], cost[parent] + change * prices[at]
        lost = lost[parent] + moved * regret[at]

        order = np.lexsort((cost, who))
        height = (filled + stride * who)[order]
        keep = order[np.diff(np.maximum.accumulate(height), prepend=-1) > 0]
        who, filled, cost, lost = who[keep], filled[keep], cost[keep], lost[keep]
        states = states[parent[keep]]
        states[np.arange(len(keep)), good[who]] += change[keep]

        profit = (slopes[who] * np.minimum(filled[:, None], needs[who])).sum(axis=1) - cost
        np.maximum.at(best, who, profit)
        leads = profit == best[who]
        bundles[who[leads]] = states[leads]
    return bundles


def _marginal_rate(
    yields: Floats, needs: Floats, slopes: Floats, lots: Ints, prices: Floats
) -> Floats:
    """The price of a unit of yield in the fractional optimum, [bidders]."""
    unit = np.divide(prices, yields, out=np.full(prices.shape, np.inf), where=yields > 0)
    order = unit.argsort(axis=1)
    filled = np.take_along_axis(yields * lots, order, axis=1).cumsum(axis=1)
    after = (slopes[:, None] * (filled[..., None] < needs[:, None])).sum(axis=-1)
    # Where the rising price of supply crosses the falling value of more.
    crossing = np.maximum(np.take_along_axis(unit, order, axis=1), after).min(axis=1)
    return np.minimum(crossing, slopes.sum(axis=1))
