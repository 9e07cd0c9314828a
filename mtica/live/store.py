"""Keeps the record in one SQLite file. Each write is one transaction, and only adds rows."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

from mtica.errors import InputError
from mtica.live.record import Answer, Award, Bidder, Item, Query, Record, Settings

FILE_NAME = "auction.sqlite"
# A change to the tables needs a new version, and `load` must go on reading the earlier ones.
FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (
    mechanism TEXT NOT NULL, queries INTEGER NOT NULL, first_round INTEGER NOT NULL,
    per_round INTEGER NOT NULL, seed INTEGER NOT NULL, solver TEXT NOT NULL
);
CREATE TABLE items (
    position INTEGER PRIMARY KEY, name TEXT NOT NULL, supply INTEGER NOT NULL,
    "group" TEXT NOT NULL, kind TEXT NOT NULL
);
CREATE TABLE bidders (position INTEGER PRIMARY KEY, name TEXT NOT NULL, code TEXT NOT NULL);
CREATE TABLE queries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, round INTEGER NOT NULL,
    bidder INTEGER NOT NULL REFERENCES bidders, bundle TEXT NOT NULL, own INTEGER NOT NULL
);
CREATE TABLE answers (
    position INTEGER PRIMARY KEY, query TEXT NOT NULL REFERENCES queries (id),
    value TEXT NOT NULL, source TEXT NOT NULL, received TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE outcome (
    bidder INTEGER PRIMARY KEY REFERENCES bidders, query TEXT REFERENCES queries (id),
    payment TEXT NOT NULL
);
"""


def exists(folder: Path) -> bool:
    """Whether the folder holds an auction. A `create` that was killed leaves no tables."""
    if not (folder / FILE_NAME).exists():
        return False
    with _transaction(folder) as db:
        return bool(db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0])


def create(folder: Path, record: Record) -> None:
    """Stores an auction that has its first queries."""
    # The bids are for the auctioneer's eyes only.
    (folder / FILE_NAME).touch(mode=0o600)
    with _transaction(folder) as db:
        db.executescript("BEGIN;" + _SCHEMA)
        db.execute("INSERT INTO settings VALUES (?, ?, ?, ?, ?, ?)", record.settings)
        db.executemany(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?)", _numbered(i[:4] for i in record.items)
        )
        db.executemany("INSERT INTO bidders VALUES (?, ?, ?)", _numbered(record.bidders))
        _insert_queries(db, record.queries)


def append(
    folder: Path,
    record: Record,
    *,
    queries: Sequence[Query] = (),
    answers: Sequence[Answer] = (),
    outcome: Sequence[Award] = (),
) -> Record:
    """Adds all of this to the stored `record` or none of it, and returns the longer record."""
    with _transaction(folder) as db:
        _insert_queries(db, queries)
        db.executemany(
            "INSERT INTO answers (query, value, source) VALUES (?, ?, ?)",
            # A file's name need not be valid Unicode.
            [(q, f"{v:f}", source.encode(errors="replace").decode()) for q, v, source in answers],
        )
        db.executemany(
            "INSERT INTO outcome VALUES (?, ?, ?)",
            [(bidder, query, f"{payment:f}") for bidder, query, payment in outcome],
        )
    return Record(
        record.settings,
        record.items,
        record.bidders,
        (*record.queries, *queries),
        (*record.answers, *answers),
        (*record.outcome, *outcome),
    )


def load(folder: Path) -> Record:
    with _transaction(folder) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder / FILE_NAME} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade mtica"
            )

        def rows(table: str, columns: str) -> sqlite3.Cursor:
            return db.execute(f"SELECT {columns} FROM {table} ORDER BY rowid")

        queries = rows("queries", "id, round, bidder, bundle, own")
        answers = rows("answers", "query, value, source")
        outcome = rows("outcome", "bidder, query, payment")
        return Record(
            Settings(*rows("settings", "*").fetchone()),
            tuple(Item(*row) for row in rows("items", 'name, supply, "group", kind')),
            tuple(map(Bidder._make, rows("bidders", "name, code"))),
            tuple(
                Query(id, round, bidder, tuple(json.loads(bundle)), bool(own))
                for id, round, bidder, bundle, own in queries
            ),
            tuple(Answer(query, Decimal(value), source) for query, value, source in answers),
            tuple(Award(bidder, query, Decimal(payment)) for bidder, query, payment in outcome),
        )


@contextmanager
def _transaction(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(folder / FILE_NAME, timeout=600)) as db, db:
            yield db
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder / FILE_NAME} cannot be used: {error}") from error


def _insert_queries(db: sqlite3.Connection, queries: Iterable[Query]) -> None:
    db.executemany(
        "INSERT INTO queries (id, round, bidder, bundle, own) VALUES (?, ?, ?, ?, ?)",
        (
            (id, round, bidder, json.dumps(bundle, separators=(",", ":")), own)
            for id, round, bidder, bundle, own in queries
        ),
    )


def _numbered(rows: Iterable[tuple]) -> list[tuple]:
    return [(position, *row) for position, row in enumerate(rows)]
