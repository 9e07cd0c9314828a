"""A checked run that has a folder but has not started."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pydantic
from hydra.conf import HydraConf
from omegaconf import DictConfig, OmegaConf

from mtica.errors import InputError
from mtica.experiment import parts, records
from mtica.experiment.config import DEFAULT_ROOT, Config
from mtica.experiment.identity import differing, fingerprint, own_code, user_files
from mtica.experiment.messages import one_line
from mtica.experiment.records import Header, Names, Record


@dataclass(frozen=True)
class Plan:
    """What to run, and where."""

    header: Header
    in_sweep: bool

    @property
    def config(self) -> Config:
        return self.header.config

    @cached_property
    def name(self) -> str:
        header = self.header
        digest = fingerprint([header.settings, header.release, header.files])
        words = header.names.auction, header.names.mechanism, f"seed{self.config.seed}", digest
        return re.sub(r"[^\w.-]", "_", "-".join(words))

    @property
    def folder(self) -> Path:
        root = Path(self.config.output_dir or DEFAULT_ROOT).expanduser()
        return root if self.config.output_dir and not self.in_sweep else root / self.name

    def finished(self) -> Record | None:
        """The record, if the run has one. Raises InputError if the folder holds another's."""
        if not (self.folder / records.RESULT).exists():
            return None
        record = records.load(self.folder)
        ours, theirs = self.header, record.header
        if theirs.release != ours.release:
            reason = f"of mtica {theirs.release}, and this is {ours.release}"
        elif changed := differing(theirs.settings, ours.settings):
            reason = f"with another {', '.join(changed[:4])}"
        elif changed := ours.changed_files(theirs):
            reason = f"from before {', '.join(changed[:4])} changed"
        else:
            return record
        raise InputError(f"{self.folder} holds a finished run {reason}; choose another output_dir")

    def check_resumable(self) -> None:
        """Refuses to go on with training that another version of the user's code began."""
        if self.header.family != "revenue" or not any(self.folder.glob("checkpoint.*")):
            return
        try:
            begun, _ = records.read(self.folder / records.PLAN)
        except FileNotFoundError:
            return
        if begun.code and (changed := self.header.changed_files(begun)):
            raise InputError(
                f"{self.folder} holds training from before {', '.join(changed[:4])} changed; "
                "choose another output_dir"
            )


def parse(composed: DictConfig) -> Config:
    """Hydra's config, resolved and checked."""
    tree: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    try:
        return Config(**tree)
    except pydantic.ValidationError as error:
        raise InputError(one_line(error)) from error


def make_plan(composed: DictConfig, hydra: HydraConf, *, in_sweep: bool) -> Plan:
    config = parse(composed)
    family = parts.check(config)
    choices = hydra.runtime.choices
    chosen = {group: str(choices[group]) for group in Names.model_fields if group in choices}
    header = Header(
        family=family,
        names=Names(**chosen),
        overridden=[override.partition("=")[0].lstrip("+~") for override in hydra.overrides.task],
        config=config,
        versions=records.versions(),
        code=own_code(),
        files=user_files(config, family),
    )
    return Plan(header, in_sweep)
