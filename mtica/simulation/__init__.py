"""Simulated bidders and their true optima. The only code that knows true values."""

from mtica.simulation.base import Optimum, Simulator, ValueModel
from mtica.simulation.bidders import Bidders, Strategy, Turn
from mtica.simulation.families.bands import Bands
from mtica.simulation.families.blocks import Blocks
from mtica.simulation.families.capacity import Capacity
from mtica.simulation.families.houses import Houses
from mtica.simulation.families.parcels import Parcels
from mtica.simulation.families.slots import Slots
from mtica.simulation.gsvm import Gsvm
from mtica.simulation.loop import Round, simulate
from mtica.simulation.lsvm import Lsvm
from mtica.simulation.lying import Gain, lying_gain
from mtica.simulation.measures import true_utilities, true_welfare
from mtica.simulation.mrvm import Mrvm
from mtica.simulation.optimum import cached_optimum
from mtica.simulation.prior import learn_prior
from mtica.simulation.srvm import Srvm
from mtica.simulation.strategies.absent import Absent
from mtica.simulation.strategies.absurd import Absurd
from mtica.simulation.strategies.bluff import Bluff
from mtica.simulation.strategies.imprecise import Imprecise
from mtica.simulation.strategies.overbid import Overbid
from mtica.simulation.strategies.scale import Scale

__all__ = [
    "Absent",
    "Absurd",
    "Bands",
    "Bidders",
    "Blocks",
    "Bluff",
    "Capacity",
    "Gain",
    "Gsvm",
    "Houses",
    "Imprecise",
    "Lsvm",
    "Mrvm",
    "Optimum",
    "Overbid",
    "Parcels",
    "Round",
    "Scale",
    "Simulator",
    "Slots",
    "Srvm",
    "Strategy",
    "Turn",
    "ValueModel",
    "cached_optimum",
    "learn_prior",
    "lying_gain",
    "simulate",
    "true_utilities",
    "true_welfare",
]
