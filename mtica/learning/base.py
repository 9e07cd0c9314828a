"""What the auction needs from anything that learns values. Amounts are in the bidders' money."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from mtica.allocation.solver import Solver
from mtica.allocation.valuations import Effort, Valuations
from mtica.errors import InputError
from mtica.market import Counts, Floats, History, Ints, Market, Mask

if TYPE_CHECKING:
    import jax

CONTENDERS = 8
_INTERVAL_DRAWS = 100


@dataclass(frozen=True)
class FitInfo:
    """How a fit went.

    Attributes:
        converged: Whether it met its own stopping test, rather than ran out of steps.
        steps: Evaluations of its loss.
        discarded: How many of each kind of thing it had to throw away.
        network: The name of the network that it fitted, where the learner had a choice.
    """

    converged: bool
    steps: int
    discarded: Mapping[str, int] = field(default_factory=dict)
    network: str | None = None


@runtime_checkable
class Estimate(Protocol):
    """Learnt value functions. Subclass it to inherit `predict`."""

    info: FitInfo

    def mean(self) -> Valuations:
        """The expected value functions."""

    def predict(self, bundles: Ints) -> Floats:
        """Values [bidders, k] of each bidder's own bundles, [bidders, k, goods]."""
        return self.mean().values(bundles)


@runtime_checkable
class Posterior(Estimate, Protocol):
    """An estimate that knows how sure it is.

    A subclass needs only `info`, `mean` and `draw`. It overrides the rest where it can do better.
    Methods that take a market expect `market.only(present)`. One with `few_draws = True` is asked
    for an informative bundle only where a bidder's share of the allocation is nothing new.
    """

    def draw(self, rng: np.random.Generator) -> Valuations:
        """Value functions that are as likely as the true ones."""

    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper ends, each [bidders, k], that hold a true value with this probability."""
        rng = np.random.default_rng(0)
        values = [self.draw(rng).values(bundles) for _ in range(_INTERVAL_DRAWS)]
        low, high = np.quantile(values, tails(level), axis=0)
        return low, high

    def optimistic(self, deviations: float) -> Valuations:
        """The mean, with unasked bundles given the benefit of what the model cannot express."""
        return self.mean()

    def cautious(self, fallback: bool = False) -> Valuations:
        """The mean, less the margin by which promising unasked bundles tend to disappoint.

        The margin may be smaller with a `fallback`: reports that can win if the new bundles fail.
        """
        return self.mean()

    def contenders(
        self,
        market: Market,
        solver: Solver,
        rng: np.random.Generator,
        optimism: float | None = None,
    ) -> Counts:
        """Bundles that each bidder might win, [bidders, k, goods], the boldest first."""
        everyone, effort = np.ones(market.bidders, bool), Effort(searches=CONTENDERS)
        draws = (self.draw(rng) for _ in range(CONTENDERS))
        return np.stack([each.allocate(market, everyone, solver, rng, effort) for each in draws], 1)

    def informative(
        self, market: Market, asked: Counts, targets: Counts, who: Mask, rng: np.random.Generator
    ) -> Counts:
        """For each bidder in `who`, the permitted bundle whose value tells most about its targets.

        Args:
            market: The rules.
            asked: Bundles that are or will be answered, [bidders, slots, goods].
            targets: Permitted bundles, such as the contenders, [bidders, k, goods].
            who: [bidders].
            rng: For a search.
        """
        low, high = self.interval(targets)
        known = (targets[:, :, None] == asked[:, None]).all(axis=-1).any(axis=-1)
        known |= ~targets.any(axis=-1)
        return targets[np.arange(len(targets)), np.where(known, -1, high - low).argmax(axis=1)]


@runtime_checkable
class Learner(Protocol):
    def __call__(self, market: Market, history: History, key: "jax.Array") -> Estimate:
        """Fits all bidders at once. A bidder with no answers must not affect the others.

        Annotate the return type, and a rule that cannot use it is refused before anyone is asked.
        """


def tails(level: float) -> list[float]:
    """The quantiles at the ends of a central interval."""
    if not 0 < level < 1:
        raise InputError(f"an interval's level lies between 0 and 1, such as 0.9, not {level}")
    return [(1 - level) / 2, (1 + level) / 2]
