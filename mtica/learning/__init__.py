"""Monotone networks, the penalty that couples them, and fitting them to reports.

The names are listed in __init__.pyi and load on first use, so settings are checked without JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
