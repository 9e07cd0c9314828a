"""Whole commands through every interface: the table of docs/speed.md. It needs Linux or macOS.

    python benchmarks/speed.py [--before CHECKOUT] [--only TEXT] [usual] [large] [fit]

A cold run has an empty cache, and the warm one follows it. `--before` times another checkout too,
on the rows that 0.2.0 can run. `--only` keeps the rows whose name holds the text.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import timeit
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clearing import write_random
from live import play
from timing import Usage, header, python, row

ROOT = Path(__file__).parents[1]
MAIN = "from mtica.{}.cli import main; raise SystemExit(main())"
PRICES = """
import numpy as np, mtica
from mtica.learning.families import MrvmNetwork
catalogue = mtica.Catalogue.of_goods([2] * 200, *np.divmod(np.arange(200), 10))
typical = (network := MrvmNetwork(catalogue)).layout().typical
weights = typical * np.random.default_rng(0).lognormal(0, 0.3, (16, len(typical)))
network.valuations(weights, 1.0).prices(mtica.Market.open(catalogue, 16))
"""


class Task(NamedTuple):
    """`run` works in an empty folder. `old` says that 0.2.0 can do it too."""

    name: str
    run: Callable[[Path], Usage]
    old: bool = False
    warm: bool = True


def train(arguments: str, *, fails: bool = False, **options: bool) -> Task:
    def run(folder: Path) -> Usage:
        words = *arguments.split(), f"output_dir={folder}/runs"
        return python(MAIN.format("experiment"), *words, fails=fails)

    return Task(f"`mtica-train {arguments}`" + ", refused" * fails, run, **options)


def live(name: str, size: str, commands: slice, **options: bool) -> Task:
    """The slowest of some of an auction's commands."""

    def run(folder: Path) -> Usage:
        played = islice(play(folder, size.split()), commands.start, commands.stop)
        return max(usage for _, usage in played)

    return Task(f"`mtica-live` {name}", run, **options)


def clear(bidders: int, each: int) -> Task:
    def run(folder: Path) -> Usage:
        bids = write_random(folder / "bids.csv", bidders, each, 18, range(2, 9))
        return python(MAIN.format("sealed"), bids, "--out", folder / "outcome.csv")

    return Task(f"`mtica-clear`, {bidders} bidders with {each} bids on 18 items", run, warm=False)


def report(runs: int) -> Task:
    """Of two mechanisms. One run of each stands for all seeds, with its efficiency blurred."""

    def run(folder: Path) -> Usage:
        train("-m auction=gsvm mechanism=random_queries,random_partitions").run(folder)
        for path in list(folder.rglob("result.json")):
            record = json.loads(path.read_text())
            for seed in range(2, runs // 2 + 1):
                record["config"]["seed"] = seed
                blurred = record | {"efficiency": record["efficiency"] * (1 - seed % 7 / 100)}
                (copy := folder / "runs" / f"{path.parent.name}-{seed}").mkdir()
                (copy / path.name).write_text(json.dumps(blurred))
        usage = python(MAIN.format("experiment.report"), folder / "runs")
        shutil.rmtree(folder / "runs")
        return usage

    return Task(f"`mtica-report`, {runs:,} runs", run, warm=False)


def call(code: str, **options: bool) -> Task:
    return Task(f"`{code}`", lambda _: python(f"import mtica; {code}"), **options)


THREE = "--bidders 3 --items 4 --kinds 2 --supply 3"
HUNDRED = "auction=mrvm_50 auction.local=30 auction.regional=40 auction.national=30"
TASKS = {
    "usual": [
        train("auction=mrvm_50_national", old=True),
        train("auction=lsvm", old=True),
        train("auction=slots"),
        train("auction=capacity", warm=False),
        train("auction=mrvm_50 mechanism=mtica_bids"),
        train("-m auction=mrvm_10 seed=1,2,3", old=True),
        train("--help", old=True, warm=False),
        train("auction.items=100", fails=True, old=True, warm=False),
        train("mechanism.learner.steps=0", fails=True, old=True, warm=False),
        train("auction=budget_single mechanism.width=0", fails=True, old=True, warm=False),
        train("mechanism=mlca mechanism.learner.steps=0", fails=True, old=True, warm=False),
        call("mtica.run('bands')"),
        live("`start`, 3 bidders and 12 lots", THREE, slice(1), old=True, warm=False),
        live("`submit` that closes their first round", THREE, slice(1, 2), old=True),
        live("`submit` of their second, which needs a fit", THREE, slice(2, 3), old=True),
        clear(10, 100),
        train("auction=budget_single", warm=False),
        train("auction=mrvm_10 mechanism=cca", warm=False),
        report(100),
    ],
    "large": [
        train("auction=mrvm_50 auction.items=980", warm=False),
        train(
            "auction=mrvm_50 auction.local=150 auction.regional=200 auction.national=150",
            warm=False,
        ),
        train("-m auction=mrvm_10 seed=range(1,31)", warm=False),
        call("mtica.run(mtica.simulation.Bands(bidders=70), 'mtica_bids')", warm=False),
        Task(
            "A price search in Python, 16 bidders, 20 groups of 10 kinds of 2 lots",
            lambda _: python(PRICES),
            warm=False,
        ),
        live(
            "`start`, 1,000 bidders and 5,000 lots of 1,000 items",
            "--bidders 1000 --items 1000 --supply 5",
            slice(1),
            warm=False,
        ),
        live(
            "slowest command, 30 bidders and 120 lots",
            "--bidders 30 --items 40 --supply 3",
            slice(None),
            warm=False,
        ),
        clear(100, 1000),
        train(
            "auction=additive_2x2 auction.bidders=5 auction.items=10 mechanism=truthful", warm=False
        ),
        *(
            train(f"{HUNDRED} mechanism={clock}", warm=False)
            for clock in ("cca", "ml_cca", "mlhca", "mvnn_mlca")
        ),
        report(1000),
    ],
}


def measure(task: Task, checkout: Path) -> tuple[str, float, str]:
    """Its cold and warm seconds, its peak memory, and the mean efficiency of its runs."""
    with tempfile.TemporaryDirectory() as name:
        os.environ |= {"MTICA_CACHE_DIR": f"{name}/cache", "PYTHONPATH": str(checkout.resolve())}
        usages = [task.run(Path(tempfile.mkdtemp(dir=name))) for _ in range(1 + task.warm)]
        results = [json.loads(path.read_text()) for path in Path(name).rglob("result.json")]
    shares = [each["efficiency"] for each in results if "efficiency" in each]
    efficiency = f"{statistics.mean(shares):.3f}" if shares else ""
    return " / ".join(f"{each.seconds:.1f}" for each in usages), usages[0].gigabytes, efficiency


def time_fits() -> None:
    # Imported here, because a command's peak memory starts at that of this process.
    from mtica.auction import PRESETS, fit, start
    from mtica.auction.mechanism import Mechanism
    from mtica.simulation import Mrvm, simulate

    print("| Bidders | Seconds per fit of `mt_mlca_f`, 98 items, 10 reports |\n|---|---|")
    paper = PRESETS["mt_mlca_f"]
    mechanism = Mechanism(PRESETS["random_queries"].rule, paper.learner, use_catalogue=False)
    for bidders in (50, 100, 200, 400):
        model = Mrvm(0, 0, bidders)(1)
        *_, last = simulate(start(mechanism, model.market), model, measure=False)
        times = timeit.repeat(lambda r=last: fit(r.state), number=1)
        print(f"| {bidders} | {min(times):.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*TASKS])
    parser.add_argument("--before", type=Path)
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tasks = [
        task for part in given.parts for task in TASKS.get(part, []) if given.only in task.name
    ]
    if tasks:
        header("Command", "Seconds, cold / warm", "Before", "GB", "Efficiency")
    for task in tasks:
        seconds, gigabytes, efficiency = measure(task, ROOT)
        before = measure(task, given.before)[0] if given.before and task.old else ""
        row(task.name, seconds, before, f"{gigabytes:.1f}", efficiency)
    if "fit" in given.parts:
        time_fits()


if __name__ == "__main__":
    main()
