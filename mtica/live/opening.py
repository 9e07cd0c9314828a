"""Checks what the auctioneer starts with: the settings, the items and the bidders."""

import random
import re
from pathlib import Path

from mtica.errors import InputError
from mtica.live import limits
from mtica.live.amounts import amount_reader
from mtica.live.bundles import NEXT_TERM
from mtica.live.record import Bidder, Item, Record, Settings
from mtica.live.table import Row, Table, read_table, refuse
from mtica.live.text import key, quoted

# Without vowels a code is never a word, nor a month that a spreadsheet would turn into a date.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 5
CODE = f"[{_CODE_LETTERS}]{{{_CODE_LENGTH}}}"
_TOTALS = {"total", "totals", "grand total", "sum"}


def make_settings(
    *, mechanism: str, queries: int, first_round: int | None, per_round: int, seed: int, solver: str
) -> Settings:
    """Without `first_round`, that round asks what is left over by full later rounds."""
    if not 1 <= queries <= limits.MAX_QUERIES:
        raise InputError(f"--queries must be 1 to {limits.MAX_QUERIES}, not {queries}")
    if not 1 <= per_round <= limits.MAX_QUERIES:
        raise InputError(f"--per-round must be 1 to {limits.MAX_QUERIES}, not {per_round}")
    if not 0 <= seed <= limits.MAX_SEED:
        raise InputError(f"--seed must be 0 to {limits.MAX_SEED}, not {seed}")
    if first_round is None:
        first_round = queries % per_round or per_round
    if not 1 <= first_round <= queries or (queries - first_round) % per_round:
        raise InputError(
            f"a first round of {first_round} and later rounds of {per_round} do not add up to "
            f"{queries} queries; change one of them, or leave out --first-round"
        )
    return Settings(mechanism, queries, first_round, per_round, seed, solver)


def read_setup(
    settings: Settings, items_path: Path, bidders_path: Path
) -> tuple[Record, list[str]]:
    """An auction in which nothing has been asked, and notes on what the files had besides."""
    items_table = read_table(
        items_path, ["item"], ["supply", "group", "kind"], max_rows=limits.MAX_LOTS
    )
    bidders_table = read_table(bidders_path, ["bidder"], max_rows=limits.MAX_BIDDERS)
    items, names = _items(items_table), _bidder_names(bidders_table)
    refuse(items_table.problems + bidders_table.problems)
    if not items or not names:
        raise InputError(f"{bidders_path if items else items_path} has no rows below its header")
    if (lots := sum(item.supply for item in items)) > limits.MAX_LOTS:
        raise InputError(f"{items_path} has {lots:,} lots, above the limit of {limits.MAX_LOTS:,}")

    # Another auction gets other codes, so its files cannot be submitted here by mistake.
    rng = random.Random(ascii([settings, [(item.name, item.supply) for item in items], names]))
    codes: dict[str, None] = {}
    while len(codes) < len(names):
        codes["".join(rng.choices(_CODE_LETTERS, k=_CODE_LENGTH))] = None
    # A misnamed optional column would otherwise go unnoticed.
    notes = [f"{items_path}: column {quoted(c)} is not used." for c in items_table.ignored_columns]
    return Record(settings, tuple(items), tuple(map(Bidder, names, codes))), notes


def _items(table: Table) -> list[Item]:
    read_amount = amount_reader(table, "supply")
    items: list[Item] = []
    seen: dict[str, int] = {}
    for row in table.rows:
        with table.checking(row):
            name = _new_name(row, "item", seen)
            if NEXT_TERM.search(key(name) + " "):
                raise InputError(f"{quoted(name)} would read as two items in a bundle; rename it")
            supply = read_amount(row.cells["supply"] or "1")
            if supply < 1 or supply % 1:
                raise InputError(f"the supply must be a whole number from 1, not {supply:f}")
            if key(name).rstrip(":") in _TOTALS and supply == sum(item.supply for item in items):
                raise InputError("this looks like a row of totals; delete it, or rename the item")
            group, kind = (key(_printable(row.cells[c])).rstrip(".") for c in ("group", "kind"))
            items.append(Item(name, int(supply), group, kind))
    return items


def _bidder_names(table: Table) -> list[str]:
    names: list[str] = []
    seen: dict[str, int] = {}
    for row in table.rows:
        with table.checking(row):
            names.append(_new_name(row, "bidder", seen))
    return names


def _new_name(row: Row, column: str, seen: dict[str, int]) -> str:
    name = _printable(row.cells[column])
    if not key(name):
        raise InputError(f"the {column} has no name")
    if len(name) > limits.MAX_NAME_LENGTH:
        raise InputError(f"the name is longer than {limits.MAX_NAME_LENGTH} characters")
    if re.search(r';[ "]*[=+\-@]', name):
        raise InputError(
            f"a spreadsheet that splits at ';' would run part of {quoted(name)} as a formula; "
            "rename it"
        )
    if (first := seen.setdefault(key(name), row.number)) != row.number:
        advice = "; give identical lots one row and a supply" if column == "item" else ""
        raise InputError(f"{quoted(name)} is already in row {first}{advice}")
    return name


def _printable(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise InputError(f"{quoted(text)} holds a control character; type it again")
    return text
