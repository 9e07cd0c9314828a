"""Missing a round."""

from typing import Literal

from pydantic import NonNegativeInt

from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn


@settings
class Absent(Strategy):
    """Gives no answer in one round, counted from 0, or in the `last`."""

    round: NonNegativeInt | Literal["last"] = "last"

    def answers(self, turn: Turn) -> bool:
        return not (turn.last if self.round == "last" else turn.state.round == self.round)
