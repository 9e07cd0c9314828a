"""Nothing is lost: not by a crash, a race, a slip of the auctioneer or a later release."""

import itertools
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mtica.errors import InputError, SolverError
from mtica.live import engine, folder, settlement, store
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
    """Without the codes, which differ from auction to auction."""
    files = {name: data.decode() for name, data in sale.snapshot().items() if name.endswith(".csv")}
    return sorted(re.sub("[A-Z]{10}", "", name + text) for name, text in files.items())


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


def test_a_crash_at_any_write_leaves_an_auction_that_goes_on(new_sale, monkeypatch):
    size, two = ["--queries", 2, "--per-round", 1], "bidder\nA\nB\n"
    reference = new_sale("reference").start(*size, bidders=two)
    reference.finish()

    def crashing(write):
        def wrapped(*arguments, **options):
            if next(writes) == fatal:
                raise Crash
            return write(*arguments, **options)

        return wrapped

    for module, name in [(store, "create"), (store, "save"), (folder, "write_atomically")]:
        monkeypatch.setattr(module, name, crashing(getattr(module, name)))
    for fatal in itertools.count():
        writes, sale = itertools.count(), new_sale(str(fatal))
        try:
            sale.start(*size, bidders=two).finish()
            break
        except Crash:
            if sale.run("status").status:
                sale.start(*size, bidders=two)
            sale.finish()
        assert csv_files(sale) == csv_files(reference)
        assert len(list(sale.folder.glob("notices/*"))) == 2
    assert fatal > 15


def test_a_submission_killed_inside_its_transaction_is_not_applied(sale):
    before, path = sale.record, sale.filled(own=[("Firm A", "3 x north + 4 x hill", 120)])
    assert python(DIE_BEFORE_COMMIT, "submit", sale.folder, path).returncode == 9
    assert "0 of 6 answers" in sale.ok("status")
    assert sale.record == before
    assert "Round 2" in sale.ok("submit", path)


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

    assert "stays open" in sale.ok("submit", elsewhere)
    assert queries.read_bytes() == typed
    sale.ok("submit", queries, "--correct")
    out = sale.ok("close")
    (copy,) = (sale.folder / "kept").iterdir()
    assert copy.read_bytes() == typed
    assert str(copy) in out


def test_a_file_saved_in_place_in_a_bad_encoding_stays_to_be_saved_again(sale):
    queries = sale.folder / "queries.csv"
    queries.write_bytes(typed := sale.filled().read_bytes() + b",,,,caf\x81\n")
    assert "is not text" in sale.refused("submit", queries)
    assert "not submitted" in sale.ok("status")
    assert queries.read_bytes() == typed


def test_status_restores_deleted_and_stale_files(sale):
    stale = (sale.folder / "queries.csv").read_bytes()
    sale.ok("submit", sale.filled())
    before = sale.snapshot()
    (sale.folder / "queries.csv").write_bytes(stale)
    shutil.rmtree(sale.folder / "round-2")
    sale.ok("status")
    assert sale.snapshot().keys() == before.keys()
    assert (sale.folder / "queries.csv").read_bytes() == before["queries.csv"]


def test_replay_notices_an_outcome_that_the_answers_do_not_give(sale):
    sale.finish()
    sale.ok("replay")
    sql(sale, "UPDATE outcome SET payment = '999' WHERE bidder = 1")
    assert "is damaged" in sale.refused("replay")
    with closing(sqlite3.connect(sale.folder / store.FILE_NAME)) as db, db:
        db.execute("UPDATE checksum SET sha256 = ?", [store._checksum(db)])
    assert "another outcome for Firm B" in sale.refused("replay")


def test_newer_and_damaged_records_are_refused(sale):
    sql(sale, "PRAGMA user_version = 99")
    assert "upgrade mtica" in sale.refused("status")
    (sale.folder / store.FILE_NAME).write_bytes(b"not a database" * 100)
    assert "cannot be used" in sale.refused("status")
    assert "cannot be used" in sale.refused("start", *sale.inputs())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("beforehand", ["no folder", "empty", "in use"])
def test_bids_are_private(new_sale, beforehand):
    sale = new_sale()
    if beforehand != "no folder":
        sale.folder.mkdir()
        sale.folder.chmod(0o755)
    if beforehand == "in use":
        (sale.folder / ".mine").touch()
    sale.start("--queries", 2).finish()
    assert sale.folder.stat().st_mode & 0o077 == (0o055 if beforehand == "in use" else 0)
    ours = [path for path in sale.folder.rglob("*") if path.name not in (".mine", ".lock")]
    assert {path.stat().st_mode & 0o077 for path in ours} == {0}


def test_commits_wait_for_the_disk(sale):
    with store._transaction(sale.folder) as db:
        pragmas = [db.execute(f"PRAGMA {name}").fetchone() for name in ("synchronous", "fullfsync")]
    assert pragmas == [(3,), (1,)]


def test_no_flipped_bit_changes_the_record(new_sale):
    sale = new_sale().start("--queries", 2, caps="items,max\nhill,3\n")
    sale.finish()
    path, record = sale.folder / store.FILE_NAME, sale.record
    data, refused = path.read_bytes(), 0
    in_use = [place for place, byte in enumerate(data) if byte]
    for place in random.Random(0).choices(in_use, k=300):
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        try:
            assert store.exists(sale.folder)
            assert sale.record == record
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused > 200


def test_a_read_only_folder_can_be_looked_at(sale, new_sale, monkeypatch):
    settled = new_sale("settled").start("--queries", 2)
    settled.finish()
    answers = sale.filled()
    for each in (sale, settled):
        (each.folder / "queries.csv").unlink()
        (each.folder / ".lock").unlink(missing_ok=True)
    before = sorted(sale.root.parent.rglob("*"))
    # Permissions do not bind the superuser, so the test takes them away in name only.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert "Round 1 of 5 is open" in sale.ok("status")
    assert "Settled" in settled.ok("status")
    settled.ok("replay")
    assert "is read-only" in sale.refused("submit", answers)
    assert sorted(sale.root.parent.rglob("*")) == before


@pytest.mark.parametrize(("module", "name"), [(engine, "with_next_round"), (settlement, "outcome")])
def test_no_solver_trouble_strands_an_auction(new_sale, monkeypatch, module, name):
    sale, real = new_sale().start("--queries", 2), getattr(module, name)

    def picky(record, solving):
        solver = solving.solver(record.settings)
        if (solver.name, solver.time_limit) != ("highs", 900):
            raise SolverError("cbc was stopped")
        return real(record, solving)

    monkeypatch.setattr(module, name, picky)
    message = sale.run("submit", sale.filled()).err
    assert "the answers are recorded" in message
    assert "--solver or a longer --time-limit" in message
    assert "6 of 6 answers in" in sale.ok("status")
    assert "Settled" in sale.ok("close", "--solver", "highs", "--time-limit", 900)


def test_a_bid_in_a_file_that_was_not_submitted_keeps_the_round_open(new_sale):
    sale = new_sale().start("--queries", 2)
    forgotten = sale.own("Firm C,3 x north + 2 x south + 4 x hill,500", name="sale/round-1/c.csv")
    assert f"{forgotten} has changes" in sale.ok("submit", sale.filled())
    assert "not submitted" in sale.refused("close")
    assert "stays open" in sale.ok("submit", forgotten)
    sale.ok("close")
    assert sale.outcome()[2][2] == "500.00"


def test_only_the_command_s_own_process_gets_xla_flags(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    code = """
import os
from mtica import programs
programs.prefer_short_code()
assert "XLA_FLAGS" not in os.environ
with programs.stored():
    programs.prefer_short_code()
import jax
assert jax.numpy.arange(4).sum() == 6
assert "XLA_FLAGS" in os.environ or not jax.__version__.startswith("0.10.")
"""
    result = python(code)
    assert result.returncode == 0, result.stderr


def test_only_choosing_queries_imports_jax(new_sale):
    sale = new_sale()
    code = """
import sys
from mtica.live.cli import main
folder, bids, *inputs = sys.argv[1:]
assert not main(["start", folder, *inputs]) and not main(["submit", folder, bids])
assert not main(["status", folder]) and not {"scipy", "openpyxl"} & set(sys.modules)
assert not main(["settle", folder]) and not main(["replay", folder])
sys.exit(sorted({"jax", "wandb", "hydra"} & set(sys.modules)) or 0)
"""
    result = python(code, sale.folder, sale.own("Firm A,hill,5"), *sale.inputs()[:4])
    assert result.returncode == 0, result.stderr
