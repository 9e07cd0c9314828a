"""How many queries each bidder is asked. It loads without JAX, so a bad one is refused at once."""

from typing import Annotated

from pydantic import Field, PositiveInt

from mtica.errors import InputError
from mtica.market.rules import MAX_QUERIES
from mtica.settings import settings


@settings
class QueryBudget:
    """Queries per bidder: in an opening round of value queries, in each later one, and in all.

    A round of demand queries costs 1, or 2 if it asks for the bundle's value too.
    """

    init: PositiveInt = 1
    round: PositiveInt = 1
    max: Annotated[int, Field(ge=1, le=MAX_QUERIES)] = 10

    def __post_init__(self) -> None:
        if self.init > self.max:
            raise InputError(f"queries.init ({self.init}) is above queries.max ({self.max})")

    @property
    def rounds(self) -> int:
        """Rounds in all, the opening one included, if all of them ask value queries."""
        return 1 + (self.max - self.init) // self.round
