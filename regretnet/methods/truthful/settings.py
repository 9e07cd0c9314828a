"""The method that chooses a truthful construction to suit the setting."""

import dataclasses

from pydantic.dataclasses import dataclass

from regretnet.classical import few_types, myerson
from regretnet.methods.base import Trainer, check_sizes
from regretnet.methods.truthful.affine import regime_affine_maximiser
from regretnet.methods.truthful.construction import Construction, revenue_trainer
from regretnet.methods.truthful.menus import rival_menus
from regretnet.methods.truthful.rival_tariffs import rival_tariffs
from regretnet.methods.truthful.tariffs import sequential_tariffs
from regretnet.problem.distributions import STRICT
from regretnet.problem.setting import Setting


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

    def trainer(self, setting: Setting) -> Trainer:
        given = {k: v for k, v in dataclasses.asdict(self).items() if v is not None}
        chosen = construction_for(setting)._replace(**given)
        fallbacks = few_types.optimal_rules(setting)
        if myerson.applies(setting):
            fallbacks["itemwise_myerson"] = myerson.itemwise_myerson(setting)
        method = Truthful(chosen.steps, chosen.batch, chosen.learning_rate)
        return revenue_trainer(setting, chosen, fallbacks)._replace(method=method)


def construction_for(setting: Setting) -> Construction:
    additive = setting.demand == "additive" or setting.items == setting.units == 1
    if not setting.budgeted:
        competing = additive and setting.bidders > 1
        return regime_affine_maximiser(setting) if competing else rival_menus(setting)
    if setting.items == 1:
        alone = additive and setting.bidders == 1
        return sequential_tariffs(setting) if alone else rival_tariffs(setting)
    # Menus can price bundles, but the bundles soon outnumber any menu's options.
    return sequential_tariffs(setting) if additive and setting.items > 2 else rival_menus(setting)
