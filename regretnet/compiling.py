"""Compiles a program with as much care as its running time repays."""

import functools
from collections.abc import Callable
from typing import Any

import jax

Options = tuple[tuple[str, Any], ...]

# Passes that add to the time to compile, and gain nothing on loops over small arrays.
LEAN: Options = (("xla_llvm_disable_expensive_passes", True),)
# For what runs more briefly than it compiles: half the time to compile, and up to twice to run.
BRIEF: Options = (
    *LEAN,
    ("xla_cpu_use_fusion_emitters", False),
    ("xla_backend_optimization_level", 1),
)
# Splitting a program, to compile it on several cores, costs more than it saves on ones so small.
_ALWAYS: Options = (("xla_cpu_parallel_codegen_split_count", 1),)


def precise(function: Any) -> Callable:
    """The function with full precision in its products, where a GPU would keep three digits."""

    def traced(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    return traced


def jit(function: Any, options: Options = BRIEF) -> Callable:
    """`jax.jit` at full precision, with those of the options that this XLA knows.

    JAX refuses options within other compiled code, so this is for outermost calls.
    """
    return jax.jit(precise(function), compiler_options=dict(filter(_is_known, _ALWAYS + options)))


@functools.cache
def _is_known(option: tuple[str, Any]) -> bool:
    if jax.default_backend() != "cpu":
        return False
    try:
        jax.jit(lambda: 0, compiler_options=dict([option]))()
    except jax.errors.JaxRuntimeError:
        return False
    return True
