"""The method that chooses a truthful construction to suit the setting."""

from typing import TYPE_CHECKING

from pydantic.dataclasses import dataclass

from regretnet.methods.sizes import check_sizes
from regretnet.problem.distributions import STRICT
from regretnet.problem.setting import Setting

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    from regretnet.methods.base import Trainer


@dataclass(frozen=True, config=STRICT)
class Truthful:
    """Learns an auction that is strategy-proof, feasible, IR and within budgets at every step.

    Fields left as `None` are chosen by the construction.

    Attributes:
        steps: Gradient steps.
        batch: Fresh profiles per step.
        learning_rate: Adam's largest step size.
    """

    steps: int | None = None
    batch: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        check_sizes(self)

    def trainer(self, setting: Setting) -> "Trainer":
        from regretnet.methods.truthful.choice import truthful_trainer

        return truthful_trainer(setting, self)
