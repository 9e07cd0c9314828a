"""All bidders' value functions, as a query rule uses them: fitted, drawn or true alike."""

from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from mtica.allocation.solver import Solver
from mtica.market import Counts, Floats, Ints, Market, Mask
from mtica.settings import settings


@settings
class Effort:
    """How hard to look for the best allocation. Work is counted, never timed.

    Attributes:
        exact: Prove `gap` with a MILP, however long that takes.
        gap: Relative, for a MILP.
        sweeps: Passes over all lots in one run of a search. By default the market's size sets the
            passes and the runs, and raids follow them.
        restarts: Runs of that many `sweeps`.
        searches: So many searches share the default work, as when each is on one posterior draw.
    """

    exact: bool = False
    gap: NonNegativeFloat = 1e-3
    sweeps: PositiveInt | None = None
    restarts: PositiveInt = 1
    searches: PositiveInt = 1


DEFAULT_EFFORT = Effort()


@runtime_checkable
class Valuations(Protocol):
    """Amounts are in the bidders' own money. Every bundle returned keeps the market's rules."""

    def values(self, bundles: Ints) -> Floats:
        """Values [bidders, k] of each bidder's own bundles, [bidders, k, goods]."""

    def demand(self, prices: Floats, market: Market) -> Counts:
        """Each bidder's most profitable bundle at its prices; [bidders, goods] to the same."""

    def allocate(
        self,
        market: Market,
        present: Mask,
        solver: Solver,
        rng: np.random.Generator,
        effort: Effort = DEFAULT_EFFORT,
    ) -> Counts:
        """The allocation [bidders, goods] to those `present` of the most value less reserves."""

    def prices(self, market: Market) -> Floats | None:
        """Prices [goods] that nearly clear the market, or None where there is no cheap way."""
        return None


@runtime_checkable
class Revisable(Valuations, Protocol):
    """Valuations that can improve a feasible allocation `held`, [bidders, goods], in part."""

    def regrets(self, market: Market, held: Counts) -> Floats:
        """The profit that each bidder misses with its bundle at clearing prices, [bidders]."""

    def reallocate(self, market: Market, held: Counts, movers: Mask, solver: Solver) -> Counts:
        """A good allocation in which all but the `movers` keep their bundles."""
