"""Turns a text file or a workbook into rows of tidy cells."""

import csv
import io
import warnings
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import charset_normalizer

from mtica.errors import InputError
from mtica.formats.text import tidy

# The first wins a tie, so that a file of one column may have bare commas in its names.
SEPARATORS = "\t;,"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# A workbook's XML is so many times longer than the same table as text, at most.
_XML_PER_TEXT = 20

Rows = Iterator[tuple[int, list[str]]]


class Number(str):
    """A workbook's numeric cell in plain digits, whose point is a decimal point in any locale."""


class Grid(NamedTuple):
    """One sheet of a workbook, or a text file as one separator splits it.

    Attributes:
        rows: Gives the rows that are not empty, with their numbers as a spreadsheet shows them.
    """

    sheet: str
    separator: str
    rows: Callable[[], Rows]


def read_grids(path: Path, max_bytes: int) -> list[Grid]:
    """The visible sheets of a workbook, or a text file under each separator."""
    data = read_bytes(path, max_bytes)
    if data.startswith(_ZIP):
        return _sheets(path, data, max_bytes)
    text = decode(path, data)
    return [Grid("", separator, partial(_lines, path, text, separator)) for separator in SEPARATORS]


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB")
    return data


def decode(path: Path, data: bytes) -> str:
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"{path} is an .xls workbook or has a password; save it as a plain .xlsx")
    # Names and codes are no prose, so how odd they look decides nothing: `best` garbles "€900".
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=100)
    if not matches:
        raise InputError(f'{path} is not text or a workbook; save it as "CSV UTF-8" or .xlsx')
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))


def _lines(path: Path, text: str, separator: str) -> Rows:
    # One bundle can be longer than the default limit.
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            # A table pasted from a message comes with its code fence.
            if "".join(cells).strip() and not cells[0].startswith("```"):
                yield number, [cell if cell.isdigit() else tidy(cell) for cell in cells]
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: a quotation mark is not closed at the end of its cell"
        ) from error


def _sheets(path: Path, data: bytes, max_bytes: int) -> list[Grid]:
    # Unlike faster readers, it keeps #REF! apart from an empty cell. It is slow to import.
    import openpyxl

    try:
        unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
        if unpacked > (most := _XML_PER_TEXT * max_bytes):
            raise InputError(f"{path} unpacks to more than the limit of {most // 10**6:,} MB")
        # It warns of every feature that it would lose on saving.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {s.title: list(_cells(s)) for s in book if s.sheet_state == "visible"}
    except InputError:
        raise
    except Exception as error:  # The zip, XML and workbook layers each have errors of their own.
        raise InputError(
            f"{path} is damaged or is no .xlsx workbook; save it again as .xlsx or CSV"
        ) from error
    return [Grid(title, "", rows.__iter__) for title, rows in sheets.items()]


def _cells(sheet: Any) -> Rows:
    # Some programs state a size that is too small, which would cut rows off.
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        if any(cells := [_cell(value) for value in values]):
            yield number, cells


def _cell(value: object) -> str:
    if value is None:
        return ""
    if type(value) is int:
        return Number(value)
    if type(value) is float:
        # A spreadsheet shows 15 digits. Any more are a formula's noise, unless they are cents.
        digits = repr(value) if value == round(value, 2) else f"{value:.15g}"
        return Number(f"{Decimal(digits).normalize():f}")
    return tidy(str(value))
