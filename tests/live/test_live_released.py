"""Auctions that release 0.2.0 stored in format version 1. The fixtures are never edited."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from mtica import auction
from mtica.live import store

HERE = Path(__file__).parent


def sql(sale, script):
    with closing(sqlite3.connect(sale.folder / store.FILE_NAME)) as db:
        db.executescript(script)


@pytest.fixture
def released(new_sale):
    def copy(name):
        sale = new_sale(name)
        shutil.copytree(HERE / "released" / name, sale.folder)
        return sale

    return copy


def value(row):
    """As the bidders of the fixture answered."""
    first = {"Firm A": [120, 50, 20, 10], "Firm B": [70, 40, 70, 40], "Firm C": [10, 5, 100, 50]}
    items = ["north-700", "north-2600", "south-700", "south-2600"]
    terms = (term.split(" x ") for term in row["bundle"].split(" + "))
    return round(sum(first[row["bidder"]][items.index(i)] * int(n) ** 0.7 for n, i in terms))


def test_a_half_finished_auction_goes_on_to_its_end(released):
    sale = released("half-finished")
    before, files = sale.record, sale.snapshot()
    status = sale.ok("status")
    assert "Round 2 of 3 is open, with 2 of 6 answers in" in status
    assert "Firm-B-WBRVP.csv has changes that are not submitted" in status
    assert sale.snapshot().items() >= files.items()
    assert (before.settings.mechanism, len(before.answers)) == ("mtica", 9)

    outcome, record = sale.finish(value), sale.record
    assert record.queries[: len(before.queries)] == before.queries
    assert record.answers[: len(before.answers)] == before.answers
    assert [len({*bids}) for bids in record.bids_by_bidder] == [6, 6, 7]
    assert sum(int(row["value"]) for row in outcome) >= 228 + 270
    assert not (sale.folder / "kept").exists()
    sale.ok("replay")


@pytest.mark.parametrize("name", ["settled", "tied"])
def test_a_settled_auction_stays_as_it_was_and_replays(released, name):
    sale = released(name)
    files = sale.snapshot()
    assert "Settled after round" in sale.ok("status")
    sale.ok("replay")
    assert sale.snapshot().items() >= files.items()


@pytest.mark.parametrize(
    "change",
    [
        "payment = '499' WHERE bidder = 1",
        "query = NULL, payment = '0' WHERE bidder = 1",
        "query = (SELECT query FROM answers WHERE value = '500'), payment = '500' WHERE bidder = 0",
    ],
)
def test_replay_takes_any_side_of_an_old_tie_but_no_other_outcome(released, change):
    sale = released("tied")
    sql(sale, f"UPDATE outcome SET {change}")
    assert "another outcome" in sale.refused("replay")


def test_a_migration_that_fails_leaves_version_1(released, monkeypatch):
    sale = released("half-finished")
    monkeypatch.setattr(store, "_checksum", lambda db: db.execute("no such statement"))
    assert "cannot be used" in sale.refused("submit", sale.filled(value, only=["Firm B"]))


def test_an_old_record_that_makes_no_sense_is_refused(released):
    sale = released("half-finished")
    sql(sale, "UPDATE queries SET bidder = 65 WHERE position = 1")
    assert "is damaged" in sale.refused("status")


@pytest.fixture
def version_1(new_sale):
    sale = new_sale()
    sale.folder.mkdir()
    sql(sale, (HERE / "version_1.sql").read_text(encoding="utf-8"))
    return sale


def test_a_bare_record_gives_its_files_again(version_1):
    sale = version_1
    assert "Round 2 of 3 is open, with 1 of 2 answers in" in sale.ok("status")
    assert [list(row.values()) for row in sale.rows()] == [
        ["BBBBB-2", "Société A", "2 x north", ""],
        ["CCCCC-2", "'=Firm B", "1 x north + 1 x south", ""],
    ]
    assert [answer.value for answer in sale.record.answers][:2] == [905, Decimal("90.5")]
    assert "Round 3 of 3" in sale.ok("submit", sale.file("query,value\nCCCCC-2,70\n"))


def test_an_auction_settles_without_its_mechanism(version_1, monkeypatch):
    sale = version_1
    monkeypatch.delitem(auction.PRESETS, "random_partitions")
    sale.ok("settle")
    sale.ok("replay")
    assert sale.outcome() == [
        ["Société A", "2 x north", "80.25", "0.00"],
        ["'=Firm B", "1 x south", "30.00", "10.25"],
    ]
