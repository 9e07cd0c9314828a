"""Logs a run to wandb."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import wandb

from mtica.errors import InputError
from mtica.experiment.plan import Plan


@contextmanager
def track(plan: Plan) -> Iterator[wandb.Run]:
    """A wandb run of its own, in the run's folder and grouped by sweep."""
    options = plan.config.wandb
    # wandb reports errors to its makers unless the whole process is told not to.
    os.environ |= {"WANDB_MODE": options.mode, "WANDB_ERROR_REPORTING": "false"}
    local = options.mode != "online"
    try:
        run = wandb.init(
            mode=options.mode,
            project=options.project,
            entity=options.entity,
            group=options.group or (str(plan.folder.parent) if plan.in_sweep else None),
            name=plan.name,
            # wandb's service process may have been started in another working directory.
            dir=plan.folder.resolve(),
            config=plan.header["config"] | {"names": plan.names},
            reinit="create_new",
            settings=wandb.Settings(
                silent=local,
                console="off",
                disable_code=True,
                disable_git=True,
                x_disable_machine_info=True,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
            ),
        )
    except wandb.Error as error:
        raise InputError(f"wandb: {error}") from error
    # Not `with run`, which prints a traceback for every error.
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        run.finish(exit_code)
