"""Reads tables as people save them, and writes ones that spreadsheets open."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mtica.errors import InputError
from mtica.formats.grids import SEPARATORS, Grid, read_grids
from mtica.formats.text import counted, key, listed, quoted

MAX_FILE_BYTES = 16_000_000
_HEADER_WITHIN_ROWS = 50
_PROBLEMS_SHOWN = 50
# Another name stands for a column only in a header that lacks the column itself.
_OTHER_NAMES = {
    "value": ("bid", "amount"),
    "bundle": ("package",),
    "reserve": ("reserve price",),
    "min": ("minimum",),
    "max": ("maximum",),
}


class Row(NamedTuple):
    """A row of a table.

    Attributes:
        number: As a spreadsheet shows it.
        cells: The tidy text in each column that was asked for; a missing column is empty.
        others: With `matrix`, the heading and text of each other cell that is not empty or 0.
    """

    number: int
    cells: dict[str, str]
    others: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty, and the problems found in them so far.

    Attributes:
        columns: Those that were asked for and are there.
        other_columns: The other headings, as written.
    """

    path: Path
    columns: list[str]
    other_columns: list[str]
    rows: list[Row] = field(default_factory=list)
    _problems: list[tuple[int, str]] = field(default_factory=list)

    def place(self, row: Row) -> str:
        return f"{self.path}, row {row.number}"

    def reject(self, row: Row, problem: object) -> None:
        self._problems.append((row.number, f"{self.place(row)}: {problem}"))

    @contextmanager
    def checking(self, row: Row) -> Iterator[None]:
        """Notes an InputError as a problem of the row and goes on, so that all are listed."""
        try:
            yield
        except InputError as error:
            self.reject(row, error)

    @property
    def problems(self) -> list[str]:
        return [message for _, message in sorted(self._problems)]


class _Header(NamedTuple):
    grid: Grid
    number: int
    cells: list[str]
    columns: dict[str, int]


def refuse(problems: Sequence[str], consequence: str = "nothing was recorded") -> None:
    """Raises one error that lists the problems, if there are any."""
    if problems:
        lines = [f"{consequence}, because of {counted(len(problems), 'problem')}:"]
        lines += problems[:_PROBLEMS_SHOWN]
        if len(problems) > _PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - _PROBLEMS_SHOWN:,} more")
        raise InputError("\n  ".join(lines))


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    max_rows: int,
    max_bytes: int = MAX_FILE_BYTES,
    matrix: bool = False,
) -> Table:
    """Reads the named columns of a text file or workbook, below the row that names most of them."""
    known = [*required, *optional]
    grid, start, header, columns = _find_header(path, read_grids(path, max_bytes), required, known)
    for name, index in columns.items():
        if list(map(key, header)).count(key(header[index])) > 1:
            raise InputError(f"{path}, row {start}: two columns are named {name!r}")
    others = [(i, name) for i, name in enumerate(header) if name and i not in columns.values()]
    table = Table(path, list(columns), [name for _, name in others])
    missing, last = dict.fromkeys(known, ""), max(columns.values())
    for number, cells in grid.rows():
        # Files that were joined repeat their header.
        if number <= start or (len(columns) > 1 and _repeats(cells, header, columns)):
            continue
        if len(table.rows) + len(table._problems) >= max_rows:
            raise InputError(f"{path} has more rows than the limit of {max_rows:,}")
        if grid.separator and len(header) == 1:
            # Such a header shows no separator, so those of empty cells are still here.
            cells[0] = cells[0].rstrip(SEPARATORS + " ")
        cells += [""] * (len(header) - len(cells))
        row = Row(
            number,
            missing | {name: cells[index] for name, index in columns.items()},
            [(name, cells[i]) for i, name in others if cells[i] not in ("", "0")] if matrix else (),
        )
        if grid.separator and len(cells) > len(header) and any(cells[last + 1 :]):
            table.reject(
                row,
                "there are more cells than the header has columns; "
                f"put quotes around a number or name that holds {grid.separator!r}",
            )
        elif row.others or any(row.cells.values()):
            table.rows.append(row)
    return table


def stands_for_column(heading: str, columns: Sequence[str]) -> bool:
    """Whether `read_table` could take the heading for one of these columns."""
    return bool(_columns([heading], columns))


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([header, *rows])
    text = buffer.getvalue()
    # Excel garbles accents without a byte-order mark, and scripts prefer not to meet one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _find_header(
    path: Path, grids: Sequence[Grid], required: Sequence[str], known: Sequence[str]
) -> _Header:
    rows = [
        _Header(grid, number, cells, _columns(cells, known))
        for grid in grids
        for number, cells in _first_rows(grid)
    ]
    if not rows:
        # Reads on, for the error of a first row that no separator can split.
        for grid in grids:
            next(grid.rows(), None)
        raise InputError(f"{path} is empty; it needs a row that names {listed(required)}")
    complete = [row for row in rows if set(required) <= set(row.columns)]
    if not complete:
        best = max(rows, key=lambda row: (len(row.columns), -row.number, len(row.cells)))
        absent = listed((repr(name) for name in required if name not in best.columns), "or")
        raise InputError(
            f"{path} has no column named {absent}; "
            f"row {best.number} reads {quoted(', '.join(filter(None, best.cells)))}"
        )
    if len(sheets := dict.fromkeys(row.grid.sheet for row in complete)) > 1:
        raise InputError(
            f"{path}: the sheets {listed(map(quoted, sheets))} each name {listed(required)}; "
            "keep one of them, or save each as a file of its own"
        )
    return max(complete, key=lambda row: (len(row.columns), _is_wide(row)))


def _is_wide(header: _Header) -> bool:
    """A title such as "Bid" stands alone in its row, and a header with more columns does not."""
    return sum(map(bool, header.cells)) > 1


def _first_rows(grid: Grid) -> Iterator[tuple[int, list[str]]]:
    try:
        yield from islice(grid.rows(), _HEADER_WITHIN_ROWS)
    except InputError:
        # With the wrong separator, good quotes look broken.
        return


def _columns(cells: list[str], known: Sequence[str]) -> dict[str, int]:
    names = [key(cell) for cell in cells]
    columns = {}
    for column in known:
        found = [name for name in (column, *_OTHER_NAMES.get(column, ())) if name in names]
        if found:
            columns[column] = names.index(found[0])
    return columns


def _repeats(cells: list[str], header: list[str], columns: dict[str, int]) -> bool:
    return all(i < len(cells) and key(cells[i]) == key(header[i]) for i in columns.values())
