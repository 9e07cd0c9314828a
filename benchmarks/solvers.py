"""CPU seconds of the exact solvers: the tables of docs/solvers.md and docs/value-models.md.

    python benchmarks/solvers.py [vcg] [tables] [optima]

Solver processes are included, so it needs Linux or macOS.
"""

import resource
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from mtica.allocation import tables
from mtica.allocation.solver import Solver
from mtica.auction import PRESETS, settle, start
from mtica.simulation import Gsvm, Lsvm, Mrvm, Srvm, simulate

MIXES = [(3 * n, 4 * n, 3 * n) for n in range(1, 6)] + [(50, 0, 0), (0, 50, 0), (0, 0, 50)]
FEW_SEEDS, ALL_SEEDS = range(1, 4), range(1, 11)
# Bidders, lots, reports and payments.
SETTLEMENTS = [
    (50, 98, "uniform", True),
    (50, 98, "partitions", False),
    (50, 98, "partitions", True),
    (50, 196, "partitions", False),
    (500, 98, "partitions", True),
    (50, 980, "partitions", False),
    (1_000, 4_998, "partitions", False),
]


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


def time_vcg() -> None:
    header("Bidders", "Lots", "Reports", "Payments", "Median", "Maximum")
    mechanisms = {
        "uniform": replace(PRESETS["random_queries"], use_catalogue=False),
        "partitions": PRESETS["random_partitions"],
    }
    for bidders, lots, reports, payments in SETTLEMENTS:
        seconds = []
        for seed in FEW_SEEDS:
            model = Mrvm(*(bidders * share // 10 for share in (3, 4, 3)), items=lots)(seed)
            state = start(mechanisms[reports], model.market, seed=seed)
            *_, last = simulate(state, model, measure=False)
            seconds.append(timed(settle, last.state, payments=payments)[0])
        paid = "yes" if payments else "no"
        row(f"{bidders:,}", f"{lots:,}", reports, paid, np.median(seconds), max(seconds))


def time_tables() -> None:
    header("Items", "`prices`, s", "Limited `solve`, s", "Its proved gap, %", "Its shortfall, %")
    limits = {"gap": 1e-3, "max_nodes": 20, "max_columns": 600}
    for items in (98, 196):
        figures = []
        for mix, seed in product(MIXES, ALL_SEEDS):
            problem = Mrvm(*mix, items=items)(seed).table_problem()
            pricing, _ = timed(tables.prices, problem)
            solving, (_, value, bound) = timed(tables.solve, problem, Solver(), **limits)
            best = max(tables.solve(problem, Solver(), gap=1e-4)[1], value)
            figures.append((pricing, solving, 100 * (1 - value / bound), 100 * (1 - value / best)))
        row(items, *(f"{np.mean(c):.3f} ({max(c):.3f})" for c in zip(*figures, strict=True)))


def time_optima() -> None:
    header("Model", "Seeds", "Largest proved gap", "Median", "Maximum")
    paper = {items: [Mrvm(*mix, items=items) for mix in MIXES] for items in (98, 196)}
    for name, simulators, seeds in [
        ("GSVM", [Gsvm()], FEW_SEEDS),
        ("LSVM", [Lsvm()], FEW_SEEDS),
        ("SRVM", [Srvm()], FEW_SEEDS),
        ("MRVM, the paper's 8 mixes of bidders, 98 items", paper[98], ALL_SEEDS),
        ("The same, 196 items", paper[196], ALL_SEEDS),
        ("MRVM, 500 bidders, 98 items", [Mrvm(150, 200, 150)], FEW_SEEDS),
        ("MRVM, 50 bidders, 980 items", [Mrvm(15, 20, 15, items=980)], FEW_SEEDS),
    ]:
        solves = [timed(each(seed).optimum, Solver()) for each, seed in product(simulators, seeds)]
        seconds, gap = [solve[0] for solve in solves], max(solve[1].gap for solve in solves)
        row(name, f"1 to {seeds[-1]}", f"{gap:.0e}", np.median(seconds), max(seconds))


if __name__ == "__main__":
    parts = {"vcg": time_vcg, "tables": time_tables, "optima": time_optima}
    for part in sys.argv[1:] or parts:
        parts[part]()
