"""A checked run that has a folder but has not started."""

import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pydantic
from hydra.conf import HydraConf
from omegaconf import DictConfig, OmegaConf

from mtica.errors import InputError
from mtica.experiment import parts, records
from mtica.experiment.config import (
    DEFAULT_ROOT,
    Config,
    Family,
    Tree,
    decisive,
    differing,
    fingerprint,
)
from mtica.experiment.messages import one_line


@dataclass(frozen=True)
class Plan:
    """What to run, and where.

    Attributes:
        names: The chosen options of the `auction` and `mechanism` groups.
        overridden: The settings that the user gave, by which the report labels the run.
    """

    config: Config
    family: Family
    names: dict[str, str]
    overridden: list[str]
    in_sweep: bool

    @property
    def header(self) -> Tree:
        """The fields that every record of the run starts with."""
        return {
            "family": self.family,
            "names": self.names,
            "overridden": self.overridden,
            "config": asdict(self.config),
        }

    @property
    def settings(self) -> Tree:
        return decisive(asdict(self.config), self.family)

    @property
    def name(self) -> str:
        words = *self.names.values(), f"seed{self.config.seed}", fingerprint(self.settings)
        return re.sub(r"[^\w.-]", "_", "-".join(words))

    @property
    def folder(self) -> Path:
        if self.config.output_dir and not self.in_sweep:
            return Path(self.config.output_dir).expanduser()
        return sweep_dir(self.config.output_dir) / self.name

    def finished(self) -> Tree | None:
        """The result, if the run has one. Raises InputError if the folder holds another's."""
        path = self.folder / records.RESULT
        if not path.exists():
            return None
        result = records.read(path)
        if changed := differing(decisive(result["config"], result["family"]), self.settings):
            raise InputError(
                f"{self.folder} holds a finished run with another {', '.join(changed[:4])}; "
                "choose another output_dir"
            )
        return result


def sweep_dir(output_dir: object) -> Path:
    return Path(str(output_dir or DEFAULT_ROOT)).expanduser()


def parse(composed: DictConfig) -> Config:
    """Hydra's config, resolved and checked."""
    tree: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    try:
        return Config(**tree)
    except pydantic.ValidationError as error:
        raise InputError(one_line(error)) from error


def make_plan(composed: DictConfig, hydra: HydraConf, *, in_sweep: bool) -> Plan:
    # Installed commands do not see the working directory, where users keep their own modules.
    if hydra.runtime.cwd not in sys.path:
        sys.path.append(hydra.runtime.cwd)
    config = parse(composed)
    names = {group: str(hydra.runtime.choices.get(group)) for group in ("auction", "mechanism")}
    overridden = [override.partition("=")[0].lstrip("+~") for override in hydra.overrides.task]
    return Plan(config, parts.check(config), names, overridden, in_sweep)
