"""The typed config of a run."""

from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mtica.settings import settings

Tree = dict[str, Any]

DEFAULT_ROOT = Path("runs")


def _as_name(value: object) -> object:
    if isinstance(value, float):
        raise ValueError(f"output_dir was read as the number {value}; put it in quotes")
    return value


@settings
class Queries:
    """The arguments of a `QueryBudget`, which checks the rest but takes NumPy to import."""

    init: PositiveInt
    round: PositiveInt
    max: PositiveInt


@settings
class AuditEffort:
    """How hard a learnt auction is searched for profitable lies.

    Attributes:
        baselines: Whether classical auctions are audited beside it.
        searches: `_target_` trees for further searches.
    """

    types: PositiveInt = 2048
    min_rounds: PositiveInt = 3
    max_rounds: PositiveInt = 5
    baselines: bool = True
    searches: list[Tree] = field(default_factory=list)


@settings
class Wandb:
    """Where metrics go. Nothing leaves the machine unless `mode` is online."""

    mode: Literal["offline", "online", "disabled"]
    project: Annotated[str, Field(min_length=1)]
    entity: str | None
    group: str | None


@settings
class Config:
    """One run. The defaults that users get are in conf/config.yaml.

    A key that is added later needs a default here too, for the runs that were saved without it.
    That default must be what those runs did.

    Attributes:
        auction: A `_target_` tree for a simulator or a `regretnet.Setting`.
        mechanism: A `_target_` tree for a `Mechanism` or a `regretnet.Method`.
        noise: Relative standard deviation of the bidders' answers.
        measure_rounds: Whether to find efficiency and MAPE after every round.
        time_limit: Seconds after which one solve is ended.
        bidders: A `_target_` tree for the bidders' `Strategy`.
        payment_rule: A rule's name, or a `_target_` tree for one.
        rules: The arguments of `mtica.simulation.Rules`, which bind on top of the model's own.
        vcg_revenue: Whether to find the revenue of VCG under full information.
    """

    auction: Tree
    mechanism: Tree
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)]
    output_dir: (
        Annotated[str, Field(min_length=1, coerce_numbers_to_str=True), BeforeValidator(_as_name)]
        | None
    )
    queries: Queries
    solver: Literal["cbc", "highs"]
    payments: bool
    noise: NonNegativeFloat
    measure_rounds: bool
    time_limit: PositiveFloat
    wandb: Wandb
    bidders: Tree = field(
        default_factory=lambda: {"_target_": "mtica.simulation.Strategy", "who": []}
    )
    payment_rule: str | Tree = "vcg"
    rules: Tree = field(default_factory=lambda: {"reserve": 0, "minimum": 1, "caps": []})
    vcg_revenue: bool = False
    audit: AuditEffort = field(default_factory=AuditEffort)
