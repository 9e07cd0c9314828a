"""Value queries for bidders that want a few particular lots: group testing."""

import numpy as np

from mtica.auction.mechanism import Economy
from mtica.market import Counts, Floats, Ints, Reports
from mtica.settings import settings

# It takes over when more of the answers than this are 0, not counting each bidder's first two.
_ZEROS, _FIRST = 0.55, 2
# A bundle of so few goods is narrow enough.
_NARROW = 3
# Guesses at the wanted goods; the chance that a guess of some size has no further one.
_GUESSES, _COMPLETE = 1000, 0.6
# A query keeps this share of the guesses. Bold ones pay, as only narrow bundles fit together.
_KEPT = 0.3


@settings
class Narrowing:
    """Asks a part of the bidder's best report per lot, where the learner's shares are worth 0."""

    def applies(self, economy: Economy) -> bool:
        reports = economy.reports
        later = reports.values[:, _FIRST:][reports.mask[:, _FIRST:]]
        if (later == 0).sum() <= _ZEROS * len(later):
            return False
        goods = np.count_nonzero(_densest(reports), axis=1)[economy.present]
        return bool(np.median(goods) > _NARROW)

    def needs_estimate(self, economy: Economy) -> bool:
        return False

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        market, reports = economy.market, economy.reports
        bundles = _densest(reports)
        bundles = np.minimum(bundles, np.maximum(-(-bundles // 3), market.minimum))
        for bidder in np.flatnonzero(economy.wanted & bundles.any(axis=1)):
            worthless = reports.bundles[bidder, reports.values[bidder] == 0]
            bundles[bidder] = _part(bundles[bidder], worthless, rng)
        return market.trim(bundles, rng)


def _densest(reports: Reports) -> Counts:
    per_lot: Floats = reports.values / reports.bundles.sum(axis=2).clip(1)
    return reports.bundles[np.arange(len(per_lot)), per_lot.argmax(axis=1)]


def _part(bundle: Ints, worthless: Ints, rng: np.random.Generator) -> Ints:
    """Drops the goods that are in fewest of the small sets that could explain the answers."""
    goods = np.flatnonzero(bundle)
    places = rng.random((_GUESSES, len(goods))).argsort(axis=1)
    guesses = places <= rng.geometric(_COMPLETE, (_GUESSES, 1))
    guesses = guesses[(guesses @ (worthless[:, goods] == 0).T).all(axis=1)]
    least, kept = _KEPT * len(guesses), np.ones(len(goods), bool)
    while kept.sum() > 1 and len(guesses):
        good = np.where(kept, guesses.sum(axis=0) + rng.random(len(goods)), np.inf).argmin()
        guesses = guesses[~guesses[:, good]]
        if len(guesses) < least and not kept.all():
            break
        kept[good] = False
    return bundle * np.isin(np.arange(len(bundle)), goods[kept])
