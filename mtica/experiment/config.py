"""The typed config of a run, and what makes two runs the same."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from mtica.auction import QueryBudget
from mtica.settings import settings

Tree = dict[str, Any]
Family = Literal["spectrum", "revenue"]

DEFAULT_ROOT = Path("runs")
# An optimum counts as proved within this gap. Past it, efficiency is stated against the bound.
PROVED_GAP = 1e-4
_DECISIVE: dict[Family, tuple[str, ...]] = {
    "spectrum": (
        *("auction", "mechanism", "seed"),
        *("queries", "solver", "payments", "noise", "measure_rounds"),
    ),
    "revenue": ("auction", "mechanism", "seed"),
}


@settings
class Wandb:
    """Where metrics go. Nothing leaves the machine unless `mode` is online."""

    mode: Literal["offline", "online", "disabled"]
    project: Annotated[str, Field(min_length=1)]
    entity: str | None
    group: str | None


@settings
class Config:
    """One run. The defaults are in conf/config.yaml.

    Attributes:
        auction: A `_target_` tree for a simulator or a `regretnet.Setting`.
        mechanism: A `_target_` tree for a `Mechanism` or a `regretnet.Method`.
        noise: Relative standard deviation of the bidders' answers.
        measure_rounds: Whether to find efficiency and MAPE after every round.
        time_limit: Seconds after which one solve is ended.
    """

    auction: Tree
    mechanism: Tree
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)]
    output_dir: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None
    queries: QueryBudget
    solver: Literal["cbc", "highs"]
    payments: bool
    noise: NonNegativeFloat
    measure_rounds: bool
    time_limit: PositiveFloat
    wandb: Wandb


def decisive(config: Tree, family: Family) -> Tree:
    """The settings that can change a result, by dotted name."""
    return flatten({key: config[key] for key in _DECISIVE[family]})


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """The leaves of a tree by dotted name."""
    leaves: Tree = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            leaves |= flatten(value, f"{prefix}{key}.")
        else:
            leaves[f"{prefix}{key}"] = value
    return leaves


def differing(*leaves: Tree) -> list[str]:
    """The names on which flattened trees do not all agree."""
    names = dict.fromkeys(name for tree in leaves for name in tree)
    return [n for n in names if any(tree.get(n, ...) != leaves[0].get(n, ...) for tree in leaves)]


def fingerprint(leaves: Tree) -> str:
    return hashlib.sha256(json.dumps(leaves, sort_keys=True).encode()).hexdigest()[:8]
