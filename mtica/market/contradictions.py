"""Reports that their own bidder's other answers rule out by far."""

import numpy as np

from mtica.market.arrays import Mask
from mtica.market.history import History, Reports

# Noise, rounding and a change of mind stay well below this factor; a slipped digit does not.
_WILD = 5


def wild_reports(history: History) -> Mask:
    """The reports [bidders, slots] far above a larger bundle's, or above what a bid allows.

    A bidder that made a profit of u at prices p values no bundle y above u + p·y.
    """
    reports, demands = history.reports, history.demands
    profits = history.profits().clip(min=0)
    most = (profits[..., None] + demands.prices @ reports.bundles.mT).min(axis=1, initial=np.inf)
    # Only a report far above one of as many lots can be wild, which spares most comparisons.
    bundles, values, lots = reports.bundles, reports.values, reports.bundles.sum(axis=2)
    rivals = (lots[:, None] >= lots[..., None]) & (_WILD * values[:, None] < values[..., None])
    for bidder, slot in np.argwhere((rivals & reports.mask[:, None]).any(axis=2)).tolist():
        around = reports.mask[bidder] & (bundles[bidder] >= bundles[bidder, slot]).all(axis=1)
        most[bidder, slot] = min(most[bidder, slot], values[bidder, around].min())
    # A bound of 0 does not say which of the two answers is the wrong one.
    typical = np.median(reports.values[reports.values > 0]) if reports.values.any() else 0
    return reports.mask & (reports.values > _WILD * np.maximum(most, typical))


def without_wild(history: History) -> History:
    """The history to learn from. The wild reports remain binding bids."""
    reports = history.reports
    kept = reports.mask & ~wild_reports(history)
    nothing = Reports.empty(*reports.bundles.shape)
    return History(nothing.add(reports.bundles, reports.values, kept), history.demands)
