"""Keeps compiled code between runs, on disk and in memory, within bounds."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax

from mtica import programs
from mtica.cache import MAX_PROGRAM_BYTES, ProgramStore, programs_dir

_MAX_PROGRAMS_IN_MEMORY = 400


def enable_cache() -> None:
    """Shares compiled code with other processes. Call it before anything is compiled."""
    jax.config.update("jax_compilation_cache_dir", str(programs_dir()))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # JAX has no public way to bring a store. One that lacks this hook uses its own, as bounded.
    jax.config.update("jax_compilation_cache_max_size", MAX_PROGRAM_BYTES)
    with contextlib.suppress(ImportError):
        from jax._src import compilation_cache

        compilation_cache.get_file_cache = _open_store  # type: ignore[assignment]


def trim_memory() -> None:
    """Forgets this process's compiled code once there is much of it. Call it between runs."""
    if len(jax.devices()[0].client.live_executables()) > _MAX_PROGRAMS_IN_MEMORY:
        programs.forget()
        jax.clear_caches()


@contextlib.contextmanager
def compile_times() -> Iterator[dict[float, float]]:
    """Gathers the seconds of each stretch of tracing, compiling or loading code, by its start."""
    stretches: dict[float, float] = {}

    def note(event: str, start_time: float, end_time: float, **kwargs: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            # A stretch ends after those within it, and takes their place.
            while stretches and next(reversed(stretches)) >= start_time:
                stretches.popitem()
            stretches[start_time] = end_time - start_time

    jax.monitoring.register_event_time_span_listener(note)
    try:
        yield stretches
    finally:
        jax.monitoring.unregister_event_time_span_listener(note)


def _open_store(path: str) -> tuple[ProgramStore, str]:
    return ProgramStore(Path(path)), path
