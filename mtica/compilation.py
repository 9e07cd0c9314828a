"""Keeps compiled code between runs, on disk and in memory, within bounds."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.extend.backend

from mtica.cache import cache_dir

_MAX_BYTES_ON_DISK = 2**30
_MAX_PROGRAMS_IN_MEMORY = 400
_SHARDS = 64
_CHECKSUM_BYTES = 4


class ProgramStore:
    """Compiled programs on disk, which processes share without a lock.

    JAX's own store lists every entry on each write, and never replaces a damaged one. Here a write
    lists one shard, which drops its least recently used entries, and a damaged or half-written
    entry is a miss.
    """

    def __init__(self, path: Path, max_bytes: int = _MAX_BYTES_ON_DISK) -> None:
        self._path = path  # JAX reads this name.
        self._shard_bytes = max_bytes // _SHARDS

    def get(self, key: str) -> bytes | None:
        entry = self._entry(key)
        try:
            content = entry.read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(entry)
        value = content[_CHECKSUM_BYTES:]
        return value if value and content[:_CHECKSUM_BYTES] == _checksum(value) else None

    def put(self, key: str, value: bytes) -> None:
        entry = self._entry(key)
        # A full disk, or another process that evicts the same entry, only costs compiling again.
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            entry.write_bytes(_checksum(value) + value)
            found = [(path.stat(), path) for path in entry.parent.iterdir()]
            room = self._shard_bytes
            for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime_ns):
                room -= status.st_size
                if room < 0:
                    path.unlink(missing_ok=True)

    def _entry(self, key: str) -> Path:
        return self._path / f"{zlib.crc32(key.encode()) % _SHARDS:02}" / key


def enable_cache() -> None:
    """Shares compiled code with other processes. Call it before anything is compiled."""
    jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # JAX has no public way to bring a store. One that lacks this hook uses its own, as bounded.
    jax.config.update("jax_compilation_cache_max_size", _MAX_BYTES_ON_DISK)
    with contextlib.suppress(ImportError):
        from jax._src import compilation_cache

        compilation_cache.get_file_cache = _open_store  # type: ignore[assignment]


def trim_memory() -> None:
    """Forgets this process's compiled code once there is much of it. Call it between runs."""
    if len(jax.extend.backend.get_backend().live_executables()) > _MAX_PROGRAMS_IN_MEMORY:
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


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(_CHECKSUM_BYTES)
