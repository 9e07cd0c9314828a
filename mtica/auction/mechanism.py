"""The parts that make up a mechanism, and what they are allowed to see."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.learning.base import Learner
from mtica.market import Counts, DemandQuery, History, Ints, Market, Mask, Reports
from mtica.settings import settings


@dataclass(frozen=True, eq=False)
class Economy:
    """All that a query rule sees: the main economy, or a marginal one without one bidder.

    Attributes:
        market: The catalogue and the rules.
        history: The answers so far. It holds nothing of an absent bidder.
        asked: Bundles not to ask again, [bidders, slots, goods], padded with the empty bundle.
        present: Who is in the economy, [bidders].
        wanted: Whose query will be used, [bidders]. A rule may skip the work for the others.
        round: Counts from 0, the opening round.
        rounds: How many rounds the auction has, if the rest ask value queries.
        spent: Queries per bidder before this round.
        left: What remains of the budget, this round's queries included.
        solver: For the rule's MILPs.
        may_ask_demand: Whether the rule may return a `DemandQuery`, which is then the whole round.
    """

    market: Market
    history: History
    asked: Counts
    present: Mask
    wanted: Mask
    round: int
    rounds: int
    spent: int
    left: int
    solver: Solver
    may_ask_demand: bool = False

    @property
    def reports(self) -> Reports:
        return self.history.reports

    def is_known(self, bundles: Ints) -> Mask:
        """Whether each bidder's bundle, [bidders, goods], is empty or was asked before."""
        repeated = (self.asked == bundles[:, None]).all(axis=-1).any(axis=-1)
        return repeated | ~bundles.any(axis=-1)


@runtime_checkable
class QueryRule(Protocol):
    """Chooses queries. A rule may also have any of these:

    - `asks_demands = True`, if it ever returns a `DemandQuery`.
    - `needs_estimate(economy) -> bool`. Where that is false, the fit is skipped.
    - `check(learner)`, which raises an `InputError` if the rule cannot work with that learner.
    """

    def __call__(
        self, economy: Economy, estimate: Any, rng: np.random.Generator
    ) -> Ints | DemandQuery:
        """One permitted bundle per bidder, [bidders, goods], or prices to ask demands at.

        `estimate` is what the learner made of the economy's history. It is None in the opening
        round and without a learner. The auction replaces a known bundle with a random new one.
        """


@settings
class Mechanism:
    """A way to choose queries. All mechanisms clear their bids in the same way.

    Attributes:
        rule: Chooses the queries.
        learner: Estimates values from the answers, for the rule.
        use_catalogue: If false, every item is treated as distinct and unlabelled.
        marginal_economies: Whether each bidder draws its own, or all follow one common draw. That
            needs few fits, and asks whole allocations of those economies, which raises revenue.
        clock_bids: Whether a demand also counts as a bid of its cost, as in a clock auction.
            Otherwise only bundles with a reported value can win.
    """

    rule: QueryRule
    learner: Learner | None = None
    use_catalogue: bool = True
    marginal_economies: Literal["independent", "common"] = "common"
    clock_bids: bool = False

    def __post_init__(self) -> None:
        if self.asks_demands and not self.use_catalogue:
            raise InputError("identical lots share a price, so demand queries need use_catalogue")
        if self.learner is not None and hasattr(self.rule, "check"):
            self.rule.check(self.learner)

    def check(self, market: Market) -> None:
        """Refuses parts that cannot work together, or on this market, before anyone is asked."""
        if hasattr(self.rule, "check"):
            self.rule.check(self.learner)
        if self.learner is not None and hasattr(self.learner, "check"):
            self.learner.check(market)

    @property
    def asks_demands(self) -> bool:
        """Whether bidders must be able to answer demand queries."""
        return bool(getattr(self.rule, "asks_demands", False))
