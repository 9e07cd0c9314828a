"""The parts that make up a mechanism, and what they are allowed to see."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import numpy as np
from pydantic import Field, PositiveInt

from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.learning.base import Learner
from mtica.market import Counts, Ints, Market, Mask, Reports
from mtica.settings import settings

MAX_QUERIES = 500


@settings
class QueryBudget:
    """Queries per bidder: in the opening round, in each later round, and at most in all."""

    init: PositiveInt = 1
    round: PositiveInt = 1
    max: Annotated[int, Field(ge=1, le=MAX_QUERIES)] = 10

    def __post_init__(self) -> None:
        if self.init > self.max:
            raise InputError(f"queries.init ({self.init}) is above queries.max ({self.max})")

    @property
    def rounds(self) -> int:
        """Rounds in all, the opening one included."""
        return 1 + (self.max - self.init) // self.round


@dataclass(frozen=True, eq=False)
class Economy:
    """All that a query rule sees: the main economy, or a marginal one without one bidder.

    Attributes:
        market: The catalogue and the limits.
        reports: Holds nothing of an absent bidder.
        asked: Bundles not to ask again, [bidders, slots, goods], padded with the empty bundle.
        present: Who is in the economy, [bidders].
        wanted: Whose query will be used, [bidders]. A rule may skip the work for the others.
        round: Counts from 0, the opening round.
        rounds: How many rounds the auction has.
        solver: For the rule's MILPs.
    """

    market: Market
    reports: Reports
    asked: Counts
    present: Mask
    wanted: Mask
    round: int
    rounds: int
    solver: Solver

    def is_known(self, bundles: Ints) -> Mask:
        """Whether each bidder's bundle, [bidders, goods], is empty or was asked before."""
        repeated = (self.asked == bundles[:, None]).all(axis=-1).any(axis=-1)
        return repeated | ~bundles.any(axis=-1)


@runtime_checkable
class QueryRule(Protocol):
    def __call__(self, economy: Economy, estimate: Any, rng: np.random.Generator) -> Ints:
        """One permitted bundle per bidder, [bidders, goods].

        `estimate` is what the learner made of the economy's reports. It is None in the opening
        round and without a learner. The auction replaces a known bundle with a random new one.
        """


@settings
class Mechanism:
    """A way to choose queries. Allocation and payments are the same for all mechanisms.

    Attributes:
        rule: Chooses the queries.
        learner: Estimates values from reports, for the rule.
        use_catalogue: If false, every item is treated as distinct and unlabelled.
        marginal_economies: Whether each bidder draws its own, or all follow one common draw. That
            needs few fits, and asks whole allocations of those economies, which raises revenue.
    """

    rule: QueryRule
    learner: Learner | None = None
    use_catalogue: bool = True
    marginal_economies: Literal["independent", "common"] = "common"
