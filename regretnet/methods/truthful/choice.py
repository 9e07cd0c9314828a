"""Which truthful construction suits which setting."""

import dataclasses

from regretnet.classical import few_types, myerson
from regretnet.methods.base import Trainer
from regretnet.methods.truthful.affine import regime_affine_maximiser
from regretnet.methods.truthful.construction import Construction, revenue_trainer
from regretnet.methods.truthful.menus import rival_menus
from regretnet.methods.truthful.rival_tariffs import rival_tariffs
from regretnet.methods.truthful.settings import Truthful
from regretnet.methods.truthful.tariffs import sequential_tariffs
from regretnet.problem.setting import Setting


def truthful_trainer(setting: Setting, method: Truthful) -> Trainer:
    given = {k: v for k, v in dataclasses.asdict(method).items() if v is not None}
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
