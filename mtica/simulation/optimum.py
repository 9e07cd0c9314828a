"""True optima, kept on disk."""

from mtica.allocation.solver import Solver
from mtica.simulation.base import Optimum, ValueModel


def cached_optimum(model: ValueModel, solver: Solver) -> Optimum | None:
    """The model's optimum, or None if it does not know it."""
    return model.optimum(solver) if hasattr(model, "optimum") else None
