"""The report's figures."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import FillBetweenPolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from mtica.experiment.config import Tree
from mtica.experiment.identity import fingerprint
from mtica.experiment.report import published
from mtica.experiment.report.ratios import RATIOS, REVENUE_OF_OPTIMUM, Ratio
from mtica.experiment.report.statistics import Interval, mean_interval, spread
from mtica.experiment.report.study import Study

# These keep their colours from one report to the next.
MECHANISMS = (
    *("random_queries", "random_partitions", "mlca", "mt_mlca_f", "mt_mlca_r", "mtica"),
    *("mtica_prior", "regretnet_paper", "regretnet", "mtica_bids", "truthful"),
)
# Okabe and Ito's colours, which colour-blind readers can tell apart, with greys for the baselines.
_COLOURS = (
    *("#bbbbbb", "#777777", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"),
    *("#56b4e9", "#000000", "#882255", "#999933"),
)
_MARKERS = "<Xos^DPvo>hdp"
_COLUMNS = 4


@dataclass(frozen=True)
class Plot:
    """`figure` is None if no run has the numbers."""

    name: str
    title: str
    caption: str
    figure: Figure | None


def spectrum_plots(study: Study) -> list[Plot]:
    bars = "Means over the seeds; bars are one standard deviation."
    bands = "Bands are 95% intervals of the mean."
    seconds = _means(study, "run_seconds")
    return [
        Plot(
            "efficiency",
            "Efficiency",
            bars,
            _dots(study, _means(study, "efficiency"), "Efficiency"),
        ),
        Plot(
            "efficiency_by_bidders",
            "Efficiency against bidders",
            f"The paper's Figure 1: MRVM with local, regional and national bidders 3:4:3. {bars}",
            _by_bidders(study),
        ),
        Plot(
            "efficiency_by_queries",
            "Efficiency against queries",
            f"Mean efficiency had the auction stopped after each round. {bands}",
            _by_round(study, "efficiency", "Efficiency"),
        ),
        Plot(
            "efficiency_by_budget",
            "Efficiency against the query budget",
            f"Each point is a whole auction with that budget. {bars}",
            _by_budget(study),
        ),
        Plot(
            "efficiency_and_revenue",
            "Efficiency and revenue against queries",
            "Each point is a whole auction with that budget. Revenue is a share of the optimal "
            "welfare. Bars are 95% intervals.",
            _with_revenue(study),
        ),
        Plot(
            "mape_by_queries",
            "MAPE against queries",
            "The paper's Figure 2: mean error of the networks, as a fraction. Its round k uses "
            f"networks fitted to k queries. {bands}",
            _by_round(study, "mape", "MAPE", log=True),
        ),
        *(_ratio_plot(study, ratio) for ratio in RATIOS),
        Plot(
            "seconds",
            "Run time",
            f"Without compilation. {bars}",
            _dots(study, seconds, "Seconds", log=True),
        ),
    ]


def revenue_plot(study: Study) -> Plot:
    title = "Revenue against regret"
    caption = (
        "One point for each run. Leftover regret buys revenue, so a point can lie above the "
        "optimum of truthful auctions."
    )
    if not study.settings:
        return Plot("revenue_by_regret", title, caption, None)
    figure, panels = _panels(list(study.settings), "Regret per bidder", "Revenue", shared=False)
    for setting, axes in zip(study.settings, panels, strict=True):
        regrets = []
        for mechanism in study.mechanisms:
            results = study.results(setting, mechanism)
            regrets += [result.regret for result in results]
            points = [r.regret for r in results], [r.revenue for r in results]
            axes.plot(*points, linestyle="none", clip_on=False, **_style(study, mechanism))
            for optimum in set(study.values(setting, mechanism, "optimal_revenue").values()):
                axes.axhline(optimum, color="black", linestyle="--", linewidth=0.8)
        # Logarithmic, but with a place for a regret of exactly 0.
        decades = np.log10([regret for regret in regrets if regret > 0] or [1e-6])
        axes.set_xscale("symlog", linthresh=10 ** np.floor(decades.min()), linscale=0.5)
        axes.set_xlim(0, 10 ** (np.floor(decades.max()) + 1))
        axes.locator_params(axis="x", numticks=5)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.margins(y=0.15)
    _legend(
        figure,
        study,
        list(study.mechanisms),
        "optimum" if study.having("optimal_revenue")[0] else None,
    )
    return Plot("revenue_by_regret", title, caption, figure)


def _ratio_plot(study: Study, ratio: Ratio) -> Plot:
    figure = _dots(study, ratio.estimates(study), ratio.title)
    if figure:
        figure.axes[0].xaxis.set_major_formatter(PercentFormatter(1))
        figure.axes[0].axvline(ratio.reference, color="black", linestyle="--", linewidth=0.8)
    return Plot(ratio.figure, ratio.title, f"{ratio.caption} Bars are 95% intervals.", figure)


def _means(study: Study, field: str) -> dict[str, dict[str, tuple[float, float | None]]]:
    settings, mechanisms = study.having(field)
    return {
        setting: {
            m: spread(values) for m in mechanisms if (values := study.values(setting, m, field))
        }
        for setting in settings
    }


def _dots(
    study: Study,
    points: Mapping[str, Mapping[str, tuple[float, float | None]]],
    label: str,
    *,
    log: bool = False,
) -> Figure | None:
    """One line for each setting, with a dot and its bar for each mechanism."""
    settings = list(points)
    mechanisms = [m for m in study.mechanisms if any(m in row for row in points.values())]
    if not settings:
        return None
    height = 1.4 + len(settings) * max(0.3, 0.065 * len(mechanisms))
    figure = Figure(figsize=(9, height), layout="constrained")
    axes = figure.subplots()
    for row, setting in enumerate(settings):
        for place, mechanism in enumerate(mechanisms):
            if mechanism in points[setting]:
                mean, deviation = points[setting][mechanism]
                y = row + 0.8 * ((place + 0.5) / len(mechanisms) - 0.5)
                # On a logarithmic axis a bar cannot reach 0.
                bar = deviation and [
                    [min(deviation, 0.9 * mean) if log else deviation],
                    [deviation],
                ]
                axes.errorbar(mean, y, xerr=bar, elinewidth=0.8, **_style(study, mechanism))
        if row % 2:
            axes.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=0)
    axes.set_yticks(range(len(settings)), [_plain(setting, 45) for setting in settings])
    axes.set(xlabel=label, ylim=(len(settings) - 0.5, -0.5))
    if log:
        axes.set_xscale("log")
        _label_log_axis(axes.xaxis)
    _tidy(axes)
    axes.grid(False, axis="y")
    _legend(figure, study, mechanisms)
    return figure


def _by_round(study: Study, field: str, label: str, *, log: bool = False) -> Figure | None:
    curves: dict[str, dict[str, dict[int, Interval]]] = defaultdict(dict)
    for setting in study.settings:
        for mechanism in study.mechanisms:
            if curve := _curve(study.results(setting, mechanism), field):
                curves[setting][mechanism] = curve
    if not curves:
        return None
    figure, panels = _panels(list(curves), "Queries per bidder", label, shared=not log)
    for setting, axes in zip(curves, panels, strict=True):
        for mechanism, curve in curves[setting].items():
            style = _style(study, mechanism)
            means, margins = np.array(list(curve.values()), float).T
            axes.plot(list(curve), means, markevery=math.ceil(len(curve) / 12), **style)
            # Few seeds give wide bands, which are cut off so that the means keep the panel.
            band = FillBetweenPolyCollection(
                "x", np.array([*curve]), means - margins, means + margins, facecolor=style["color"]
            )
            band.set_alpha(0.18)
            axes.add_collection(band, autolim=False)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.margins(y=0.12)
        if log:
            axes.set_yscale("log")
            _label_log_axis(axes.yaxis)
    _legend(figure, study, [m for m in study.mechanisms if any(m in c for c in curves.values())])
    return figure


def _curve(results: list[Any], field: str) -> dict[int, Interval]:
    """A field's mean by queries spent. Rounds differ in cost, so each run gives its latest."""
    measured = [
        {
            played.queries: value
            for played in run.rounds
            if (value := getattr(played, field)) is not None
        }
        for run in results
    ]
    measured = [run for run in measured if run]
    latest: dict[int, float] = {}
    curve = {}
    for queries in sorted(set().union(*measured)):
        latest |= {index: run[queries] for index, run in enumerate(measured) if queries in run}
        if len(latest) == len(measured):
            curve[queries] = mean_interval(latest)
    return curve


def _by_bidders(study: Study) -> Figure | None:
    def bidders(setting: Tree) -> int | None:
        _, local, regional, national = published.mrvm_size(setting) or (0, 0, 0, 0)
        mixed = local and local == national and 3 * regional == 4 * local
        return local + regional + national if mixed else None

    return _series(study, bidders, published.SIZE[1:], "Bidders", name="MRVM")


def _by_budget(study: Study) -> Figure | None:
    return _series(study, lambda setting: setting["queries.max"], ["queries.max"], "queries.max")


def _with_revenue(study: Study) -> Figure | None:
    """Pairs of panels, one pair for each setting that was run at several budgets."""
    revenues = REVENUE_OF_OPTIMUM.estimates(study)
    lines = _lines(study, list(revenues), lambda tree: tree["queries.max"], ["queries.max"])
    if not lines:
        return None
    efficiencies = {
        setting: {m: mean_interval(study.values(setting, m, "efficiency")) for m in row}
        for setting, row in revenues.items()
    }
    measures = {"efficiency": efficiencies, "revenue": revenues}
    titles = [f"{_title(line, ['queries.max'])}: {name}" for line in lines for name in measures]
    figure, panels = _panels(titles, "Queries per bidder", "Share of the optimum", shared=False)
    for (line, measure), axes in zip(product(lines, measures.values()), panels, strict=True):
        for mechanism in study.mechanisms:
            points = [
                (x, *measure[s][mechanism]) for x, s in line.items() if mechanism in measure[s]
            ]
            if points:
                axes.errorbar(
                    *np.array(points, float).T, elinewidth=0.8, **_style(study, mechanism)
                )
        axes.set_xscale("log")
        axes.set_xticks(list(line), map(str, line))
        axes.minorticks_off()
        # Few seeds give intervals that reach past what a share can be.
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.02), min(high, 1 + 0.04 * (1 - low)))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, study, [m for m in study.mechanisms if any(m in r for r in revenues.values())])
    return figure


def _lines(
    study: Study, settings: list[str], position: Callable[[Tree], int | None], varied: Sequence[str]
) -> list[dict[int, str]]:
    """Groups of settings that differ only in the `varied` keys, each by its position."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for setting in settings:
        tree = study.settings[setting].setting
        if (x := position(tree)) is not None:
            groups[fingerprint({key: tree[key] for key in tree.keys() - varied})][x] = setting
    return [dict(sorted(line.items())) for line in groups.values() if len(line) > 1]


def _title(line: dict[int, str], varied: Sequence[str], name: str | None = None) -> str:
    on_axis = tuple(f"{key.removeprefix('auction.')}=" for key in varied)
    auction, *changes = line[min(line)].split(", ")
    return ", ".join([name or auction, *(c for c in changes if not c.startswith(on_axis))])


def _series(
    study: Study,
    position: Callable[[Tree], int | None],
    varied: Sequence[str],
    label: str,
    name: str | None = None,
) -> Figure | None:
    """Efficiency along the `varied` keys, in one panel for each choice of all the others."""
    settings, mechanisms = study.having("efficiency")
    if not (lines := _lines(study, settings, position, varied)):
        return None
    titles = [_title(line, varied, name) for line in lines]
    figure, panels = _panels(titles, label, "Efficiency", shared=True)
    dashed = None
    for line, axes in zip(lines, panels, strict=True):
        papers = {x: published.efficiencies(study.settings[s].setting) for x, s in line.items()}
        for mechanism in mechanisms:
            style = _style(study, mechanism)
            samples = {x: study.values(s, mechanism, "efficiency") for x, s in line.items()}
            points = [(x, *spread(values)) for x, values in samples.items() if values]
            if points:
                xs, means, deviations = np.array(points, float).T
                axes.errorbar(xs, means, deviations, elinewidth=0.8, **style)
            if all(mechanism in paper for paper in papers.values()):
                theirs = [paper[mechanism].mean for paper in papers.values()]
                axes.plot(list(papers), theirs, "--", color=style["color"], linewidth=1)
                dashed = "published"
        axes.set_xticks(list(line))
    _legend(figure, study, mechanisms, dashed)
    return figure


def _panels(titles: list[str], x: str, y: str, *, shared: bool) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), _COLUMNS)
    rows = math.ceil(len(titles) / columns)
    size = (max(7, 2.9 * columns), 0.8 + rows * (3.4 if columns <= 2 else 2.3))
    figure = Figure(figsize=size, layout="constrained")
    panels: list[Axes] = []
    for index, title in enumerate(titles):
        first = panels[0] if shared and panels else None
        axes = figure.add_subplot(rows, columns, index + 1, sharey=first)
        axes.set_title(_plain(title, 32), fontsize=10)
        axes.set_xlabel(x if index + columns >= len(titles) else "")
        axes.set_ylabel("" if index % columns else y)
        _tidy(axes)
        panels.append(axes)
    return figure, panels


def _style(study: Study, mechanism: str) -> dict[str, Any]:
    others = [label for label in study.mechanisms if label not in MECHANISMS]
    taken = [index for index, label in enumerate(MECHANISMS) if label in study.mechanisms]
    # A user's own mechanisms take the free colours, greys last.
    free = [
        index for index in range(2, 2 + len(study.mechanisms) + len(taken)) if index not in taken
    ]
    index = free[others.index(mechanism)] if mechanism in others else MECHANISMS.index(mechanism)
    colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4.5, "linewidth": 1.3}


def _legend(figure: Figure, study: Study, mechanisms: list[str], dashed: str | None = None) -> None:
    handles = [Line2D([], [], **_style(study, mechanism)) for mechanism in mechanisms]
    labels = [_plain(mechanism, 60) for mechanism in mechanisms]
    if dashed:
        handles.append(Line2D([], [], color="black", linestyle="--", linewidth=1))
        labels.append(dashed)
    widest = 0.6 + 0.08 * min(60, max(map(len, labels)))
    columns = max(1, int(figure.get_figwidth() / widest))
    figure.set_figheight(figure.get_figheight() + 0.22 * (math.ceil(len(labels) / columns) - 1))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)


def _label_log_axis(axis: Any) -> None:
    low, high = axis.get_view_interval()
    steps = (1,) if high > 100 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps) if high > 5 * low else MaxNLocator(4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.9")
    axes.set_axisbelow(True)


def _plain(text: str, width: int) -> str:
    """Wraps a user's label, and keeps Matplotlib from reading it as mathematics."""
    return textwrap.fill(text, width).replace("$", r"\$")
