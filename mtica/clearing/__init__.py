"""From bids to winners and payments, exactly, on NumPy alone."""

from mtica.allocation.solver import Milp, Solution, Solver
from mtica.clearing.outcome import Outcome

__all__ = ["Milp", "Outcome", "Solution", "Solver"]
