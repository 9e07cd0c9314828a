"""Reads CSV files as people save them, and writes ones that spreadsheets open."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mtica.errors import InputError
from mtica.live.limits import MAX_FILE_BYTES
from mtica.live.text import counted, key, tidy

# The first wins a tie, so that a file of one column may have bare commas in its names.
_SEPARATORS = "\t;,"
_HEADER_WITHIN_ROWS = 50


class Row(NamedTuple):
    """A row's number as a spreadsheet shows it, and its tidy cells; a missing column is empty."""

    number: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty, and the problems found in them so far."""

    path: Path
    separator: str
    ignored_columns: list[str]
    rows: list[Row] = field(default_factory=list)
    _problems: list[tuple[int, str]] = field(default_factory=list)

    def place(self, row: Row) -> str:
        return f"{self.path}, row {row.number}"

    @contextmanager
    def checking(self, row: Row) -> Iterator[None]:
        """Notes an InputError as a problem of the row and goes on, so that all are listed."""
        try:
            yield
        except InputError as error:
            self._problems.append((row.number, f"{self.place(row)}: {error}"))

    @property
    def problems(self) -> list[str]:
        return [message for _, message in sorted(self._problems)]


def refuse(problems: Sequence[str]) -> None:
    """Raises one error that lists the problems, if there are any."""
    if problems:
        summary = f"nothing was recorded, because of {counted(len(problems), 'problem')}:"
        raise InputError("\n  ".join([summary, *problems]))


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    max_rows: int,
    max_bytes: int = MAX_FILE_BYTES,
) -> Table:
    """Reads the named columns, from below the row that names the most of them."""
    text = _read_text(path, max_bytes)
    known = [*required, *optional]
    separator, header_number, header = _find_header(path, text, required, known)
    for name in known:
        if header.count(name) > 1:
            raise InputError(f"{path}, row {header_number}: two columns are named {name!r}")
    columns = {name: header.index(name) for name in known if name in header}
    table = Table(path, separator, [name for name in header if name and name not in known])
    for number, cells in _rows(path, text, separator):
        # Files that were joined repeat their header.
        if number <= header_number or (len(columns) > 1 and _is_header(cells, columns)):
            continue
        if len(table.rows) + len(table._problems) >= max_rows:
            raise InputError(f"{path} has more rows than the limit of {max_rows:,}")
        if len(header) == 1:
            # Such a header shows no separator, so those of empty cells are still here.
            cells[0] = cells[0].rstrip(_SEPARATORS + " ")
        padded = cells + [""] * (len(header) - len(cells))
        row = Row(
            number, {name: padded[columns[name]] if name in columns else "" for name in known}
        )
        with table.checking(row):
            if len(cells) > len(header) and any(cells[max(columns.values()) + 1 :]):
                raise InputError(
                    "there are more cells than the header has columns; "
                    f"put quotes around a number or name that holds {separator!r}"
                )
            if any(row.cells.values()):
                table.rows.append(row)
    return table


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([header, *rows])
    text = buffer.getvalue()
    # Excel garbles accents without a byte-order mark, and scripts prefer not to meet one.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the file is not UTF-8 text, but a workbook or in another "
            'encoding; save it as "CSV UTF-8"'
        ) from error


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # One bundle can be longer than the default limit.
    csv.field_size_limit(MAX_FILE_BYTES)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            # A table pasted from a message comes with its code fence.
            if "".join(cells).strip() and not cells[0].startswith("```"):
                yield number, [tidy(cell) for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark is not closed at the end of its cell"
        ) from error


def _find_header(
    path: Path, text: str, required: Sequence[str], known: Sequence[str]
) -> tuple[str, int, list[str]]:
    found = []
    for separator in _SEPARATORS:
        # With the wrong separator, good quotes look broken.
        with suppress(InputError):
            for number, cells in islice(_rows(path, text, separator), _HEADER_WITHIN_ROWS):
                names = [key(cell) for cell in cells]
                if set(required) <= set(names):
                    found.append((separator, number, names))
    if not found:
        cause = "has no header" if text.strip() else "is empty"
        raise InputError(f"{path} {cause}; it needs a row that names {' and '.join(required)}")
    return max(found, key=lambda header: len(set(known) & set(header[2])))


def _is_header(cells: list[str], columns: dict[str, int]) -> bool:
    return all(index < len(cells) and key(cells[index]) == name for name, index in columns.items())
