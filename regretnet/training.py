"""Trains an auction in compiled stretches, with a checkpoint after each, and loads it again."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import serialization

from regretnet import checkpoint
from regretnet.errors import CheckpointError, RegretNetError
from regretnet.lagrangian import lagrangian_trainer
from regretnet.method import Method, PaperRegretNet, RegretNet
from regretnet.penalty import penalty_trainer
from regretnet.reports import on_any_report
from regretnet.setting import Auction, Setting
from regretnet.trainer import Metrics, Trainer

_STRETCHES = 100
_LONGEST_STRETCH = 2_000


class Trained(NamedTuple):
    """The learnt auction, and the rows that were logged on the way."""

    auction: Auction
    history: list[dict[str, float]]


def train(
    setting: Setting,
    method: Method | None = None,
    *,
    seed: int = 1,
    output_dir: str | Path | None = None,
    log: Callable[[dict[str, float]], None] | None = None,
) -> Trained:
    """Learns an auction for the setting.

    Args:
        setting: The problem.
        method: `RegretNet()` by default.
        seed: From 0 to 2^32 - 1. On one machine it fixes the result, interrupted or not.
        output_dir: Where to keep a checkpoint, and to resume from if it already holds one.
        log: Called after each stretch with `step`, `progress` (from 0 to 1), and the stretch's
            mean `revenue`, `regret`, `ir_violation` and `budget_violation`. On resuming it first
            hears the earlier rows. This regret is training's own estimate, and lower than an
            audit's.
    """
    if not 0 <= seed < 2**32:
        raise RegretNetError(f"The seed must be from 0 to 2^32 - 1, not {seed}.")
    method = method or RegretNet()
    if isinstance(method, RegretNet):
        method = method.suited_to(setting)
    trainer, init, advance = _compile(setting, method)
    init_key, step_key = jax.random.split(jax.random.key(jnp.uint32(seed)))
    folder = None if output_dir is None else Path(output_dir)
    if folder and (folder / checkpoint.CHECKPOINT_FILE).exists():
        saved = _read_same_run(folder, setting=setting, method=method, seed=seed)
        state, history = saved.restore(jax.eval_shape(init, init_key)), saved.history
    else:
        state, history = init(init_key), []
    log = log or (lambda row: None)
    for row in history:
        log(dict(row))

    stretch = min(math.ceil(trainer.steps / _STRETCHES), _LONGEST_STRETCH)
    for start in range(int(history[-1]["step"]) if history else 0, trainer.steps, stretch):
        stop = min(start + stretch, trainer.steps)
        state, totals = advance(state, step_key, start, stop)
        row = {name: float(total) / (stop - start) for name, total in totals._asdict().items()}
        if not all(map(math.isfinite, row.values())):
            raise RegretNetError(f"Training diverged by step {stop}; lower the learning_rate.")
        history.append({"step": stop, "progress": stop / trainer.steps} | row)
        if folder:
            arrays = serialization.to_state_dict(jax.device_get(state))
            checkpoint.write(folder, checkpoint.Checkpoint(setting, method, seed, history, arrays))
        log(dict(history[-1]))
    return Trained(on_any_report(functools.partial(trainer.rule, state.params), setting), history)


def load(output_dir: str | Path) -> Auction:
    """The auction that a finished run learnt.

    It maps `values[batch, bidders, items]` and `budgets[batch, bidders]` to
    `(allocation[batch, bidders, items], payments[batch, bidders])`. An infinite budget means none.
    """
    saved = checkpoint.read(Path(output_dir))
    trainer, init, _ = _compile(saved.setting, saved.method)
    if (step := saved.history[-1]["step"]) < trainer.steps:
        raise CheckpointError(
            f"The run in {output_dir} stopped at step {step} of {trainer.steps}; "
            "start it again to finish it."
        )
    state = saved.restore(jax.eval_shape(init, jax.random.key(0)))
    return on_any_report(functools.partial(trainer.rule, state.params), saved.setting)


def _read_same_run(folder: Path, **run: object) -> checkpoint.Checkpoint:
    saved = checkpoint.read(folder)
    if changed := [name for name, given in run.items() if getattr(saved, name) != given]:
        raise CheckpointError(
            f"{folder} holds a checkpoint of another {' and '.join(changed)}; "
            "choose another output_dir."
        )
    return saved


@functools.lru_cache(maxsize=4)
def _compile(setting: Setting, method: Method) -> tuple[Trainer, Callable, Callable]:
    """The trainer, its `init`, and a function that runs a stretch. Other seeds reuse them."""
    if isinstance(method, RegretNet):
        trainer = penalty_trainer(setting, method)
    elif isinstance(method, PaperRegretNet):
        trainer = lagrangian_trainer(setting, method)
    else:
        raise RegretNetError("The method must be a RegretNet or a PaperRegretNet.")

    def advance(state: Any, key: jax.Array, start: int, stop: int) -> tuple[Any, Metrics]:
        def one_step(step: jax.Array, carry: tuple[Any, Metrics]) -> tuple[Any, Metrics]:
            state, metrics = trainer.update(carry[0], step, jax.random.fold_in(key, step))
            return state, jax.tree.map(jnp.add, carry[1], metrics)

        return jax.lax.fori_loop(start, stop, one_step, (state, Metrics(*jnp.zeros(4))))

    return trainer, jax.jit(trainer.init), jax.jit(advance)
