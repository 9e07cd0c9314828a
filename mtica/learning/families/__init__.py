"""Families of monotone networks that are built from the catalogue, for the Bayesian learner."""

from mtica.learning.families.base import Block, CatalogueNetwork
from mtica.learning.families.mrvm import MrvmNetwork
from mtica.learning.families.unit import UnitNetwork
from mtica.market import Market

__all__ = ["Block", "CatalogueNetwork", "MrvmNetwork", "UnitNetwork", "network_for"]


def network_for(market: Market) -> CatalogueNetwork:
    """The default family. It depends on the catalogue and the number of bidders, not on rules."""
    tabulated = MrvmNetwork(market.catalogue)
    return tabulated if tabulated.suits(market.bidders) else UnitNetwork(market.catalogue)
