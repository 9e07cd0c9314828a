"""Keeps compiled programs of many small reductions quick, and few."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax
import numpy as np

from mtica import programs
from mtica.market import Floats

_BATCH = 16

# They hold for one program at a time, not for the process, and change nothing but the rounding.
_CPU_OPTIONS = {
    # On a CPU, XLA hands small reductions to a library that is built for large ones, or else
    # repeats a layer's arithmetic inside the next. Without both, a gradient is far quicker.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # It also splits each sum in two, and compiles both.
    "xla_disable_hlo_passes": "cse_barrier_expander,tree_reduction_rewriter",
    # These halve the time to compile, and programs this small run as fast.
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}

# Makes the compiler store a result instead of recomputing it.
keep = jax.lax.optimization_barrier
# XLA aborts on a barrier in a loop that touches under a kilobyte, as it may with fewer bidders.
_MANY_BIDDERS = 32


def keep_if_large(arrays: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
    """`keep` for a small loop, on arrays that end with a bidder axis."""
    return keep(arrays) if arrays[0].shape[-1] >= _MANY_BIDDERS else arrays


@cache
def _options() -> dict[str, Any]:
    """Those that this version of XLA knows."""
    if jax.default_backend() != "cpu":
        return {}
    if _are_known(_CPU_OPTIONS):
        return _CPU_OPTIONS
    return {name: value for name, value in _CPU_OPTIONS.items() if _are_known({name: value})}


def _are_known(options: dict[str, Any]) -> bool:
    try:
        jax.jit(keep, compiler_options=options).lower(np.float32(0)).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _type(leaf: Any) -> Any:
    """What tells one program from another. `jax.typeof` takes as long as a small call."""
    if isinstance(leaf, np.ndarray | np.generic):
        return leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype), False
    found = jax.typeof(leaf)
    return found.shape, found.dtype, found.weak_type


def compiled(*static: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As `jax.jit` with these static arguments. Within other compiled code it is a plain call."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        jitted = cache(
            lambda: jax.jit(function, static_argnums=static, compiler_options=_options())
        )

        @wraps(function)
        def call(*arguments: Any) -> Any:
            traced = tuple(each for place, each in enumerate(arguments) if place not in static)
            leaves, tree = jax.tree.flatten((traced, {}))
            if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
                return function(*arguments)
            if programs.are_stored() and not jax.config.jax_disable_jit:  # type: ignore[attr-defined]
                fixed = tuple((place, arguments[place]) for place in static)
                types, x64 = tuple(map(_type, leaves)), jax.enable_x64.value
                signature = programs.Signature(function, fixed, tree, types, x64)
                if program := programs.find(signature, arguments, _options):
                    return program(*traced)
            return jitted()(*arguments)

        return call

    return decorate


def in_batches(function: Callable[[Any], Any], bundles: Any) -> Floats:
    """Applies a function to bundles [bidders, k, ...] in equal batches, so it compiles once."""
    asked = bundles.shape[1]
    batches = max(-(-asked // _BATCH), 1)
    padded = np.zeros((len(bundles), batches * _BATCH, *bundles.shape[2:]), bundles.dtype)
    padded[:, :asked] = bundles
    parts = [function(batch) for batch in np.split(padded, batches, axis=1)]
    return np.hstack(parts, dtype=float)[:, :asked]
