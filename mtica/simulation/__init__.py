"""Simulated bidders and their true optima. The only code that knows true values."""

from mtica.simulation.base import Optimum, Simulator, ValueModel
from mtica.simulation.families.bands import Bands
from mtica.simulation.families.blocks import Blocks
from mtica.simulation.families.capacity import Capacity
from mtica.simulation.families.houses import Houses
from mtica.simulation.families.parcels import Parcels
from mtica.simulation.families.slots import Slots
from mtica.simulation.gsvm import Gsvm
from mtica.simulation.loop import Round, simulate, true_welfare
from mtica.simulation.lsvm import Lsvm
from mtica.simulation.mrvm import Mrvm
from mtica.simulation.optimum import cached_optimum
from mtica.simulation.prior import learn_prior
from mtica.simulation.srvm import Srvm

__all__ = [
    "Bands",
    "Blocks",
    "Capacity",
    "Gsvm",
    "Houses",
    "Lsvm",
    "Mrvm",
    "Optimum",
    "Parcels",
    "Round",
    "Simulator",
    "Slots",
    "Srvm",
    "ValueModel",
    "cached_optimum",
    "learn_prior",
    "simulate",
    "true_welfare",
]
