"""Random bundles that respect the rules."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from mtica.market.arrays import Counts, Ints
from mtica.market.rules import Market

_RANDOM_TRIES = 32


def uniform_bundles(market: Market, rng: np.random.Generator, chance: float = 0.5) -> Counts:
    """One bundle per bidder, holding each lot that it may win with this probability."""
    return market.trim(rng.binomial(market.caps, chance), rng)


def new_bundle(market: Market, bidder: int, asked: Counts, rng: np.random.Generator) -> Ints:
    """A permitted bundle that is not in `asked` [slots, goods]; the empty one if none is left."""
    own, goods = market.alone(bidder), market.catalogue.goods
    known = np.vstack([asked, np.zeros(goods, np.int32)])

    def candidates() -> Iterator[Ints]:
        for _ in range(_RANDOM_TRIES):
            yield uniform_bundles(own, rng)[0]
        # A smallest unknown bundle is a known one plus a lot or a block, so this is complete.
        for bundle in known:
            room, missing = own.reach[0] - bundle, (own.minimum - own.pooled(bundle)).clip(1)
            for good in np.flatnonzero(room > 0):
                others = np.flatnonzero((own.pool == own.pool[good]) & (np.arange(goods) > good))
                taken = min(missing[good], room[good])
                rests = combinations(np.repeat(others, room[others]), missing[good] - taken)
                for rest in islice(rests, len(known)):
                    larger = bundle + np.bincount([*[good] * taken, *rest], minlength=goods)
                    if own.permits(larger[None])[0]:
                        yield larger

    return next((new for new in candidates() if (known != new).any(axis=1).all()), known[-1])
