"""Simulated bidders and their true optima. The only code that knows true values."""

from mtica.simulation.base import Optimum, Simulator, ValueModel
from mtica.simulation.bid_file import BidFile
from mtica.simulation.bidders import Bidders, Strategy, Turn
from mtica.simulation.families.adverts import Adverts
from mtica.simulation.families.bands import Bands
from mtica.simulation.families.blocks import Blocks
from mtica.simulation.families.buses import Buses
from mtica.simulation.families.capacity import Capacity
from mtica.simulation.families.charters import Charters
from mtica.simulation.families.compute import Compute
from mtica.simulation.families.freight import Freight
from mtica.simulation.families.houses import Houses
from mtica.simulation.families.parcels import Parcels
from mtica.simulation.families.permits import Permits
from mtica.simulation.families.pipelines import Pipelines
from mtica.simulation.families.power import Power
from mtica.simulation.families.slots import Slots
from mtica.simulation.families.timber import Timber
from mtica.simulation.forms.bid_model import BidModel
from mtica.simulation.forms.table_model import TableModel
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.gsvm import Gsvm
from mtica.simulation.loop import Round, simulate
from mtica.simulation.lsvm import Lsvm
from mtica.simulation.lying import Gain, lying_gain
from mtica.simulation.measures import true_utilities, true_welfare
from mtica.simulation.mrvm import Mrvm
from mtica.simulation.optimum import cached_optimum, vcg_payments, vcg_revenue
from mtica.simulation.prior import learn_prior
from mtica.simulation.rules import Cap, Rules
from mtica.simulation.srvm import Srvm
from mtica.simulation.strategies.absent import Absent
from mtica.simulation.strategies.absurd import Absurd
from mtica.simulation.strategies.bluff import Bluff
from mtica.simulation.strategies.imprecise import Imprecise
from mtica.simulation.strategies.overbid import Overbid
from mtica.simulation.strategies.scale import Scale
from mtica.simulation.strategies.supplementary import Supplementary

__all__ = [
    "Absent",
    "Absurd",
    "Adverts",
    "Bands",
    "BidFile",
    "BidModel",
    "Bidders",
    "Blocks",
    "Bluff",
    "Buses",
    "Cap",
    "Capacity",
    "Charters",
    "Compute",
    "Freight",
    "Gain",
    "Gsvm",
    "Houses",
    "Imprecise",
    "Lsvm",
    "Mrvm",
    "Optimum",
    "Overbid",
    "Parcels",
    "Permits",
    "Pipelines",
    "Power",
    "Round",
    "Rules",
    "Scale",
    "Simulator",
    "Slots",
    "Srvm",
    "Strategy",
    "Supplementary",
    "TableModel",
    "TermModel",
    "Timber",
    "Turn",
    "ValueModel",
    "cached_optimum",
    "learn_prior",
    "lying_gain",
    "simulate",
    "true_utilities",
    "true_welfare",
    "vcg_payments",
    "vcg_revenue",
]
