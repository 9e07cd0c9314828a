"""Sealed bids from a table, a workbook, a matrix or a CATS file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mtica.errors import InputError
from mtica.formats.amounts import Currency, amount_reader
from mtica.formats.bundles import LOTS_OF, Item, Lots, Notation, names_in
from mtica.formats.cats import is_cats, read_cats
from mtica.formats.grids import read_bytes
from mtica.formats.table import Table, read_table, refuse
from mtica.formats.text import checked_name, counted, key, quoted
from mtica.market import MAX_ITEMS, Ints

MAX_BIDS = 500_000
MAX_FILE_BYTES = 100_000_000

# A bid's row, its bidder's name, its lots and its value.
_Bid = tuple[int, str, Lots, Decimal]


class BidFile(NamedTuple):
    """The bids of a file, in its order. A bidder wins at most one of its own.

    Attributes:
        items: Those given, or else each that the file names, with one lot.
        bidders: Their names, in the order of their first bids.
        bidder: Each bid's place in `bidders`, [bids].
        bundles: Lots of each item, [bids, items]; none is empty.
        values: [bids].
        rows: Where each bid stands in the file, [bids].
        notes: On what the file had besides.
    """

    items: Sequence[Item]
    bidders: list[str]
    bidder: Ints
    bundles: sparse.csr_array
    values: list[Decimal]
    rows: list[int]
    notes: list[str]


def read_bids(
    path: Path, items: Sequence[Item] | None = None, currency: Currency | None = None
) -> BidFile:
    """Reads any of the formats, which it tells apart by their content.

    Raises:
        InputError: With every row that cannot be read.
    """
    if is_cats(data := read_bytes(path, MAX_FILE_BYTES)):
        items, bids, notes = read_cats(path, data, items, MAX_BIDS)
    else:
        items, bids, notes = _read_rows(path, items, currency or Currency())
    if empty := sum(not lots for _, _, lots, _ in bids):
        notes.append(f"{path}: {counted(empty, 'bid')} on no lot at all cannot win.")
        bids = [bid for bid in bids if bid[2]]
    if not bids:
        raise InputError(f"{path} has no bids")

    rows, names, bundles, values = map(list, zip(*bids, strict=True))
    places: dict[str, tuple[int, str]] = {}
    number = {n: places.setdefault(key(n), (len(places), n))[0] for n in dict.fromkeys(names)}
    goods = np.fromiter(chain.from_iterable(bundles), np.int32)
    counts = np.fromiter(chain.from_iterable(lots.values() for lots in bundles), np.int32)
    ends = np.cumsum([0, *map(len, bundles)])
    matrix = sparse.csr_array((counts, goods, ends), (len(bids), len(items)))
    bidders = [name.lstrip("'") for _, name in places.values()]
    _refuse_near_twins(path, bidders, "bidder")
    return BidFile(
        items, bidders, np.array([number[n] for n in names]), matrix, values, rows, notes
    )


def _read_rows(
    path: Path, items: Sequence[Item] | None, currency: Currency
) -> tuple[Sequence[Item], list[_Bid], list[str]]:
    limits = {"max_rows": MAX_BIDS, "max_bytes": MAX_FILE_BYTES}
    table = read_table(path, ["bidder", "value"], ["bundle"], matrix=True, **limits)
    in_words = "bundle" in table.columns
    if not in_words and not table.other_columns:
        raise InputError(f"{path} has no column named 'bundle', and none for an item")
    if not table.rows:
        refuse(table.problems, f"{path} cannot be used")
        raise InputError(f"{path} has no bids")
    listed = items is not None
    items = _items_named(table) if items is None else items
    notation, read_value = Notation(items), amount_reader(table, "value", currency)
    columns = [key(name).removeprefix(LOTS_OF) for name in table.other_columns]
    for name, heading in zip(columns, table.other_columns, strict=True):
        if notation.is_item(heading) and columns.count(name) > 1:
            raise InputError(f"{path}: two columns are named {quoted(heading)}")
    if not in_words and not any(map(notation.is_item, table.other_columns)):
        raise InputError(f"{path} has no column named 'bundle', and none for an item")

    bids, names = [], set()
    for row in table.rows:
        try:
            if (name := row.cells["bidder"]) not in names:
                names.add(checked_name(name, "bidder"))
            if not row.cells["value"]:
                raise InputError("the bid has no value")
            lots, value = notation.lots_in(row), read_value(row.cells["value"])
            if in_words and value and not lots:
                raise InputError("the bid has no bundle")
            bids.append((row.number, name, lots, value))
        except InputError as error:
            table.reject(row, error)
    hint = "" if listed or not table.problems else " (without a list of items, each has one lot)"
    refuse(table.problems, f"{path} cannot be used{hint}")
    unused = [name for name in table.other_columns if not notation.is_item(name)]
    return items, bids, [f"{path}: column {quoted(name)} is not used." for name in unused]


def _items_named(table: Table) -> list[Item]:
    """One lot of each item in the bundles, or else in the headings."""
    if "bundle" in table.columns:
        written = dict.fromkeys(_names_in_bundles(table))
    else:
        remarks = _remarks(table)
        headings = (name for name in table.other_columns if name not in remarks)
        written = dict.fromkeys(name.removeprefix(LOTS_OF) for name in headings)
    names = {key(name): name for name in reversed(written) if name}
    if not names:
        raise InputError(f"{table.path} has no bundle in any row, and no column of quantities")
    if len(names) > MAX_ITEMS:
        raise InputError(f"{table.path} names more items than the limit of {MAX_ITEMS:,}")
    _refuse_near_twins(table.path, names.values(), "item")
    for name in names if "bundle" in table.columns else ():
        # "East, West" would otherwise be sold as a third item, beside East and West.
        pieces = re.split(r" ?[,;&/|] ?| and | ", name)
        if re.search("[,;]", name) or (len(pieces) > 1 and names.keys() >= set(pieces)):
            raise InputError(
                f"{table.path}: {quoted(names[name])} may be one item or several; "
                "join the items of a bundle with ' + ', or give a list of the items"
            )
    return [Item(checked_name(names[name], "item")) for name in sorted(names, key=_by_number)]


def _remarks(table: Table) -> set[str]:
    """The headings of a matrix's columns that hold words and no number. A mark is no word."""
    cells = set(chain.from_iterable(row.others for row in table.rows))
    wordy = {heading for heading, text in cells if len(text) > len("true")}
    return wordy - {heading for heading, text in cells if text[0].isdigit()}


def _refuse_near_twins(path: Path, names: Iterable[str], noun: str) -> None:
    """A stray full stop would let one bidder win twice, or one item be sold twice."""
    seen: dict[str, str] = {}
    for name in names:
        if (twin := seen.setdefault(key(name).rstrip(".,;: "), name)) != name:
            raise InputError(
                f"{path}: {quoted(twin)} and {quoted(name)} may be one {noun} or two; "
                "spell them alike, or further apart"
            )


def _names_in_bundles(table: Table) -> Iterator[str]:
    # Bundles are many, and their terms few.
    terms = dict.fromkeys(term for row in table.rows for term in row.cells["bundle"].split(" + "))
    return chain.from_iterable(map(names_in, terms))


def _by_number(name: str) -> list[str]:
    """Puts lot 9 before lot 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
