"""Monotone networks, the penalty that couples them, and fitting them to reports."""

from mtica.learning.base import Estimate, Learner
from mtica.learning.hierarchical import HierarchicalEstimate, HierarchicalLearner
from mtica.learning.mvnn import MVNN
from mtica.learning.prior import Prior
from mtica.learning.sharing import frobenius_penalty
from mtica.learning.training import NetworkEstimate, NetworkLearner

__all__ = [
    "MVNN",
    "Estimate",
    "HierarchicalEstimate",
    "HierarchicalLearner",
    "Learner",
    "NetworkEstimate",
    "NetworkLearner",
    "Prior",
    "frobenius_penalty",
]
