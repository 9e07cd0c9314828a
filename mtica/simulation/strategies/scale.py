"""Overstating or understating everything."""

from pydantic import PositiveFloat

from mtica.market import Counts, Floats
from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn


@settings
class Scale(Strategy):
    """Answers like a truthful bidder whose values are all `factor` times its own."""

    factor: PositiveFloat = 1.5

    def factor_in(self, turn: Turn) -> float:
        return self.factor

    def values(self, turn: Turn, bundles: Counts) -> Floats:
        return self.factor_in(turn) * turn.values(bundles)

    def demand(self, turn: Turn, prices: Floats) -> Counts:
        return turn.demand(prices / self.factor_in(turn))
