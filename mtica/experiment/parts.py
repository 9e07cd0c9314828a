"""Builds the auction and the mechanism that a config names."""

import inspect
import re
import sys
from dataclasses import asdict
from typing import Any

import pydantic
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from mtica.errors import InputError
from mtica.experiment.config import Config, Tree
from mtica.experiment.messages import is_user_error, one_line
from mtica.experiment.results import Family

_MECHANISMS: dict[Family, tuple[str, str]] = {
    "spectrum": ("mtica.auction", "Mechanism"),
    "revenue": ("regretnet", "Method"),
}
_WORK = object()
# These check the same settings, without the second that Flax takes to import.
_STAND_INS = {"mtica.learning.MVNN": "mtica.learning.gradient.architecture.Architecture"}


def check(config: Config) -> Family:
    """Refuses bad settings without starting any work, and names the auction's family."""
    family = _family(build_auction(config))
    if family == "spectrum":
        build_budget(config)
        build_rules(config)
        build_payment_rule(config)
    other: Family = "revenue" if family == "spectrum" else "spectrum"
    target = _target("mechanism", config.mechanism)
    if isinstance(target, type) and _derives(target, *_MECHANISMS[other]):
        raise InputError(f"this is a {family} auction, but the mechanism is for {other} auctions")
    if family == "spectrum":
        _rehearse("mechanism.rule", config.mechanism.get("rule"))
        _rehearse("bidders", config.bidders)
    else:
        _rehearse("audit.searches", config.audit.searches)
    # The whole comes last, as a user's learner may be slow to import.
    _rehearse("mechanism", config.mechanism)
    return family


def build_auction(config: Config) -> Any:
    """A simulator or a `regretnet.Setting`."""
    _target("auction", config.auction)
    return _build("auction", config.auction)


def build_mechanism(config: Config, family: Family) -> Any:
    """A `Mechanism` or a `regretnet.Method`. This can be work, such as learning a prior."""
    mechanism = _build("mechanism", config.mechanism)
    if not _derives(type(mechanism), *_MECHANISMS[family]):
        raise InputError(f"a {type(mechanism).__name__} is no mechanism for {family} auctions")
    return mechanism


def build_budget(config: Config) -> Any:
    """A `QueryBudget`."""
    target = {"_target_": "mtica.market.budget.QueryBudget"}
    return _build("queries", target | asdict(config.queries))


def build_audit(config: Config) -> Tree:
    """The audit's effort, with its searches built."""
    return _build("audit", asdict(config.audit))


def build_rules(config: Config) -> Any:
    """A `mtica.simulation.Rules`."""
    return _build("rules", {"_target_": "mtica.simulation.Rules", **config.rules})


def build_strategy(config: Config) -> Any:
    """A `Strategy`."""
    _target("bidders", config.bidders)
    return _build("bidders", config.bidders)


def build_payment_rule(config: Config) -> Any:
    """A `PaymentRule`. A `_target_` is the rule itself, or a class or function that makes it."""
    node = config.payment_rule
    if isinstance(node, str):
        return _build("payment_rule", {"_target_": "mtica.clearing.payment_rule", "rule": node})
    target = _target("payment_rule", node)
    if inspect.isfunction(target):
        try:
            inspect.signature(target).bind(**{k: v for k, v in node.items() if k[0] != "_"})
        except TypeError:  # It still takes the award.
            node = node | {"_partial_": True}
    if not callable(rule := _build("payment_rule", node)):
        raise InputError(f"a {type(rule).__name__} is no payment rule")
    return rule


def _derives(kind: type, module: str, name: str) -> bool:
    """Whether it is a subclass of module.name. If that is not loaded it cannot be, and stays so."""
    return module in sys.modules and issubclass(kind, getattr(sys.modules[module], name))


def _family(auction: object) -> Family:
    if _derives(type(auction), "regretnet", "Setting"):
        return "revenue"
    if callable(auction):
        return "spectrum"
    raise InputError("auction must be a function from a seed to a value model, or a Setting")


def _rehearse(name: str, node: Any, ours: bool = True) -> Any:
    """Builds the node's classes, which only hold and check settings, but calls no function.

    Returns the node less its optional parts that take a function, or _WORK if it needs one.
    `ours` says that no class of the user's, which might refuse a stand-in, holds the node.
    """
    if isinstance(node, list):
        items = [_rehearse(f"{name}.{index}", child, ours) for index, child in enumerate(node)]
        return _WORK if _WORK in items else items
    if not isinstance(node, dict):
        return node
    path = str(node.get("_target_", "mtica."))
    ours = ours and path.startswith("mtica.")
    children = {key: _rehearse(f"{name}.{key}", child, ours) for key, child in node.items()}
    kept = {key: child for key, child in children.items() if child is not _WORK}
    if "_target_" not in node:
        return kept if kept == children else _WORK
    if ours and path in _STAND_INS:
        kept["_target_"] = _STAND_INS[path]
    target = _target(name, kept)
    if not isinstance(target, type):
        return _WORK
    for key in children.keys() - kept.keys():
        parameter = inspect.signature(target).parameters.get(key)
        if parameter is None or parameter.default is parameter.empty:
            return _WORK
    _build(name, kept)
    return kept


def _target(name: str, node: Tree) -> object:
    if "_target_" not in node:
        raise InputError(f"{name} needs a _target_")
    return _build(name, {"_target_": node["_target_"], "_partial_": True}).func


def _build(name: str, node: Tree) -> Any:
    try:
        return instantiate(OmegaConf.create({name: node})[name], _convert_="all")
    except InstantiationException as error:
        cause = error.__cause__ or error
        misuse = isinstance(cause, pydantic.ValidationError | ImportError | TypeError)
        if not (misuse or is_user_error(cause)):
            raise cause from None
        key = re.search(r"full_key: (\S+)", str(error))
        where, text = key[1] if key else name, one_line(cause)
        raise InputError(text if text.startswith(f"{where}.") else f"{where}: {text}") from error
