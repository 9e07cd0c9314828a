"""Prices for the second round, when all that is known is one bid from each bidder."""

import numpy as np

from mtica.market import Catalogue, Floats, Ints, Market, Reports

# Multiples of the mean bid per lot, for goods that were in a bid and for the others.
_WANTED, _UNWANTED = 0.9, 0.45
# Prices rise with this power of the lots demanded per lot supplied.
_SCARCITY = 1 / 3
# Variances of a group's log worth, and of a log bid around its package's worth, to choose from.
_CONTRASTS, _NOISES = np.array([0.01, 0.1, 1.0])[:, None], np.geomspace(0.03, 10, 16)
# A kind's deviation, as a multiple of a group's.
_KINDS = 0.5
_STEPS, _DAMPING = 8, 0.7


def first_prices(market: Market, reports: Reports) -> Floats:
    """Each good's reserve, plus about its part in the surplus of the bids that hold it."""
    catalogue, surplus = market.catalogue, reports.values - reports.bundles @ market.reserve
    bundles, surplus = reports.bundles[surplus > 0], surplus[surplus > 0]
    if not len(surplus):
        return market.reserve
    worth, held = np.ones(catalogue.goods), bundles > 0
    scarcity = 1.0
    if catalogue.structured:
        worth = common_worth(catalogue, bundles, surplus)
        scarcity = max(bundles.sum() / catalogue.items, 1) ** _SCARCITY
    means = surplus / (bundles @ worth) @ held / held.sum(axis=0).clip(1)
    usual = means[means > 0].mean()
    return market.reserve + scarcity * worth * np.where(means, _WANTED * means, _UNWANTED * usual)


def common_worth(catalogue: Catalogue, bundles: Ints, values: Floats) -> Floats:
    """The relative worth [goods] of a lot, as its group's times its kind's.

    Regions can differ a hundredfold, and a mean bid per lot hides that when packages span many.
    This regresses log values on the packages [bids, goods], by Gauss-Newton, with the ridge that
    has most evidence. So it is nearly flat if the bids differ for other reasons.
    """
    labels = np.hstack(
        [
            np.eye(catalogue.groups)[list(catalogue.group_of_good)],
            np.eye(catalogue.kinds)[list(catalogue.kind_of_good)] * _KINDS,
        ]
    )
    effects = np.zeros(labels.shape[1])
    for _ in range(_STEPS):
        parts = bundles * np.exp(labels @ effects)
        slopes = parts / parts.sum(axis=1, keepdims=True) @ labels
        target = np.log(values / parts.sum(axis=1)) + slopes @ effects
        slopes, target = slopes - slopes.mean(axis=0), target - target.mean()
        left, singular, right = np.linalg.svd(slopes, full_matrices=False)
        along = left.T @ target
        variances = _CONTRASTS[..., None] * singular**2 + _NOISES[:, None]
        surprise = (along**2 / variances + np.log(variances)).sum(axis=-1)
        surprise += (target @ target - along @ along) / _NOISES
        surprise += (len(target) - len(along)) * np.log(_NOISES)
        best = np.unravel_index(surprise.argmin(), surprise.shape)
        fitted = _CONTRASTS[best[0]] * singular * along / variances[best] @ right
        effects += _DAMPING * (fitted - effects)
    return np.exp(labels @ effects)
