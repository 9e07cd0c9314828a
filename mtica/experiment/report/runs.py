"""Reads the runs below a folder, and notes those that have no usable result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mtica.errors import InputError
from mtica.experiment import records
from mtica.experiment.config import Tree
from mtica.experiment.identity import fingerprint
from mtica.experiment.messages import one_line
from mtica.experiment.records import Header

# The report shows none of these, and they are most of a large run.
_BULKY = ("reports", "demands", "allocation")


@dataclass(frozen=True)
class Run:
    """One run's folder.

    Attributes:
        setting: All that tells runs apart other than the mechanism and the seed, by dotted name.
            A part that names modules or data files of the user's has their digest as `files`.
        method: The same for the mechanism, with mtica's own `release`.
        saved: When the result was written, in seconds since the epoch.
        result: A SpectrumResult or a RevenueResult; None unless the run has a sound one.
    """

    folder: str
    header: Header
    setting: Tree
    method: Tree
    saved: float
    result: Any

    @property
    def auction(self) -> str:
        return self.header.names.auction

    @property
    def mechanism(self) -> str:
        return self.header.names.mechanism

    @property
    def truthful(self) -> bool:
        return self.header.config.bidders.get("who") == []

    @property
    def seed(self) -> int:
        return self.header.config.seed


def read_runs(root: Path) -> tuple[list[Run], list[str]]:
    """All runs whose config is known, and a line for each one that has no sound result."""
    names = records.PLAN, records.RESULT
    folders = sorted({path.parent for name in names for path in root.rglob(name)})
    if not folders:
        raise InputError(f"there are no runs in {root}")
    runs: list[Run] = []
    problems: dict[str, str] = {}
    for folder in folders:
        name = folder.relative_to(root).as_posix()
        for file in (records.RESULT, records.PLAN):
            try:
                runs.append(_read_run(folder / file, name))
                break
            except FileNotFoundError:
                problems.setdefault(name, _why_missing(folder))
            except (InputError, OSError) as error:
                detail = one_line(error).replace(str(folder / file), file)
                problems.setdefault(name, f"damaged: {detail}")
    # A run that failed, and finished in another folder once the code was mended, is not missing.
    by_age = sorted(runs, key=lambda run: run.saved)
    done = {fingerprint(run.header.settings): run.saved for run in by_age if run.result}
    made_good = {
        run.folder
        for run in runs
        if not (root / run.folder / records.RESULT).exists()
        and done.get(fingerprint(run.header.settings), 0) > run.saved
    }
    lines = [f"{name}: {problem}" for name, problem in problems.items() if name not in made_good]
    return [run for run in runs if run.folder not in made_good], lines


def _read_run(path: Path, folder: str) -> Run:
    if path.name == records.RESULT:
        record = records.load(path)
        emptied: Tree = {name: [] for name in _BULKY if name in record.result}
        header, result = record.header, record.result.model_copy(update=emptied)
    else:
        header, result = records.read(path)[0], None
    setting = header.settings | {
        f"{part}.files": fingerprint(digests) for part, digests in header.files.items()
    }
    del setting["seed"]
    method = {name: setting.pop(name) for name in list(setting) if name.startswith("mechanism.")}
    method["mechanism.release"] = header.release
    return Run(folder, header, setting, method, path.stat().st_mtime, result)


def _why_missing(folder: Path) -> str:
    try:
        return f"failed: {records.read(folder / records.FAILURE)[1].get('error')}"
    except (OSError, InputError):
        return "missing: not started, still running, or killed"
