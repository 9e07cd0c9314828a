"""Values from the real SATS, through the optional pysats package."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mtica.allocation.solver import Solver
from mtica.errors import InputError, SolverError
from mtica.market import Floats, Market, Mask
from mtica.simulation.base import Optimum, check_indicators

_SATS_GAP = 1e-6
_HOW_TO_INSTALL = (
    "install Java, run `pip install --no-deps pysats==0.2.2 pyjnius`, and set PYJNIUS_CLASSPATH "
    "to a folder with the SATS 0.8.1 jar and cplex.jar; or use the native back end"
)


@dataclass(frozen=True, eq=False)
class PysatsModel:
    """One instance of the real SATS.

    Attributes:
        sats: The pysats model.
        market: Its catalogue and limits, which pysats does not tell.
        identity: Names the instance in the cache of optima.
    """

    sats: Any
    market: Market
    identity: str

    @classmethod
    def create(cls, name: str, counts: dict[str, int], seed: int, market: Market) -> Self:
        """The instance of the model `name` with so many bidders of each type."""
        if seed == 0:
            raise InputError("pysats takes seed 0 to mean a random instance; choose another seed")
        numbers = {f"number_of_{kind}_bidders": count for kind, count in counts.items()}
        try:
            from pysats import PySats

            sats = getattr(PySats.getInstance(), f"create_{name.lower()}")(seed=seed, **numbers)
        except Exception as error:  # A missing package, JVM or jar each raises its own kind.
            raise InputError(f"pysats could not start ({error}): {_HOW_TO_INSTALL}") from error
        return cls(sats, market, f"pysats {name} {counts} {seed}")

    def values(self, indicators: Mask) -> Floats:
        """True values [bidders, k] of each bidder's own sets of items, [bidders, k, items]."""
        check_indicators(indicators, self.market)
        vectors = np.asarray(indicators, int).tolist()
        return np.array([self.sats.calculate_values(*each) for each in enumerate(vectors)], float)

    def optimum(self, solver: Solver) -> Optimum:
        """The efficient allocation by SATS's own MILP, which uses CPLEX and not `solver`."""
        try:
            won, _ = self.sats.get_efficient_allocation()
        except Exception as error:
            raise SolverError(
                f"SATS found no optimum; it needs CPLEX for that ({error})"
            ) from error
        catalogue = self.market.catalogue
        named = np.zeros((self.market.bidders, catalogue.items), bool)
        for bidder, share in won.items():
            named[bidder, share["good_ids"]] = True
        # pysats promises the right number of each good's lots, but not distinct ones.
        bundles = catalogue.count(named)
        if not self.market.is_feasible(bundles):
            raise SolverError("the efficient allocation from SATS breaks the market's limits")
        allocation = catalogue.deal(bundles)
        welfare = float(self.values(allocation[:, None]).sum())
        return Optimum(allocation, welfare, welfare * (1 + _SATS_GAP))
