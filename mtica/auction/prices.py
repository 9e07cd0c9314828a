"""Prices for a round of bids, from the earlier bids alone."""

import numpy as np
import scipy  # Its parts load on first use.

from mtica.auction.first_prices import first_prices
from mtica.market import Floats, History, Ints, Market

# A bidder's choice among its bids is softened by this fraction of its largest.
_SOFTNESS = 0.03
# The pull towards the best prices so far, per round of bids.
_PULL = 0.25
_LARGEST_LOG_STEP, _STEPS = 3, 30


def prices_from_bids(market: Market, history: History) -> Floats:
    """Prices [goods] that would nearly clear the market if bidders wanted only what they named.

    At prices p no allocation is worth more than p·supply plus the bidders' profits. This minimises
    that bound over the reports, with a pull on log p towards the asked prices where it is least:
    a proximal cutting-plane step. The pull is needed as the bidders have not named all they want.
    """
    reports, supply, reserve = history.reports, market.catalogue.supply, market.reserve
    asked, bounds = _asked_prices(market, history)
    if not reports.values.any():
        return reserve
    if not len(asked):
        return first_prices(market, reports)
    bundles = np.pad(reports.bundles, ((0, 0), (0, 1), (0, 0)))
    values = np.pad(np.where(reports.mask, reports.values, -np.inf), ((0, 0), (0, 1)))
    anchor = asked[np.argmin(bounds)]
    anchor = np.maximum(anchor, 1e-4 * anchor.mean())
    softness = _SOFTNESS * np.maximum(values.max(axis=1, keepdims=True), 1e-9 * values.max())
    pull = _PULL * history.demands.mask.shape[1]
    return clearing_prices(bundles, values, supply, anchor, softness, pull, reserve)


def clearing_prices(
    bundles: Ints,
    values: Floats,
    supply: Ints,
    anchor: Floats,
    softness: Floats,
    pull: float = 0.0,
    reserve: Floats | float = 0.0,
) -> Floats:
    """The prices [goods] near `anchor` that minimise p·supply plus the bidders' softened profits.

    Args:
        bundles: What the bidders choose from, [bidders, k, goods].
        values: [bidders, k]; minus infinity for a bundle that is no choice.
        supply: [goods].
        anchor: Positive prices to start from.
        softness: The temperature of each bidder's choice, [bidders, 1].
        pull: Of log p towards the anchor.
        reserve: The least prices.
    """
    lots = bundles.reshape(-1, len(supply)).astype(float)
    weight, worth = pull * anchor * supply, anchor @ supply

    def bound(step: Floats) -> tuple[float, Floats]:
        prices = anchor * np.exp(step)
        profits = (values - (lots @ prices).reshape(values.shape)) / softness
        best = scipy.special.logsumexp(profits, axis=1, keepdims=True)
        demand = np.exp(profits - best).ravel() @ lots
        total = prices @ supply + (softness * best).sum() + weight @ step**2 / 2
        return total / worth, (prices * (supply - demand) + weight * step) / worth

    lowest = np.log(np.maximum(reserve / anchor, np.exp(-_LARGEST_LOG_STEP))).clip(max=0)
    limits, start = [(low, _LARGEST_LOG_STEP) for low in lowest], np.zeros(len(anchor))
    options = {"maxiter": _STEPS}
    step = scipy.optimize.minimize(bound, start, jac=True, bounds=limits, options=options).x
    return np.maximum(anchor * np.exp(step), reserve)


def _asked_prices(market: Market, history: History) -> tuple[Floats, Floats]:
    """The prices [rounds, goods] asked above the reserves, and the bound at each, net of those.

    Unlike the certificate's, these bounds take a silent bidder to want nothing new.
    """
    reports, asked = history.reports, history.demands.prices.max(axis=0)
    asked = asked[(asked > market.reserve).any(axis=1)]
    profits = (reports.values[..., None] - reports.bundles @ asked.T).max(axis=1, initial=0)
    return asked, (asked - market.reserve) @ market.catalogue.supply + profits.sum(axis=0)
