"""What is sold, to whom and within which limits: the items, bidders and caps files."""

import difflib
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from mtica.errors import InputError
from mtica.formats.amounts import Currency, amount_reader, whole
from mtica.formats.bundles import NEXT_TERM, Item, Notation
from mtica.formats.table import Row, Table, read_table, refuse
from mtica.formats.text import checked_name, key, printable, quoted
from mtica.market import MAX_BIDDERS, MAX_ITEMS

MAX_CAPS = 10_000
MAX_WEIGHT = 10**6
_TOTALS = {"total", "totals", "grand total", "sum"}
# Without one of these, the sale would run under other rules than were meant.
_RULE_COLUMNS = ("supply", "reserve", "min", "cap", "bidder")


class Cap(NamedTuple):
    """A bidder's lots, each times its item's weight, add up to at most `most`.

    Attributes:
        bidder: Its position, or None for everyone.
    """

    weights: tuple[Decimal, ...]
    most: Decimal
    bidder: int | None = None


def read_items(path: Path, currency: Currency) -> tuple[list[Item], list[str]]:
    """The items, and notes on what the file had besides. Reserves may name the `currency`."""
    optional = ["supply", "group", "kind", "reserve", "min"]
    table = read_table(path, ["item"], optional, max_rows=MAX_ITEMS)
    read_supply, read_min = amount_reader(table, "supply"), amount_reader(table, "min")
    read_reserve = amount_reader(table, "reserve", currency)
    items: list[Item] = []
    seen: dict[str, int] = {}
    for row in table.rows:
        with table.checking(row):
            name = _new_name(row, "item", seen)
            if NEXT_TERM.search(key(name) + " "):
                raise InputError(f"{quoted(name)} would read as two items in a bundle; rename it")
            supply = whole(read_supply(row.cells["supply"] or "1"), "the supply", least=1)
            reserve = read_reserve(row.cells["reserve"] or "0")
            _check_not_total(name, supply, (item.supply for item in items))
            _check_not_total(name, reserve, (item.reserve for item in items))
            minimum = max(whole(read_min(row.cells["min"] or "1"), "the min"), 1)
            if minimum > supply:
                raise InputError(f"the min of {minimum} is above the supply of {supply}")
            group, kind = (key(printable(row.cells[c])).rstrip(".") for c in ("group", "kind"))
            items.append(Item(name, supply, group, kind, reserve, minimum))
    notes = _finish(table, optional)
    if (lots := sum(item.supply for item in items)) > MAX_ITEMS:
        raise InputError(f"{path} has {lots:,} lots, above the limit of {MAX_ITEMS:,}")
    return items, notes


def read_bidders(path: Path, items: Sequence[Item]) -> tuple[list[str], list[Cap], list[str]]:
    """The names, the caps on their lots in all, and notes on what the file had besides."""
    table = read_table(path, ["bidder"], ["cap"], max_rows=MAX_BIDDERS)
    read_cap, every_lot = amount_reader(table, "cap"), (Decimal(1),) * len(items)
    names: list[str] = []
    caps: list[Cap] = []
    seen: dict[str, int] = {}
    for row in table.rows:
        with table.checking(row):
            name = _new_name(row, "bidder", seen)
            if row.cells["cap"]:
                most = whole(read_cap(row.cells["cap"]), "the cap")
                if row is table.rows[-1]:
                    _check_not_total(name, most, (cap.most for cap in caps))
                caps.append(Cap(every_lot, Decimal(most), len(names)))
            names.append(name)
    return names, caps, _finish(table, ["cap"])


def read_caps(
    path: Path, items: Sequence[Item], bidders: Sequence[str]
) -> tuple[list[Cap], list[str]]:
    """The caps, and notes on what the file had besides."""
    table = read_table(path, ["items", "max"], ["bidder"], max_rows=MAX_CAPS)
    notation, read_max = Notation(items), amount_reader(table, "max")
    positions = {key(name): position for position, name in enumerate(bidders)}
    caps = []
    for row in table.rows:
        with table.checking(row):
            if not row.cells["items"] or not row.cells["max"]:
                raise InputError("a cap needs its items and its max")
            weights, name = notation.weights(row.cells["items"]), row.cells["bidder"]
            if not 0 < max(weights) <= MAX_WEIGHT:
                raise InputError(f"a cap needs weights above 0 and up to {MAX_WEIGHT:,}")
            if name and key(name) not in positions:
                raise InputError(
                    f"no bidder is named {quoted(name)}; leave the cell empty for everyone"
                )
            caps.append(Cap(weights, read_max(row.cells["max"]), positions.get(key(name))))
    return caps, _finish(table, ["bidder"])


def _new_name(row: Row, column: str, seen: dict[str, int]) -> str:
    name = checked_name(row.cells[column], column)
    if (first := seen.setdefault(key(name), row.number)) != row.number:
        advice = "; give identical lots one row and a supply" if column == "item" else ""
        raise InputError(f"{quoted(name)} is already in row {first}{advice}")
    return name


def _check_not_total(name: str, number: int | Decimal, above: Iterable[int | Decimal]) -> None:
    if key(name).rstrip(":") in _TOTALS and 0 < number == sum(above):
        raise InputError("this looks like a row of totals; delete it, or change its name")


def _finish(table: Table, optional: Sequence[str]) -> list[str]:
    """Refuses a table with problems, and names the columns that went unused."""
    absent = [name for name in optional if name in _RULE_COLUMNS and name not in table.columns]
    misnamed = [
        f"{table.path}: the column {quoted(heading)} is not read; name it {name!r} if that is "
        "what it holds, or else delete it"
        for heading in table.other_columns
        for name in absent
        if difflib.get_close_matches(name, re.findall(r"[^\W_]+", key(heading)), cutoff=0.8)
    ]
    refuse(misnamed + table.problems, f"{table.path} cannot be used")
    if not table.rows:
        raise InputError(f"{table.path} has no rows below its header")
    return [f"{table.path}: column {quoted(name)} is not used." for name in table.other_columns]
