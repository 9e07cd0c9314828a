"""What makes two runs the same: their settings, and the code and data that those name."""

import ast
import hashlib
import importlib.util
import json
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from mtica.experiment.config import Config, Tree
from mtica.experiment.results import Family

_OURS = ("mtica", "regretnet")
_ROOT = Path(__file__).parents[2]
# No run passes through these.
_ASIDE = (_ROOT / "mtica/live", _ROOT / "mtica/experiment/report")
# Every other key counts, so that a new one cannot be forgotten.
_INCIDENTAL = ("output_dir", "time_limit", "wandb")
_OF_REVENUE = ("auction", "mechanism", "seed", "audit")
_DOTTED = re.compile(r"(?!\d)\w+([.:]\w+)+")


def decisive(config: Config, family: Family) -> Tree:
    """The settings that can change a result, by dotted name.

    Our own classes go by their bare names, which stay the same when a class moves.
    """
    leaves = flatten(_counted(config, family))
    return {
        name: value.rpartition(".")[2] if _is_our_class(name, value) else value
        for name, value in leaves.items()
    }


def user_files(config: Config, family: Family) -> dict[str, dict[str, str]]:
    """For each top-level setting that names any, digests of the user's modules and data files."""
    found: dict[str, dict[str, str]] = {}
    for part, node in _counted(config, family).items():
        for value in _texts(node):
            # Only a part's own arguments can name a file, but any setting a `module.function`.
            digests = _data_file(value) if isinstance(node, dict) else {}
            if not digests and _DOTTED.fullmatch(value):
                target = value.replace(":", ".")
                digests = _plug_in(target, sys.modules.get(target.partition(".")[0]))
            if digests:
                found[part] = found.get(part, {}) | digests
    return found


@cache
def own_code() -> str:
    """A digest of our source, which an edit or a pull changes though the version stays."""
    paths = [path for package in _OURS for path in sorted((_ROOT / package).rglob("*.py"))]
    return fingerprint(
        {
            path.relative_to(_ROOT).as_posix(): _digest(path)
            for path in paths
            if not any(map(path.is_relative_to, _ASIDE)) and path.is_file()
        }
    )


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


def fingerprint(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:8]


def _counted(config: Config, family: Family) -> Tree:
    tree = asdict(config)
    tree["mechanism"] = _without(tree["auction"], tree["mechanism"])
    if family == "revenue":
        return {key: tree[key] for key in _OF_REVENUE}
    return {key: value for key, value in tree.items() if key not in (*_INCIDENTAL, "audit")}


def _without(auction: Tree, node: Any) -> Any:
    """A mechanism that refers to its auction, for a prior say, is one mechanism on all auctions."""
    if node == auction:
        return "${auction}"
    if isinstance(node, list) and any(isinstance(child, dict) for child in node):
        # Parts in a list, such as phases, are named by their place, as on the command line.
        node = {str(place): child for place, child in enumerate(node)}
    if isinstance(node, dict):
        return {key: _without(auction, child) for key, child in node.items()}
    return node


def _texts(node: Any) -> Iterator[str]:
    """Every string in a tree, lists included."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts(child)


def _is_our_class(name: str, value: object) -> bool:
    return name.endswith("._target_") and _is_ours(str(value))


def _is_ours(target: str) -> bool:
    return target.partition(".")[0] in _OURS


def _data_file(text: str) -> dict[str, str]:
    try:
        path = Path(text).expanduser()
        return {text: _digest(path)} if path.is_file() else {}
    except (OSError, RuntimeError):  # Not a name that a file can have, or not ours to read.
        return {}


@cache
def _plug_in(target: str, loaded: ModuleType | None) -> dict[str, str]:
    """Digests of a target's module and of the user's modules that it imports, by module name.

    They are kept for as long as the module stays `loaded`, because a worker goes on running what
    it has imported, whatever becomes of the files.
    """
    digests: dict[str, str] = {}
    waiting, seen = [target], set()
    while waiting:
        if (name := waiting.pop()) in seen or _is_ours(name):
            continue
        seen.add(name)
        for module, path in _sources(name):
            own_package = module.partition(".")[0] == target.partition(".")[0]
            if module not in digests and (own_package or not _is_installed(path)):
                digests[module] = _digest(path)
                waiting += _imports(module, path)
    return dict(sorted(digests.items()))


def _sources(name: str) -> Iterator[tuple[str, Path]]:
    """The modules along a dotted name, and their files. Nothing is imported to find them."""
    module, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(module)
    except ValueError:  # A module that was made in memory.
        return
    if spec is None:
        return
    if spec.origin and Path(spec.origin).is_file():
        yield module, Path(spec.origin)
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    for part in rest:
        module, folders = f"{module}.{part}", [folder / part for folder in folders]
        for folder in folders:
            paths = folder / "__init__.py", folder.with_suffix(".py")
            yield from ((module, path) for path in paths if path.is_file())


def _imports(module: str, path: Path) -> Iterator[str]:
    """The dotted names that a file imports, in functions too."""
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except (SyntaxError, ValueError):  # Compiled, or broken: importing it will say so.
        return
    package = module.split(".") if path.stem == "__init__" else module.split(".")[:-1]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            for alias in node.names:
                yield ".".join(filter(None, [*start, node.module, alias.name]))


def _is_installed(path: Path) -> bool:
    libraries = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return any(map(path.is_relative_to, libraries))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
