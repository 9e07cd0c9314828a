"""CPU seconds with those of child processes, and Markdown tables of them."""

import resource
from collections.abc import Callable
from typing import Any


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    started = cpu_seconds()
    result = function(*arguments, **options)
    return cpu_seconds() - started, result


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2g}" if isinstance(c, float) else str(c) for c in cells), "|")


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
