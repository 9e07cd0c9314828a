"""The CSV files of an auction's folder. They follow from the record, and people edit them."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path

from mtica.errors import InputError
from mtica.files import write_atomically
from mtica.formats.bundles import Notation
from mtica.formats.table import csv_bytes
from mtica.formats.text import as_text
from mtica.live.opening import CODE
from mtica.live.record import Bidder, Query, Record
from mtica.live.submission import read_submission

QUERIES = "queries.csv"
OUTCOME = "outcome.csv"
_LONGEST_NAME_IN_PATH = 40


def round_folder(folder: Path, round: int) -> Path:
    return folder / f"round-{round}"


def bidder_file(folder: Path, round: int, bidder: Bidder) -> Path:
    """Only letters and digits of the name reach the path, and the code makes it unique."""
    words = re.findall(r"\w+", bidder.name[:_LONGEST_NAME_IN_PATH])
    name = "-".join([*words, bidder.code]) + ".csv"
    return round_folder(folder, round) / os.fsdecode(name.encode())


def publish(folder: Path, record: Record) -> list[Path]:
    """Writes what is missing or out of date, and returns the copies kept of edited files."""
    notation, kept = Notation(record.items), []
    for path, sheet in _bidder_sheets(folder, record, notation):
        if not path.exists():
            write_atomically(path, sheet)
    if not _lists_an_open_query(folder / QUERIES, record):
        sheet = _query_sheet(record, notation, record.open_queries)
        last_closed = record.asked_in(record.round if record.outcome else record.round - 1)
        kept += _replace(folder / QUERIES, sheet, _query_sheet(record, notation, last_closed))
    if record.outcome:
        kept += _replace(folder / OUTCOME, _outcome_sheet(record, notation))
    return kept


def unsubmitted(folder: Path, record: Record) -> list[Path]:
    """The open round's files in the folder that were filled in, and are not in the record."""
    if record.outcome:
        return []
    notation = Notation(record.items)
    sheets = dict(_bidder_sheets(folder, record, notation))
    sheets[folder / QUERIES] = _query_sheet(record, notation, record.open_queries)
    edited = [
        path for path, sheet in sheets.items() if path.exists() and path.read_bytes() != sheet
    ]
    ever_given = {(answer.query, answer.value) for answer in record.answers}

    def has_news(path: Path) -> bool:
        try:
            answers = read_submission(record, [path], correct=True).answers
        except InputError:
            return True
        return any((answer.query, answer.value) not in ever_given for answer in answers)

    return list(filter(has_news, edited))


def _lists_an_open_query(path: Path, record: Record) -> bool:
    """Searches the bytes, so that a file is left alone even when it cannot be read yet."""
    ids = re.findall(rf"{CODE}-\d+".encode(), path.read_bytes()) if path.exists() else []
    return not {query.id.encode() for query in record.open_queries}.isdisjoint(ids)


def _replace(path: Path, sheet: bytes, unedited: bytes = b"") -> list[Path]:
    old, kept = path.read_bytes() if path.exists() else b"", []
    if old not in (b"", sheet, unedited):
        copy = path.parent / "kept" / f"{path.stem}-{hashlib.sha256(old).hexdigest()[:12]}.csv"
        write_atomically(copy, old)
        kept.append(copy)
    if old != sheet:
        write_atomically(path, sheet)
    return kept


def _bidder_sheets(
    folder: Path, record: Record, notation: Notation
) -> Iterator[tuple[Path, bytes]]:
    if not record.outcome:
        for bidder, queries in zip(record.bidders, record.queries_by_bidder, strict=True):
            asked = [query for query in queries if record.is_open(query) and not query.own]
            yield bidder_file(folder, record.round, bidder), _query_sheet(record, notation, asked)


def _query_sheet(record: Record, notation: Notation, queries: Iterable[Query]) -> bytes:
    # A bundle starts with a count, so it needs no `as_text`.
    rows = (
        [query.id, as_text(record.bidders[query.bidder].name), notation.write(query.bundle), ""]
        for query in queries
    )
    return csv_bytes(["query", "bidder", "bundle", "value"], rows)


def _outcome_sheet(record: Record, notation: Notation) -> bytes:
    rows = []
    for bidder, query, payment in record.outcome:
        bundle = notation.write(record.query_by_id[query].bundle) if query else ""
        value = record.values[query] if query else Decimal(0)
        amounts = [f"{amount:.{record.decimals}f}" for amount in (value, payment)]
        rows.append([as_text(record.bidders[bidder].name), bundle, *amounts])
    return csv_bytes(["bidder", "bundle", "value", "payment"], rows)
