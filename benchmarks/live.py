"""Times each command of a live auction in a new process, from an empty compilation cache.

Options that it does not know go to `mtica-live start`. It needs Linux or macOS.
"""

import argparse
import csv
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Usage, python

# 0.2.0 has no `script`.
LIVE = "from mtica.live import cli; raise SystemExit(getattr(cli, 'script', cli.main)())"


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


def play(root: Path, arguments: list[str]) -> Iterator[tuple[str, Usage]]:
    """Runs an auction in an empty folder, and yields each command's name and usage."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bidders", type=int, default=50)
    parser.add_argument("--items", type=int, default=40)
    parser.add_argument("--kinds", type=int, default=4, help="items in each group")
    parser.add_argument("--supply", type=int, default=5, help="lots of each item")
    parser.add_argument("--unlabelled", action="store_true", help="give no groups or kinds")
    parser.add_argument("--own", type=int, default=0, help="bundles that each bidder adds")
    size, options = parser.parse_known_args(arguments)
    groups, kinds = np.divmod(np.arange(size.items), size.kinds)
    rng = np.random.default_rng(0)
    weights = rng.lognormal(5, 1, (size.bidders, groups[-1] + 1))[:, groups] * (1 + kinds)
    columns = 2 if size.unlabelled else 4
    items: list[list[object]] = [["item", "supply", "group", "kind"]]
    items += [[f"lot{i}", size.supply, groups[i], kinds[i]] for i in range(size.items)]

    sale, bidders = root / "sale", [["bidder"], *([i] for i in range(size.bidders))]
    options += ["--items", write(root / "items.csv", [row[:columns] for row in items])]
    options += ["--bidders", write(root / "bidders.csv", bidders)]
    yield "start", python(LIVE, "start", sale, *options)
    if size.own:
        shape = size.bidders, size.own, size.items
        bundles = rng.integers(1, size.supply + 1, shape) * (rng.random(shape) < 4 / size.items)
        rows = [[i, *bid(weights[i], lots)] for i, own in enumerate(bundles) for lots in own]
        own_file = write(root / "own.csv", [["bidder", "bundle", "value"], *rows])
        yield "submit own bundles", python(LIVE, "submit", sale, own_file)
    round = 0
    while not (sale / "outcome.csv").exists():
        round += 1
        filled = write(root / "answers.csv", answers(sale, weights, size.supply))
        yield f"submit round {round}", (usage := python(LIVE, "submit", sale, filled))
        if "stays open" in usage.output:
            yield f"close round {round}", python(LIVE, "close", sale)
    yield "status", python(LIVE, "status", sale)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MTICA_CACHE_DIR"] = f"{folder}/cache"
        for name, usage in play(Path(folder), sys.argv[1:]):
            print(f"{name:<20}{usage.seconds:7.1f} s of CPU{usage.gigabytes:6.1f} GB", flush=True)
    print(usage.output, end="")
