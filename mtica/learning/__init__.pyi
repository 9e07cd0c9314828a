from .adaptive import AdaptiveLearner
from .base import Effort, Estimate, FitInfo, Learner, Posterior, Valuations
from .bayes.assumptions import (
    InformationSearch,
    NoisePrior,
    PoolingPrior,
    Propagation,
)
from .bayes.estimate import HierarchicalEstimate
from .bayes.hierarchical import HierarchicalLearner
from .bayes.prior import Prior
from .families import Block, CatalogueNetwork, MrvmNetwork, UnitNetwork
from .gradient.learners import NetworkEstimate, NetworkLearner
from .gradient.mvnn import MVNN
from .nested.learner import Langevin, NestedLearner
from .nested.network import NestedNetwork
from .sharing import frobenius_penalty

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
