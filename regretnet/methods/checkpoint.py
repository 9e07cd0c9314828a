"""One file that holds a run's identity, state and history, guarded by a checksum."""

import dataclasses
import hashlib
import json
import sys
from pathlib import Path
from typing import Any

import jax
from flax import serialization

from regretnet.errors import CheckpointError
from regretnet.files import write_atomically
from regretnet.methods.base import Method
from regretnet.problem.dependence import Rows
from regretnet.problem.setting import Setting

CHECKPOINT_FILE = "checkpoint.msgpack"
FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run part of the way through, or at its end.

    Attributes:
        kind: The method's class, as `module:name`.
        method: Its fields.
        history: One row of mean metrics per finished stretch of training, with its last `step`.
        state: The trainer's state, as nested dictionaries of arrays.
    """

    setting: Setting
    kind: str
    method: dict[str, Any]
    seed: int
    history: list[dict[str, float]]
    state: dict[str, Any]
    version: int = FORMAT_VERSION

    def build_method(self) -> Method:
        """Imports only our own code, so that a stranger's checkpoint runs none of theirs."""
        module, _, name = self.kind.partition(":")
        kind = vars(sys.modules[module]).get(name) if module in sys.modules else None
        if module == "regretnet":  # Its names load on first use.
            kind = getattr(sys.modules[module], name, None)
        if not (isinstance(kind, type) and issubclass(kind, Method)):
            raise CheckpointError(f"The checkpoint's method is {name}: import {module} first.")
        return kind(**self.method)

    def restore(self, template: Any) -> Any:
        """The state in the structure of `template`, whose shapes it must have."""
        expected = jax.tree.map(lambda leaf: leaf.shape, serialization.to_state_dict(template))
        if jax.tree.map(lambda leaf: leaf.shape, self.state) != expected:
            raise CheckpointError("The checkpoint's arrays do not fit this version's network.")
        return serialization.from_state_dict(template, self.state)


def describe(method: Any) -> tuple[str, dict[str, Any]]:
    """A method's `kind` and fields, as they read back from a checkpoint."""
    module = type(method).__module__
    # The package's own methods go by their public names, so that their files can move.
    kind = f"{'regretnet' if module.startswith('regretnet.') else module}:{type(method).__name__}"
    return kind, json.loads(json.dumps(dataclasses.asdict(method)))


def write(output_dir: Path, checkpoint: Checkpoint) -> None:
    setting = checkpoint.setting
    fields = {f.name: getattr(setting, f.name) for f in dataclasses.fields(setting)}
    run = {
        "setting": fields | {"rows": setting.rows and setting.rows.digest},
        "kind": checkpoint.kind,
        "method": checkpoint.method,
        "seed": checkpoint.seed,
        "history": checkpoint.history,
    }
    text = json.dumps(run, default=vars)
    body = serialization.msgpack_serialize({"run": text, "state": checkpoint.state})
    envelope = {"format_version": FORMAT_VERSION, "sha256": _digest(body), "body": body}
    write_atomically(output_dir / CHECKPOINT_FILE, serialization.msgpack_serialize(envelope))


def read(output_dir: Path) -> Checkpoint:
    path = output_dir / CHECKPOINT_FILE
    if not path.is_file():
        raise CheckpointError(f"There is no checkpoint at {path}.")
    damaged = CheckpointError(f"{path} is damaged; delete it to train again from the start.")
    try:
        envelope = serialization.msgpack_restore(path.read_bytes())
        version = envelope["format_version"]
        sound = (
            version not in (1, FORMAT_VERSION) or _digest(envelope["body"]) == envelope["sha256"]
        )
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise damaged from error
    if version not in (1, FORMAT_VERSION):
        raise CheckpointError(f"{path} has format version {version}, not {FORMAT_VERSION}.")
    if not sound:
        raise damaged
    body = serialization.msgpack_restore(envelope["body"])
    run = json.loads(body["run"])
    if version == 1:
        if run["kind"] == "RegretNet":
            run["method"] |= {"network": "perceptron", "ascent_steps": 0}
        run["kind"] = f"regretnet:{run['kind']}"
    digest = run["setting"].pop("rows", None)
    run["setting"] = Setting(**run["setting"], rows=digest and Rows(digest))
    return Checkpoint(**run, state=body["state"], version=version)


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
