"""Where in a bidder's values the useful prices lie."""

from collections.abc import Iterable

import numpy as np

from regretnet.problem.distributions import Discrete
from regretnet.problem.sampling import midpoints
from regretnet.problem.setting import Setting


def posted_level(setting: Setting, bidders: Iterable[int]) -> float:
    """The quantile of value that, as a price, earns most from these bidders' mean demand."""
    levels = np.arange(50) / 50 + 1e-4
    spent, sold = np.zeros((2, len(levels)))
    for bidder in bidders:
        axes = setting.axes(bidder)
        types, weights = midpoints(axes, 1024)
        prices = np.stack([axis.quantile(levels) for axis in axes[:-1]], -1)[:, None]
        wanted = setting.units * (types[:, :-1] >= prices)
        amount, cost = wanted.sum(-1), (wanted * prices).sum(-1)
        part = np.minimum(1, types[:, -1] / np.maximum(cost, 1e-30))
        if setting.demand == "unit":
            part = np.minimum(part, 1 / np.maximum(amount, 1))
        spent, sold = spent + (part * cost) @ weights, sold + (part * amount) @ weights
    supply = setting.items * setting.units
    return float(levels[np.argmax(spent * supply / np.maximum(sold, supply))])


def price_grids(setting: Setting, bidder: int, count: int) -> list[np.ndarray]:
    """For each item at most `count` positive prices, from just under the bidder's posted price."""
    lowest = 0.85 * posted_level(setting, [bidder])
    levels = lowest + (1 - lowest) * (np.arange(count) / count) ** 1.3
    grids = []
    for axis in setting.axes(bidder)[:-1]:
        points = axis.points if isinstance(axis, Discrete) and axis.size <= count else None
        grid = np.unique(np.array(points or axis.quantile(levels), np.float32))
        grids.append(grid[grid > 0] if grid[-1] > 0 else np.array([setting.scale], np.float32))
    return grids
