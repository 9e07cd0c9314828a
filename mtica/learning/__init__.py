"""Monotone networks, the penalty that couples them, and fitting them to reports."""

from mtica.learning.base import Estimate, Learner
from mtica.learning.mvnn import MVNN
from mtica.learning.sharing import frobenius_penalty
from mtica.learning.training import NetworkEstimate, NetworkLearner

__all__ = [
    "MVNN",
    "Estimate",
    "Learner",
    "NetworkEstimate",
    "NetworkLearner",
    "frobenius_penalty",
]
