"""Random bundles that respect the limits."""

from collections.abc import Iterator

import numpy as np

from mtica.market import Counts, Ints, Market

_RANDOM_TRIES = 32


def trim(bundles: Ints, max_lots: Ints, rng: np.random.Generator) -> Counts:
    """Drops random lots from the bundles [bidders, goods] that are larger than allowed."""
    trimmed = bundles.astype(np.int32)
    for bidder in np.flatnonzero(bundles.sum(axis=1) > max_lots):
        trimmed[bidder] = rng.multivariate_hypergeometric(bundles[bidder], max_lots[bidder])
    return trimmed


def uniform_bundles(market: Market, rng: np.random.Generator) -> Counts:
    """One bundle per bidder, holding each lot that it may win with probability one half."""
    return trim(rng.binomial(market.caps, 0.5), market.max_lots, rng)


def new_bundle(caps: Counts, max_lots: int, asked: Counts, rng: np.random.Generator) -> Counts:
    """A permitted bundle that is not in `asked` [slots, goods]; the empty one if none is left."""
    known = np.vstack([asked, np.zeros_like(caps)])

    def candidates() -> Iterator[Counts]:
        for _ in range(_RANDOM_TRIES):
            yield trim(rng.binomial(caps, 0.5)[None], np.array([max_lots]), rng)[0]
        # A smallest unknown bundle is a known one plus one lot, so this search is complete.
        for bundle in known[known.sum(axis=1) < max_lots]:
            for good in np.flatnonzero(bundle < caps):
                yield bundle + (np.arange(len(caps)) == good)

    return next((new for new in candidates() if (known != new).any(axis=1).all()), known[-1])
