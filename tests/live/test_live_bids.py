"""Rounds that ask for a package at prices, and the workbook in which a bidder answers."""

import itertools
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import openpyxl
import pytest

from mtica import auction
from mtica.live import engine
from mtica.live.solving import Solving
from mtica.market import DemandQuery

ITEMS = "item,supply,reserve\nx,2,5\ny,2,1.5\n"
WORTH = {"Firm A": (40, 9), "Firm B": (28, 21), "Firm C": (12, 16)}


@dataclass(frozen=True)
class Clock:
    """Raises prices by a fixed step, and by a little more for each further bidder."""

    with_value: bool
    asks_demands = True

    def __call__(self, economy, estimate, rng):
        market = economy.market
        if economy.left < 2:
            return auction.RandomPartitions()(economy, None, rng)
        step = np.array([9, 6]) * (1 + np.arange(market.bidders)[:, None] / 70)
        return DemandQuery(market.reserve + economy.round * step, self.with_value)


@pytest.fixture
def start(new_sale, monkeypatch):
    def start(*options, with_value=True, items=ITEMS, **inputs):
        monkeypatch.setitem(auction.PRESETS, "clock", auction.Mechanism(Clock(with_value)))
        return new_sale().start("--mechanism", "clock", *options, items=items, **inputs)

    return start


def answer(sale, **rows):
    """A file of each named firm's "bundle,value"."""
    ids = {row["bidder"][-1]: row["query"] for row in sale.rows()}
    lines = [f"{ids[firm]},{cells}" for firm, cells in rows.items()]
    return sale.file("\n".join(["query,bundle,value", *lines]))


def value(name, lots):
    return round(float(np.sqrt(lots) @ WORTH[name]), 2)


def truthful(sale):
    rows, bundles = {}, list(itertools.product(range(3), repeat=2))
    for row, name in zip(sale.rows(), WORTH, strict=True):
        if row["bundle"]:
            lots = sale.record.rules.notation.read(row["bundle"])
        else:
            prices = [float(r["price"]) for r in sale.rows("prices.csv") if r["bidder"] == name]
            lots = max(bundles, key=lambda lots: value(name, lots) - np.dot(lots, prices))
        rows[name[-1]] = f"{sale.record.rules.notation.write(lots) or 'none'},{value(name, lots)}"
    return answer(sale, **rows)


def test_truthful_bids_certify_no_more_than_they_reach(start):
    sale = start("--queries", 7)
    assert {row["bundle"] for row in sale.rows()} == {""}
    outs = []
    while sale.rows():
        outs.append(sale.ok("submit", truthful(sale)))
    assert "Note" not in "".join(outs)
    assert "Certified efficiency after round 1: at least" in outs[0]
    assert [round.cost for round in sale.record.rounds] == [2, 2, 2, 1]
    assert sale.rows("prices.csv") == []

    def gains(allocation):
        return sum(map(value, WORTH, allocation)) - np.sum(allocation, axis=0) @ [5, 1.5]

    bundles = list(itertools.product(range(3), repeat=2))
    best = max(gains(a) for a in itertools.product(bundles, repeat=3) if np.sum(a, 0).max() <= 2)
    record = sale.record
    won = [record.bids[a.query].bundle if a.query else (0, 0) for a in record.outcome.awards]
    assert 0.6 < record.outcome.certified <= gains(won) / best
    assert f"at least {int(record.outcome.certified * 1000) / 10}%" in sale.ok("status")


def test_a_bidder_sees_its_own_prices_and_the_mechanism_the_same(start):
    sale = start()
    sale.ok("submit", truthful(sale))
    (row,) = sale.rows(sale.path("round-2/Firm-B-*.csv"))
    assert row["prices"] == "1 x x = 14.13 | 1 x y = 7.586"
    assert [r["price"] for r in sale.rows("prices.csv")][:4] == ["14", "7.5", "14.13", "7.586"]
    sale.ok("submit", truthful(sale))
    demands = engine.state_of(sale.record, Solving()).history.demands
    assert demands.prices[1, 1].tolist() == [14.13, 7.586]


def test_start_knows_the_opening_of_the_default_mechanism(new_sale):
    sale = new_sale()
    sale.ok("start", *sale.inputs(items=ITEMS)[:4])
    record = sale.record
    query = auction.ask(engine.state_of(replace(record, rounds=(), queries=()), Solving()))
    assert (record.settings.mechanism, record.spent) == ("mtica_bids", query.cost)
    assert query.prices.tolist() == [list(map(float, record.rounds[0].prices_for(0)))] * 3


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("2 x x,", "a package but no value"),
        (",30", "a value but no package"),
        ("none,30", "a value but no package"),
        ("3 x x,30", "the supply is 2"),
    ],
)
def test_bad_demands(start, cells, cause):
    sale = start()
    assert cause in sale.refused("submit", answer(sale, A=cells))


def test_nothing_is_an_answer_and_an_empty_row_is_not(start):
    sale = start()
    assert "2 of 3 answers" in sale.ok("submit", answer(sale, A="None,", B=",0", C=","))
    assert "Certified efficiency after round 1: none" in sale.ok("close")


def test_a_value_that_was_not_asked_for_is_the_bidders_own_bid(start):
    sale = start(with_value=False)
    out = sale.ok("submit", answer(sale, A="2 x x,50", B="x + y,", C="2 x y,20"))
    assert "2 of 10 queries" in out
    sale.ok("submit", sale.own("Firm C,2 x y,0"), "--correct")
    sale.ok("settle")
    assert [row[1] for row in sale.outcome()] == ["2 x x", "", ""]


def test_the_highest_bid_on_a_package_stands(start):
    sale = start()
    sale.ok("submit", answer(sale, A="x,40", B="none,0", C="none,0"))
    assert "cannot lower" in sale.refused("submit", sale.own("Firm A,x,0"), "--correct")
    sale.ok("submit", answer(sale, A="x,38"))
    sale.ok("settle")
    assert sale.outcome()[0] == ["Firm A", "1 x x", "40.0", "5.0"]


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ("2 x x,560", "was far more profitable"),
        ("x + y,550", "values one package as"),
        ("2 x x,5.6", "below its price of 28"),
        ("2 x x + y,70", "cannot win: it counts 3"),
    ],
)
def test_a_slip_in_a_bid_keeps_the_round_open(start, cells, note):
    sale = start(bidders="bidder,cap\nFirm A,2\nFirm B,\nFirm C,\n")
    sale.ok("submit", answer(sale, A="x + y,55", B="x + y,49", C="2 x y,23"))
    assert note in sale.ok("submit", answer(sale, A=cells, B="x + y,49", C="y,16"))
    sale.ok("submit", answer(sale, A="x,40"), "--correct")
    assert "Round 3 is open" in sale.ok("close")


def filled_workbook(sale, pattern, *rows):
    """Types each row's cells, by heading, into the rows below the header."""
    book = openpyxl.load_workbook(path := sale.path(pattern))
    header = next(row for row in book["Answers"] if row[0].value == "query")
    for offset, cells in enumerate(rows, start=1):
        for heading, typed in cells.items():
            next(cell for cell in header if cell.value == heading).offset(offset).value = typed
    book.save(path)
    return path


def test_a_workbook_comes_back_through_submit(start):
    sale = start("--queries", 3, items="item,supply\nx,2\nBid,2\n")
    assert "No new answers" in sale.ok("submit", sale.folder / "round-1")
    rows = {"x": 2, "value": 61.125}, {}, {"x": 1, "lots of Bid": 1, "value": 55}
    path = filled_workbook(sale, "round-1/Firm-A-*.xlsx", *rows)
    assert f"{path} has changes" in sale.ok("status")
    sale.ok("submit", path, filled_workbook(sale, "round-1/Firm-B-*.xlsx", {"value": 0}))
    sale.ok("close")
    bids = sale.record.bids_by_bidder[0]
    assert {b: bid.value for b, bid in bids.items()} == {(2, 0): Decimal("61.125"), (1, 1): 55}

    sale.ok("submit", filled_workbook(sale, "round-2/Firm-A-*.xlsx", {"value": 70}))
    assert sale.record.answers[-1].content == (sale.rows()[0]["query"], 70, None)
    changed = filled_workbook(sale, "round-2/Firm-B-*.xlsx", {"value": 9, "x": 1.5})
    assert "not a whole number of lots" in sale.refused("submit", changed)
    no_value = filled_workbook(sale, "round-2/Firm-C-*.xlsx", {}, {"x": 1})
    assert "has no value" in sale.refused("submit", no_value)


def test_a_workbook_shows_its_bidders_facts_and_no_rivals(start):
    sale = start(caps="items,max,bidder\n3 x x + y,7,Firm B\n13 x x + y,17,Firm C\n")
    sale.ok("submit", answer(sale, A="2 x x,71", B="2 x x + 2 x y,67", C="2 x y,23"))
    sale.ok("close")
    book = openpyxl.load_workbook(sale.path("round-2/Firm-B-*.xlsx"))
    cells = [cell.value for sheet in book for row in sheet for cell in row]
    assert {14.13, 7.586, "3 x x + 1 x y", 7, "2 x x + 2 x y", 67} <= set(cells)
    assert "cannot win: it counts 8 against the cap of 7 on 3 x x + 1 x y" in cells
    assert not {71, 23, 17, 14} & set(cells)
    rivals = [word for bidder in sale.record.bidders[::2] for word in bidder]
    assert not any(word in str(cell) for word in rivals for cell in cells)
