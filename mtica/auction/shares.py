"""The allocation to ask about, when some bids are too wild to have been learnt from."""

import numpy as np

from mtica.allocation.valuations import Effort, Valuations
from mtica.auction.mechanism import Economy
from mtica.auction.takeovers import pack
from mtica.market import Counts
from mtica.market.contradictions import wild_reports


def best_shares(
    economy: Economy, valuations: Valuations, rng: np.random.Generator, effort: Effort
) -> Counts:
    """The best allocation [bidders, goods] of the lots that no wild bid will win."""
    market, reports = economy.market, economy.reports
    taken = np.zeros_like(market.caps)
    if (wild := wild_reports(economy.history)).any():
        won = pack(economy, reports).allocation
        slot = reports.find(won[:, None])
        taken = won * (np.take_along_axis(wild, slot, axis=1) & (slot >= 0))
    present = economy.present & ~taken.any(axis=1)
    shares = valuations.allocate(market.only(present), present, economy.solver, rng, effort).copy()
    # Valuations are tied to the whole catalogue, so the lots come off afterwards, cheapest first.
    excess = (shares + taken).sum(axis=0) - market.catalogue.supply
    for good in np.repeat(np.arange(len(excess)), excess.clip(0)):
        fewer = (shares - (np.arange(len(excess)) == good)).clip(0)
        loss = np.diff(valuations.values(np.stack([fewer, shares], axis=1)))[:, 0]
        shares[np.where(shares[:, good] > 0, loss, np.inf).argmin(), good] -= 1
    return market.trim(shares, rng) if taken.any() else shares
