"""The phases of value queries in MVNN-MLCA and MLHCA."""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeInt

from mtica.auction.clocks.bids import bids_with_demands
from mtica.auction.clocks.clock import Share
from mtica.auction.mechanism import Economy
from mtica.auction.predicted import PredictedAllocation
from mtica.clearing import determine_winners
from mtica.learning.base import Estimate
from mtica.market import Counts, History
from mtica.market.sampling import uniform_bundles
from mtica.settings import settings


@settings
class RandomOpening:
    """Asks random bundles, from large ones to small ones, until a share of the budget is spent.

    Uniform bundles all hold about half the lots, and so hide what larger ones are worth.

    Attributes:
        until: The share of the budget after which the next phase takes over.
        chances: That a bundle holds a lot, at the start and at the end. (0.5, 0.5) is uniform.
    """

    until: Share = 0.4
    chances: tuple[Share, Share] = (1.0, 0.3)

    def applies(self, economy: Economy) -> bool:
        return economy.spent < self.until * (economy.spent + economy.left)

    def needs_estimate(self, economy: Economy) -> bool:
        return False

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        end = self.until * (economy.spent + economy.left)
        chance = float(np.interp(economy.spent, (0, end), self.chances))
        return uniform_bundles(economy.market, rng, chance)


@settings
class Bridge:
    """After the rounds of prices, asks each bidder the value of what it would win on clock bids.

    Without this, the first reported values outbid the clock bids of a better allocation.

    Attributes:
        closing: Whether it waits for the last query, and takes that only if values were reported.
    """

    closing: bool = False

    def applies(self, economy: Economy) -> bool:
        due = not self.closing or (economy.left == 1 and bool(economy.reports.mask.any()))
        return due and economy.round == economy.history.demands.mask.shape[1]

    def needs_estimate(self, economy: Economy) -> bool:
        return False

    def __call__(self, economy: Economy, estimate: object, rng: np.random.Generator) -> Counts:
        nobody = np.zeros_like(economy.present)
        bids = bids_with_demands(History(economy.reports.only(nobody), economy.history.demands))
        return determine_winners(economy.market, bids, economy.solver).allocation


@settings
class TakingTurns(PredictedAllocation):
    """Asks predicted allocations of marginal economies in turn with those of the main one.

    Rounds of several queries have marginal economies anyway, and there this adds none.

    Attributes:
        marginal: Rounds that leave a random bidder out, before each that does not. The bidder
            that is left out is asked its share in the main economy.
    """

    marginal: NonNegativeInt = 3

    def __call__(
        self, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
    ) -> Counts:
        ask, bidders = super().__call__, economy.market.bidders
        single = economy.rounds - economy.round == economy.left
        if not single or bidders == 1 or (economy.left - 1) % (self.marginal + 1) == 0:
            return ask(economy, estimate, rng)
        others = np.arange(bidders) != rng.integers(bidders)
        without = ask(replace(economy, present=others, wanted=others), estimate, rng)
        main = ask(replace(economy, wanted=~others), estimate, rng)
        return np.where(others[:, None], without, main)
