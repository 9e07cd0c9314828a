"""True optima, kept on disk."""

import hashlib
import json
from pathlib import Path

import numpy as np
from filelock import FileLock

from mtica.allocation.solver import Solver
from mtica.cache import cache_dir
from mtica.files import write_atomically
from mtica.simulation.base import Optimum, ValueModel

# Raise this when a value model or the search for its optimum changes.
_FORMAT = 2


def cached_optimum(model: ValueModel, solver: Solver) -> Optimum | None:
    """The model's optimum, or None if it does not know it.

    Only this package's models are cached. Nothing says what defines a user's model, subclasses
    included, so its `optimum` is called every time.
    """
    if not hasattr(model, "optimum"):
        return None
    if not (type(model).__module__.startswith(f"{__package__}.") and hasattr(model, "identity")):
        return model.optimum(solver)
    key = _digest([_FORMAT, model.identity, solver.name])
    path = cache_dir() / "optima" / f"{key}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if (cached := _read(path, model)) is not None:
            return cached
        optimum = model.optimum(solver)
        if optimum is not None:
            entry = [np.argwhere(optimum.allocation).tolist(), optimum.welfare, optimum.bound]
            write_atomically(path, json.dumps([_digest([key, entry]), entry]).encode())
    return optimum


def _read(path: Path, model: ValueModel) -> Optimum | None:
    """None for an entry that is missing or damaged."""
    try:
        checksum, entry = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, TypeError):
        return None
    if checksum != _digest([path.stem, entry]):
        return None
    won, welfare, bound = entry
    allocation = np.zeros((model.market.bidders, model.market.catalogue.items), bool)
    allocation[*np.array(won, int).reshape(-1, 2).T] = True
    return Optimum(allocation, welfare, bound)


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
