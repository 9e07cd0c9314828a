"""Carries out one plan, so that its folder ends with a whole result or with none."""

import time
from collections.abc import Callable

from mtica import programs
from mtica.errors import InputError, SolverError
from mtica.experiment import parts, records
from mtica.experiment.config import Tree
from mtica.experiment.messages import one_line
from mtica.experiment.plan import Plan
from mtica.experiment.records import Record
from mtica.experiment.results import Result, RevenueResult, SpectrumResult, Stopped
from mtica.experiment.tracking import track

_Log = Callable[[Tree], None]


def carry_out(plan: Plan) -> Record:
    """Runs the plan and writes result.json, or writes failure.json and raises."""
    import filelock

    plan.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(plan.folder / ".lock").acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(f"another run is writing to {plan.folder}") from error
    with lock:
        # Another process may have finished here since the caller looked.
        return plan.finished() or _record(plan)


def _record(plan: Plan) -> Record:
    plan.check_resumable()
    failure = plan.folder / records.FAILURE
    failure.unlink(missing_ok=True)
    records.write(plan.folder / records.PLAN, plan.header)
    try:
        with track(plan) as tracker:
            result = _work(plan, tracker.log)
            records.write(plan.folder / records.RESULT, plan.header, result)
            tracker.summarise(result.numbers())
    except Stopped as error:
        records.write(failure, plan.header, {"error": str(error), **error.answers.model_dump()})
        raise SolverError(f"{error}; nobody is charged, and the reports are in {failure}") from None
    except Exception as error:
        records.write(failure, plan.header, {"error": one_line(error) or repr(error)})
        raise
    return Record(plan.header, result)


# Each family takes a second or more to import, so a run loads only its own, and only now.
def _work(plan: Plan, log: _Log) -> Result:
    from mtica.compilation import compile_times, enable_cache, trim_memory

    started = time.perf_counter()
    enable_cache()
    trim_memory()
    if plan.header.family == "revenue":
        return _revenue(plan, log).model_copy(update={"seconds": time.perf_counter() - started})
    # A user's module could change what our functions do.
    with compile_times() as stretches, programs.stored(not plan.header.files):
        result = _spectrum(plan, log)
    seconds, compiling = time.perf_counter() - started, sum(stretches.values(), 0.0)
    return result.model_copy(update={"seconds": seconds, "compile_seconds": compiling})


def _revenue(plan: Plan, log: _Log) -> RevenueResult:
    from mtica.experiment import revenue

    config = plan.config
    fields = revenue.run(
        parts.build_auction(config),
        parts.build_mechanism(config, "revenue"),
        seed=config.seed,
        output_dir=plan.folder,
        log=log,
        progress=not plan.in_sweep,
        **parts.build_audit(config),
    )
    return RevenueResult.model_validate({"seconds": 0.0, **fields})


def _spectrum(plan: Plan, log: _Log) -> SpectrumResult:
    from mtica.allocation.solver import Solver
    from mtica.experiment import spectrum

    config = plan.config
    return spectrum.run(
        parts.build_rules(config).impose(parts.build_auction(config)(config.seed)),
        parts.build_mechanism(config, "spectrum"),
        parts.build_budget(config),
        seed=config.seed,
        solver=Solver(name=config.solver, time_limit=config.time_limit),
        payments=config.payments,
        payment_rule=parts.build_payment_rule(config),
        strategy=parts.build_strategy(config),
        vcg_revenue=config.vcg_revenue,
        noise=config.noise,
        measure_rounds=config.measure_rounds,
        log=log,
        progress=not plan.in_sweep,
    )
