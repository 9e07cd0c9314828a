"""Monotone networks, the penalty that couples them, and fitting them to reports."""

from mtica.allocation.valuations import Effort, Valuations
from mtica.learning.adaptive import AdaptiveLearner
from mtica.learning.base import Estimate, FitInfo, Learner, Posterior
from mtica.learning.bayes.assumptions import (
    InformationSearch,
    NoisePrior,
    PoolingPrior,
    Propagation,
)
from mtica.learning.bayes.estimate import HierarchicalEstimate
from mtica.learning.bayes.hierarchical import HierarchicalLearner
from mtica.learning.bayes.prior import Prior
from mtica.learning.families import Block, CatalogueNetwork, MrvmNetwork, UnitNetwork
from mtica.learning.gradient.mvnn import MVNN
from mtica.learning.gradient.training import NetworkEstimate, NetworkLearner
from mtica.learning.nested.langevin import Langevin
from mtica.learning.nested.learner import NestedLearner
from mtica.learning.nested.network import NestedNetwork
from mtica.learning.sharing import frobenius_penalty

__all__ = [
    "MVNN",
    "AdaptiveLearner",
    "Block",
    "CatalogueNetwork",
    "Effort",
    "Estimate",
    "FitInfo",
    "HierarchicalEstimate",
    "HierarchicalLearner",
    "InformationSearch",
    "Langevin",
    "Learner",
    "MrvmNetwork",
    "NestedLearner",
    "NestedNetwork",
    "NetworkEstimate",
    "NetworkLearner",
    "NoisePrior",
    "PoolingPrior",
    "Posterior",
    "Prior",
    "Propagation",
    "UnitNetwork",
    "Valuations",
    "frobenius_penalty",
]
