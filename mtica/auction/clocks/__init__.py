"""The phases of the published clock and machine-learning auctions, which serve as baselines."""

from mtica.auction.clocks.bids import bids_with_demands
from mtica.auction.clocks.clock import Cleared, Clock
from mtica.auction.clocks.learnt_prices import LearntPrices
from mtica.auction.clocks.values import Bridge, RandomOpening, TakingTurns

__all__ = [
    "Bridge",
    "Cleared",
    "Clock",
    "LearntPrices",
    "RandomOpening",
    "TakingTurns",
    "bids_with_demands",
]
