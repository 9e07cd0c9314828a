"""Reads the runs below a folder, and notes those that have no usable result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from mtica.errors import InputError
from mtica.experiment import records
from mtica.experiment.config import Family, Tree, decisive
from mtica.experiment.messages import one_line


class _Record(pydantic.BaseModel, allow_inf_nan=False, strict=True):
    pass


class _Names(_Record):
    auction: str
    mechanism: str


class _Header(_Record):
    family: Family
    names: _Names
    overridden: list[str]
    config: Tree
    versions: dict[str, str] = {}


class Round(_Record):
    queries: int
    efficiency: float | None
    mape: float | None


class SpectrumResult(_Record):
    efficiency: float | None
    welfare: float
    optimal_welfare: float | None
    optimum_gap: float | None
    revenue: float | None
    mape: float | None
    seconds: float
    rounds: list[Round]


class RevenueResult(_Record):
    revenue: float
    optimal_revenue: float | None
    regret: float
    ir_violation: float
    budget_violation: float
    seconds: float


@dataclass(frozen=True)
class Run:
    """One run's folder.

    Attributes:
        setting: The decisive settings other than the mechanism and the seed, by dotted name.
        method: The mechanism's settings, by dotted name.
        version: Of mtica, if the run has finished.
        result: A SpectrumResult or a RevenueResult; None unless the run has a sound one.
    """

    folder: str
    family: Family
    auction: str
    mechanism: str
    seed: int
    setting: Tree
    method: Tree
    overridden: list[str]
    version: str | None
    result: Any


def read_runs(root: Path) -> tuple[list[Run], list[str]]:
    """All runs whose config is known, and a line for each one that has no sound result."""
    names = records.PLAN, records.RESULT
    folders = sorted({path.parent for name in names for path in root.rglob(name)})
    if not folders:
        raise InputError(f"there are no runs in {root}")
    runs, problems = [], []
    for folder in folders:
        name, problem = folder.relative_to(root).as_posix(), None
        for file in (records.RESULT, records.PLAN):
            try:
                runs.append(_read_run(folder / file, name))
                break
            except FileNotFoundError:
                problem = problem or _why_missing(folder)
            except (InputError, OSError, ValueError, KeyError) as error:
                detail = one_line(error).replace(str(folder / file), file)
                problem = problem or f"damaged: {detail}"
        if problem:
            problems.append(f"{name}: {problem}")
    return runs, problems


def _read_run(path: Path, folder: str) -> Run:
    record = records.read(path)
    header = _Header.model_validate(record)
    config = header.config | {
        "mechanism": _without(header.config["auction"], header.config["mechanism"])
    }
    setting = decisive(config, header.family)
    seed = pydantic.TypeAdapter(int).validate_python(setting.pop("seed"))
    method = {name: setting.pop(name) for name in list(setting) if name.startswith("mechanism.")}
    schema = SpectrumResult if header.family == "spectrum" else RevenueResult
    return Run(
        folder=folder,
        family=header.family,
        auction=header.names.auction,
        mechanism=header.names.mechanism,
        seed=seed,
        setting=setting,
        method=method,
        overridden=header.overridden,
        version=header.versions.get("mtica"),
        result=schema.model_validate(record) if path.name == records.RESULT else None,
    )


def _without(auction: Tree, node: Any) -> Any:
    """A mechanism that refers to its auction, for a prior say, is one mechanism on all auctions."""
    if node == auction:
        return "${auction}"
    if isinstance(node, dict):
        return {key: _without(auction, child) for key, child in node.items()}
    return node


def _why_missing(folder: Path) -> str:
    try:
        return f"failed: {records.read(folder / records.FAILURE).get('error')}"
    except (OSError, InputError):
        return "missing: not started, still running, or killed"
