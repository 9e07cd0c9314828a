"""Turns the errors that a user can act on into one line."""

import re
import sys
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor
from typing import Any, NoReturn

import pydantic
import yaml
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from mtica.errors import MticaError
from regretnet import RegretNetError

USER_ERRORS = (
    MticaError,
    RegretNetError,
    HydraException,
    OmegaConfBaseException,
    yaml.YAMLError,
    OSError,
    BrokenExecutor,
)


def fail(error: BaseException) -> NoReturn:
    sys.exit(f"error: {one_line(error)}")


def one_line(error: BaseException) -> str:
    text = str(error).strip()
    if isinstance(error, pydantic.ValidationError):
        text = "; ".join(_problem(problem) for problem in error.errors())
    elif isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        text = f"unknown {group} '{name}'; choose from {', '.join(error.options)}"
    elif isinstance(error, OverrideParseException):
        text = f"cannot read '{error.override}'; write key=value, and quote special characters"
    elif isinstance(error, BrokenExecutor):
        text = (
            "a worker was killed, perhaps for lack of memory; finished runs are kept, so repeat "
            "the sweep, with a smaller hydra.launcher.n_jobs if need be"
        )
    elif unknown := re.match(r"Could not override '(.+?)'", text):
        text = f"unknown setting '{unknown[1]}'; --help lists the settings, and +key=value adds one"
    elif text.startswith("Ambiguous value"):
        text = f"{text.splitlines()[0]}; add -m to sweep, or write a list as [a,b]"
    elif isinstance(error, HydraException) and error.__cause__:
        text = f"{text}: {error.__cause__}"
    # Hydra and OmegaConf append their internals.
    return " ".join(re.split(r"Config search path|\n\s*full_key", text)[0].split())


def _problem(problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "unexpected_keyword_argument":
        return f"unknown setting '{name}'"
    if problem["type"] == "missing":
        return f"{name} is missing"
    return f"{name}={problem['input']!r:.60}: {problem['msg'][0].lower()}{problem['msg'][1:]}"
