"""CPU seconds of the exact solvers: tables of docs/solvers.md.

    python benchmarks/solvers.py [vcg] [tables]

Solver processes are included, so it needs Linux or macOS.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
from timing import header, row, timed

from mtica.allocation import tables
from mtica.allocation.solver import Solver
from mtica.auction import PRESETS, settle, start
from mtica.simulation import Mrvm, simulate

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


if __name__ == "__main__":
    parts = {"vcg": time_vcg, "tables": time_tables}
    for part in sys.argv[1:] or parts:
        parts[part]()
