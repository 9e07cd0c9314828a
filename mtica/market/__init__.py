"""What everyone in an auction knows: the catalogue, the limits on bidders, and the reports.

An *item* is one lot. A *good* is a class of identical items. A *bundle* is a vector of counts
with one entry per good. Array axes are named `bidders`, `queries`, `goods` and `items`.
"""

from mtica.market.catalogue import Catalogue, Counts, Floats, Ints, Mask
from mtica.market.reports import Reports
from mtica.market.rules import MAX_BIDDERS, MAX_ITEMS, Market

__all__ = [
    "MAX_BIDDERS",
    "MAX_ITEMS",
    "Catalogue",
    "Counts",
    "Floats",
    "Ints",
    "Market",
    "Mask",
    "Reports",
]
