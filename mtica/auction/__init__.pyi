from .baselines import RandomPartitions, RandomQueries
from .bids import Bidding, BidsAndValues
from .economies import economy_of, fit
from .informed import Allocation, Information, InformedQueries, Opening
from .mechanism import Economy, Mechanism, QueryRule
from .narrowing import Narrowing
from .notebook import Prediction, add_reports, branch, predict
from .phases import Phases, require
from .predicted import PredictedAllocation
from .presets import PRESETS
from .state import AuctionState, QueryBudget, volunteer
from .storage import load, save
from .transitions import ask, certified_efficiency, settle, start, tell

__all__ = [
    "PRESETS",
    "Allocation",
    "AuctionState",
    "Bidding",
    "BidsAndValues",
    "Economy",
    "Information",
    "InformedQueries",
    "Mechanism",
    "Narrowing",
    "Opening",
    "Phases",
    "PredictedAllocation",
    "Prediction",
    "QueryBudget",
    "QueryRule",
    "RandomPartitions",
    "RandomQueries",
    "add_reports",
    "ask",
    "branch",
    "certified_efficiency",
    "economy_of",
    "fit",
    "load",
    "predict",
    "require",
    "save",
    "settle",
    "start",
    "tell",
    "volunteer",
]
