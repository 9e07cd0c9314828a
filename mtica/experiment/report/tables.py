"""The report's tables, before they are put into any format."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mtica.experiment.config import Tree
from mtica.experiment.report import published
from mtica.experiment.report.ratios import RATIOS, Ratio
from mtica.experiment.report.statistics import LEVEL, Interval, Sample, compare, spread
from mtica.experiment.report.study import Study
from mtica.experiment.results import PROVED_GAP

_INTERVALS = "± is half the 95% interval."
_TESTS = (
    f"The p-value is that of a one-tailed Wilcoxon signed-rank test. Bold: p < {LEVEL}, which "
    "takes at least 5 seeds. The p-values are not corrected for the number of tests."
)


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


def spectrum_tables(study: Study, baseline: str | None = None) -> list[Table]:
    """Without a `baseline`, each setting's strongest one is tested against."""
    certified = "Reported welfare over the bound that the answers alone prove."
    coverage = "The share of true values inside the final 90% intervals."
    return [
        _efficiency(study, baseline),
        _significance(study, baseline, "efficiency"),
        _grid(study, "certified_efficiency", "Certified efficiency", certified, "{:.3f}"),
        *(_estimates(study, figure) for figure in RATIOS),
        _significance(study, baseline, "revenue"),
        _grid(study, "mape", "MAPE", "Error after the last round, as a fraction.", "{:.3f}"),
        _grid(study, "coverage", "Interval coverage", coverage, "{:.3f}"),
        _fits(study),
        _grid(study, "welfare", "Welfare", "In the bidders' own units.", "{:.4g}"),
        _grid(study, "revenue", "Revenue", "Payments, in the bidders' own units.", "{:.3g}"),
        _grid(study, "run_seconds", "Run time", "Seconds, without compilation.", "{:.1f}"),
    ]


def revenue_tables(study: Study) -> list[Table]:
    return [_learnt_auctions(study), _gain_over_classical(study)]


def run_rows(study: Study) -> list[Tree]:
    """One row of numbers for each run."""
    return [
        {"setting": setting, "mechanism": mechanism, "seed": seed} | run.result.numbers()
        for setting, mechanism in _in_order(study)
        for seed, run in study.cells[setting, mechanism].items()
    ]


def summary_rows(study: Study, baseline: str | None = None) -> list[Tree]:
    """One row of numbers for each cell."""
    rows = []
    for setting, mechanism in _in_order(study):
        runs = study.cells[setting, mechanism]
        row: Tree = {"setting": setting, "mechanism": mechanism, "seeds": len(runs)}
        samples: dict[str, Sample] = defaultdict(dict)
        for seed, run in runs.items():
            for field, value in run.result.numbers().items():
                samples[field][seed] = value
        for field, values in samples.items():
            row[f"{field}_mean"], row[f"{field}_sd"] = spread(values)
        if study.settings[setting].header.family == "spectrum":
            row |= _comparisons(study, setting, mechanism, baseline)
        rows.append(row)
    return rows


def _comparisons(study: Study, setting: str, mechanism: str, baseline: str | None) -> Tree:
    row: Tree = {}
    for field in ("efficiency", "revenue"):
        rival = baseline or study.strongest_baseline(setting, field)
        if test := _test(study, setting, mechanism, rival, field):
            row[f"{field}_baseline"], row[f"{field}_gain"], row[f"{field}_p"] = rival, *test
    for figure in RATIOS:
        if interval := figure.estimate(study, setting, mechanism):
            row[figure.name], row[f"{figure.name}_margin"] = interval
    if paper := published.efficiencies(study.settings[setting].setting).get(mechanism):
        row["published_mean"], row["published_sd"] = paper.mean, paper.deviation
    return row


def _fits(study: Study) -> Table:
    rows = []
    for setting, mechanism in _in_order(study):
        if runs := [result.fits for result in study.results(setting, mechanism) if result.fits]:
            converged = (
                f"{sum(fits.converged for fits in runs)} of {sum(fits.count for fits in runs)}"
            )
            discarded = sum((Counter(fits.discarded) for fits in runs), Counter[str]())
            lost = ", ".join(f"{count:,} {name}" for name, count in discarded.items())
            rows.append([Cell(f"{mechanism} on {setting}"), Cell(converged), Cell(lost)])
    caption = "The fits after all rounds of all seeds. The others ran out of steps."
    return Table("fits", "Fits", caption, ["Auction", "Converged", "Discarded"], rows)


def _learnt_auctions(study: Study) -> Table:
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


def _gain_over_classical(study: Study) -> Table:
    rows = []
    for setting, mechanism in _in_order(study):
        revenues: dict[str, Sample] = defaultdict(dict)
        regrets: dict[str, Sample] = defaultdict(dict)
        for seed, run in study.cells[setting, mechanism].items():
            for name, audit in run.result.baselines.items():
                revenues[name][seed], regrets[name][seed] = audit.revenue, audit.regret
        if not revenues:
            continue
        rival = max(revenues, key=lambda name: spread(revenues[name])[0])
        texts = [f"{mechanism} on {setting}", rival, _text(revenues[rival], "{:.4f}")]
        texts += [_text(regrets[rival], "{:.1e}", with_deviation=False)]
        texts += [_text(study.values(setting, mechanism, "regret"), "{:.1e}", with_deviation=False)]
        test = compare(study.values(setting, mechanism, "revenue"), revenues[rival])
        rows.append([*map(Cell, texts), _test_cell(test, "{:+.4f}")])
    caption = (
        "Mean gain in revenue over the audited baseline that earns most, paired by seed. Leftover "
        f"regret buys revenue, so read the gain beside both regrets. {_TESTS}"
    )
    header = ["Auction", "Baseline", "Its revenue", "Its regret", "Our regret", "Gain"]
    return Table("learnt_significance", "Gain over the strongest baseline", caption, header, rows)


def _in_order(study: Study) -> list[tuple[str, str]]:
    return [(s, m) for s in study.settings for m in study.mechanisms if (s, m) in study.cells]


def _text(values: Sample, form: str, with_deviation: bool = True) -> str:
    if not values:
        return ""
    mean, deviation = spread(values)
    if deviation is None or not with_deviation:
        return form.format(mean)
    return f"{form.format(mean)} ± {form.format(deviation)}"


def _test(
    study: Study, setting: str, mechanism: str, baseline: str | None, field: str
) -> tuple[float, float] | None:
    if baseline is None or mechanism == baseline:
        return None
    return compare(*(study.values(setting, name, field) for name in (mechanism, baseline)))


def _test_cell(test: tuple[float, float] | None, form: str) -> Cell:
    return Cell(f"{form.format(test[0])} (p={test[1]:.3f})", test[1] < LEVEL) if test else Cell("")


def _estimates(study: Study, figure: Ratio) -> Table:
    """Settings by mechanisms, for a figure with an interval."""
    found = figure.estimates(study)
    mechanisms = [m for m in study.mechanisms if any(m in row for row in found.values())]

    def cell(interval: Interval | None) -> Cell:
        if interval is None:
            return Cell("")
        margin = "" if interval.margin is None else f" ± {interval.margin:.1%}"
        return Cell(figure.form.format(interval.estimate) + margin)

    rows = [[Cell(s), *(cell(row.get(m)) for m in mechanisms)] for s, row in found.items()]
    caption = f"{figure.caption} {_INTERVALS}"
    return Table(figure.name, figure.title, caption, ["Setting", *mechanisms], rows)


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


def _efficiency(study: Study, baseline: str | None) -> Table:
    settings, mechanisms = study.having("efficiency")
    means = {
        setting: {
            m: spread(v)[0] for m in mechanisms if (v := study.values(setting, m, "efficiency"))
        }
        for setting in settings
    }

    def mark(setting: str, mechanism: str, text: str) -> Cell:
        rival = baseline or study.strongest_baseline(setting, "efficiency")
        test = _test(study, setting, mechanism, rival, "efficiency")
        bounded = max(study.values(setting, mechanism, "optimum_gap").values()) > PROVED_GAP
        text = "≥ " * bounded + text + " †" * bool(test and test[1] < LEVEL)
        return Cell(text, bold=means[setting][mechanism] == max(means[setting].values()))

    caption = "Welfare over the optimum, or over a proved bound on it where marked ≥."
    table = _grid(study, "efficiency", "Efficiency", caption, "{:.3f}", mark)
    header, rows = table.header, table.rows
    caption = f"{table.caption} Bold: the highest of our means."
    if any("†" in cell.text for row in rows for cell in row):
        rival = baseline or "the setting's strongest baseline"
        caption += f" †: above {rival} with p < {LEVEL}."

    papers = [published.efficiencies(study.settings[setting].setting) for setting in settings]
    sizes = [published.mrvm_size(study.settings[setting].setting) for setting in settings]
    whole_paper = all(papers) and len(set(sizes)) == len(sizes) == len(published.TABLE)
    if whole_paper:
        columns = ([row[m] for row in means.values() if m in row] for m in mechanisms)
        texts = [f"{np.mean(c):.3f}" if len(c) == len(settings) else "" for c in columns]
        rows.append([Cell(f"Mean of the {len(settings)} settings"), Cell(""), *map(Cell, texts)])
    if any(papers):
        caption += f" Published figures, whose † is against mlca: {published.SOURCE}."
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


def _significance(study: Study, baseline: str | None, field: str) -> Table:
    settings, mechanisms = study.having(field)
    rivals = {setting: baseline or study.strongest_baseline(setting, field) for setting in settings}
    tests = {
        (setting, mechanism): test
        for setting in settings
        for mechanism in mechanisms
        if (test := _test(study, setting, mechanism, rivals[setting], field))
    }
    others = [m for m in mechanisms if any((setting, m) in tests for setting in settings)]
    form = "{:+.3f}" if field == "efficiency" else "{:+.3g}"
    rows = [
        [Cell(setting), Cell(str(rivals[setting]))]
        + [_test_cell(tests.get((setting, mechanism)), form) for mechanism in others]
        for setting in settings
        if any((setting, mechanism) in tests for mechanism in others)
    ]
    name = "significance" if field == "efficiency" else f"{field}_significance"
    title = f"Gain in {field} over {baseline or 'the strongest baseline'}"
    caption = f"Mean gain, paired by seed. {_TESTS}"
    return Table(name, title, caption, ["Setting", "Baseline", *others], rows)
