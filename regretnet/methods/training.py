"""Trains an auction in compiled stretches, with a checkpoint after each, and loads it again."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import serialization

from regretnet.compiling import BRIEF, jit
from regretnet.errors import CheckpointError, RegretNetError
from regretnet.methods import checkpoint
from regretnet.methods.base import Method, Metrics, Trainer
from regretnet.methods.regret.settings import RegretNet
from regretnet.problem.reports import as_reported, on_any_report
from regretnet.problem.setting import Auction, Setting

_STRETCHES = 100
_LONGEST_STRETCH = 2_000
_BRIEF_STEPS = 500  # So few take less time to run than to compile.


class Trained(NamedTuple):
    """The learnt auction, and the rows that were logged on the way.

    Attributes:
        construction: The name of the rule if it is truthful by construction, and otherwise None.
    """

    auction: Auction
    history: list[dict[str, float]]
    construction: str | None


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
    frozen = dataclasses.is_dataclass(method) and isinstance(method, Hashable)
    if not (frozen and isinstance(method, Method)):
        raise RegretNetError("A method must be a frozen dataclass with a `trainer` function.")
    if setting.rows and setting.rows.training is None:
        raise RegretNetError("A checkpoint holds no observed rows; make the setting again.")
    folder = None if output_dir is None else Path(output_dir)
    saved = None
    if folder and (folder / checkpoint.CHECKPOINT_FILE).exists():
        saved = checkpoint.read(folder)
        method = _same_run(saved, folder, setting, method, seed)
    trainer, init, advance, finish = _compile(setting, method)
    kind, fields = checkpoint.describe(trainer.method or method)
    init_key, step_key = jax.random.split(jax.random.key(jnp.uint32(seed)))
    if saved:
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
        if stop == trainer.steps and trainer.finish:
            state = finish(state, init_key)
        history.append({"step": stop, "progress": stop / trainer.steps} | row)
        if folder:
            arrays = serialization.to_state_dict(jax.device_get(state))
            run = checkpoint.Checkpoint(setting, kind, fields, seed, history, arrays)
            checkpoint.write(folder, run)
        log(dict(history[-1]))
    name = trainer.construction(state.params) if trainer.construction else None
    return Trained(_auction(trainer, state, setting), history, name)


def load(output_dir: str | Path) -> Auction:
    """The auction that a run learnt, with a warning if the run has not finished.

    It maps `values[batch, bidders, items]` and `budgets[batch, bidders]` to
    `(allocation[batch, bidders, items], payments[batch, bidders])`. An infinite budget means none.
    """
    saved = checkpoint.read(Path(output_dir))
    trainer, init, *_ = _compile(saved.setting, saved.build_method())
    if (step := saved.history[-1]["step"]) < trainer.steps:
        warnings.warn(
            f"The run in {output_dir} stopped at step {step} of {trainer.steps}; "
            "start it again to finish it.",
            stacklevel=2,
        )
    return _auction(trainer, saved.restore(jax.eval_shape(init, jax.random.key(0))), saved.setting)


def _auction(trainer: Trainer, state: Any, setting: Setting) -> Auction:
    extend = as_reported if trainer.construction else on_any_report
    # A checkpoint gives NumPy arrays, which a rule written for JAX could change in place.
    params = jax.tree.map(jnp.asarray, state.params)
    return extend(functools.partial(trainer.rule, params), setting)


def _same_run(
    saved: checkpoint.Checkpoint, folder: Path, setting: Setting, method: Any, seed: int
) -> Method:
    """The method with which to resume."""
    kind, given = checkpoint.describe(method)
    if saved.version == 1 and saved.kind == kind:
        # What is left to be chosen stays as that release chose it.
        unset = {name: saved.method[name] for name, field in given.items() if field is None}
        method = dataclasses.replace(method, **unset)
    suited = _compile(setting, method).trainer.method or method
    same = {
        "setting": saved.setting == setting,
        "method": (saved.kind, saved.method) == checkpoint.describe(suited),
        "seed": saved.seed == seed,
    }
    if changed := [name for name in same if not same[name]]:
        raise CheckpointError(
            f"{folder} holds a checkpoint of another {' and '.join(changed)}; "
            "choose another output_dir."
        )
    return method


class _Compiled(NamedTuple):
    trainer: Trainer
    init: Callable
    advance: Callable
    finish: Callable


def _compile(setting: Setting, method: Any) -> _Compiled:
    # A loaded setting equals the one that it was saved from, but has no rows to draw.
    return _compile_once(setting, method, bool(setting.rows and setting.rows.training is None))


@functools.lru_cache(maxsize=4)
def _compile_once(setting: Setting, method: Method, rowless: bool) -> _Compiled:
    """The trainer's functions, with one that runs a stretch. Other seeds reuse them."""
    trainer = method.trainer(setting)

    def advance(state: Any, key: jax.Array, start: int, stop: int) -> tuple[Any, Metrics]:
        def one_step(step: jax.Array, carry: tuple[Any, Metrics]) -> tuple[Any, Metrics]:
            state, metrics = trainer.update(carry[0], step, jax.random.fold_in(key, step))
            return state, jax.tree.map(jnp.add, carry[1], metrics)

        return jax.lax.fori_loop(start, stop, one_step, (state, Metrics(*jnp.zeros(4))))

    loop = jit(advance, BRIEF if trainer.steps <= _BRIEF_STEPS else trainer.compiler_options)
    return _Compiled(trainer, jit(trainer.init), loop, jit(trainer.finish))
