"""Keeps the record in one SQLite file, under a checksum. Each write is one transaction."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from mtica.errors import InputError
from mtica.files import sync_folder
from mtica.formats.bundles import Bundle, Item
from mtica.formats.sale import Cap
from mtica.live.record import Answer, Award, Bidder, Outcome, Query, Record, Round, Settings

FILE_NAME = "auction.sqlite"

# Step n takes format version n to n + 1, and a new file takes them all. A released one never
# changes. Amounts are text, and bundles and lists are JSON.
_STEPS = (
    """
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
    )
    """,
    """
    ALTER TABLE settings ADD payments TEXT NOT NULL DEFAULT 'vcg';
    ALTER TABLE items ADD reserve TEXT NOT NULL DEFAULT '0';
    ALTER TABLE items ADD minimum INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE answers ADD bundle TEXT NOT NULL DEFAULT 'null';
    CREATE TABLE caps (
        position INTEGER PRIMARY KEY, weights TEXT NOT NULL, most TEXT NOT NULL,
        bidder INTEGER REFERENCES bidders
    );
    CREATE TABLE rounds (
        round INTEGER PRIMARY KEY, cost INTEGER NOT NULL, prices TEXT NOT NULL, certified REAL
    );
    INSERT INTO rounds
        SELECT DISTINCT round, iif(round = 1, first_round, per_round), '[]', NULL
        FROM queries, settings;
    CREATE TABLE progress (
        currency TEXT NOT NULL, held INTEGER NOT NULL, tied INTEGER, certified REAL
    );
    INSERT INTO progress VALUES ('', 0, NULL, NULL);
    CREATE TABLE checksum (sha256 TEXT NOT NULL);
    INSERT INTO checksum VALUES ('')
    """,
)
FORMAT_VERSION = len(_STEPS)
_COLUMNS = {
    "settings": "mechanism, queries, first_round, per_round, seed, solver, payments",
    "items": 'position, name, supply, "group", kind, reserve, minimum',
    "bidders": "position, name, code",
    "caps": "weights, most, bidder",
    "rounds": "cost, prices, certified",
    "queries": "id, round, bidder, bundle, own",
    "answers": "query, value, source, bundle",
    "outcome": "bidder, query, payment",
    "progress": "currency, held, tied, certified",
}


def exists(folder: Path) -> bool:
    """Whether the folder holds an auction. A `create` that was killed rolls back to nothing."""
    if not (folder / FILE_NAME).exists():
        return False
    with _transaction(folder) as db:
        return bool(db.execute("PRAGMA page_count").fetchone()[0])


def create(folder: Path, record: Record) -> None:
    """Stores an auction that has its first queries."""
    (folder / FILE_NAME).touch(mode=0o600)
    (folder / FILE_NAME).chmod(0o600)
    with _transaction(folder) as db:
        _upgrade(db)
        _insert(db, "settings", [record.settings])
        _insert(db, "items", ((i, *item) for i, item in enumerate(record.items)))
        _insert(db, "bidders", ((i, *bidder) for i, bidder in enumerate(record.bidders)))
        _insert(db, "caps", record.caps)
        _add(db, replace(record, rounds=(), queries=()), record)
    sync_folder(folder.resolve().parent)


def save(folder: Path, stored: Record, record: Record) -> Record:
    """Stores all that `record` adds to the `stored` one, or none of it. Returns `record`."""
    if record != stored:
        with _transaction(folder) as db:
            _upgrade(db)
            _add(db, stored, record)
    return record


def load(folder: Path) -> Record:
    """Reads the record, of any earlier format too, without changing the file."""
    with _transaction(folder) as stored, closing(sqlite3.connect(":memory:")) as db:
        (version,) = stored.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder / FILE_NAME} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade mtica"
            )
        try:
            _expect(version > 0 and stored.execute("PRAGMA integrity_check").fetchone() == ("ok",))
            stored.backup(db)
            _upgrade(db)
            # Version 1 had no checksum.
            checksums = db.execute("SELECT * FROM checksum").fetchall()
            _expect(version == 1 or checksums == [(_checksum(db),)])
            return _consistent(_read(db))
        except (
            sqlite3.DatabaseError,
            ValueError,
            TypeError,
            LookupError,
            ArithmeticError,
        ) as error:
            raise _damaged(folder) from error


@contextmanager
def _transaction(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        connection = sqlite3.connect(folder / FILE_NAME, timeout=600, isolation_level=None)
        with closing(connection) as db, db:
            # By default, a power cut can undo the last commit; on macOS, it takes both settings.
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA fullfsync = ON")
            db.execute("BEGIN")
            yield db
    except sqlite3.OperationalError as error:
        raise InputError(f"{folder / FILE_NAME} cannot be used: {error}") from error
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _damaged(folder) from error


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder / FILE_NAME} is damaged and cannot be used; restore it from a copy")


def _expect(condition: object) -> None:
    if not condition:
        raise ValueError("the record is not as it was written")


def _upgrade(db: sqlite3.Connection) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    for step in _STEPS[version:]:
        # Not `executescript`, which would commit.
        for statement in step.split(";"):
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _add(db: sqlite3.Connection, stored: Record, record: Record) -> None:
    _insert(db, "rounds", record.rounds[len(stored.rounds) :])
    queries, answers = record.queries[len(stored.queries) :], record.answers[len(stored.answers) :]
    _insert(db, "queries", ((*query[:3], _json(query.bundle), query.own) for query in queries))
    # A file's name need not be valid Unicode.
    rows = (
        (id, "" if value is None else value, source.encode(errors="replace").decode(), _json(lots))
        for id, value, source, lots in answers
    )
    _insert(db, "answers", rows)
    awards, tied, certified = record.outcome or ((), None, None)
    _insert(db, "outcome", () if stored.outcome else awards)
    db.execute("DELETE FROM progress")
    _insert(db, "progress", [(record.currency, record.held, tied, certified)])
    db.execute("UPDATE checksum SET sha256 = ?", [_checksum(db)])


def _insert(db: sqlite3.Connection, table: str, rows: Iterable[tuple]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, Decimal):
            return f"{value:f}"
        return _json(value) if isinstance(value, tuple) else value

    marks = ", ".join("?" * len(_COLUMNS[table].split(",")))
    statement = f"INSERT INTO {table} ({_COLUMNS[table]}) VALUES ({marks})"
    db.executemany(statement, (list(map(cell, row)) for row in rows))


def _json(value: tuple | None) -> str:
    return json.dumps(value, separators=(",", ":"), default="{:f}".format)


def _checksum(db: sqlite3.Connection) -> str:
    digest = hashlib.sha256()
    schema = "SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%' ORDER BY name"
    for select in [schema, *(f"SELECT * FROM {table} ORDER BY rowid" for table in _COLUMNS)]:
        digest.update(json.dumps(db.execute(select).fetchall()).encode())
    return digest.hexdigest()


def _read(db: sqlite3.Connection) -> Record:
    def rows(table: str) -> list[Any]:
        return db.execute(f"SELECT {_COLUMNS[table]} FROM {table} ORDER BY rowid").fetchall()

    def bundle(text: str) -> Bundle | None:
        return None if (lots := json.loads(text)) is None else tuple(lots)

    def amounts(texts: list[str]) -> tuple[Decimal, ...]:
        return tuple(map(Decimal, texts))

    ((currency, held, tied, certified),), (settings,) = rows("progress"), rows("settings")
    awards = tuple(Award(bidder, id, Decimal(payment)) for bidder, id, payment in rows("outcome"))
    return Record(
        Settings(*settings),
        tuple(
            Item(name, supply, group, kind, Decimal(reserve), minimum)
            for _, name, supply, group, kind, reserve, minimum in rows("items")
        ),
        tuple(Bidder(name, code) for _, name, code in rows("bidders")),
        tuple(
            Cap(amounts(json.loads(weights)), Decimal(most), bidder)
            for weights, most, bidder in rows("caps")
        ),
        currency,
        tuple(
            Round(cost, tuple(map(amounts, json.loads(prices))), share)
            for cost, prices, share in rows("rounds")
        ),
        tuple(
            Query(id, round, bidder, bundle(lots), bool(own))
            for id, round, bidder, lots, own in rows("queries")
        ),
        tuple(
            Answer(id, Decimal(value) if value else None, source, bundle(lots))
            for id, value, source, lots in rows("answers")
        ),
        held,
        Outcome(awards, tied if tied is None else bool(tied), certified) if awards else None,
    )


def _consistent(record: Record) -> Record:
    """All that can be checked of a file without a checksum."""
    settings, goods = record.settings, len(record.items)
    texts = [settings.mechanism, *(item.name for item in record.items), *sum(record.bidders, ())]
    _expect(record.rounds and all(isinstance(text, str) for text in texts))
    _expect(
        min(settings[1:4]) > 0 and settings.seed >= 0 and min(i.supply for i in record.items) > 0
    )
    for query in record.queries:
        _expect(query.bidder in range(len(record.bidders)) and 1 <= query.round <= record.round)
        _expect(isinstance(query.id, str) and (query.bundle is None or len(query.bundle) == goods))
    _expect(all(bid.value >= 0 for bid in record.bids.values()))
    if record.outcome:
        awards = record.outcome.awards
        _expect([award.bidder for award in awards] == list(range(len(record.bidders))))
        _expect(all(award.query in record.bids for award in awards if award.query))
    return record
