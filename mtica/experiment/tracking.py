"""Logs a run to wandb."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import NamedTuple

from mtica.errors import InputError
from mtica.experiment.config import Tree
from mtica.experiment.plan import Plan


class Tracker(NamedTuple):
    """Takes a row of metrics for each round or stretch of training, and the final figures."""

    log: Callable[[Tree], None]
    summarise: Callable[[Tree], None]


@contextmanager
def track(plan: Plan) -> Iterator[Tracker]:
    """A wandb run of its own, in the run's folder and grouped by sweep."""
    options = plan.config.wandb
    if options.mode == "disabled":
        yield Tracker(lambda metrics: None, lambda figures: None)
        return
    # wandb reports errors to its makers unless the whole process is told not to.
    os.environ |= {"WANDB_MODE": options.mode, "WANDB_ERROR_REPORTING": "false"}
    import wandb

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
            config=asdict(plan.config) | {"names": dict(plan.header.names)},
            reinit="create_new",
            settings=wandb.Settings(
                silent=local,
                console="off",
                # An offline run would keep the host's name, and `wandb sync` upload it.
                host="mtica",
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
        yield Tracker(run.log, run.summary.update)
        exit_code = 0
    finally:
        run.finish(exit_code)
