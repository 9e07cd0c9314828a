"""Keeps compiled programs of many small reductions quick, and few."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
import numpy as np

from mtica.market import Floats

_BATCH = 16

# On a CPU, XLA hands small reductions to a library that is built for large ones, or else repeats
# a layer's arithmetic inside the next. These options stop both, for one program at a time, and
# make a gradient several times as fast. They change nothing but the rounding.
_CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "cse_barrier_expander",
}

# Makes the compiler store a result instead of recomputing it.
keep = jax.lax.optimization_barrier


@cache
def _options() -> dict[str, Any] | None:
    if jax.default_backend() != "cpu":
        return None
    try:
        jax.jit(keep, compiler_options=_CPU_OPTIONS)(np.float32(0))
    except jax.errors.JaxRuntimeError:  # Another version of XLA, without them.
        return None
    return _CPU_OPTIONS


def compiled(*static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As `jax.jit`, for a function that is called from Python and not from other compiled code."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        jitted = cache(
            lambda: jax.jit(function, static_argnums=static, compiler_options=_options())
        )
        return wraps(function)(lambda *arguments: jitted()(*arguments))

    return decorate


def in_batches(function: Callable[[Any], Any], bundles: Any) -> Floats:
    """Applies a function to bundles [bidders, k, ...] in equal batches, so it compiles once."""
    asked = bundles.shape[1]
    batches = max(-(-asked // _BATCH), 1)
    padded = np.zeros((len(bundles), batches * _BATCH, *bundles.shape[2:]), bundles.dtype)
    padded[:, :asked] = bundles
    parts = [function(batch) for batch in np.split(padded, batches, axis=1)]
    return np.hstack(parts, dtype=float)[:, :asked]
