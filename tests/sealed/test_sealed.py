import csv
import io
import os
import re
import shlex
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from mtica.formats import bids as bid_files
from mtica.sealed.cli import main

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT.parent / "shared" / "reference" / "bids"
TABLE = (
    "bidder,bundle,value\nAlpha,East,60\nBeta,1 x West,50.5\nGamma,East + West,80\nBeta,East,9\n"
)
OUTCOME = [
    ["Alpha", "1 x East", "60.0", "29.5"],
    ["Beta", "1 x West", "50.5", "20.0"],
    ["Gamma", "", "0.0", "0.0"],
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the outcome's rows, or None if it failed, and what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(bids, *options, **files):
        Path("bids").write_bytes(bids if isinstance(bids, bytes) else bids.encode())
        for name, text in files.items():
            Path(name).write_text(text)
            options += (f"--{name}", name)
        Path("out.csv").unlink(missing_ok=True)
        status = main(["bids", "--out", "out.csv", *options])
        assert (status == 0) == Path("out.csv").exists()
        rows = None if status else list(csv.reader(Path("out.csv").read_text().splitlines()))[1:]
        return rows, "".join(capsys.readouterr())

    return run


def workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for bidder, bundle, value in csv.reader(TABLE.splitlines()):
        book.active.append([bidder, bundle, value if value == "value" else float(value)])
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "bids",
    [
        TABLE,
        TABLE.replace(",", ";")
        .replace(".", ",")
        .replace("Beta;East", "BETA;east")
        .encode("utf-16"),
        workbook(),
        "Bidder,West,Bid,East,Notes\nAlpha,0,60,1,by post\nAlpha,0,7,0\n"
        "Beta,1,50.5,\nGamma,1,80,1\nBeta,0,9,1\n",
    ],
    ids=["csv", "unicode", "workbook", "matrix"],
)
def test_every_form_of_table_gives_the_same_outcome(run, bids):
    assert run(bids)[0] == OUTCOME
    assert sys.platform == "win32" or Path("out.csv").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_cats_with_dummies_of_both_signs(run, encoding):
    text = "goods 2\nbids 9\ndummy 1\n% A note\n\n0 60 0 #\n1 5e1 1 2 #\n2 9 2 0 #\n3 80 1 0 -1#\n"
    rows, printed = run(text.encode(encoding))
    assert rows == [
        ["SB0", "1 x 0", "60", "30"],
        ["DB2", "1 x 1", "50", "20"],
        ["DB-1", "", "0", "0"],
    ]
    assert "the header counts 9 bids, and the file has 4" in printed


@pytest.mark.parametrize(
    ("bids", "message"),
    [
        ("", "is empty"),
        ("bidder,bundle,value\n", "has no bids"),
        ("bidder,value\nA,5\n", "no column named 'bundle'"),
        ("bidder,bundle,value\nA,x,\nB,,4\n", "row 2: the bid has no value\n.*row 3: .* no bundle"),
        ("bidder,bundle,value\nA,x,450.000\n", "ambiguous"),
        ("bidder,bundle,value\nA,2 x low,5\n", "each has one lot"),
        ('bidder,bundle,value\nA,"x, y",5\n', "one item or several"),
        ("bidder,bundle,value\nA,x y,5\nB,x + y,5\n", "one item or several"),
        ("bidder,bundle,value\nAcme Ltd.,x,5\nAcme Ltd,y,5\n", "one bidder or two"),
        ("bidder,bid,x,y\nA,5,1,yes\n", "not a whole number of lots of y"),
        ("bidder,bid,x,X\nA,5,1,0\n", "two columns are named"),
        ("goods 2\ndummy 2\n0 5 0 2 3 #\n", "line 3: .* several dummy goods"),
        ("goods 2\ndummy 0\n0 5 2 #\n", "no good or dummy with the number 2"),
        ("goods 2\n0 5 0 #\n0 6 1 #\n", "the same number"),
        ("goods 2\n0 5 0 #\n1 6 1", "line 3: .* is not a bid"),
        ("goods 2\n0 1e99 0 #\n", "a price is at most"),
        ("goods 999999\n0 1 0 #\n", "1 to 5,000"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(run, bids, message):
    rows, printed = run(bids)
    assert rows is None
    assert re.search(message, printed)


@pytest.mark.parametrize("bids", [TABLE, "goods 1\n" + "".join(f"{n} 1 0 #\n" for n in range(4))])
def test_the_limit_on_bids(run, monkeypatch, bids):
    monkeypatch.setattr(bid_files, "MAX_BIDS", 3)
    assert "the limit of 3" in run(bids)[1]


def test_a_tie_is_said_and_ignores_the_order_of_rows(run):
    lines = [f"{name},x,5\n" for name in "ABCDE"]
    runs = [run("bidder,bundle,value\n" + "".join(lines[k:] + lines[:k])) for k in range(3)]
    assert sorted(runs[0][0]) == sorted(runs[1][0]) == sorted(runs[2][0])
    assert "There was a tie" in runs[0][1]
    assert "tie" not in run(TABLE)[1]


def test_a_core_price_is_rounded_up_and_says_so(run):
    bids = "bidder,bundle,value\n=A,x,9\nB,y,9\nC,z,9\nD,x + y + z,10\n"
    rows, printed = run(bids, "--payments", "core")
    assert rows[0] == ["'=A", "1 x x", "9", "3.34"]
    assert "rounded up to 2 decimal places" in printed


def test_more_bidders_than_a_market_takes_keep_their_own_caps(run):
    bids = "bidder,bundle,value\n" + "".join(f"b{n},x,{n}\n" for n in range(1, 1501))
    files = {"items": "item,reserve\nx,30\n", "caps": "items,max,bidder\nx,0,b1500\n"}
    rows, printed = run(bids, "--excluded", "why.csv", **files)
    assert [row for row in rows if row[1]] == [["b1499", "1 x x", "1499", "1498"]]
    assert "and 10 more, in why.csv" in printed
    assert (
        Path("why.csv")
        .read_text()
        .endswith("b1500,it counts 1 against the cap of 0 on lots in all\n")
    )


def test_a_rule_from_the_working_directory(run, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("flat_fee.py").write_text("def rule(award): return [7] * len(award.winners)")
    assert [row[3] for row in run(TABLE, "--payments", "flat_fee.rule")[0]] == ["7.0", "7.0", "0.0"]


def test_nobody_is_charged_at_the_time_limit(run):
    rows, printed = run(TABLE, "--time-limit", "1e-9")
    assert rows is None
    assert "--time-limit" in printed


@pytest.mark.parametrize("out", ["./bids", ".", "bids/out.csv", "out.xlsx"])
def test_the_outcome_replaces_no_input(run, out):
    assert run(TABLE, "--out", out)[0] is None
    assert Path("bids").read_text() == TABLE


def test_the_example_of_the_docs_runs_without_jax(tmp_path):
    page = (ROOT / "docs" / "sealed.md").read_text()
    command, printed = re.search(
        r"```console\n\$ mtica-clear (.*?[^\\])\n(.*?)```", page, re.S
    ).groups()
    words = [str(ROOT / w) if "examples/" in w else w for w in shlex.split(command) if w.strip()]
    script = (
        "import sys; from mtica.sealed.cli import main; main(); assert 'jax' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", script, *words],
        cwd=tmp_path, env=environment, capture_output=True, text=True, check=True,
    )  # fmt: skip
    assert done.stdout == printed


@pytest.mark.skipif(not REFERENCE.exists(), reason="needs the public bid files of mechlib")
@pytest.mark.parametrize(
    ("name", "welfare", "by_vcg", "by_core"),
    [
        ("easy0000.txt", 4514.844, 4116.262, None),
        ("0000.txt", 1787.8971, 1559.6762, None),
        ("hard0000.txt", 8418.8562, None, None),
        ("hardnodummys0000.txt", 32847.555, None, None),
        ("CsvBidsTestFile.csv", 240, 20, 20),
        # mechlib's test has 509.78, but an LP over all 31 sets of winners gives this.
        ("CsvGsvmTestFile.csv", 551.917606, 449.864327, 504.085229),
        ("day2007example.txt", 60, 30, 38),
        ("wurman2004example.txt", 28, 24, 25),
        ("linearvsquadraticexample.txt", 80, 10, 26),
        ("fasterccg.txt", 30, 0, 10),
        ("ccgimprovement.txt", 80, 0, 30),
        ("xorbidder.txt", 50, 5, 20),
        ("smallmulticonstraint.txt", 5.942179, 3.288148, 3.385376),
        ("multiconstraint.txt", 60, 25, 25),
        ("lllg.txt", 140, 60, 100),
        ("supersimple.txt", 200, 60, None),
    ],
)
def test_public_files_give_their_known_answers(run, name, welfare, by_vcg, by_core):
    for rule, revenue in {"bid": welfare, "vcg": by_vcg, "core": by_core}.items():
        if revenue is not None:
            rows, _ = run((REFERENCE / name).read_bytes(), "--payments", rule)
            digits = -Decimal(str(revenue)).as_tuple().exponent
            paid = np.sum([float(row[3]) for row in rows])
            assert paid == pytest.approx(revenue, abs=10.0**-digits if digits else 1e-9), rule
