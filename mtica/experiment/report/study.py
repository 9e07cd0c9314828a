"""Sorts runs into cells, so that only runs that differ in nothing but the seed are averaged."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from mtica.experiment.config import Tree, differing, fingerprint
from mtica.experiment.report import published
from mtica.experiment.report.runs import Run

# Baselines come first, and these keep their colours from one report to the next.
MECHANISMS = (
    *("random_queries", "random_partitions", "mlca", "mt_mlca_f", "mt_mlca_r"),
    *("mtica", "mtica_prior", "regretnet_paper", "regretnet"),
)
_MAX_SHOWN = 4


@dataclass(frozen=True)
class Study:
    """The finished runs of one family.

    Attributes:
        settings: One run of each row, by label, in the order shown.
        mechanisms: One run of each column, by label, in the order shown.
        cells: Runs by seed, for a setting and a mechanism.
        problems: Duplicates and gaps among the seeds, and cells of several versions.
    """

    settings: dict[str, Run]
    mechanisms: dict[str, Run]
    cells: dict[tuple[str, str], dict[int, Run]]
    problems: list[str]

    def results(self, setting: str, mechanism: str) -> list[Any]:
        return [run.result for run in self.cells.get((setting, mechanism), {}).values()]

    def values(self, setting: str, mechanism: str, field: str) -> dict[int, float]:
        """A result field by seed, where it is known."""
        cell = self.cells.get((setting, mechanism), {})
        found = {seed: getattr(run.result, field) for seed, run in cell.items()}
        return {seed: value for seed, value in found.items() if value is not None}

    def having(self, field: str) -> tuple[list[str], list[str]]:
        """The settings and the mechanisms for which a field is known."""
        known = [cell for cell in self.cells if self.values(*cell, field)]
        settings, mechanisms = {cell[0] for cell in known}, {cell[1] for cell in known}
        return (
            [label for label in self.settings if label in settings],
            [label for label in self.mechanisms if label in mechanisms],
        )


def arrange(runs: Sequence[Run]) -> Study:
    runs = sorted(runs, key=lambda run: run.seed)
    everywhere = [n for n in differing(*(run.setting for run in runs)) if not _is_part(n)]
    row = _labels(runs, lambda run: (run.auction, run.setting), everywhere)
    column = _labels(runs, lambda run: (run.mechanism, run.method), [])
    settings, mechanisms, problems = {}, {}, []
    cells: dict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
    planned: dict[tuple[str, str], set[int]] = defaultdict(set)
    for run, setting, mechanism in zip(runs, row, column, strict=True):
        planned[setting, mechanism].add(run.seed)
        if run.result is None:
            continue
        first = cells[setting, mechanism].setdefault(run.seed, run)
        if first is not run:
            problems.append(f"{run.folder}: repeats {first.folder}, and is not counted again")
        settings[setting], mechanisms[mechanism] = run, run
    for (setting, mechanism), seeds in planned.items():
        others = set().union(*(seeds for cell, seeds in planned.items() if cell[0] == setting))
        if gaps := ", ".join(map(str, sorted(others - seeds))):
            problems.append(f"{mechanism} on {setting}: missing seed {gaps}, which others have")
    for (setting, mechanism), cell in cells.items():
        if len(versions := sorted({str(run.version) for run in cell.values()})) > 1:
            problems.append(f"{mechanism} on {setting}: mixes runs of mtica {', '.join(versions)}")
    return Study(
        dict(sorted(settings.items(), key=lambda item: _setting_order(item[1]))),
        dict(sorted(mechanisms.items(), key=lambda item: _mechanism_order(item[1]))),
        dict(cells),
        problems,
    )


def spread(values: dict[int, float]) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which one run does not have."""
    sample = list(values.values())
    return float(np.mean(sample)), float(np.std(sample, ddof=1)) if sample[1:] else None


def compare(ours: dict[int, float], baseline: dict[int, float]) -> tuple[float, float] | None:
    """The mean gain over the shared seeds, and the one-tailed Wilcoxon signed-rank p-value."""
    gains = np.array([ours[seed] - baseline[seed] for seed in ours.keys() & baseline.keys()])
    if not gains.size:
        return None
    # Wilcoxon's test drops ties.
    untied = gains[gains != 0]
    p = stats.wilcoxon(untied, alternative="greater").pvalue if untied.size else 1.0
    return float(gains.mean()), float(p)


def _is_part(name: str) -> bool:
    return name.startswith(("auction.", "mechanism."))


def _labels(
    runs: Sequence[Run], part: Callable[[Run], tuple[str, Tree]], always: list[str]
) -> list[str]:
    """Each run's name, with the settings that the user changed or that tell namesakes apart."""
    shown = {}
    for name in {part(run)[0] for run in runs}:
        namesakes = [run for run in runs if part(run)[0] == name]
        trees = [part(run)[1] for run in namesakes]
        changed = {key for run in namesakes for key in run.overridden if _is_part(key)}
        shown[name] = sorted({*differing(*trees), *always, *(changed & set().union(*trees))})
    return [_label(name, tree, shown[name]) for name, tree in map(part, runs)]


def _label(name: str, tree: Tree, shown: list[str]) -> str:
    if len(shown) > _MAX_SHOWN:
        return f"{name}, config {fingerprint(tree)}"
    changes = [f"{k.partition('.')[2] if _is_part(k) else k}={tree[k]}" for k in shown if k in tree]
    return ", ".join([name, *changes])


def _setting_order(run: Run) -> tuple[Any, ...]:
    """As in the paper: MRVM by items and then by name. Anything else follows."""
    size = published.mrvm_size(run.setting)
    return size is None, size[0] if size else 0, run.auction, _sortable(run.setting)


def _mechanism_order(run: Run) -> tuple[Any, ...]:
    rank = (*MECHANISMS, run.mechanism).index(run.mechanism)
    return rank, run.mechanism, _sortable(run.method)


def _sortable(tree: Tree) -> list[tuple[str, float, str]]:
    return [
        (name, value if isinstance(value, int | float) else 0, str(value))
        for name, value in sorted(tree.items())
    ]
