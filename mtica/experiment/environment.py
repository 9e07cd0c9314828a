"""What the train command sets up in its own processes. The library does none of this."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mtica.cache import CACHE_VARIABLE, cache_dir
from mtica.experiment.config import DEFAULT_ROOT


@dataclass(frozen=True)
class Origin:
    """Where the command was given. It travels with each job, as a worker may start elsewhere.

    Attributes:
        folder: The working directory, against which relative paths and modules are found.
        cache: The cache folder, if the user named one.
    """

    folder: Path
    cache: Path | None

    @classmethod
    def here(cls) -> "Origin":
        return cls(Path.cwd(), cache_dir() if os.environ.get(CACHE_VARIABLE) else None)

    def sweep_dir(self, output_dir: object) -> str:
        return str(self.folder / Path(str(output_dir or DEFAULT_ROOT)).expanduser())

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Makes this process work as the command's own would."""
        if self.cache:
            os.environ[CACHE_VARIABLE] = str(self.cache)
        # Installed commands do not see the working directory, where users keep their own modules.
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        # JAX would reserve three quarters of a GPU for each process.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        # The imports make half a million objects and no garbage.
        gc.set_threshold(1_000_000)
        with contextlib.chdir(self.folder if self.folder.is_dir() else "."):
            yield


def take_share_of_cores() -> None:
    """Passes on a launcher's share of the cores, which it gives by names that XLA does not read."""
    share = os.environ.get("OMP_NUM_THREADS") or os.environ.get("SLURM_CPUS_PER_TASK", "")
    if share.isdigit():
        allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else int(share)
        threads = str(max(min(int(share), allowed), 1))
        os.environ.setdefault("OMP_NUM_THREADS", threads)
        os.environ.setdefault("PJRT_NPROC", threads)
