from .auditing.audit import Audit, Estimate, audit
from .auditing.probe import LieSearch, Probe
from .auditing.searches import SEARCHES
from .classical.auctions import baselines
from .classical.menu import Menu, as_menu, load_menu
from .classical.optima import Optimum, known_optimum
from .errors import CheckpointError, RegretNetError
from .methods.base import Method, Metrics, Outcome, Trainer
from .methods.regret.settings import PaperRegretNet, RegretNet
from .methods.training import Trained, load, train
from .methods.truthful.construction import Construction, revenue_trainer
from .methods.truthful.settings import Truthful
from .problem.dependence import Correlation
from .problem.distributions import Discrete, Distribution, PerItem, Uniform, law
from .problem.observed import observed, sampled
from .problem.setting import Auction, Setting

__all__ = [
    "SEARCHES",
    "Auction",
    "Audit",
    "CheckpointError",
    "Construction",
    "Correlation",
    "Discrete",
    "Distribution",
    "Estimate",
    "LieSearch",
    "Menu",
    "Method",
    "Metrics",
    "Optimum",
    "Outcome",
    "PaperRegretNet",
    "PerItem",
    "Probe",
    "RegretNet",
    "RegretNetError",
    "Setting",
    "Trained",
    "Trainer",
    "Truthful",
    "Uniform",
    "as_menu",
    "audit",
    "baselines",
    "known_optimum",
    "law",
    "load",
    "load_menu",
    "observed",
    "revenue_trainer",
    "sampled",
    "train",
]
