"""Query rules that are put together from phases."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from mtica.auction.mechanism import Economy, QueryRule
from mtica.errors import InputError
from mtica.learning.base import Learner
from mtica.market import DemandQuery, Ints
from mtica.settings import settings

# A rule and its phase. Choosing may take a solve, and both `needs_estimate` and the call do so.
_chosen: WeakKeyDictionary[Economy, tuple["Phased", QueryRule]] = WeakKeyDictionary()


class Phased:
    """A query rule that leaves each economy to the first of its `phases` that applies to it.

    A phase is a query rule that may have `applies(economy) -> bool`; without it, it always does.
    Phases keep no state: whatever one needs to know of earlier rounds is in the economy's history.
    """

    if TYPE_CHECKING:  # A subclass has them as a setting, or builds them from its settings.

        @property
        def phases(self) -> tuple[QueryRule, ...]: ...

    @property
    def asks_demands(self) -> bool:
        return any(getattr(phase, "asks_demands", False) for phase in self.phases)

    def check(self, learner: Learner | None) -> None:
        for phase in self.phases:
            if hasattr(phase, "check"):
                phase.check(learner)

    def phase(self, economy: Economy) -> QueryRule:
        """The last phase takes whatever the others leave."""
        if (chosen := _chosen.get(economy)) is None or chosen[0] is not self:
            applying = (each for each in self.phases if getattr(each, "applies", _always)(economy))
            chosen = _chosen[economy] = self, next(applying, self.phases[-1])
        return chosen[1]

    def needs_estimate(self, economy: Economy) -> bool:
        return getattr(self.phase(economy), "needs_estimate", _always)(economy)

    def __call__(
        self, economy: Economy, estimate: Any, rng: np.random.Generator
    ) -> Ints | DemandQuery:
        return self.phase(economy)(economy, estimate, rng)


@settings
class Phases(Phased):
    """A query rule made of the given phases; see `Phased`."""

    phases: Annotated[tuple[QueryRule, ...], Field(min_length=1)]


def require(rule: object, learner: Learner | None, *methods: str) -> None:
    """For a rule's `check`: refuses a learner whose annotated result lacks one of the methods."""
    name = type(rule).__name__
    if learner is None:
        raise InputError(f"{name} needs a learner")
    result = inspect.signature(learner).return_annotation
    if isinstance(result, type) and result not in (inspect.Signature.empty, Any):
        for method in (each for each in methods if not hasattr(result, each)):
            lack = f"{type(learner).__name__}, whose estimate has no {method}()"
            raise InputError(f"{name} cannot work with {lack}")


def _always(economy: Economy) -> bool:
    return True
