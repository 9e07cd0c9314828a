"""Revenue settings from a user's table of observed values, or from their sampler."""

from collections import Counter
from itertools import islice, pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

import regretnet
from mtica.errors import InputError
from mtica.formats.amounts import Currency, amount_reader
from mtica.formats.grids import Grid, read_grids
from mtica.formats.table import MAX_FILE_BYTES, Table, read_table, refuse
from mtica.formats.text import counted, key, listed, quoted
from regretnet.problem.observed import MAX_ROWS
from regretnet.problem.setting import MAX_ITEMS

_NOT_ITEMS = ("auction", "bidder", "budget", "id")
_HEADER_WITHIN_ROWS = 50


def observed(
    path: str, items: list[str] | None = None, bidders: int | None = None, **options: Any
) -> regretnet.Setting:
    """The setting of a table with one bidder's values, and perhaps her `budget`, in each row.

    Rows with the same `auction` are one profile. Without that column, `bidders` are drawn from the
    rows independently. Every other named column is an item, unless `items` lists them.
    """
    file = Path(str(path)).expanduser()
    names = [key(str(name)) for name in items] if items else _item_columns(file)
    table = read_table(file, names, _NOT_ITEMS, max_rows=MAX_ROWS)
    if not items:  # A column without a digit holds remarks.
        cells = {name: "".join(row.cells[name] for row in table.rows) for name in names}
        names = [name for name in names if any(map(str.isdigit, cells[name]))] or names
    budgeted = "budget" in table.columns
    amounts = _amounts(table, [*names, *["budget"] * budgeted])
    for name, column in zip(names, amounts.T, strict=False):
        if not items and len(column) > 2 and (np.diff(column) == 1).all():
            raise InputError(
                f"{file}: the column {quoted(name)} counts the rows; name it 'id', or list the "
                "items as auction.items=[...]"
            )
    if "auction" in table.columns:
        amounts = amounts[_profiles(table)]
    elif bidders is None:
        raise InputError(
            f"{file} has no column 'auction', so auction.bidders must say how many bid"
        )
    values, budgets = amounts[..., : len(names)], amounts[..., -1] if budgeted else None
    return regretnet.observed(values, budgets, bidders=bidders, **options)


def sampled(sampler: str, **options: Any) -> regretnet.Setting:
    """The setting of `module.function`, which `regretnet.sampled` describes."""
    try:
        draw = resolve_name(sampler)
    except (AttributeError, ValueError) as error:
        raise InputError(f"auction.sampler: cannot find {quoted(sampler)}: {error}") from error
    return regretnet.sampled(draw, **options)


def _item_columns(path: Path) -> list[str]:
    """The items of the widest row of names that has numbers just below it."""
    headers = [header for grid in read_grids(path, MAX_FILE_BYTES) for header in _headers(grid)]
    header = max(headers, key=len, default=[])
    names = [name for name in map(key, header) if name not in _NOT_ITEMS]
    if not names:
        raise InputError(f"{path} needs a row that names the items, with their values below it")
    if len(names) > MAX_ITEMS:
        raise InputError(
            f"{path} has {len(names)} columns of items, past the limit of {MAX_ITEMS}; "
            "choose some as auction.items=[...]"
        )
    return names


def _headers(grid: Grid) -> list[list[str]]:
    def numeric(cell: str) -> bool:
        return any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))

    try:
        rows = [cells for _, cells in islice(grid.rows(), _HEADER_WITHIN_ROWS)]
    except InputError:  # With the wrong separator, good quotes look broken.
        return []
    named = [[cell for cell in row if cell] for row in rows]
    # Names that repeat are units, such as EUR, if the row above has as many that do not.
    return [
        max(named[k], named[max(k - 1, 0)], key=lambda row: len(set(row)) == len(named[k]))
        for k, (above, below) in enumerate(pairwise(rows))
        if any(char.isdigit() for cell in below for char in cell)
        and (key(above[0]) in _NOT_ITEMS or not any(map(numeric, above)))
    ][:2]


def _amounts(table: Table, columns: list[str]) -> np.ndarray:
    currency = Currency()
    readers = [amount_reader(table, column, currency) for column in columns]
    amounts = np.zeros((len(table.rows), len(columns)))
    for row, numbers in zip(table.rows, amounts, strict=True):
        for k, (column, read) in enumerate(zip(columns, readers, strict=True)):
            try:
                numbers[k] = read(row.cells[column])
            except InputError as error:
                table.reject(row, f"{quoted(column)}: {error if row.cells[column] else 'empty'}")
    refuse(table.problems, "the observations cannot be used")
    return amounts


def _profiles(table: Table) -> np.ndarray:
    """Row positions `[auctions, bidders]`, by the bidders' names if there are any."""
    auctions: dict[str, list[int]] = {}
    for position, row in enumerate(table.rows):
        if not row.cells["auction"]:
            raise InputError(f"{table.place(row)}: 'auction' is empty")
        auctions.setdefault(key(row.cells["auction"]), []).append(position)
    bidders = [key(row.cells["bidder"]) for row in table.rows]
    present = {name: tuple(sorted(bidders[k] for k in rows)) for name, rows in auctions.items()}
    usual = Counter(present.values()).most_common(1)[0][0] if present else ()

    def describe(names: tuple[str, ...]) -> str:
        return listed(map(quoted, names)) if any(names) else counted(len(names), "row")

    for name, names in present.items():
        if names != usual:
            raise InputError(
                f"{table.path}: auction {quoted(name)} has {describe(names)}, and others have "
                f"{describe(usual)}; if bidders come and go, drop the column 'auction' and set "
                "auction.bidders"
            )
    return np.array([sorted(rows, key=bidders.__getitem__) for rows in auctions.values()], int)
