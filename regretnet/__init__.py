"""Learns revenue-optimal auctions for bidders with budgets, and audits any auction."""

from regretnet.auditing import Audit, Estimate, audit
from regretnet.classical import baselines
from regretnet.distributions import Discrete, Uniform
from regretnet.errors import CheckpointError, RegretNetError
from regretnet.menu import Menu, as_menu, load_menu
from regretnet.method import Method, PaperRegretNet, RegretNet
from regretnet.optima import Optimum, known_optimum
from regretnet.setting import Auction, Setting
from regretnet.training import Trained, load, train

__all__ = [
    "Auction",
    "Audit",
    "CheckpointError",
    "Discrete",
    "Estimate",
    "Menu",
    "Method",
    "Optimum",
    "PaperRegretNet",
    "RegretNet",
    "RegretNetError",
    "Setting",
    "Trained",
    "Uniform",
    "as_menu",
    "audit",
    "baselines",
    "known_optimum",
    "load",
    "load_menu",
    "train",
]
