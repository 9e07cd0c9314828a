"""Clock bids: a demand counts as a bid of what it cost."""

import numpy as np

from mtica.clearing import Bids
from mtica.market import History


def bids_with_demands(history: History) -> Bids:
    """Each bidder's highest bid on every bundle that it valued or demanded."""
    reports, demands = history.reports, history.demands
    bundles = np.hstack([reports.bundles, demands.bundles])
    amounts = np.hstack([reports.values, (demands.prices * demands.bundles).sum(axis=-1)])
    given = bundles.any(axis=-1)
    rows, amounts = np.column_stack([np.nonzero(given)[0], bundles[given]]), amounts[given]
    highest_first = np.argsort(-amounts, kind="stable")
    rows, first = np.unique(rows[highest_first], axis=0, return_index=True)
    return Bids(rows[:, 0], rows[:, 1:], amounts[highest_first[first]])
