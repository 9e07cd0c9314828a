"""What a sweep adds to Hydra's multirun: a check of all jobs first, and one line for each."""

import itertools
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from hydra.plugins.sweeper import Sweeper
from omegaconf import DictConfig, OmegaConf

from mtica.errors import InputError, MticaError
from mtica.experiment import records
from mtica.experiment.job import carry_out
from mtica.experiment.messages import fail, is_user_error, one_line
from mtica.experiment.plan import Plan, make_plan, parse
from mtica.experiment.printout import headline


class PlanSweep(Callback):
    """Refuses a sweep with any bad job, and records the others so a report can miss them."""

    def on_multirun_start(self, config: DictConfig, **kwargs: str) -> None:
        try:
            plans = {plan.folder: plan for plan in _plans(config, kwargs["config_name"])}
            waiting = [plan for plan in plans.values() if not plan.finished()]
            for plan in waiting:
                records.write(plan.folder / records.PLAN, plan.header)
        except Exception as error:
            # Hydra would turn an ordinary exception into a warning and start the jobs.
            if is_user_error(error):
                fail(error)
            sys.exit(traceback.format_exc().rstrip())
        # Hydra's own check would compose every job once more, which takes a minute for a thousand.
        Sweeper.validate_batch_is_legal = lambda *_: None  # type: ignore[method-assign]
        done = len(plans) - len(waiting)
        print(
            f"Runs in {config.hydra.sweep.dir}: {len(waiting)} to do, {done} finished", flush=True
        )


def run_job(plan: Plan, number: int) -> None:
    """One job of a sweep. Hydra runs the others before it raises this one's error."""
    try:
        if not plan.finished():
            result = carry_out(plan).result
            print(f"#{number} {plan.name}: {headline(result)}, {result.seconds:.1f} s", flush=True)
    except Exception as error:
        if not is_user_error(error):
            traceback.print_exc()
        print(f"#{number} {plan.name} failed: {one_line(error)}", file=sys.stderr, flush=True)
        raise MticaError("not every run finished; repeat the sweep to retry only those") from None


def _plans(config: DictConfig, config_name: str) -> Iterator[Plan]:
    params = config.hydra.sweeper.get("params") or {}
    arguments = [f"{key}={value}" for key, value in params.items()] + [*config.hydra.overrides.task]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    axes = {each.get_key_element(): _choices(each) for each in parser.parse_overrides(arguments)}
    # Composing is slow, and most of a sweep's jobs differ only in the seed.
    seeds = axes.pop("seed", [])
    for overrides in itertools.product(*axes.values()):
        composed = hydra.compose(config_name, list(overrides), return_hydra_config=True)
        job = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        plan = make_plan(job, composed.hydra, in_sweep=True)
        # A setting that refers to the seed may name another file for each.
        refers = "seed}" in OmegaConf.to_yaml(job)
        for seed in seeds or [f"seed={job.seed}"]:
            job.merge_with_dotlist([seed])
            if refers:
                plan = make_plan(job, composed.hydra, in_sweep=True)
            yield replace(plan, header=plan.header.model_copy(update={"config": parse(job)}))


def _choices(override: Override) -> list[str]:
    key = override.get_key_element()
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if not override.is_discrete_sweep():
        raise InputError(f"{key} needs a list or a range of values to sweep over")
    if choices := [f"{key}={value}" for value in override.sweep_string_iterator()]:
        return choices
    raise InputError(f"{key} has no values to sweep over")
