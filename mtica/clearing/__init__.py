"""From bids to winners and payments, exactly, on NumPy alone."""

from mtica.allocation.solver import Milp, Solution, Solver
from mtica.clearing.amounts import Amount, to_decimal
from mtica.clearing.award import Award
from mtica.clearing.bids import Bids
from mtica.clearing.outcome import Outcome, Winners, clear, determine_winners, welfare_without
from mtica.clearing.payments import PAYMENT_RULES, PaymentRule, charge, payment_rule

__all__ = [
    "PAYMENT_RULES",
    "Amount",
    "Award",
    "Bids",
    "Milp",
    "Outcome",
    "PaymentRule",
    "Solution",
    "Solver",
    "Winners",
    "charge",
    "clear",
    "determine_winners",
    "payment_rule",
    "to_decimal",
    "welfare_without",
]
