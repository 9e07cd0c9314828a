"""The report command."""

import argparse
import base64
import io
import sys
from importlib import resources
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from mtica.errors import InputError, MticaError
from mtica.experiment.messages import fail
from mtica.experiment.report import figures, formats, tables
from mtica.experiment.report.runs import read_runs
from mtica.experiment.report.study import arrange
from mtica.files import write_atomically

_PROBLEMS_PRINTED = 20


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes DIR/report/ from the runs below DIR.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "--baseline",
        help="the mechanism to test the others against (default: the strongest baseline)",
    )
    arguments = parser.parse_args()
    try:
        page, problems = write_report(arguments.folder, arguments.baseline)
    except (MticaError, OSError) as error:
        fail(error)
    for problem in problems[:_PROBLEMS_PRINTED]:
        print(problem, file=sys.stderr)
    if unlisted := problems[_PROBLEMS_PRINTED:]:
        print(f"The page lists {len(unlisted)} more.", file=sys.stderr)
    print(f"Saved {page}")


def write_report(root: Path, baseline: str | None = None) -> tuple[Path, list[str]]:
    """Writes root/report. Returns the page, and a line for each missing or damaged run."""
    runs, problems = read_runs(root)
    spectrum = arrange([run for run in runs if run.header.family == "spectrum"])
    revenue = arrange([run for run in runs if run.header.family == "revenue"])
    if baseline and baseline not in spectrum.mechanisms:
        raise InputError(f"unknown baseline '{baseline}'; choose from {list(spectrum.mechanisms)}")
    studies = spectrum, revenue
    run_rows = [row for study in studies for row in tables.run_rows(study)]
    summary_rows = [row for study in studies for row in tables.summary_rows(study, baseline)]
    all_tables = [*tables.spectrum_tables(spectrum, baseline), *tables.revenue_tables(revenue)]
    plots = [*figures.spectrum_plots(spectrum), figures.revenue_plot(revenue)]

    # Empty content removes what an earlier report had and this one has not.
    files = {
        "runs.csv": formats.as_csv(run_rows).encode(),
        "summary.csv": formats.as_csv(summary_rows).encode(),
    }
    for table in all_tables:
        for suffix, convert in (("tex", formats.as_latex), ("md", formats.as_markdown)):
            files[f"tables/{table.name}.{suffix}"] = convert(table).encode() if table.rows else b""
    images = []
    for plot in plots:
        for suffix in ("png", "pdf"):
            files[f"figures/{plot.name}.{suffix}"] = (
                _draw(plot.figure, suffix) if plot.figure else b""
            )
        if plot.figure:
            images.append((plot, base64.b64encode(files[f"figures/{plot.name}.png"]).decode()))
    problems += spectrum.problems + revenue.problems
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        title=root.resolve().name,
        finished=len(run_rows),
        problems=problems,
        tables=[table for table in all_tables if table.rows],
        images=images,
        configs=[(label, run.setting) for s in studies for label, run in s.settings.items()]
        + [(label, run.method) for s in studies for label, run in s.mechanisms.items()],
    )
    files["index.html"] = page.encode()

    for name, content in files.items():
        if content:
            write_atomically(root / "report" / name, content)
        else:
            (root / "report" / name).unlink(missing_ok=True)
    return root / "report" / "index.html", problems


def _draw(figure: Figure, suffix: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=suffix, dpi=130)
    return image.getvalue()
