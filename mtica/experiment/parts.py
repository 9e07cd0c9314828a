"""Builds the auction and the mechanism that a config names."""

import re
from collections.abc import Iterator
from typing import Any

import pydantic
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from mtica.auction import Mechanism
from mtica.errors import InputError
from mtica.experiment.config import Config, Family, Tree
from mtica.experiment.messages import USER_ERRORS, one_line
from regretnet.setting import Setting


def check(config: Config) -> Family:
    """Refuses bad settings without starting any work, and names the auction's family."""
    family = _family(build_auction(config))
    other: Family = "revenue" if family == "spectrum" else "spectrum"
    if _target("mechanism", config.mechanism).__module__.startswith("regretnet.") != (
        family == "revenue"
    ):
        raise InputError(f"this is a {family} auction, but the mechanism is for {other} auctions")
    _build_classes("mechanism", config.mechanism)
    return family


def build_auction(config: Config) -> Any:
    """A simulator or a `regretnet.Setting`."""
    _target("auction", config.auction)
    return _build("auction", config.auction)


def build_mechanism(config: Config, family: Family) -> Any:
    """A `Mechanism` or a `regretnet.Method`. This can be work, such as learning a prior."""
    mechanism = _build("mechanism", config.mechanism)
    if family == "spectrum" and not isinstance(mechanism, Mechanism):
        raise InputError(f"a spectrum auction needs a Mechanism, not a {type(mechanism).__name__}")
    return mechanism


def _family(auction: object) -> Family:
    if isinstance(auction, Setting):
        return "revenue"
    if callable(auction):
        return "spectrum"
    raise InputError("auction must be a function from a seed to a value model, or a Setting")


def _build_classes(name: str, node: Tree) -> bool:
    """Builds every part made of classes alone, and says whether the whole node is one.

    Classes only hold and check settings. A function may do work, so it is not called.
    """
    built = [_build_classes(*child) for child in _children(name, node)]
    if plain := all(built) and isinstance(_target(name, node), type):
        _build(name, node)
    return plain


def _children(name: str, node: Tree | list[Any]) -> Iterator[tuple[str, Tree]]:
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(child, dict) and "_target_" in child:
            yield f"{name}.{key}", child
        elif isinstance(child, dict | list):
            yield from _children(f"{name}.{key}", child)


def _target(name: str, node: Tree) -> object:
    if "_target_" not in node:
        raise InputError(f"{name} needs a _target_")
    return _build(name, {"_target_": node["_target_"], "_partial_": True}).func


def _build(name: str, node: Tree) -> Any:
    try:
        return instantiate(OmegaConf.create({name: node})[name], _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        if not isinstance(cause, (*USER_ERRORS, pydantic.ValidationError, ImportError, TypeError)):
            raise cause from None
        key = re.search(r"full_key: (\S+)", str(error))
        raise InputError(f"{key[1] if key else name}: {one_line(cause)}") from error
