"""Iterative combinatorial auctions that learn all bidders' values together.

    import mtica
    print(mtica.run("mrvm_10").efficiency)

Each name loads on first use, so the market and clearing never import JAX. docs/api.md lists them.
"""

import importlib
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mtica.auction import (
        PRESETS,
        AuctionState,
        Mechanism,
        QueryBudget,
        add_reports,
        ask,
        branch,
        certified_efficiency,
        fit,
        load,
        predict,
        save,
        settle,
        start,
        tell,
    )
    from mtica.clearing import Bids, Outcome, Solver, clear
    from mtica.errors import InputError, MticaError, SolverError
    from mtica.experiment.named import run
    from mtica.experiment.results import SpectrumResult
    from mtica.market import Catalogue, DemandAnswer, DemandQuery, Limits, Market

__all__ = [
    "PRESETS",
    "AuctionState",
    "Bids",
    "Catalogue",
    "DemandAnswer",
    "DemandQuery",
    "InputError",
    "Limits",
    "Market",
    "Mechanism",
    "MticaError",
    "Outcome",
    "QueryBudget",
    "Solver",
    "SolverError",
    "SpectrumResult",
    "add_reports",
    "ask",
    "branch",
    "certified_efficiency",
    "clear",
    "fit",
    "load",
    "predict",
    "run",
    "save",
    "settle",
    "start",
    "tell",
]

# A source file that is newer than this may differ from the code that is running.
IMPORTED_AT = time.time()

# Every other name is in mtica.auction.
_HOMES = {
    "clearing": ("Bids", "Outcome", "Solver", "clear"),
    "errors": ("InputError", "MticaError", "SolverError"),
    "experiment.named": ("run",),
    "experiment.results": ("SpectrumResult",),
    "market": ("Catalogue", "DemandAnswer", "DemandQuery", "Limits", "Market"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mtica' has no attribute {name!r}")
    home = next((home for home, names in _HOMES.items() if name in names), "auction")
    return getattr(importlib.import_module(f"mtica.{home}"), name)


def __dir__() -> list[str]:
    return __all__
