"""Lying early, to steer the later queries."""

from typing import Annotated

from pydantic import Field

from mtica.settings import settings
from mtica.simulation.bidders import Turn
from mtica.simulation.strategies.scale import Scale


@settings
class Bluff(Scale):
    """Scales its values until the share `until` of the queries is spent, then tells the truth."""

    until: Annotated[float, Field(ge=0, le=1)] = 0.4

    def factor_in(self, turn: Turn) -> float:
        return self.factor if turn.state.spent < self.until * turn.state.budget.max else 1.0
