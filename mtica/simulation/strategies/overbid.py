"""Overbidding on bundles that will not win."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from mtica.clearing import Bids, determine_winners
from mtica.market import Counts, Floats
from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn


@settings
class Overbid(Strategy):
    """Adds to each value the `share` of the most that it could add without winning the bundle.

    It sees every bidder's earlier reports and judges by those, so later ones can still make such
    a bid win. Its demands are true.
    """

    share: Annotated[float, Field(ge=0, le=1)] = 0.75

    def values(self, turn: Turn, bundles: Counts) -> Floats:
        market, solver, values = turn.state.market, turn.state.solver, turn.values(bundles)
        bids = Bids.from_reports(turn.state.reports)
        if not len(bids):
            return values
        welfare = determine_winners(market, bids, solver).welfare
        certain = 2 * (welfare + market.reserve @ market.catalogue.supply)
        for bidder, slot in np.argwhere(turn.chosen[:, None] & bundles.any(axis=-1)):
            forced = Bids(
                np.append(bids.bidder, bidder),
                sparse.vstack([bids.bundles, sparse.csr_array(bundles[bidder, slot, None])]),
                np.append(bids.values, certain),
            )
            threshold = certain + welfare - determine_winners(market, forced, solver).welfare
            values[bidder, slot] += self.share * max(threshold - values[bidder, slot], 0)
        return values
