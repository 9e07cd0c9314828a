"""The files of an auction's folder. They follow from the record, and people edit them."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from mtica.errors import InputError
from mtica.files import write_atomically
from mtica.live import notices, sheets
from mtica.live.opening import CODE
from mtica.live.record import Bidder, Record
from mtica.live.submission import with_submission

QUERIES, PRICES, OUTCOME, SUMMARY = "queries.csv", "prices.csv", "outcome.csv", "outcome.txt"
NOTICES, KEPT = "notices", "kept"
# Bidders times items. Beyond it, writing a round's workbooks would take minutes.
MAX_WORKBOOK_COLUMNS = 100_000
# Lists digests of the files as they were written, so that an untouched one need not be read.
_ISSUED = ".issued"
_TABLES = {".csv", ".tsv", ".xlsx", ".xls", ".ods"}
_LONGEST_NAME_IN_PATH = 40


def round_folder(folder: Path, round: int) -> Path:
    return folder / f"round-{round}"


def notice_file(folder: Path, bidder: Bidder) -> Path:
    return folder / NOTICES / f"{_stem(bidder)}.txt"


def has_workbooks(record: Record) -> bool:
    return len(record.bidders) * len(record.items) <= MAX_WORKBOOK_COLUMNS


def tables_in(folder: Path) -> list[Path]:
    """Leaves out hidden files, and the locks of a spreadsheet that is open."""
    paths = (path for path in folder.glob("*") if not path.name.startswith((".", "~$")))
    return sorted(path for path in paths if path.suffix.lower() in _TABLES and path.is_file())


def publish(folder: Path, record: Record, summary: str) -> list[Path]:
    """Writes what is missing or out of date, and returns the copies kept of edited files."""
    writer = _Writer(folder)
    if not record.outcome:
        _bidder_files(writer, record)
    if _is_stale(folder / QUERIES, record):
        last_closed = record.asked_in(record.round if record.outcome else record.round - 1)
        writer.issued.add(_digest(sheets.query_sheet(record, last_closed)))
        writer.replace(folder / QUERIES, sheets.query_sheet(record, record.open_queries))
    if record.has_prices:
        writer.replace(folder / PRICES, sheets.price_sheet(record))
    for position, bidder in enumerate(record.bidders):
        path, queries = notice_file(folder, bidder), record.queries_by_bidder[position]
        if record.outcome or path.exists() or any(any(record.objections(q)) for q in queries):
            writer.replace(path, notices.notice(record, position).encode())
    if record.outcome:
        writer.replace(folder / SUMMARY, summary.encode(errors="replace"))
        # Format version 1 padded its amounts otherwise, and its file stays as it was.
        if record.outcome.tied is not None or not (folder / OUTCOME).exists():
            writer.replace(folder / OUTCOME, sheets.outcome_sheet(record))
    writer.finish()
    _make_private(folder, record)
    return writer.kept


def unsubmitted(folder: Path, record: Record) -> list[Path]:
    """The open round's files in the folder that were filled in, and are not in the record."""
    if record.outcome:
        return []
    issued, ever_given = _issued(folder), {answer.content for answer in record.answers}

    def has_news(path: Path) -> bool:
        if not path.exists() or _digest(path.read_bytes()) in issued:
            return False
        try:
            answers = with_submission(record, [path], correct=True).answers
        except InputError:
            return True
        return any(answer.content not in ever_given for answer in answers[len(record.answers) :])

    # A spreadsheet offers to save `queries.csv` as a workbook beside it.
    shared = [path for path in tables_in(folder) if path.stem == Path(QUERIES).stem]
    return list(filter(has_news, [*tables_in(round_folder(folder, record.round)), *shared]))


class _Writer:
    """Writes private files, and never loses an edit of one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.issued, self.changed = folder, _issued(folder), False
        self.kept: list[Path] = []

    def write(self, path: Path, data: bytes) -> None:
        write_atomically(path, data, private=True)
        self.issued.add(_digest(data))
        self.changed = True

    def replace(self, path: Path, data: bytes) -> None:
        old = path.read_bytes() if path.exists() else b""
        if old == data:
            return
        if old and _digest(old) not in self.issued:
            self.kept.append(self.folder / KEPT / f"{path.stem}-{_digest(old)[:12]}{path.suffix}")
            write_atomically(self.kept[-1], old, private=True)
        self.write(path, data)

    def finish(self) -> None:
        if self.changed:
            digests = "\n".join(sorted(self.issued)).encode()
            write_atomically(self.folder / _ISSUED, digests, private=True)


def _bidder_files(writer: _Writer, record: Record) -> None:
    for position, bidder in enumerate(record.bidders):
        path = round_folder(writer.folder, record.round) / f"{_stem(bidder)}.csv"
        if not path.exists():
            writer.write(path, sheets.bidder_sheet(record, position))
        if has_workbooks(record) and not path.with_suffix(".xlsx").exists():
            from mtica.live.workbook import workbook

            writer.write(path.with_suffix(".xlsx"), workbook(record, position))


def _is_stale(path: Path, record: Record) -> bool:
    """Searches the bytes, so that a file is left alone even when it cannot be read yet."""
    # Dropping the zeros finds the ids in UTF-16 too.
    data = path.read_bytes().replace(b"\0", b"") if path.exists() else b""
    ids = set(re.findall(rf"{CODE}-\d+".encode(), data))
    if record.outcome or not data:
        return True
    return bool(ids) and ids.isdisjoint(query.id.encode() for query in record.open_queries)


def _make_private(folder: Path, record: Record) -> None:
    """For files that an editor has written anew, and for those of format version 1."""
    rounds = (round_folder(folder, round + 1) for round in range(record.round))
    for path in (*rounds, *(folder / name for name in (QUERIES, PRICES, OUTCOME, NOTICES, KEPT))):
        with suppress(OSError):
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)


def _stem(bidder: Bidder) -> str:
    """Only letters and digits of the name reach the path, and the code makes it unique."""
    words = re.findall(r"\w+", bidder.name[:_LONGEST_NAME_IN_PATH])
    return os.fsdecode("-".join([*words, bidder.code]).encode())


def _issued(folder: Path) -> set[str]:
    path = folder / _ISSUED
    return set(path.read_text("latin-1").split()) if path.exists() else set()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
