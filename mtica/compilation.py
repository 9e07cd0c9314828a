"""Keeps compiled code between runs, on disk and in memory, within bounds."""

import jax
import jax.extend.backend

from mtica.cache import cache_dir

_MAX_BYTES_ON_DISK = 2**30
_MAX_PROGRAMS_IN_MEMORY = 400


def enable_cache() -> None:
    """Shares compiled code with other processes. Call it before anything is compiled."""
    jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
    # A size limit also makes JAX lock the folder, which parallel jobs need.
    jax.config.update("jax_compilation_cache_max_size", _MAX_BYTES_ON_DISK)


def trim_memory() -> None:
    """Forgets this process's compiled code once there is much of it. Call it between runs."""
    if len(jax.extend.backend.get_backend().live_executables()) > _MAX_PROGRAMS_IN_MEMORY:
        jax.clear_caches()
