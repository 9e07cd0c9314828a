"""The mechanism: state transitions and query rules. Nothing here knows a true value."""

from mtica.auction.baselines import RandomPartitions, RandomQueries
from mtica.auction.bids import Bidding, BidsAndValues
from mtica.auction.economies import economy_of, fit
from mtica.auction.informed import Allocation, Information, InformedQueries, Opening
from mtica.auction.mechanism import Economy, Mechanism, QueryRule
from mtica.auction.narrowing import Narrowing
from mtica.auction.notebook import Prediction, add_reports, branch, predict
from mtica.auction.phases import Phases, require
from mtica.auction.predicted import PredictedAllocation
from mtica.auction.presets import PRESETS
from mtica.auction.state import AuctionState, volunteer
from mtica.auction.storage import load, save
from mtica.auction.transitions import ask, certified_efficiency, settle, start, tell
from mtica.market.budget import QueryBudget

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
