"""Nothing is lost: not by a crash, a race, a slip of the auctioneer or a later release."""

import itertools
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from mtica.errors import SolverError
from mtica.live import engine, sheets, store
from mtica.live.cli import main

# Dies with no clean-up just before the first commit, with changed pages already on disk.
DIE_BEFORE_COMMIT = """
import os, sqlite3, sys
from mtica.live.cli import main
def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.execute("PRAGMA cache_size = 0")
    db.set_trace_callback(lambda statement: statement == "COMMIT" and os._exit(9))
    return db
sqlite3.connect = connect
main(sys.argv[1:])
"""


class Crash(BaseException):
    pass


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def sql(sale, script):
    with closing(sqlite3.connect(sale.folder / store.FILE_NAME)) as db:
        db.executescript(script)


def csv_files(sale):
    return {name: data for name, data in sale.snapshot().items() if name.endswith(".csv")}


def test_start_never_overwrites(sale, new_sale):
    assert "already holds an auction" in sale.refused("start", *sale.inputs())
    other = new_sale("other")
    other.folder.mkdir()
    (other.folder / "queries.csv").write_text("mine")
    assert "already exists" in other.refused("start", *other.inputs())


def test_a_start_killed_before_its_commit_can_be_repeated(new_sale):
    sale = new_sale()
    sale.folder.mkdir()
    (sale.folder / store.FILE_NAME).touch()
    assert "holds no auction" in sale.refused("status")
    assert len(sale.start().rows()) == 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_bids_are_private(sale):
    for path in (sale.folder, sale.folder / store.FILE_NAME):
        assert path.stat().st_mode & 0o077 == 0


def test_a_crash_at_any_write_leaves_an_auction_that_goes_on(new_sale, monkeypatch):
    reference = new_sale("reference").start("--queries", 4)
    reference.finish()

    def crashing(write):
        def wrapped(*arguments, **options):
            if next(writes) == fatal:
                raise Crash
            return write(*arguments, **options)

        return wrapped

    for module, name in [(store, "create"), (store, "append"), (sheets, "write_atomically")]:
        monkeypatch.setattr(module, name, crashing(getattr(module, name)))
    for fatal in itertools.count():
        writes, sale = itertools.count(), new_sale(str(fatal))
        try:
            sale.start("--queries", 4).finish()
            break
        except Crash:
            if sale.run("status").status:
                sale.start("--queries", 4)
            sale.finish()
        assert csv_files(sale) == csv_files(reference)
    assert fatal == 15


def test_a_submission_killed_inside_its_transaction_is_not_applied(sale):
    before, path = sale.record, sale.filled(own=[("Firm A", "3 x north + 4 x hill", 1)])
    assert python(DIE_BEFORE_COMMIT, "submit", sale.folder, path).returncode == 9
    assert "0 of 6 answers" in sale.ok("status")
    assert sale.record == before
    assert "Round 2" in sale.ok("submit", path)


def test_answers_survive_a_round_that_cannot_be_ended(sale, monkeypatch):
    def fail(record):
        raise SolverError("cbc failed")

    with monkeypatch.context() as patch:
        patch.setattr(engine, "next_queries", fail)
        assert "the answers are recorded" in sale.run("submit", sale.filled()).err
    assert len(sale.record.values) == 6
    assert "Round 2" in sale.ok("status")


def at_once(sale, *commands):
    lines = [[command, str(sale.folder), *map(str, rest)] for command, *rest in commands]
    with ThreadPoolExecutor(len(lines)) as pool:
        return sorted(pool.map(main, lines))


def test_commands_at_once(new_sale):
    sale = new_sale()
    assert at_once(sale, *[("start", *sale.inputs())] * 2) == [0, 1]
    rivals = [sale.filled(lambda _, v=v: v, only=["Firm A"], name=f"{v}.csv") for v in (1, 2)]
    assert at_once(sale, *[("submit", path) for path in rivals]) == [0, 1]
    rest = [sale.filled(only=[name], name=f"{name}.csv") for name in ("Firm B", "Firm C")]
    assert at_once(sale, *[("submit", path) for path in rest * 2], ("status",)) == [0] * 5
    record = sale.record
    assert (record.round, len(record.queries), len(record.answers)) == (2, 12, 6)


def test_values_typed_into_the_folder_are_never_lost(sale):
    queries = sale.folder / "queries.csv"
    elsewhere = sale.filled(lambda row: 1, only=["Firm B", "Firm C"], name="others.csv")
    first = sale.filled(lambda row: 1, only=["Firm A"], name="first.csv")
    typed = sale.filled(name="sale/queries.csv").read_bytes()

    sale.ok("submit", first)
    assert f"{queries} has changes that are not submitted" in sale.ok("status")
    for command in ("close", "settle"):
        assert "not submitted" in sale.refused(command)
    assert queries.read_bytes() == typed

    out = sale.ok("submit", elsewhere)
    (copy,) = (sale.folder / "kept").iterdir()
    assert copy.read_bytes() == typed
    assert str(copy) in out


def test_a_file_saved_in_place_in_a_bad_encoding_stays_to_be_saved_again(sale):
    queries = sale.folder / "queries.csv"
    queries.write_bytes(typed := sale.filled().read_bytes() + b",,,,caf\x81\n")
    assert "Error" in sale.refused("submit", queries)
    assert "not submitted" in sale.ok("status")
    assert queries.read_bytes() == typed


def test_status_restores_deleted_and_stale_files(sale):
    stale = (sale.folder / "queries.csv").read_bytes()
    sale.ok("submit", sale.filled())
    before = sale.snapshot()
    (sale.folder / "queries.csv").write_bytes(stale)
    shutil.rmtree(sale.folder / "round-2")
    sale.ok("status")
    assert sale.snapshot() == before


def test_replay_notices_an_outcome_that_the_answers_do_not_give(sale):
    sale.finish()
    sale.ok("replay")
    sql(sale, "UPDATE outcome SET payment = '999' WHERE bidder = 1")
    assert "another outcome for Firm B" in sale.refused("replay")


def test_newer_and_damaged_records_are_refused(sale):
    sql(sale, "PRAGMA user_version = 99")
    assert "upgrade mtica" in sale.refused("status")
    (sale.folder / store.FILE_NAME).write_bytes(b"not a database" * 100)
    assert "cannot be used" in sale.refused("status")
    assert "cannot be used" in sale.refused("start", *sale.inputs())


@pytest.fixture
def version_1(new_sale):
    sale = new_sale()
    sale.folder.mkdir()
    sql(sale, Path(__file__).with_name("version_1.sql").read_text(encoding="utf-8"))
    return sale


def test_a_version_1_auction_opens_whole(version_1):
    sale = version_1
    assert "Round 2 of 3 is open, with 1 of 2 answers in" in sale.ok("status")
    assert [list(row.values()) for row in sale.rows()] == [
        ["BBBBB-2", "Société A", "2 x north", ""],
        ["CCCCC-2", "'=Firm B", "1 x north + 1 x south", ""],
    ]
    assert len(sale.record.answers) == 4
    sale.ok("submit", sale.file("query,value\nCCCCC-2,70\n"))
    assert "Round 3 of 3" in sale.ok("status")


def test_a_version_1_auction_settles_without_its_mechanism(version_1):
    sale = version_1
    sql(sale, "UPDATE settings SET mechanism = 'retired'")
    sale.ok("settle")
    sale.ok("replay")
    assert [list(row.values()) for row in sale.rows("outcome.csv")] == [
        ["Société A", "2 x north", "80.25", "0.00"],
        ["'=Firm B", "1 x south", "30.00", "10.25"],
    ]


def test_a_partial_submission_imports_no_heavy_library(sale):
    code = (
        "import sys; from mtica.live.cli import main; "
        "sys.exit(main(sys.argv[1:]) or sorted({'jax', 'wandb', 'hydra'} & set(sys.modules)) or 0)"
    )
    result = python(code, "submit", sale.folder, sale.filled(only=["Firm A"]))
    assert result.returncode == 0, result.stderr
