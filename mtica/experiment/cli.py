"""The train command."""

import os
import sys
import traceback
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

import mtica
from mtica.experiment import records, sweep
from mtica.experiment.job import carry_out
from mtica.experiment.messages import USER_ERRORS, fail
from mtica.experiment.plan import Plan, make_plan, sweep_dir
from mtica.experiment.printout import describe

_PACKAGE = Path(mtica.__file__).parent
# A wheel has conf/ inside the package, and a checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def main() -> None:
    # Makes Hydra raise its errors instead of printing them at length.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    OmegaConf.register_new_resolver("sweep_dir", _sweep_dir, replace=True)
    try:
        hydra.main(str(CONF), "config", version_base="1.3")(_train)()
    except (*USER_ERRORS, ValueError) as error:  # Hydra and joblib refuse some settings so.
        fail(error)
    except KeyboardInterrupt:
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        sys.exit(130)


def _sweep_dir(output_dir: object) -> str:
    return str(sweep_dir(output_dir))


def _train(composed: DictConfig) -> None:
    # Launchers give each worker its share of the cores by a name that XLA does not read.
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("PJRT_NPROC", threads)
    job = HydraConfig.get()
    if job.mode == RunMode.MULTIRUN:
        sweep.run_job(make_plan(composed, job, in_sweep=True), job.job.num)
        return
    # Exits from here, as Hydra adds a line of its own to any exception.
    try:
        _run_one(make_plan(composed, job, in_sweep=False))
    except USER_ERRORS as error:
        fail(error)
    except Exception:
        sys.exit(traceback.format_exc().rstrip())


def _run_one(plan: Plan) -> None:
    earlier = plan.finished()
    print(describe(earlier or carry_out(plan)))
    print(f"\n{'Already finished:' if earlier else 'Saved'} {plan.folder / records.RESULT}")
