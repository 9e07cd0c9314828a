"""The train command. It imports only Hydra before it has a config, so that it answers at once."""

import atexit
import gc
import os
import sys
import traceback
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from mtica.experiment import environment, records, sweep
from mtica.experiment.job import carry_out
from mtica.experiment.messages import fail, is_user_error, quoted
from mtica.experiment.plan import Plan, make_plan
from mtica.experiment.printout import describe

_PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
_TEXTS = ("output_dir", "auction.path", "wandb.project", "wandb.entity", "wandb.group")


def main() -> None:
    # Makes Hydra raise its errors instead of printing them at length.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    # Skips the collection at exit, which takes half a second once JAX is loaded.
    atexit.register(gc.freeze)
    sys.argv[1:] = map(_as_typed, sys.argv[1:])
    origin = environment.Origin.here()
    OmegaConf.register_new_resolver("sweep_dir", origin.sweep_dir, replace=True)

    def job(composed: DictConfig) -> None:
        environment.take_share_of_cores()
        with origin.entered():
            _train(composed)

    try:
        with origin.entered():
            hydra.main(str(CONF), "config", version_base="1.3")(job)()
    except Exception as error:
        # Hydra and joblib refuse some settings with a ValueError.
        if is_user_error(error) or isinstance(error, ValueError):
            fail(error)
        raise
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        sys.exit(130)


def _as_typed(argument: str) -> str:
    """Quotes a name that Hydra would refuse, as `Zürich`, or take for a number, as `1.10`."""
    key, _, text = argument.partition("=")
    if key.lstrip("+") not in _TEXTS or not text or text[0] in "'\"":
        return argument
    try:
        override = OverridesParser.create().parse_override(argument)
        if override.is_sweep_override() or isinstance(override.value(), str | None):
            return argument
    except HydraException:
        if "," in text:  # One name or a sweep over several: the error shows both forms.
            return argument
    return f"{key}={quoted(text)}"


def _train(composed: DictConfig) -> None:
    job = HydraConfig.get()
    if job.mode == RunMode.MULTIRUN:
        sweep.run_job(_plan(composed, in_sweep=True), job.job.num)
        # So rarely does Python collect here that garbage would pile up over many runs.
        gc.collect(0)
        return
    # Exits from here, as Hydra adds a line of its own to any exception.
    try:
        _run_one(_plan(composed, in_sweep=False))
    except Exception as error:
        if is_user_error(error):
            fail(error)
        sys.exit(traceback.format_exc().rstrip())


def _plan(composed: DictConfig, *, in_sweep: bool) -> Plan:
    plan = make_plan(composed, HydraConfig.get(), in_sweep=in_sweep)
    if plan.header.files:
        # A user's module may leave it to that collection to flush a file.
        atexit.unregister(gc.freeze)
    return plan


def _run_one(plan: Plan) -> None:
    earlier = plan.finished()
    print(describe(earlier or carry_out(plan)))
    print(f"\n{'Already finished:' if earlier else 'Saved'} {plan.folder / records.RESULT}")
