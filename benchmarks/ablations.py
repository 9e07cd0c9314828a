"""Why `mtica` works: ablations, wrong priors, budgets, noise and revenue.

    python benchmarks/ablations.py [runs/ablations]

Every run is saved as it ends, so the command resumes. It prints the tables of docs/mtica.md.
"""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mtica.allocation import tables
from mtica.allocation.solver import Solver
from mtica.auction import PRESETS, InformedQueries, Mechanism, QueryBudget
from mtica.compilation import enable_cache, trim_memory
from mtica.experiment.spectrum import run
from mtica.files import write_atomically
from mtica.learning import MVNN, HierarchicalLearner, NetworkLearner
from mtica.market import Floats, Market, Mask
from mtica.simulation import Mrvm, Simulator, ValueModel, learn_prior

SETTINGS = {"mrvm_10": Mrvm(), "mrvm_50_local": Mrvm(50, 0, 0), "mrvm_50_national": Mrvm(0, 0, 50)}
SEEDS = range(1, 11)
MTICA = PRESETS["mtica"]


@dataclass(frozen=True)
class Shuffled:
    """An instance whose bidders mistake each region for another, the same way on every seed."""

    model: ValueModel

    @property
    def market(self) -> Market:
        return self.model.market

    def values(self, indicators: Mask) -> Floats:
        by_region = indicators.reshape(*indicators.shape[:2], -1, 14)
        shuffled = by_region[..., np.random.default_rng(0).permutation(14)]
        return self.model.values(shuffled.reshape(indicators.shape))


def with_prior(simulator: Simulator) -> Mechanism:
    prior = learn_prior(simulator, typical=False, bidders=1_000)
    return replace(MTICA, learner=HierarchicalLearner(prior=prior))


def paper(sharing: float, id_injection: str) -> Mechanism:
    learner = NetworkLearner(MVNN(id_injection=id_injection), "front", sharing)
    return replace(PRESETS["mlca"], learner=learner)


def variant(mechanism: Callable[[], Mechanism] = lambda: MTICA, **options: object) -> tuple:
    return cache(mechanism), {"payments": False, "measure_rounds": False} | options


VARIANTS = {
    "`mtica`": variant(payments=True),
    "no sharing": variant(lambda: replace(MTICA, learner=HierarchicalLearner(share=False))),
    "no catalogue structure": variant(lambda: replace(MTICA, use_catalogue=False)),
    "no information rounds": variant(
        lambda: replace(MTICA, rule=InformedQueries(allocation_rounds=1))
    ),
    "prior from regional bidders only": variant(lambda: with_prior(Mrvm(0, 10, 0))),
    "prior with shuffled regions": variant(lambda: with_prior(lambda s: Shuffled(Mrvm()(s)))),
    **{f"{n} queries": variant(queries=QueryBudget(max=n)) for n in (3, 5, 20)},
    "5% noise": variant(noise=0.05),
    "10 queries, 4 marginal": variant(queries=QueryBudget(2, 2, 10), payments=True),
    **{
        f"paper's network, λ = {sharing:g}, ID {form}": variant(
            lambda s=sharing, f=form: paper(s, f)
        )
        for sharing, form in [
            *product([1e-10], ["none", "padded", "additive"]),
            *product([1e-5, 1e-3, 1e-1], ["padded"]),
            (1e-3, "additive"),
        ]
    },
}


def full_information(model: ValueModel) -> dict[str, float]:
    """VCG's revenue on the true values. Each solve is proved to 1e-4 of the welfare."""
    problem, solver = model.table_problem(), Solver()
    allocation, welfare, _ = tables.solve(problem, solver, gap=1e-4)
    values = model.values(model.market.catalogue.deal(allocation)[:, None])[:, 0]
    revenue = 0.0
    for winner in np.flatnonzero(values):
        others = np.arange(len(values)) != winner
        without = replace(problem, table=problem.table[others], factor=problem.factor[others])
        revenue += tables.solve(without, solver, gap=1e-4)[1] - (welfare - values[winner])
    return {"revenue": revenue}


def measure(folder: Path, name: str, setting: str, seed: int) -> dict[str, float]:
    path = folder / f"{re.sub(r'[^a-zA-Z0-9.]+', '-', name).strip('-')}-{setting}-{seed}.json"
    if not path.exists():
        model = SETTINGS[setting](seed)
        if name in VARIANTS:
            mechanism, options = VARIANTS[name]
            result = run(model, mechanism(), seed=seed, **options)
            figures = {key: result[key] for key in ("efficiency", "revenue")}
        else:
            figures = full_information(model)
        write_atomically(path, json.dumps(figures).encode())
        trim_memory()
    return json.loads(path.read_text())


def main(folder: Path) -> None:
    enable_cache()
    folder.mkdir(parents=True, exist_ok=True)
    jobs = list(product([*VARIANTS, "full information"], SETTINGS, SEEDS))
    results = {job: measure(folder, *job) for job in tqdm(jobs)}

    def figures(name: str, setting: str, key: str) -> Floats:
        return np.array([results[name, setting, seed][key] for seed in SEEDS])

    def table(title: str, names: list[str], cell: Callable[[str, str], Floats]) -> None:
        print(f"\n| {title} | " + " | ".join(f"`{setting}`" for setting in SETTINGS) + " |")
        print("|---" * (len(SETTINGS) + 1) + "|")
        for name in names:
            cells = (cell(name, setting) for setting in SETTINGS)
            print(
                f"| {name} | "
                + " | ".join(f"{c.mean():.3f} ± {c.std(ddof=1):.3f}" for c in cells)
                + " |"
            )

    table("Efficiency", list(VARIANTS), lambda name, setting: figures(name, setting, "efficiency"))
    table(
        "Revenue / full-information VCG",
        [name for name, (_, options) in VARIANTS.items() if options["payments"]],
        lambda name, at: figures(name, at, "revenue") / figures("full information", at, "revenue"),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/ablations"))
