"""What everyone in an auction knows: the catalogue, the rules, and the answers. NumPy alone.

An *item* is one lot. A *good* is a class of identical items. A *bundle* is a vector of counts
with one entry per good. Array axes are named `bidders`, `slots`, `goods` and `items`.
"""

from mtica.market.arrays import Counts, Floats, Ints, Mask
from mtica.market.catalogue import Catalogue
from mtica.market.certificate import certified_share, welfare_bound
from mtica.market.history import DemandAnswer, DemandQuery, Demands, History, Reports
from mtica.market.limits import Limits
from mtica.market.rules import MAX_BIDDERS, MAX_ITEMS, MAX_QUERIES, Market

__all__ = [
    "MAX_BIDDERS",
    "MAX_ITEMS",
    "MAX_QUERIES",
    "Catalogue",
    "Counts",
    "DemandAnswer",
    "DemandQuery",
    "Demands",
    "Floats",
    "History",
    "Ints",
    "Limits",
    "Market",
    "Mask",
    "Reports",
    "certified_share",
    "welfare_bound",
]
