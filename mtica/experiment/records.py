"""The files in a run's folder."""

import json
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from mtica.errors import InputError
from mtica.experiment.config import Tree
from mtica.files import write_atomically

FORMAT_VERSION = 1
# Written before the work, after it, and in place of the result if the run fails.
PLAN, RESULT, FAILURE = "plan.json", "result.json", "failure.json"
_LIBRARIES = ("mtica", "jax", "jaxlib", "flax", "optax", "numpy", "scipy", "pulp", "highspy")


def write(path: Path, fields: Tree) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **fields}, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def read(path: Path) -> Tree:
    """A record's fields. Raises InputError if it is damaged or in another format."""
    try:
        record = json.loads(path.read_bytes())
        found = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read; delete it to repeat the run") from error
    if found != FORMAT_VERSION:
        raise InputError(f"{path} has format version {found}, not {FORMAT_VERSION}")
    return record


def versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in _LIBRARIES}
