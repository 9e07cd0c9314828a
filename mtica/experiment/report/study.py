"""Sorts runs into cells, so that only runs that differ in nothing but the seed are averaged."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mtica.experiment.config import Tree
from mtica.experiment.identity import differing, fingerprint
from mtica.experiment.report import published
from mtica.experiment.report.runs import Run
from mtica.experiment.report.statistics import Sample, spread

BASELINES = (
    *("random_queries", "random_partitions", "mlca", "mvnn_mlca", "mt_mlca_f", "mt_mlca_r"),
    *("cca", "ml_cca", "mlhca"),
)
_ORDER = (*BASELINES, "mtica", "mtica_prior", "mtica_bids", "regretnet_paper", "regretnet")
_RELEASE = "mechanism.release"
_MAX_SHOWN = 4


@dataclass(frozen=True)
class Study:
    """The finished runs of one family.

    Attributes:
        settings: One run of each row, by label, in the order shown.
        mechanisms: One run of each column, by label, in the order shown.
        cells: Runs by seed, for a setting and a mechanism.
        problems: Duplicates and gaps among the seeds, and code of several versions.
    """

    settings: dict[str, Run]
    mechanisms: dict[str, Run]
    cells: dict[tuple[str, str], dict[int, Run]]
    problems: list[str]

    def results(self, setting: str, mechanism: str) -> list[Any]:
        return [run.result for run in self.cells.get((setting, mechanism), {}).values()]

    def values(self, setting: str, mechanism: str, field: str) -> Sample:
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

    def strongest_baseline(self, setting: str, field: str) -> str | None:
        """The baseline with the highest mean of a field in a setting, if any has that field."""
        means = {
            label: spread(values)[0]
            for label, run in self.mechanisms.items()
            if run.mechanism in BASELINES and (values := self.values(setting, label, field))
        }
        return max(means, key=means.__getitem__, default=None)

    def truthful_twin(self, setting: str) -> str | None:
        """The setting that differs from this one only in that its bidders are truthful."""

        def rest(run: Run) -> Tree:
            return {k: v for k, v in run.setting.items() if k.partition(".")[0] != "bidders"}

        twins = (
            label
            for label, run in self.settings.items()
            if run.truthful and rest(run) == rest(self.settings[setting])
        )
        return next((label for label in twins if label != setting), None)


def arrange(runs: Sequence[Run]) -> Study:
    runs = sorted(runs, key=lambda run: run.seed)
    everywhere = [n for n in differing(*(run.setting for run in runs)) if not _is_part(n)]
    row = _labels(runs, lambda run: (_row_name(run), run.setting), everywhere)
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
    problems += _changes([run for cell in cells.values() for run in cell.values()])
    return Study(
        dict(sorted(settings.items(), key=lambda item: _setting_order(item[1]))),
        dict(sorted(mechanisms.items(), key=lambda item: _mechanism_order(item[1]))),
        dict(cells),
        problems,
    )


def _changes(runs: Sequence[Run]) -> list[str]:
    """A line for each piece of code that runs had in several versions, which names the latest."""
    seen: dict[str, dict[str, None]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.saved, reverse=True):
        seen["mtica"][f"release={run.header.release}"] = None
        for digests in run.header.files.values():
            seen[", ".join(digests)][f"files={fingerprint(digests)}"] = None
    return [
        f"{name}: runs of {len(versions)} versions, which are never averaged together; "
        f"the last run has {next(iter(versions))}"
        for name, versions in seen.items()
        if len(versions) > 1
    ]


def _is_part(name: str) -> bool:
    return name.partition(".")[0] in ("auction", "mechanism", "bidders")


def _row_name(run: Run) -> str:
    bidders = run.header.names.bidders
    return (
        run.auction
        if bidders == "truthful" or run.header.family == "revenue"
        else f"{run.auction}, bidders={bidders}"
    )


def _labels(
    runs: Sequence[Run], part: Callable[[Run], tuple[str, Tree]], always: list[str]
) -> list[str]:
    """Each run's name, with the settings that the user changed or that tell namesakes apart."""
    shown = {}
    for name in {part(run)[0] for run in runs}:
        namesakes = [run for run in runs if part(run)[0] == name]
        trees = [part(run)[1] for run in namesakes]
        keys = set().union(*trees)
        changed = {key for run in namesakes for key in run.header.overridden if _is_part(key)}
        # A key that another release did not have at all tells nothing apart.
        apart = {key for key in keys if differing(*({key: t[key]} for t in trees if key in t))}
        for release in {run.header.release for run in namesakes}:
            apart.update(differing(*(part(r)[1] for r in namesakes if r.header.release == release)))
        shown[name] = sorted({*apart, *always, *(changed & keys)})
    return [_label(name, tree, shown[name]) for name, tree in map(part, runs)]


def _label(name: str, tree: Tree, shown: list[str]) -> str:
    if len(shown) > _MAX_SHOWN:
        name = f"{name}, config {fingerprint({key: tree[key] for key in shown if key in tree})}"
        shown = [key for key in shown if key == _RELEASE]
    short = {key: key.removeprefix("auction.").removeprefix("mechanism.") for key in shown}
    return ", ".join([name, *(f"{short[key]}={tree[key]}" for key in shown if key in tree)])


def _setting_order(run: Run) -> tuple[Any, ...]:
    """As in the paper: MRVM by items and then by name. Anything else follows."""
    size = published.mrvm_size(run.setting)
    return (
        size is None,
        size[0] if size else 0,
        run.auction,
        not run.truthful,
        _sortable(run.setting),
    )


def _mechanism_order(run: Run) -> tuple[Any, ...]:
    rank = (*_ORDER, run.mechanism).index(run.mechanism)
    return rank, run.mechanism, _sortable(run.method)


def _sortable(tree: Tree) -> list[tuple[str, float, str]]:
    return [
        (name, value if isinstance(value, int | float) else 0, str(value))
        for name, value in sorted(tree.items())
    ]
