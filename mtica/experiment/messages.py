"""Turns the errors that a user can act on into one line."""

import re
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import pydantic
import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from mtica.errors import MticaError

_USER_ERRORS = (MticaError, HydraException, OmegaConfBaseException, yaml.YAMLError, OSError)
# These go by name, so that no package is imported only for its errors.
_REGRETNET_ERROR = "RegretNetError"
_KILLED = {
    "BrokenExecutor": "a smaller hydra.launcher.n_jobs",
    "UncompletedJobError": "a larger hydra.launcher.timeout_min or hydra.launcher.mem_gb",
    **dict.fromkeys(
        ("WorkerCrashedError", "OutOfMemoryError", "NodeDiedError"),
        "more CPUs for each job, as in +hydra.launcher.ray.remote.num_cpus=2",
    ),
}


def is_user_error(error: BaseException) -> bool:
    """Whether one line says all that the user needs, and a traceback would add nothing."""
    return isinstance(error, _USER_ERRORS) or bool(_kinds(error) & {_REGRETNET_ERROR, *_KILLED})


def quoted(text: str) -> str:
    """The text as a value that Hydra takes as it is."""
    return QuotedString(text, Quote.single).with_quotes()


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
        text = _unreadable(error.override)
    elif killed := _kinds(error) & _KILLED.keys():
        text = (
            "a worker was killed, perhaps for lack of memory or time; finished runs are kept, so "
            f"repeat the sweep, with {_KILLED[killed.pop()]} if need be"
        )
    elif unknown := re.match(r"Could not override '(.+?)'", text):
        text = f"unknown setting '{unknown[1]}'; --help lists the settings, and +key=value adds one"
    elif text.startswith("Ambiguous value"):
        text = f"{text.splitlines()[0]}; add -m to sweep, or write a list as [a,b]"
    elif isinstance(error, HydraException) and error.__cause__:
        text = f"{text}: {error.__cause__}"
    # Hydra and OmegaConf append their internals.
    return " ".join(re.split(r"Config search path|\n\s*full_key", text)[0].split())


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def _unreadable(override: str) -> str:
    key, _, value = override.partition("=")
    if not value or not re.fullmatch(r"[+~]*[\w./@]+", key, re.ASCII):
        return f"cannot read '{override}'; write key=value"
    # The outer quotes are the shell's, and the inner ones Hydra's.
    advice = f'cannot read {override}; write "{key}={quoted(value)}", with both pairs of quotes'
    if "," in value:
        advice += f', or to sweep "{key}={",".join(map(quoted, value.split(",")))}"'
    return advice


def _problem(problem: Mapping[str, Any]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if problem["type"] == "unexpected_keyword_argument":
        return f"unknown setting '{name}'"
    if problem["type"] == "missing":
        return f"{name} is missing"
    return f"{name}={problem['input']!r:.60}: {problem['msg'][0].lower()}{problem['msg'][1:]}"
