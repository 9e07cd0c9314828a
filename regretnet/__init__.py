"""Learns revenue-optimal auctions for bidders with budgets, and audits any auction."""

from regretnet.auditing.audit import Audit, Estimate, audit
from regretnet.auditing.probe import LieSearch, Probe
from regretnet.auditing.searches import SEARCHES
from regretnet.classical.auctions import baselines
from regretnet.classical.menu import Menu, as_menu, load_menu
from regretnet.classical.optima import Optimum, known_optimum
from regretnet.errors import CheckpointError, RegretNetError
from regretnet.methods.base import Method, Metrics, Outcome, Trainer
from regretnet.methods.regret.settings import PaperRegretNet, RegretNet
from regretnet.methods.training import Trained, load, train
from regretnet.methods.truthful.construction import Construction, revenue_trainer
from regretnet.methods.truthful.settings import Truthful
from regretnet.problem.dependence import Correlation
from regretnet.problem.distributions import Discrete, Distribution, PerItem, Uniform, law
from regretnet.problem.observed import observed, sampled
from regretnet.problem.setting import Auction, Setting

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
