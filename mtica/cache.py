"""Where results that can be recomputed are kept between runs."""

import contextlib
import os
import zlib
from pathlib import Path

import platformdirs

CACHE_VARIABLE = "MTICA_CACHE_DIR"
MAX_PROGRAM_BYTES = 2**30
_SHARDS = 64
_CHECKSUM_BYTES = 4


def cache_dir() -> Path:
    """`$MTICA_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    folder = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("mtica")
    return Path(folder).expanduser().absolute()


def programs_dir() -> Path:
    return cache_dir() / "compiled"


class ProgramStore:
    """Compiled programs on disk, which processes share without a lock.

    JAX's own store lists every entry on each write, and never replaces a damaged one. Here a write
    lists one shard, which drops its least recently used entries, and a damaged or half-written
    entry is a miss.
    """

    def __init__(self, path: Path, max_bytes: int = MAX_PROGRAM_BYTES) -> None:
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


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(_CHECKSUM_BYTES)
