"""CPU seconds with those of child processes, and Markdown tables of them."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Usage(NamedTuple):
    """Of one process: CPU seconds, the peak of its memory in GB, and what it printed."""

    seconds: float
    gigabytes: float
    output: str


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = cpu_seconds()
    result = function(*arguments, **options)
    return cpu_seconds() - started, result


def python(code: str, *arguments: object, fails: bool = False) -> Usage:
    """Runs code in a new interpreter, which finds its modules by PYTHONPATH and not by folder."""
    command = [sys.executable, "-P", "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if bool(status) != fails:
        sys.exit(f"{command[3:]} {'did not fail' if fails else 'failed'}:\n{output[-2000:]}")
    gigabytes = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return Usage(usage.ru_utime + usage.ru_stime, gigabytes, output)


def row(*cells: object) -> None:
    texts = (f"{cell:.2g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
