"""Runs the three methods on the revenue auctions, and prints the table of docs/regretnet.md.

    python benchmarks/regretnet_table.py runs/regretnet --seeds 1 2 3

Finished runs are kept, so the script can be stopped and started again. `--runs` names the
runs to make, by patterns such as '*-truthful-*'; the table shows all that have finished.
"""

import argparse
import json
import resource
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path
from statistics import mean
from typing import Any

TRAIN = Path(__file__).parents[1] / "scripts" / "train.py"
SHIPPED = {
    "`budget_single`": "budget_single",
    "`budget_discrete`": "budget_discrete",
    "`budget_discrete`, BIC": "budget_discrete auction.incentives=bic",
    "`budget_two_level`, BIC": "budget_two_level",
    "`budget_units`": "budget_units",
    "`budget_unit_demand`": "budget_unit_demand",
    "`additive_1x2`": "additive_1x2",
    "`unit_demand_1x2`": "unit_demand_1x2",
    "`additive_2x2`": "additive_2x2",
}
LARGER = {
    "3x2, budgets": "budget_single auction.bidders=3 auction.items=2",
    **{
        f"{n}x{m}": f"additive_2x2 auction.bidders={n} auction.items={m}"
        for n, m in ((2, 5), (5, 3), (5, 5), (3, 10))
    },
}
HEADER = (
    "Auction; Optimum; Best classical; `truthful`; Seconds; "
    "`regretnet`; Regret; Worst case; Seconds; `regretnet_paper`; Regret"
)

Result = dict[str, Any]


def run(root: Path, auction: str, mechanism: str, seed: int, wanted: list[str]) -> Result | None:
    """The result, with the CPU seconds of the whole command, unless it is not wanted."""
    name = auction.replace(" auction.", "-").replace("=", "_")
    folder = root.resolve() / f"{name}-{mechanism}-{seed}"
    if not (folder / "cpu_seconds").exists():
        if not any(fnmatch(folder.name, pattern) for pattern in wanted):
            return None
        print(folder.name, file=sys.stderr)
        choices = f"auction={auction} mechanism={mechanism} seed={seed} wandb.mode=disabled"
        # The truthful run has audited the baselines on the same profiles.
        choices += f" audit.baselines={mechanism == 'truthful'}"
        command = [sys.executable, str(TRAIN), *choices.split(), f"output_dir='{folder}'"]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, stdout=sys.stderr)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        (folder / "cpu_seconds").write_text(f"{seconds}")
    seconds = float((folder / "cpu_seconds").read_text())
    return json.loads((folder / "result.json").read_text()) | {"seconds": seconds}


def cells(runs: list[Result], **forms: str) -> list[str]:
    """The mean over the seeds of each named field."""
    return [format(mean(r[name] for r in runs), forms[name]) if runs else "" for name in forms]


def best_classical(runs: list[Result]) -> str:
    """The baseline with the most revenue and no regret, other than an optimum."""
    optima = ("che_gale", "optimal_menu", "linear_program")
    audits = {name: [r["baselines"][name] for r in runs] for name in runs[0]["baselines"]}
    revenue, name = max(
        (mean(audit["revenue"] for audit in found), name)
        for name, found in audits.items()
        if name not in optima and all(audit["regret"] < 1e-6 for audit in found)
    )
    return f"{revenue:.4f} {name.rpartition('_')[2]}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the table of docs/regretnet.md.")
    parser.add_argument("root", type=Path, help="where the runs are kept")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--runs", nargs="*", default=["*"], help="patterns of runs' folders")
    options = parser.parse_args()

    def over_seeds(auction: str, mechanism: str) -> list[Result]:
        runs = (run(options.root, auction, mechanism, seed, options.runs) for seed in options.seeds)
        return [result for result in runs if result]

    every = SHIPPED | LARGER
    truthful, learnt, paper = (
        {label: over_seeds(auction, mechanism) for label, auction in auctions.items()}
        for mechanism, auctions in (
            ("truthful", every),
            ("regretnet", LARGER | SHIPPED),
            ("regretnet_paper", SHIPPED),
        )
    )
    rows = [HEADER.split("; "), ["---"] * len(HEADER.split("; "))]
    for label, runs in truthful.items():
        if not runs:
            continue
        optimum = runs[0]["optimal_revenue"]
        row = [label, f"{optimum:.4f}" if optimum else "", best_classical(runs)]
        row += cells(runs, revenue=".4f", seconds=".0f")
        row += cells(learnt[label], revenue=".4f", regret=".1e", regret_max=".0e", seconds=".0f")
        rows.append(row + cells(paper.get(label, []), revenue=".4f", regret=".1e"))
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))
    worst = max((r["regret_max"] for runs in truthful.values() for r in runs), default=0)
    unsettled = [label for label, runs in learnt.items() if not all(r["settled"] for r in runs)]
    print(f"\nLargest regret under truthful: {worst:.0e}. Audits that had not settled: {unsettled}")


if __name__ == "__main__":
    main()
