"""Efficiency, revenue, calibration and the gain from lying: the tables of docs/results.md.

    python benchmarks/mechanisms.py [TABLE ...] [--seeds 101 104] [--folder runs/mechanisms]

Every run is saved as it ends, so the command resumes, and several copies share the work. Give a new
folder after changing the code. With a table and a few tuning seeds it is the quick loop for trying
a design.
"""

import argparse
import csv
import json
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
from scipy.special import stdtrit

from mtica import simulation as sim
from mtica.auction import PRESETS, QueryBudget, certified_efficiency, fit, settle, start
from mtica.compilation import enable_cache, trim_memory
from mtica.files import write_atomically
from mtica.learning import NestedLearner
from mtica.market import Catalogue, Market
from mtica.simulation.bidders import true_values
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.measures import coverage

SIX = ["capacity", "blocks", "slots", "parcels", "houses", "bands"]
# Those of them on which values alone find out what a bidder wants.
FOUR = ["capacity", "blocks", "houses", "bands"]
FIVE = ["adverts", "charters", "compute", "freight", "timber"]
HELD_OUT = ["buses", "permits", "pipelines", "power"]
SMALL = ["gsvm", "lsvm", "srvm"]
MIXES = {f"mrvm_{10 * n}": (3 * n, 4 * n, 3 * n) for n in range(1, 6)} | {
    f"mrvm_50_{name}": tuple(50 * (np.arange(3) == n))
    for n, name in enumerate(["local", "regional", "national"])
}
MRVM = ["mrvm_10", *(name for name in MIXES if "50" in name)]
AUCTIONS = {name: getattr(sim, name.title())() for name in SIX + FIVE + HELD_OUT + SMALL} | {
    name + suffix: sim.Mrvm(*map(int, mix), items=items)
    for (suffix, items), (name, mix) in product([("", 98), (", 196", 196)], MIXES.items())
}
MECHANISMS = PRESETS | {"nested only": replace(PRESETS["mtica"], learner=NestedLearner())}
LIES = {"scale": sim.Scale(), "bluff": sim.Bluff(), "overbid": sim.Overbid()}
MISHAPS = {"imprecise": sim.Imprecise(), "absent": sim.Absent(), "absurd": sim.Absurd()}
TRUSTED = [("mrvm_10", "mtica"), ("bands", "mtica_bids")]
EARLY = 6

Runs = list[dict[str, Any]]


class Case(NamedTuple):
    auction: str
    mechanism: str
    queries: int = 10
    bidders: str = "truthful"


def measure(case: Case, seed: int) -> dict[str, Any]:
    model, strategy = AUCTIONS[case.auction](seed), (LIES | MISHAPS).get(case.bidders)
    state = start(
        MECHANISMS[case.mechanism], model.market, QueryBudget(max=case.queries), seed=seed
    )
    liars, started = sim.Bidders.of(model, state, strategy).chosen, time.process_time()
    states = [each.state for each in sim.simulate(state, model, measure=False, strategy=strategy)]
    # Payments and intervals are published for ten queries, on the usual numbers of lots.
    priced = case.queries == 10 and case.auction in SIX + FIVE + HELD_OUT + SMALL + MRVM
    last = states[-1]
    outcome, optimum = settle(last, payments=priced), sim.cached_optimum(model, state.solver)
    values = true_values(model, last, outcome.allocation[:, None])[:, 0]
    run = {
        "seconds": time.process_time() - started,
        "efficiency": values.sum() / optimum.bound,
        "certified": certified_efficiency(last, outcome),
        "optimum": optimum.bound,
        "values": values.tolist(),
        "liars": np.flatnonzero(liars).tolist(),
    }
    if priced:
        run["payments"], run["revenue"] = outcome.payments.tolist(), outcome.payments.sum()
        run["vcg"] = sim.vcg_revenue(model, state.solver)
    if priced and strategy is None and case.mechanism.startswith("mtica"):
        early, estimate = [each for each in states if each.spent <= EARLY][-1], fit(last)
        allocation = settle(early, payments=False).allocation
        run["early"] = sim.true_welfare(model, early, allocation) / optimum.bound
        run["coverage"], run["network"] = coverage(model, last, estimate), estimate.info.network
    if case.bidders == "absurd":
        best = best_of_others(model, state.solver, liars, outcome.allocation[liars].sum(axis=0))
        run["others"] = values[~liars].sum() / best
    return run


def best_of_others(model: Any, solver: Any, liars: Any, taken: Any) -> float:
    """Their optimum without the lots that the liar took; MRVM can be solved only with them."""
    market = model.market
    if isinstance(model, TermModel):
        market = Market.open(Catalogue.of_goods(market.catalogue.supply - taken), market.bidders)
        model = TermModel(market, model.terms)
    return model.under(market.only(~liars)).optimum(solver).bound


class Store(NamedTuple):
    """Gives a case's runs. It makes the missing ones, unless another process is at that case."""

    folder: Path
    seeds: range
    work: bool

    def __call__(self, *fields: Any) -> Runs:
        case = Case(*fields)
        name = "-".join(map(str, case))
        paths = {seed: self.folder / f"{name}-{seed}.json" for seed in self.seeds}
        try:
            with filelock.FileLock(self.folder / f"{name}.lock", timeout=0):
                for seed, path in paths.items():
                    if self.work and not path.exists():
                        run = case._asdict() | {"seed": seed} | measure(case, seed)
                        write_atomically(path, json.dumps(run).encode())
                        trim_memory()
        except filelock.Timeout:
            pass
        return [json.loads(path.read_text()) for path in paths.values() if path.exists()]


def mean(runs: Runs, key: str = "efficiency", digits: int = 3) -> str:
    values = [run[key] for run in runs if run.get(key) is not None]
    return f"{np.mean(values):.{digits}f}" if values else ""


def spread(runs: Runs) -> str:
    """Mean ± deviation of the efficiency, and the number of seeds if it is not ten."""
    if len(runs) < 2:
        return mean(runs)
    count = "" if len(runs) == 10 else f" ({len(runs)})"
    return f"{mean(runs)} ± {np.std([run['efficiency'] for run in runs], ddof=1):.3f}{count}"


def ratio(above: Iterable[float], below: Iterable[float], sign: str = "") -> str:
    """A ratio of sums, ± half its 95% interval."""
    top, bottom = np.array([*above]), np.array([*below])
    if len(top) < 2:
        return ""
    share = top.sum() / bottom.sum()
    error = np.std(top - share * bottom, ddof=1) / bottom.mean() / len(top) ** 0.5
    return f"{share:{sign}.2f} ± {stdtrit(len(top) - 1, 0.975) * error:.2f}"


def revenue(runs: Runs, of: str = "vcg") -> str:
    priced = [run for run in runs if run.get("vcg")]
    return ratio((run["revenue"] for run in priced), (run[of] for run in priced))


def show(*header: str, rows: Iterable[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def in_full(store: Store, auctions: list[str], mechanism: str) -> None:
    def row(name: str) -> list[str]:
        runs = store(name, mechanism)
        shares = revenue(runs), revenue(runs, "optimum")
        more = (mean(runs, key, 2) for key in ("certified", "early", "coverage"))
        return [f"`{name}`", spread(runs), *shares, *more, mean(runs, "seconds", 0)]

    header = "Efficiency", "Revenue / VCG", "Revenue / optimum", "Certified", f"After {EARLY}"
    show(f"`{mechanism}`", *header, "Coverage", "Seconds", rows=map(row, auctions))


def side_by_side(store: Store, auctions: list[str], *columns: tuple[str, int]) -> None:
    cells = [[store(name, *column) for column in columns] for name in auctions]
    rows = [[f"`{name}`", *map(spread, row)] for name, row in zip(auctions, cells, strict=True)]
    means = [
        [float(mean(runs, digits=6)) for runs in each if runs] for each in zip(*cells, strict=True)
    ]
    rows.append(["Mean", *(f"{np.mean(each):.3f}" if each else "" for each in means)])
    show("Efficiency", *(f"`{name}`, {queries}" for name, queries in columns), rows=rows)


def utility(run: dict[str, Any], who: list[int]) -> float:
    return sum(run["values"][each] - run["payments"][each] for each in who)


def lies(store: Store) -> None:
    """One bidder's utility varies much, so one market takes as many runs as the six together."""
    first = store.seeds.start
    more = store._replace(seeds=range(first, first + len(SIX) * len(store.seeds)))

    def cell(store: Store, names: list[str], how: str, lie: str) -> str:
        """Utilities count as shares of the optimum, since the families' money differs."""
        pairs = [
            [utility(run, lying["liars"]) / run["optimum"] for run in (lying, honest)]
            for name in names
            for lying, honest in zip(store(name, how, 10, lie), store(name, how), strict=False)
        ]
        after, before = np.reshape(pairs, (-1, 2)).T
        return ratio(after - before, before, "+")

    cases = {"`mtica` on `mrvm_10`": (more, ["mrvm_10"], "mtica")}
    for how, label, names in ("mtica", "four", FOUR), ("mtica_bids", "six", SIX):
        cases[f"`{how}` on the {label}"] = store, names, how
        cases |= {f"`{how}` on `{name}`": (store, [name], how) for name in names}
    rows = ([label, *(cell(*case, lie) for lie in LIES)] for label, case in cases.items())
    show("Gain / truthful utility", *(f"`{lie}`" for lie in LIES), rows=rows)


def mishaps(store: Store) -> None:
    def row(name: str, how: str) -> list[str]:
        imprecise, absent, absurd = (store(name, how, 10, each) for each in MISHAPS)
        truthful = store(name, how)
        pairs = list(zip(absent, truthful, strict=False))
        kept = ratio(*([utility(pair[n], pair[0]["liars"]) for pair in pairs] for n in (0, 1)))
        return [
            f"`{how}` on `{name}`",
            *map(mean, (truthful, imprecise, absent)),
            kept,
            mean(absurd, "others"),
        ]

    header = "Truthful", "`imprecise`", "`absent`", "Its utility kept", "`absurd`: the others"
    show("Efficiency", *header, rows=(row(*each) for each in TRUSTED))


VALUES_ONLY = [(name, 10) for name in ("random_partitions", "mt_mlca_f", "mtica")]
TABLES: dict[str, Callable[[Store], None]] = {
    "bids": lambda store: in_full(store, SIX + FIVE + HELD_OUT + SMALL + MRVM, "mtica_bids"),
    "values": lambda store: in_full(store, SIX + HELD_OUT + SMALL + MRVM, "mtica"),
    "paper": lambda store: side_by_side(store, [n for n in AUCTIONS if "mrvm" in n], ("mtica", 10)),
    "lies": lies,
    "mishaps": mishaps,
    "families": lambda store: side_by_side(
        store, SIX, *VALUES_ONLY, ("mtica_bids", 10), ("mtica_bids", 20)
    ),
    "small": lambda store: side_by_side(
        store, SMALL, ("mtica", 10), ("mtica", 20), ("mtica_bids", 26)
    ),
    "held_out": lambda store: side_by_side(store, HELD_OUT, *VALUES_ONLY, ("mtica_bids", 10)),
    "form": lambda store: side_by_side(store, MRVM[:3], ("mtica", 10), ("nested only", 10)),
}


def export(folder: Path) -> None:
    columns = [*Case._fields, "seed", "efficiency", "certified", "optimum", "revenue", "vcg"]
    columns += ["early", "coverage", "network", "seconds"]
    runs = (json.loads(path.read_text()) for path in folder.glob("*.json"))
    with (folder / "mechanisms.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for row in sorted(([run.get(n) for n in columns] for run in runs), key=lambda row: row[:5]):
            writer.writerow(f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--seeds", nargs=2, type=int, default=(1, 10), metavar=("FIRST", "LAST"))
    parser.add_argument("--folder", type=Path, default=Path("runs/mechanisms"))
    parser.add_argument("--saved", action="store_true", help="print what is saved; run nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"no table is named {unknown.pop()}")
    enable_cache()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    first, last = arguments.seeds
    for name in arguments.tables or TABLES:
        TABLES[name](Store(arguments.folder, range(first, last + 1), not arguments.saved))
    export(arguments.folder)


if __name__ == "__main__":
    main()
