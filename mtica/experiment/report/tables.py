"""The report's tables, before they are put into any format."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtica.experiment.config import PROVED_GAP, Tree
from mtica.experiment.report import published
from mtica.experiment.report.study import Study, compare, spread

_LEVEL = 0.05


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False


@dataclass(frozen=True)
class Table:
    """`rows` is empty if no run has the figures. The first column holds the rows' labels."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]


def spectrum_tables(study: Study, baseline: str) -> list[Table]:
    return [
        _efficiency(study, baseline),
        _significance(study, baseline),
        _grid(study, "mape", "MAPE", "Error after the last round, as a fraction.", "{:.3f}"),
        _grid(study, "welfare", "Welfare", "In the bidders' own units.", "{:.4g}"),
        _grid(study, "revenue", "Revenue", "VCG payments, in the bidders' own units.", "{:.3g}"),
        _grid(study, "seconds", "Run time", "Seconds, with any cache that was filled.", "{:.1f}"),
    ]


def revenue_table(study: Study) -> Table:
    columns = {
        "revenue": ("Revenue", "{:.4f}"),
        "optimal_revenue": ("Optimum", "{:.4f}"),
        "regret": ("Regret", "{:.1e}"),
        "ir_violation": ("IR violation", "{:.1e}"),
        "budget_violation": ("Budget violation", "{:.1e}"),
        "seconds": ("Seconds", "{:.0f}"),
    }
    rows = [
        [Cell(f"{mechanism} on {setting}"), Cell(str(len(study.cells[setting, mechanism])))]
        + [
            Cell(_text(study.values(setting, mechanism, field), form, field != "optimal_revenue"))
            for field, (_, form) in columns.items()
        ]
        for setting, mechanism in _in_order(study)
    ]
    caption = (
        "Audited means ± standard deviation over the seeds. Regret and violations are per bidder."
    )
    header = ["Auction", "Seeds", *(title for title, _ in columns.values())]
    return Table("learnt_auctions", "Learnt auctions", caption, header, rows)


def run_rows(study: Study) -> list[Tree]:
    """One row of numbers for each run."""
    return [
        {"setting": setting, "mechanism": mechanism, "seed": seed}
        | run.result.model_dump(exclude={"rounds"})
        for setting, mechanism in _in_order(study)
        for seed, run in study.cells[setting, mechanism].items()
    ]


def summary_rows(study: Study, baseline: str) -> list[Tree]:
    """One row of numbers for each cell."""
    rows = []
    for setting, mechanism in _in_order(study):
        results = study.results(setting, mechanism)
        row: Tree = {"setting": setting, "mechanism": mechanism, "seeds": len(results)}
        for field in results[0].model_dump(exclude={"rounds"}):
            if values := study.values(setting, mechanism, field):
                row[f"{field}_mean"], row[f"{field}_sd"] = spread(values)
        if "efficiency_mean" in row and (test := _test(study, setting, mechanism, baseline)):
            row["efficiency_gain"], row["efficiency_p"] = test
        if paper := published.efficiencies(study.settings[setting].setting).get(mechanism):
            row["published_mean"], row["published_sd"] = paper.mean, paper.deviation
        rows.append(row)
    return rows


def _in_order(study: Study) -> list[tuple[str, str]]:
    return [(s, m) for s in study.settings for m in study.mechanisms if (s, m) in study.cells]


def _text(values: dict[int, float], form: str, with_deviation: bool = True) -> str:
    if not values:
        return ""
    mean, deviation = spread(values)
    if deviation is None or not with_deviation:
        return form.format(mean)
    return f"{form.format(mean)} ± {form.format(deviation)}"


def _test(study: Study, setting: str, mechanism: str, baseline: str) -> tuple[float, float] | None:
    if mechanism == baseline:
        return None
    return compare(*(study.values(setting, name, "efficiency") for name in (mechanism, baseline)))


def _grid(
    study: Study,
    field: str,
    title: str,
    caption: str,
    form: str,
    mark: Callable[[str, str, str], Cell] = lambda setting, mechanism, text: Cell(text),
) -> Table:
    """Settings by mechanisms. `mark` decorates the text of a cell that has values."""
    settings, mechanisms = study.having(field)
    rows = []
    for setting in settings:
        samples = {mechanism: study.values(setting, mechanism, field) for mechanism in mechanisms}
        seeds = len(set().union(*samples.values()))
        row = [Cell(setting), Cell(str(seeds))]
        for mechanism, values in samples.items():
            text = _text(values, form) + (f" (n={len(values)})" if len(values) < seeds else "")
            row.append(mark(setting, mechanism, text) if values else Cell(""))
        rows.append(row)
    caption = f"{caption} Mean ± standard deviation over the seeds."
    return Table(field, title, caption, ["Setting", "Seeds", *mechanisms], rows)


def _efficiency(study: Study, baseline: str) -> Table:
    settings, mechanisms = study.having("efficiency")
    means = {
        setting: {
            m: spread(v)[0] for m in mechanisms if (v := study.values(setting, m, "efficiency"))
        }
        for setting in settings
    }

    def mark(setting: str, mechanism: str, text: str) -> Cell:
        test = _test(study, setting, mechanism, baseline)
        bounded = max(study.values(setting, mechanism, "optimum_gap").values()) > PROVED_GAP
        text = "≥ " * bounded + text + " †" * bool(test and test[1] < _LEVEL)
        return Cell(text, bold=means[setting][mechanism] == max(means[setting].values()))

    caption = "Welfare over the optimum, or over a proved bound on it where marked ≥."
    table = _grid(study, "efficiency", "Efficiency", caption, "{:.3f}", mark)
    header, rows = table.header, table.rows
    caption = f"{table.caption} Bold: the highest of our means."
    if baseline in mechanisms:
        caption += f" †: above {baseline} with p < {_LEVEL}."

    papers = [published.efficiencies(study.settings[setting].setting) for setting in settings]
    sizes = [published.mrvm_size(study.settings[setting].setting) for setting in settings]
    whole_paper = all(papers) and len(set(sizes)) == len(sizes) == len(published.TABLE)
    if whole_paper:
        columns = ([row[m] for row in means.values() if m in row] for m in mechanisms)
        texts = [f"{np.mean(c):.3f}" if len(c) == len(settings) else "" for c in columns]
        rows.append([Cell(f"Mean of the {len(settings)} settings"), Cell(""), *map(Cell, texts)])
    if any(papers):
        caption += f" Published figures: {published.SOURCE}."
        for name in published.MECHANISMS:
            header.append(f"{name} (published)")
            texts = [_published_text(paper[name]) if paper else "" for paper in papers]
            if whole_paper:
                texts.append(f"{np.mean([paper[name].mean for paper in papers]):.3f}")
            for row, text in zip(rows, texts, strict=True):
                row.append(Cell(text))
    return Table(table.name, table.title, caption, header, rows)


def _published_text(paper: published.Published) -> str:
    return f"{paper.mean:.3f} ± {paper.deviation:.3f}" + " †" * paper.significant


def _significance(study: Study, baseline: str) -> Table:
    settings, mechanisms = study.having("efficiency")
    others = [mechanism for mechanism in mechanisms if mechanism != baseline]
    rows = []
    for setting in settings:
        tests = [_test(study, setting, mechanism, baseline) for mechanism in others]
        if any(tests):
            cells = [
                Cell(f"{test[0]:+.3f} (p={test[1]:.3f})", test[1] < _LEVEL) if test else Cell("")
                for test in tests
            ]
            rows.append([Cell(setting), *cells])
    caption = (
        "Mean gain in efficiency, paired by seed, with the p-value of a one-tailed Wilcoxon "
        f"signed-rank test. Bold: p < {_LEVEL}, which takes at least 5 seeds. The p-values are not "
        "corrected for the number of tests."
    )
    return Table("significance", f"Gain over {baseline}", caption, ["Setting", *others], rows)
