"""One wild answer among true ones."""

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from mtica.market import Counts, Floats
from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn


@settings
class Absurd(Strategy):
    """After round `round`, volunteers one bid on the smallest block of a random good.

    The bid is `times` the most that any bidder would pay for all that it may win.
    """

    times: PositiveFloat = 100.0
    round: NonNegativeInt = 0

    def volunteers(self, turn: Turn) -> tuple[Counts, Floats] | None:
        if turn.state.round != self.round:
            return None
        market = turn.state.market
        bundles = np.zeros((market.bidders, 1, market.catalogue.goods), np.int32)
        lots = np.diag(market.minimum)
        for bidder in np.flatnonzero(turn.chosen).tolist():
            asked = turn.state.asked.bundles[bidder]
            known = (asked[np.count_nonzero(asked, axis=1) == 1] == market.minimum).any(axis=0)
            free = np.flatnonzero(market.permits(lots, bidder) & ~known)
            if free.size:
                bundles[bidder] = lots[turn.rng.choice(free)]
        bid = self.times * turn.values(market.reach[:, None]).max()
        return bundles, np.full(bundles.shape[:2], bid)
