"""Values that are sums of terms, solved as one MILP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mtica.allocation.solver import Solver
from mtica.market import Catalogue, Counts, Floats, Ints, Market, Mask
from mtica.simulation.base import Optimum
from mtica.simulation.forms.program import Program
from mtica.simulation.forms.relaxation import Relaxation
from mtica.simulation.forms.terms import Term, Terms
from mtica.simulation.instance import Instance, Solved

_MAX_NODES = 500
# Many lots that fill ceilings have so many nearly equal allocations that branching proves
# nothing. Past this many counts the search stops at its root, and prices give the bound.
_MAX_BRANCHED = 60
_BOUND_TOLERANCE = 2e-4
_SHOCK, _PROBES = 0.07, 16
_CLOSE, _PROVED = 5e-3, 1e-6
# The widest gap between the optimum and the LP at which the LP stands in for it in VCG.
_LP_GAP = 0.01

Shortcut = Callable[[Floats], Counts]


@dataclass(frozen=True, eq=False)
class TermModel(Instance):
    """One instance. Its MILPs always go to HiGHS, whose cuts close them several times faster.

    Attributes:
        market: What is for sale, and the rules.
        terms: The true values.
        shortcut: From positive prices [bidders, goods] to the most profitable bundles within the
            supply, whatever the other rules. Without one, or where its bundle breaks a rule, a
            bidder's demand costs a MILP.
    """

    market: Market
    terms: Terms
    shortcut: Shortcut | None = None

    @classmethod
    def of(
        cls,
        catalogue: Catalogue,
        bidders: Sequence[Sequence[Term]],
        shortcut: Shortcut | None = None,
    ) -> Self:
        """An open market in which each bidder's value is the sum of its terms."""
        market = Market.open(catalogue, len(bidders))
        return cls(market, Terms.of(bidders, catalogue.goods), shortcut)

    def bundle_values(self, bundles: Ints) -> Floats:
        return self.terms.values(bundles)

    def contributions(self, optimum: Optimum, solver: Solver) -> Floats | None:
        """Exact where the optimum is proved; otherwise those of the LP, if that is close."""
        if optimum.gap <= _PROVED:
            return super().contributions(optimum, solver)
        everyone, lost = np.arange(self.market.bidders), np.zeros(self.market.bidders)

        def relaxed(present: Mask) -> float:
            milp = replace(self._program(present).milp, integer=False)
            return _highs(solver).maximise(milp).value

        welfare = relaxed(everyone >= 0)
        if optimum.welfare < (1 - _LP_GAP) * welfare:
            return None
        for winner in self._winners(optimum):
            lost[winner] = welfare - relaxed(everyone != winner)
        return lost

    def _demand(self, prices: Floats) -> Ints:
        bundles, unsolved = np.zeros(prices.shape, np.int32), np.ones(len(prices), bool)
        if self.shortcut is not None:
            bundles = self.shortcut(prices)
            unsolved = ~self.market.permits(bundles)
        for bidder in np.flatnonzero(unsolved):
            program = Program(self.terms, self.market, np.arange(len(prices)) == bidder, prices)
            bundles[bidder] = program.allocation(Solver("highs").maximise(program.milp).x)[bidder]
        return bundles

    def _solve(self, present: Mask, solver: Solver) -> Solved:
        program = self._program(present)
        stalls = self.terms.divisible.any() and np.sum(program.milp.integer) > _MAX_BRANCHED
        if stalls and self.shortcut is not None and self._is_open:
            solved = self._solve_by_prices(present, solver)
            if self._welfare(solved.allocation) >= (1 - _CLOSE) * solved.bound:
                return solved
        found = _highs(solver).maximise(program.milp, max_nodes=1 if stalls else _MAX_NODES)
        return Solved(program.allocation(found.x), found.bound)

    def _solve_by_prices(self, present: Mask, solver: Solver) -> Solved:
        """Takes the bound from prices, and deals out only what is demanded near them."""
        bound = Relaxation(self.market, self.bid, _BOUND_TOLERANCE).solve(present)
        shocks = np.random.default_rng(0).lognormal(0, _SHOCK, (_PROBES, *self.market.caps.shape))
        prices = bound.prices + self.market.reserve
        wanted = np.any([self.demand(prices * shock) for shock in shocks], axis=0)
        program = self.under(replace(self.market, caps=self.market.caps * wanted))._program(present)
        found = _highs(solver).maximise(program.milp, max_nodes=1)
        return Solved(program.allocation(found.x), bound.value)

    def _program(self, present: Mask) -> Program:
        reserves = np.broadcast_to(self.market.reserve, self.market.caps.shape)
        return Program(self.terms, self.market, present, reserves)

    @property
    def _is_open(self) -> bool:
        """Whether the shortcut answers every demand."""
        market = self.market
        return bool(market.permits(market.catalogue.supply).all() and (market.minimum == 1).all())


def _highs(solver: Solver) -> Solver:
    return Solver("highs", solver.time_limit)
