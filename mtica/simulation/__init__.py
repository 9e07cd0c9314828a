"""Simulated bidders and their true optima. The only code that knows true values."""

from mtica.simulation.base import Optimum, Simulator, ValueModel
from mtica.simulation.loop import Round, simulate, true_welfare
from mtica.simulation.mrvm import Mrvm
from mtica.simulation.optimum import cached_optimum

__all__ = [
    "Mrvm",
    "Optimum",
    "Round",
    "Simulator",
    "ValueModel",
    "cached_optimum",
    "simulate",
    "true_welfare",
]
