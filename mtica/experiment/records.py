"""The files in a run's folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from platform import python_version
from typing import Any

import pydantic

from mtica.errors import InputError
from mtica.experiment.config import Config, Tree
from mtica.experiment.identity import decisive, differing, flatten
from mtica.experiment.results import RESULTS, Family, Fields, Result
from mtica.files import write_atomically
from mtica.programs import version

FORMAT_VERSION = 2
# Written before the work, after it, and in place of the result if the run fails.
PLAN, RESULT, FAILURE = "plan.json", "result.json", "failure.json"
_LIBRARIES = ("mtica", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "pulp", "highspy")


class DamagedError(InputError):
    """A record that is not as any version wrote it."""


class Names(Fields):
    """The chosen options of the config's groups."""

    auction: str
    mechanism: str
    bidders: str = "truthful"


class Header(Fields):
    """What was run. Every file of a run starts with it.

    Attributes:
        overridden: The settings that the user gave, by which the report labels the run.
        versions: Of Python and the libraries.
        code: A digest of mtica's source; None in the runs of releases that kept none.
        files: For each setting that names any, digests of the user's modules and data files.
    """

    family: Family
    names: Names
    overridden: list[str]
    config: Config
    versions: dict[str, str]
    code: str | None
    files: dict[str, dict[str, str]]

    @property
    def settings(self) -> Tree:
        return decisive(self.config, self.family)

    @property
    def release(self) -> str:
        """Which mtica ran, as in 0.3.0+1a2b3c4d."""
        return "+".join(filter(None, [self.versions.get("mtica", "unknown"), self.code]))

    def changed_files(self, other: "Header") -> list[str]:
        """The user's modules and data files that are not the same in both runs."""
        names = differing(flatten(self.files), flatten(other.files))
        return list(dict.fromkeys(name.partition(".")[2] for name in names))


@dataclass(frozen=True)
class Record:
    """A finished run, as its result.json holds it."""

    header: Header
    result: Result


def write(path: Path, header: Header, fields: Fields | Mapping[str, Any] | None = None) -> None:
    body = fields.model_dump() if isinstance(fields, Fields) else fields or {}
    record = {"format_version": FORMAT_VERSION, **header.model_dump(), **body}
    write_atomically(path, f"{json.dumps(record, allow_nan=False)}\n".encode())


def load(path: Path | str) -> Record:
    """The finished run in a result.json, or in the folder of one, from any release.

    Raises:
        InputError: If the file is damaged, or from a later release.
    """
    path = Path(path, RESULT) if Path(path).is_dir() else Path(path)
    header, rest = read(path)
    try:
        return Record(header, RESULTS[header.family].model_validate(rest))
    except pydantic.ValidationError as error:
        raise _damaged(path, error) from error


def read(path: Path) -> tuple[Header, Tree]:
    """The header of any of a run's files, and its other fields, in today's format."""
    try:
        record = json.loads(path.read_bytes())
        found = record.pop("format_version")
        if found > FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}; upgrade mtica to read it")
        for old in range(found, FORMAT_VERSION):
            record = _UPGRADES[old](record)
        header = Header.model_validate(record)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(path, error) from error
    return header, {name: value for name, value in record.items() if name not in header}


@cache
def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in _LIBRARIES}


def _damaged(path: Path, error: Exception) -> DamagedError:
    where = ""
    if isinstance(error, pydantic.ValidationError):
        where = f" at '{'.'.join(map(str, error.errors()[0]['loc']))}'"
    return DamagedError(f"{path} cannot be read{where}; delete it to repeat the run")


def _from_version_1(record: Tree) -> Tree:
    """It kept no digests, and versions only in results. It asked no demands."""
    nothing: list[list[Tree]] = [[] for _ in record.get("reports", [])]
    demands = {"demands": nothing} if nothing else {}
    return {"versions": {}, "code": None, "files": {}} | demands | record


_UPGRADES = {1: _from_version_1}
