"""Compiles programs that consist of many small reductions."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
import numpy as np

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
