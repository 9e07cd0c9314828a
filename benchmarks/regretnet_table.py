"""Runs both RegretNet methods on every revenue auction and prints the tables of the docs.

    python benchmarks/regretnet_table.py runs/regretnet

Finished runs are kept, so the script can be stopped and started again.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

TRAIN = Path(__file__).parents[1] / "scripts" / "train.py"
MECHANISMS = ("regretnet", "regretnet_paper")
AUCTIONS = (
    "budget_single",
    "budget_discrete",
    "budget_discrete auction.incentives=bic",
    "budget_two_level",
    "budget_units",
    "budget_unit_demand",
    "additive_1x2",
    "unit_demand_1x2",
    "additive_2x2",
)

Result = dict[str, Any]


def run(root: Path, auction: str, mechanism: str, seed: int) -> Result:
    name = auction.replace(" auction.incentives=", "_")
    folder = root.resolve() / f"{name}-{mechanism}-{seed}"
    if not (folder / "result.json").exists():
        print(folder.name, file=sys.stderr)
        choices = f"auction={auction} mechanism={mechanism} seed={seed} wandb.mode=disabled"
        command = [sys.executable, str(TRAIN), *choices.split(), f"output_dir='{folder}'"]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return json.loads((folder / "result.json").read_text())


def span(amounts: list[float], form: str) -> str:
    low, high = (format(end(amounts), form) if any(amounts) else "0" for end in (min, max))
    return low if low == high else f"{low} to {high}"


def learnt_row(auction: str, runs: list[Result]) -> list[str]:
    def column(name: str) -> list[float]:
        return [result[name] for result in runs]

    optimum = runs[0]["optimal_revenue"]
    return [
        f"`{auction}`",
        span(column("revenue"), ".4f"),
        span([revenue / optimum for revenue in column("revenue")], ".2%") if optimum else "",
        span(column("regret"), ".1e"),
        *(
            span([max(column(name))], ".0e")
            for name in ("regret_max", "ir_violation", "budget_violation")
        ),
        f"{sum(column('settled'))} of {len(runs)}",
        f"{max(column('seconds')):.0f}",
    ]


def baseline_rows(auction: str, runs: list[Result]) -> list[list[str]]:
    return [
        [
            "" if index else f"`{auction}`",
            f"`{name}`",
            f"{mean(result['baselines'][name]['revenue'] for result in runs):.4f}",
            span([mean(result["baselines"][name]["regret"] for result in runs)], ".0e"),
        ]
        for index, name in enumerate(runs[0]["baselines"])
    ]


def menu_row(auction: str, runs: list[Result]) -> list[str]:
    menus = [result["menu"] for result in runs]
    return [
        f"`{auction}`",
        span([menu["revenue"] / runs[0]["optimal_revenue"] for menu in menus], ".2%"),
        span([menu["options"] for menu in menus], "d"),
        span([max(menu["regret_max"] for menu in menus)], ".0e"),
    ]


def show(title: str, header: str, rows: list[list[str]]) -> None:
    names = header.split(", ")
    print(f"\n{title}\n")
    for row in (names, ["---"] * len(names), *rows):
        print(f"| {' | '.join(row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the tables of docs/regretnet.md.")
    parser.add_argument("root", type=Path, help="where the runs are kept")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    results: dict[str, dict[str, list[Result]]] = {name: {} for name in MECHANISMS}
    # Seed by seed, so that a partial study already covers every auction.
    for seed in options.seeds:
        for mechanism in MECHANISMS:
            for auction in AUCTIONS:
                result = run(options.root, auction, mechanism, seed)
                results[mechanism].setdefault(auction, []).append(result)

    header = "Auction, Revenue, Of optimum, Regret, Worst case, IR, Budget, Settled, Seconds"
    for mechanism, by_auction in results.items():
        show(mechanism, header, [learnt_row(*entry) for entry in by_auction.items()])
    entries = results["regretnet"].items()
    rows = [row for entry in entries for row in baseline_rows(*entry)]
    show("Baselines", "Auction, Baseline, Revenue, Regret", rows)
    rows = [menu_row(auction, runs) for auction, runs in entries if runs[0]["menu"]]
    show("Menus", "Auction, Of optimum, Options, Worst regret", rows)


if __name__ == "__main__":
    main()
