"""Tables as CSV, LaTeX and Markdown. Whatever a user named stays plain text in each."""

import csv
import io
import re

from mtica.experiment.config import Tree
from mtica.experiment.report.tables import Table

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "†": r"$^\dagger$", "≥": r"$\geq$", "\n": " "}
)


def as_csv(rows: list[Tree]) -> str:
    """Leaves out the columns that are empty throughout."""
    known = [{name: _field(v) for name, v in row.items() if v is not None} for row in rows]
    text = io.StringIO()
    columns = list(dict.fromkeys(name for row in known for name in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(known)
    return text.getvalue()


def _field(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A spreadsheet would run this as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_latex(table: Table) -> str:
    """A float that needs the booktabs and graphicx packages."""

    def line(texts: list[str]) -> str:
        return " & ".join(texts) + r" \\"

    def escape(text: str, bold: bool = False) -> str:
        return rf"\textbf{{{text.translate(_LATEX)}}}" if bold else text.translate(_LATEX)

    lines = [
        r"% Needs \usepackage{booktabs, graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape(table.title)}. {escape(table.caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
        line([escape(title) for title in table.header]),
        r"\midrule",
        *(line([escape(cell.text, cell.bold) for cell in row]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def escape(text: str, bold: bool = False) -> str:
        # An underscore inside a word and a "<" before a space are no markup.
        text = re.sub(r"[\\`*\[\]|&$~]|<(?! )|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
        return f"**{text}**" if bold else text

    lines = [
        line([escape(title) for title in table.header]),
        line(["---"] * len(table.header)),
        *(line([escape(cell.text, cell.bold) for cell in row]) for row in table.rows),
        "",
        escape(f"{table.title}. {table.caption}"),
    ]
    return "\n".join(lines) + "\n"
