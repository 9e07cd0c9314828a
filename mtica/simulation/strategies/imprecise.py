"""Honest bidders that know their values only roughly."""

from pydantic import NonNegativeFloat

from mtica.market import Counts, Floats
from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn, Who, blur


@settings
class Imprecise(Strategy):
    """Errs afresh in every answer, by a factor of 1 + error * N(0, 1) that is cut off at 0.

    Attributes:
        value_error: On each value that it reports.
        price_error: On each good's price as it chooses a bundle, which is then only nearly best.
    """

    who: Who = "all"
    value_error: NonNegativeFloat = 0.05
    price_error: NonNegativeFloat = 0.05

    def values(self, turn: Turn, bundles: Counts) -> Floats:
        return blur(turn.values(bundles), self.value_error, turn.rng)

    def demand(self, turn: Turn, prices: Floats) -> Counts:
        return turn.demand(blur(prices, self.price_error, turn.rng))
