"""The mechanism: state transitions and query rules. Nothing here knows a true value."""

from mtica.auction.baselines import RandomPartitions, RandomQueries
from mtica.auction.informed import InformedQueries
from mtica.auction.mechanism import Economy, Mechanism, QueryBudget, QueryRule
from mtica.auction.predicted import PredictedAllocation
from mtica.auction.presets import PRESETS
from mtica.auction.transitions import AuctionState, ask, fit, settle, start, tell, volunteer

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
    "ask",
    "fit",
    "settle",
    "start",
    "tell",
    "volunteer",
]
