"""Times each command of a live auction in a new process, from an empty compilation cache.

Options that it does not know go to `mtica-live start`. It needs Linux or macOS.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

KINDS = 4
COMMAND = [sys.executable, "-c", "from mtica.live.cli import script; raise SystemExit(script())"]


def timed(label: str, *arguments: object) -> str:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    out = subprocess.check_output([*COMMAND, *map(str, arguments)], text=True)
    after, elapsed = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{label:<20}{cpu:7.1f} s of CPU{elapsed:7.1f} s elapsed", flush=True)
    return out


def write(path: Path, rows: list[list]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def bid(weights: np.ndarray, lots: np.ndarray) -> list[str]:
    """A bidder's value is a weighted sum of the square roots of its lots of each item."""
    bundle = " + ".join(f"{count} x lot{item}" for item, count in enumerate(lots) if count)
    return [bundle or "none", f"{weights @ np.sqrt(lots):.2f}"]


def answers(sale: Path, weights: np.ndarray, supply: int) -> list[list[str]]:
    rows, counts, prices = [["query", "bundle", "value"]], np.arange(supply + 1), None
    for row in read(sale / "queries.csv"):
        bidder, lots = int(row["bidder"]), np.zeros(weights.shape[1], int)
        if row["bundle"]:
            asked, items = np.array([t.split(" x lot") for t in row["bundle"].split(" + ")], int).T
            lots[items] = asked
        else:
            if prices is None:
                prices = np.array([each["price"] for each in read(sale / "prices.csv")], float)
            cost = np.outer(prices.reshape(weights.shape)[bidder], counts)
            lots = (np.outer(weights[bidder], np.sqrt(counts)) - cost).argmax(axis=1)
        rows.append([row["query"], *bid(weights[bidder], lots)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bidders", type=int, default=50)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--supply", type=int, default=5, help="lots of each item")
    parser.add_argument("--unlabelled", action="store_true", help="give no groups or kinds")
    parser.add_argument("--own", type=int, default=0, help="bundles that each bidder adds")
    size, options = parser.parse_known_args()
    groups, kinds = np.divmod(np.arange(size.items), KINDS)
    rng = np.random.default_rng(0)
    weights = rng.lognormal(5, 1, (size.bidders, groups[-1] + 1))[:, groups] * (1 + kinds)
    columns = 2 if size.unlabelled else 4
    items: list[list[object]] = [["item", "supply", "group", "kind"]]
    items += [[f"lot{i}", size.supply, groups[i], kinds[i]] for i in range(size.items)]

    with tempfile.TemporaryDirectory() as name:
        root, sale = Path(name), Path(name) / "sale"
        os.environ["MTICA_CACHE_DIR"] = str(root / "cache")
        items_file = write(root / "items.csv", [row[:columns] for row in items])
        bidders_file = write(
            root / "bidders.csv", [["bidder"], *([i] for i in range(size.bidders))]
        )
        timed("start", "start", sale, "--items", items_file, "--bidders", bidders_file, *options)
        if size.own:
            shape = size.bidders, size.own, size.items
            bundles = rng.integers(1, size.supply + 1, shape) * (rng.random(shape) < 4 / size.items)
            rows = [[i, *bid(weights[i], lots)] for i, own in enumerate(bundles) for lots in own]
            own_file = write(root / "own.csv", [["bidder", "bundle", "value"], *rows])
            timed("submit own bundles", "submit", sale, own_file)
        round = 0
        while not (sale / "outcome.csv").exists():
            round += 1
            filled = write(root / "answers.csv", answers(sale, weights, size.supply))
            if "stays open" in timed(f"submit round {round}", "submit", sale, filled):
                timed(f"close round {round}", "close", sale)
        print(timed("status", "status", sale), end="")


if __name__ == "__main__":
    main()
