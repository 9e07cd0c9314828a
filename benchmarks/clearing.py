"""Clearing beside plain HiGHS and plain PuLP/CBC: the tables of docs/solvers.md.

    python benchmarks/clearing.py [--files FOLDER] [--cap SECONDS] [files] [random] [command]

FOLDER holds the public bid files of mechlib. Times are CPU seconds, solver processes included, so
it needs Linux or macOS.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import highspy
import numpy as np
import pulp
from scipy import sparse
from timing import cpu_seconds, header, row, timed

from mtica.clearing import Award, Bids, charge
from mtica.formats.bids import BidFile, read_bids

LARGE_FILES = "hard0000.txt", "hardnodummys0000.txt"


def by_highs(values: np.ndarray, rows: sparse.csr_array, seconds: float) -> np.ndarray | None:
    highs, count = highspy.Highs(), len(values)
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0}
    for option, value in options.items():
        highs.setOptionValue(option, value)
    highs.addCols(count, -values, np.zeros(count), np.ones(count), 0, [], [], [])
    highs.changeColsIntegrality(count, np.arange(count), np.ones(count, np.uint8))
    ones = np.ones(rows.shape[0])
    highs.addRows(
        len(ones), -np.inf * ones, ones, rows.nnz, rows.indptr[:-1], rows.indices, rows.data
    )
    # Its own time limit is on the clock, which runs ahead on a busy machine.
    end = time.process_time() + seconds
    highs.cbMipInterrupt += lambda event: event.interrupt(time.process_time() > end)
    highs.run()
    proved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return np.array(highs.getSolution().col_value) > 0.5 if proved else None


def by_cbc(values: np.ndarray, rows: sparse.csr_array, seconds: float) -> np.ndarray | None:
    problem = pulp.LpProblem("bids", pulp.LpMaximize)
    won = [problem.add_variable(f"x{bid}", cat="Binary") for bid in range(len(values))]
    problem += pulp.LpAffineExpression(zip(won, values.tolist(), strict=True))
    for bids in np.split(rows.indices, rows.indptr[1:-1]):
        problem += pulp.lpSum(won[bid] for bid in bids) <= 1
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        problem.solve(pulp.PULP_CBC_CMD(msg=False, gapRel=0, timeLimit=seconds, timeMode="cpu"))
    proved = problem.sol_status == pulp.LpSolutionOptimal
    return np.array([x.value() > 0.5 for x in won]) if proved else None


def plain_vcg(solve, file: BidFile, cap: float, welfare: float) -> tuple[float, int, float | None]:
    """One solve, and one without each winner. Gives the seconds, the solves and the revenue."""
    started, values = cpu_seconds(), np.array(file.values, float)
    wins = sparse.csr_array((np.ones(len(values)), (file.bidder, np.arange(len(values)))))
    rows = sparse.csc_array(sparse.vstack([file.bundles.T, wins]))
    absent, optima = [-1], []
    for bidder in absent:
        kept = np.flatnonzero(file.bidder != bidder)
        left = cap - (cpu_seconds() - started)
        won = solve(values[kept], rows[:, kept].tocsr(), left) if left > 0 else None
        if won is None:
            return cpu_seconds() - started, len(optima), None
        optima.append(values[kept][won].sum())
        if bidder < 0:
            assert np.isclose(optima[0], welfare, rtol=1e-7)
            absent += file.bidder[won].tolist()
    return cpu_seconds() - started, len(optima), sum(optima) - (len(optima) - 1) * optima[0]


def compare(files: list[BidFile], cap: float, core: bool) -> list[object]:
    """The cells of one row, summed over the files."""
    ours, solves = np.zeros(3), 0
    peers = {by_highs: np.zeros(2), by_cbc: np.zeros(2)}
    for file in files:
        supply, bids = np.ones(len(file.items)), Bids(file.bidder, file.bundles, file.values)
        allocating, award = timed(Award, supply, bids, [0] * len(supply))
        charging, payments = timed(charge, award, "vcg")
        ours += np.cumsum([allocating, charging, timed(charge, award, "core")[0] if core else 0])
        solves += 1 + len(payments)
        for solve, totals in peers.items():
            seconds, done, revenue = plain_vcg(solve, file, cap, float(sum(award.values)))
            assert revenue is None or award.tied or np.isclose(revenue, float(sum(payments)))
            totals += seconds, 1 + len(payments) if revenue is not None else done
    cells = [
        f"{seconds:.3g}" if done == solves else f"{seconds:.0f} for {done:.0f} of {solves} solves"
        for seconds, done in peers.values()
    ]
    return [f"{ours[0]:.3g}", f"{ours[1]:.3g}", f"{ours[2]:.3g}" if core else "not run", *cells]


def write_random(path: Path, bidders: int, each: int, items: int, sizes: range) -> Path:
    """Bundles of a random size, worth that size times a uniform draw from 1 to 100."""
    rng, lines = np.random.default_rng(1), ["bidder,bundle,value"]
    for bid in range(bidders * each):
        bundle = rng.choice(items, rng.integers(sizes.start, sizes.stop), replace=False)
        names = " + ".join(f"item {item}" for item in bundle)
        lines.append(f"bidder {bid // each},{names},{len(bundle) * rng.uniform(1, 100):.2f}")
    path.write_text("\n".join(lines))
    return path


def time_command(folder: Path) -> None:
    header("Bids", "Bidders", "Items", "Items a bundle", "Payments", "Seconds")
    command = [sys.executable, "-c", "from mtica.sealed.cli import main; raise SystemExit(main())"]
    for bidders, each, items, sizes, rule in [
        (10, 10, 18, range(2, 9), "vcg"),
        (10, 10, 18, range(2, 9), "core"),
        (1_000, 100, 200, range(1, 5), "bid"),
        (10, 10_000, 18, range(2, 9), "vcg"),
    ]:
        path = write_random(folder / "bids.csv", bidders, each, items, sizes)
        words = [*command, path, "--payments", rule, "--out", folder / "outcome.csv"]
        seconds, _ = timed(subprocess.run, words, check=True, capture_output=True)
        size = f"{sizes[0]} to {sizes[-1]}"
        row(f"{bidders * each:,}", f"{bidders:,}", items, size, f"`{rule}`", seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["files", "random", "command"])
    parser.add_argument("--files", type=Path)
    parser.add_argument("--cap", type=float, default=25, help="for a peer on one file")
    given = parser.parse_args()
    header("Bids", "Winners", "With VCG", "With core", "HiGHS, VCG", "PuLP/CBC, VCG")
    if "files" in given.parts and given.files:
        paths = sorted(given.files.glob("*.txt")) + sorted(given.files.glob("*.csv"))
        small = [read_bids(path) for path in paths if path.name not in LARGE_FILES]
        row(f"{len(small)} small files", *compare(small, given.cap, core=True))
        for name in LARGE_FILES:
            file = read_bids(given.files / name)
            row(f"`{name}`", *compare([file], given.cap, core=name == LARGE_FILES[0]))
    with tempfile.TemporaryDirectory() as folder:
        if "random" in given.parts:
            path = write_random(Path(folder) / "bids.csv", 20, 100, 50, range(2, 9))
            row("20 x 100 random bundles", *compare([read_bids(path)], given.cap, core=False))
        if "command" in given.parts:
            time_command(Path(folder))


if __name__ == "__main__":
    main()
