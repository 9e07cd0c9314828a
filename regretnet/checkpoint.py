"""One file that holds a run's identity, state and history, guarded by a checksum."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import jax
from flax import serialization

from regretnet.errors import CheckpointError
from regretnet.files import write_atomically
from regretnet.method import Method, PaperRegretNet, RegretNet
from regretnet.setting import Setting

CHECKPOINT_FILE = "checkpoint.msgpack"
FORMAT_VERSION = 1
_METHODS = {kind.__name__: kind for kind in (RegretNet, PaperRegretNet)}


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run part of the way through, or at its end.

    Attributes:
        history: One row of mean metrics per finished stretch of training, with its last `step`.
        state: The trainer's state, as nested dictionaries of arrays.
    """

    setting: Setting
    method: Method
    seed: int
    history: list[dict[str, float]]
    state: dict[str, Any]

    def restore(self, template: Any) -> Any:
        """The state in the structure of `template`, whose shapes it must have."""
        expected = jax.tree.map(lambda leaf: leaf.shape, serialization.to_state_dict(template))
        if jax.tree.map(lambda leaf: leaf.shape, self.state) != expected:
            raise CheckpointError("The checkpoint's arrays do not fit this version's network.")
        return serialization.from_state_dict(template, self.state)


def write(output_dir: Path, checkpoint: Checkpoint) -> None:
    run = {
        "setting": dataclasses.asdict(checkpoint.setting),
        "kind": type(checkpoint.method).__name__,
        "method": dataclasses.asdict(checkpoint.method),
        "seed": checkpoint.seed,
        "history": checkpoint.history,
    }
    body = serialization.msgpack_serialize({"run": json.dumps(run), "state": checkpoint.state})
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
        sound = version != FORMAT_VERSION or _digest(envelope["body"]) == envelope["sha256"]
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise damaged from error
    if version != FORMAT_VERSION:
        raise CheckpointError(f"{path} has format version {version}, not {FORMAT_VERSION}.")
    if not sound:
        raise damaged
    body = serialization.msgpack_restore(envelope["body"])
    run = json.loads(body["run"])
    method = _METHODS[run["kind"]](**run["method"])
    return Checkpoint(Setting(**run["setting"]), method, run["seed"], run["history"], body["state"])


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
