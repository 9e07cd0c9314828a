"""Carries out one plan, so that its folder ends with a whole result or with none."""

import time
from collections.abc import Callable

import filelock

from mtica.allocation.solver import Solver
from mtica.compilation import enable_cache, trim_memory
from mtica.errors import InputError, SolverError
from mtica.experiment import parts, records, revenue, spectrum
from mtica.experiment.config import Tree
from mtica.experiment.messages import one_line
from mtica.experiment.plan import Plan
from mtica.experiment.tracking import track


def carry_out(plan: Plan) -> Tree:
    """Runs the plan and writes result.json, or writes failure.json and raises."""
    plan.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(plan.folder / ".lock").acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(f"another run is writing to {plan.folder}") from error
    with lock:
        # Another process may have finished here since the caller looked.
        return plan.finished() or _record(plan)


def _record(plan: Plan) -> Tree:
    failure = plan.folder / records.FAILURE
    failure.unlink(missing_ok=True)
    records.write(plan.folder / records.PLAN, plan.header)
    try:
        with track(plan) as run:
            started = time.perf_counter()
            fields = _work(plan, run.log)
            fields["seconds"] = time.perf_counter() - started
            result = plan.header | {"versions": records.versions()} | fields
            records.write(plan.folder / records.RESULT, result)
            run.summary.update({k: v for k, v in fields.items() if isinstance(v, int | float)})
    except spectrum.Stopped as error:
        records.write(failure, plan.header | {"error": str(error), "reports": error.reports})
        raise SolverError(f"{error}; nobody is charged, and the reports are in {failure}") from None
    except Exception as error:
        records.write(failure, plan.header | {"error": one_line(error) or repr(error)})
        raise
    return result


def _work(plan: Plan, log: Callable[[Tree], None]) -> Tree:
    config, progress = plan.config, not plan.in_sweep
    enable_cache()
    trim_memory()
    auction, mechanism = parts.build_auction(config), parts.build_mechanism(config, plan.family)
    if plan.family == "revenue":
        return revenue.run(
            auction, mechanism, seed=config.seed, output_dir=plan.folder, log=log, progress=progress
        )
    return spectrum.run(
        auction(config.seed),
        mechanism,
        config.queries,
        seed=config.seed,
        solver=Solver(name=config.solver, time_limit=config.time_limit),
        payments=config.payments,
        noise=config.noise,
        measure_rounds=config.measure_rounds,
        log=log,
        progress=progress,
    )
