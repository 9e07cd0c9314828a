"""The mechanism: state transitions and query rules. Nothing here knows a true value."""

from mtica.auction.baselines import RandomPartitions, RandomQueries
from mtica.auction.bids import SimpleBids
from mtica.auction.certificate import certified_efficiency, welfare_bound
from mtica.auction.economies import economy_of, fit
from mtica.auction.informed import InformedQueries
from mtica.auction.mechanism import Economy, Mechanism, QueryBudget, QueryRule
from mtica.auction.predicted import PredictedAllocation
from mtica.auction.presets import PRESETS
from mtica.auction.state import AuctionState, volunteer
from mtica.auction.transitions import ask, settle, start, tell

__all__ = [
    "PRESETS",
    "AuctionState",
    "Economy",
    "InformedQueries",
    "Mechanism",
    "PredictedAllocation",
    "QueryBudget",
    "QueryRule",
    "RandomPartitions",
    "RandomQueries",
    "SimpleBids",
    "ask",
    "certified_efficiency",
    "economy_of",
    "fit",
    "settle",
    "start",
    "tell",
    "volunteer",
    "welfare_bound",
]
