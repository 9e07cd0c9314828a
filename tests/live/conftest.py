import csv
import zlib
from typing import NamedTuple

import pytest

from mtica.live import store
from mtica.live.cli import main

ITEMS = "item,supply,group,kind\nnorth,3,n,low\nsouth,2,s,low\nhill,4,s,high\n"
BIDDERS = "bidder\nFirm A\nFirm B\nFirm C\n"


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Sale:
    """An auction, driven through the command line as its auctioneer would."""

    def __init__(self, root, capsys):
        self.root, self.folder, self._capsys = root, root / "sale", capsys
        root.mkdir(exist_ok=True)

    def run(self, command, *arguments):
        status = main([command, str(self.folder), *map(str, arguments)])
        return Result(status, *self._capsys.readouterr())

    def ok(self, command, *arguments):
        result = self.run(command, *arguments)
        assert result.status == 0, result.err
        return result.out

    def refused(self, command, *arguments):
        """The message of a command that must fail and change nothing."""
        before = self.snapshot()
        result = self.run(command, *arguments)
        assert result.status == 1, result.out
        assert self.snapshot() == before
        return result.err

    def inputs(self, items=ITEMS, bidders=BIDDERS, caps=None):
        files = "--items", self.file(items, "i.csv"), "--bidders", self.file(bidders, "b.csv")
        files += ("--caps", self.file(caps, "c.csv")) if caps else ()
        return *files, "--mechanism", "random_partitions"

    def start(self, *options, **inputs):
        self.ok("start", *self.inputs(**inputs), *options)
        return self

    def file(self, content, name="answers.csv"):
        (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.root / name

    def rows(self, name="queries.csv"):
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def filled(self, value=None, *, only=None, own=(), name="answers.csv"):
        """A copy of the queries with values, and with the bidders' own (bidder, bundle, value)."""
        rows = [
            [row["query"], row["bidder"], row["bundle"], (value or self.some_value)(row)]
            for row in self.rows()
            if only is None or row["bidder"] in only
        ]
        with (self.root / name).open("w", encoding="utf-8", newline="") as file:
            header = ["query", "bidder", "bundle", "value"]
            csv.writer(file).writerows([header, *rows, *(["", *row] for row in own)])
        return self.root / name

    def own(self, *rows, name="own.csv"):
        return self.file("\n".join(["bidder,bundle,value", *rows]), name)

    def finish(self, value=None):
        while self.rows():
            if "stays open" in self.ok("submit", self.filled(value)):
                self.ok("close")
        return self.rows("outcome.csv")

    def outcome(self):
        return [list(row.values()) for row in self.rows("outcome.csv")]

    def path(self, pattern):
        (path,) = self.folder.glob(pattern)
        return path

    def notice(self, letter):
        return " ".join(self.path(f"notices/Firm-{letter}-*").read_text("utf-8").split())

    def snapshot(self):
        files = (path for path in self.folder.rglob("*") if path.is_file() and path.name != ".lock")
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}

    @property
    def record(self):
        return store.load(self.folder)

    @staticmethod
    def some_value(row):
        """Arbitrary, but never lower for a larger bundle."""
        terms = (term.split(" x ") for term in row["bundle"].split(" + "))
        cents = (int(n) * (500 + zlib.crc32((row["bidder"] + i).encode()) % 999) for n, i in terms)
        return sum(cents) / 100


@pytest.fixture
def new_sale(tmp_path, capsys):
    return lambda name="auctioneer": Sale(tmp_path / name, capsys)


@pytest.fixture
def sale(new_sale):
    return new_sale().start()
