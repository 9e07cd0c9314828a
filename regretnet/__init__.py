"""Learns revenue-optimal auctions for bidders with budgets, and audits any auction.

The names are listed in __init__.pyi and load on first use, so settings are checked without JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
