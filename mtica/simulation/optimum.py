"""True optima and true VCG payments, kept on disk."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from mtica.allocation.solver import Solver
from mtica.cache import cache_dir
from mtica.files import write_atomically
from mtica.market import Floats
from mtica.simulation.base import Optimum, ValueModel

# Raise this when a value model or the search for its optimum changes.
_FORMAT = 3


def cached_optimum(model: ValueModel, solver: Solver = Solver()) -> Optimum | None:
    """The model's optimum, or None if it does not know it."""
    if not hasattr(model, "optimum"):
        return None
    if not _is_ours(model):
        return model.optimum(solver)

    def solve() -> list[Any] | None:
        best = model.optimum(solver)
        return best and [np.argwhere(best.allocation).tolist(), best.welfare, best.bound]

    if (entry := _cached("optima", model, solver, solve)) is None:
        return None
    won, welfare, bound = entry
    allocation = np.zeros((model.market.bidders, model.market.catalogue.items), bool)
    allocation[*np.array(won, int).reshape(-1, 2).T] = True
    return Optimum(allocation, welfare, bound)


def vcg_payments(model: ValueModel, solver: Solver = Solver()) -> Floats | None:
    """What VCG would charge, [bidders], if it knew every true value; None if that is not known.

    A winner pays its value less its contribution: the welfare that would be lost without it.
    """
    if not hasattr(model, "contributions") or (optimum := cached_optimum(model, solver)) is None:
        return None

    def solve() -> list[float] | None:
        lost = model.contributions(optimum, solver)
        return None if lost is None else np.asarray(lost).tolist()

    lost = _cached("contributions", model, solver, solve) if _is_ours(model) else solve()
    if lost is None:
        return None
    values = model.values(optimum.allocation[:, None])[:, 0]
    reserves = model.market.catalogue.count(optimum.allocation) @ model.market.reserve
    # Where the optima are only nearly proved, their errors can carry a payment past these ends.
    return np.clip(values - lost, reserves, values)


def vcg_revenue(model: ValueModel, solver: Solver = Solver()) -> float | None:
    """The sum of `vcg_payments`."""
    payments = vcg_payments(model, solver)
    return None if payments is None else float(payments.sum())


def _is_ours(model: ValueModel) -> bool:
    """Nothing says what defines a user's model, subclasses included, so it is never cached."""
    return type(model).__module__.startswith(f"{__package__}.") and hasattr(model, "identity")


def _cached(kind: str, model: Any, solver: Solver, compute: Callable[[], Any]) -> Any:
    key = _digest([_FORMAT, model.identity, solver.name])
    path = cache_dir() / kind / f"{key}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if stored := _read(path):
            return stored[0]
        entry = compute()
        write_atomically(path, json.dumps([_digest([key, entry]), entry]).encode())
    return entry


def _read(path: Path) -> list[Any]:
    """The entry in a list, which is empty if it is missing or damaged."""
    try:
        checksum, entry = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, TypeError):
        return []
    return [entry] if checksum == _digest([path.stem, entry]) else []


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
