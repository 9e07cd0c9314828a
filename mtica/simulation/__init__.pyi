from .base import Optimum, Simulator, ValueModel
from .bid_file import BidFile
from .bidders import Bidders, Strategy, Turn
from .families.adverts import Adverts
from .families.bands import Bands
from .families.blocks import Blocks
from .families.buses import Buses
from .families.capacity import Capacity
from .families.charters import Charters
from .families.compute import Compute
from .families.freight import Freight
from .families.houses import Houses
from .families.parcels import Parcels
from .families.permits import Permits
from .families.pipelines import Pipelines
from .families.power import Power
from .families.slots import Slots
from .families.timber import Timber
from .forms.bid_model import BidModel
from .forms.table_model import TableModel
from .forms.term_model import TermModel
from .gsvm import Gsvm
from .loop import Round, simulate
from .lsvm import Lsvm
from .lying import Gain, lying_gain
from .measures import true_utilities, true_welfare
from .mrvm import Mrvm
from .optimum import cached_optimum, vcg_payments, vcg_revenue
from .prior import learn_prior
from .rules import Cap, Rules
from .srvm import Srvm
from .strategies.absent import Absent
from .strategies.absurd import Absurd
from .strategies.bluff import Bluff
from .strategies.imprecise import Imprecise
from .strategies.overbid import Overbid
from .strategies.scale import Scale
from .strategies.supplementary import Supplementary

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
