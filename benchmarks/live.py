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


def timed(label: str, *arguments: object) -> None:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [str(Path(sys.executable).with_name("mtica-live")), *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after, elapsed = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{label:<16}{cpu:7.1f} s of CPU{elapsed:7.1f} s elapsed")


def write(path: Path, rows: list[list]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def answer(queries: Path, weights: np.ndarray) -> list[list[object]]:
    """A bidder's value is a weighted sum of the square roots of its lots of each item."""
    rows: list[list[object]] = [["query", "bundle", "value"]]
    for row in csv.DictReader(queries.read_text().splitlines()):
        lots, items = np.array([t.split(" x lot") for t in row["bundle"].split(" + ")], int).T
        value = weights[int(row["bidder"]), items] @ np.sqrt(lots)
        rows.append([row["query"], row["bundle"], f"{value:.2f}"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bidders", type=int, default=50)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--supply", type=int, default=5, help="lots of each item")
    parser.add_argument("--unlabelled", action="store_true", help="give no groups or kinds")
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
        round = 0
        while not (sale / "outcome.csv").exists():
            round += 1
            answers = write(root / "answers.csv", answer(sale / "queries.csv", weights))
            timed(f"submit round {round}", "submit", sale, answers)
        timed("status", "status", sale)


if __name__ == "__main__":
    main()
