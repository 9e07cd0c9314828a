"""Files as people save them, and names as people choose them."""

import csv
import io
import unicodedata
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtica.auction.mechanism import MAX_QUERIES
from mtica.formats.bundles import NEXT_TERM, Notation
from mtica.live import limits
from mtica.live.record import Item
from mtica.market import MAX_BIDDERS, MAX_ITEMS


def saved(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


WAYS_TO_SAVE = {
    "semicolons": lambda rows: saved(rows, delimiter=";").replace(".", ","),
    "tabs": lambda rows: saved(rows, delimiter="\t"),
    "byte-order mark": lambda rows: "\ufeff" + saved(rows),
    "CRLF": lambda rows: saved(rows, lineterminator="\r\n"),
    "CR": lambda rows: saved(rows, lineterminator="\r"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "header case": lambda rows: saved([[f" {name.upper()} " for name in rows[0]], *rows[1:]]),
    "columns reversed": lambda rows: saved(row[::-1] for row in rows),
    "extra columns": lambda rows: saved(["note", *row, ""] for row in rows),
    "empty rows": lambda rows: saved([rows[0], [], ["", " "], *rows[1:], ["", "", ""]]),
    "title": lambda rows: "sep=,\nSale of lots; draft, 2nd\n\n" + saved(rows),
    "separate accents": lambda rows: unicodedata.normalize("NFD", saved(rows)),
}


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_every_way_to_save_gives_the_clean_result(new_sale, save):
    items = [["item", "supply", "group"], ["Zürich", "3", "é"], ["Genève", "2", "é"]]
    bidders = [["bidder"], ["Société A"], ["Firm B, Ltd"]]
    outcomes = []
    for name, way in (("clean", saved), ("other", save)):
        sale = new_sale(name).start("--queries", 2, items=way(items), bidders=way(bidders))
        rows = list(csv.reader(sale.filled().read_text(encoding="utf-8").splitlines()))
        sale.ok("submit", sale.file(way(rows)))
        record = sale.record
        outcomes.append((record.items, record.values, (sale.folder / "outcome.csv").read_bytes()))
    assert outcomes[0] == outcomes[1]


def sheet(sale, values, separator):
    ids = [row["query"] for row in sale.rows()]
    return sale.file(
        saved([["query", "value"], *zip(ids, values, strict=False)], delimiter=separator)
    )


@pytest.mark.parametrize(
    ("separator", "values", "expected"),
    [
        (",", ["1,234", "2.5"], ["1234", "2.5"]),
        (",", ["1,234", "1,000,000"], ["1234", "1000000"]),
        (",", ["1.234", "2,5"], ["1234", "2.5"]),
        (";", ["1,234", "2,5"], ["1.234", "2.5"]),
        (";", ["1.234", "1.234,50"], ["1234", "1234.5"]),
        (";", ["0,123", "1234,567"], ["0.123", "1234.567"]),
        (";", ["1\u00a0234,5", "1'234.5"], ["1234.5", "1234.5"]),
        ("\t", ["1.2E+3", ".5", "\uff11\uff12", "0"], ["1200", "0.5", "12", "0"]),
    ],
)
def test_numbers(sale, separator, values, expected):
    sale.ok("submit", sheet(sale, values, separator))
    assert list(sale.record.values.values()) == list(map(Decimal, expected))


@pytest.mark.parametrize(
    ("separator", "values"),
    [(",", ["1,234"]), (";", ["1,234", "7"]), (";", ["1.234"]), (";", ["1,234", "2,5", "2.5"])],
)
def test_ambiguous_numbers_are_refused(sale, separator, values):
    message = sale.refused("submit", sheet(sale, values, separator))
    assert f"row 2: '{values[0]}' is ambiguous" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("query,value\nID,1,234\n", "row 2: there are more cells"),
        ("query,value,note\nID,12,5,\n", "row 2: there are more cells"),
        ('query,value\nID,"12\nID,13\n', "row 2: a quotation mark"),
        ("query,value,value\nID,1,2\n", "two columns are named 'value'"),
        ("query,price\nID,1\n", "no column named 'value'"),
        ("", "is empty"),
    ],
)
def test_unreadable_answers(sale, content, cause):
    if isinstance(content, str):
        content = content.replace("ID", sale.rows()[0]["query"])
    assert cause in sale.refused("submit", sale.file(content))


def test_joined_files_are_one_submission(sale):
    parts = [sale.filled(only=[name]).read_bytes() for name in ("Firm A", "Firm B")]
    sale.ok("submit", sale.file(b"\xef\xbb\xbf".join(parts)))
    assert len(sale.record.values) == 4


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"items": "item\nA\na\n"}, "row 3: 'a' is already in row 2"),
        ({"items": "item,supply\nA,0\n"}, "row 2: the supply must be a whole number"),
        ({"items": "item,supply\nA,1.5\n"}, "row 2: the supply must be a whole number"),
        ({"items": "item,supply\n,2\n"}, "row 2: the item has no name"),
        ({"items": "item,supply\nA,2\nB,3\nTotal,5\n"}, "row 4: this looks like a row of totals"),
        ({"items": "item\nA + 1 x B\n"}, "would read as two items"),
        ({"items": "item\n"}, "has no rows"),
        ({"items": "item,supply\nA,5000\nB,1\n"}, "5,001 lots, above the limit"),
        ({"items": "item,supply\nA,1e14\n"}, "above the limit of 5,000"),
        ({"items": "item\n" + "A\n" * 5001}, "limit of 5,000"),
        ({"items": "item\n" + "A" * 16_000_000}, "limit of 16 MB"),
        ({"bidders": "bidder\n" + "A\n" * 1001}, "limit of 1,000"),
        ({"bidders": "bidder\nA\x00\n"}, "control character"),
        ({"bidders": "bidder\nA;=1+1\n"}, "as a formula"),
    ],
)
def test_bad_setup_creates_nothing(new_sale, inputs, cause):
    sale = new_sale()
    assert cause in sale.refused("start", *sale.inputs(**inputs))
    assert not sale.folder.exists()


def test_limits_are_those_of_the_mechanism():
    ours = limits.MAX_BIDDERS, limits.MAX_LOTS, limits.MAX_QUERIES
    assert ours == (MAX_BIDDERS, MAX_ITEMS, MAX_QUERIES)


def test_a_list_of_one_column_needs_no_quotes(new_sale):
    sale = new_sale().start(bidders="Bidders\n\nbidder\nFirm A, Ltd\nFirm B;\n,,\n")
    assert [bidder.name for bidder in sale.record.bidders] == ["Firm A, Ltd", "Firm B"]


def test_a_misnamed_column_is_pointed_out(new_sale):
    sale = new_sale()
    assert "'quantity' is not used" in sale.ok("start", *sale.inputs(items="item,quantity\nA,2\n"))


def test_names_stay_text_and_inside_the_folder(new_sale):
    risky = ["=Ltd", "+Ltd", "-Ltd", "@Ltd", "007", "1-2"]
    paths = ["../../out", "/out", "..", "a/b", "a\\b", "CON", "é" * 200, "12"]
    bidders = saved([name] for name in ["bidder", *risky, *paths])
    sale = new_sale().start("--queries", 2, items="item,supply\n=SUM(A1),40\n", bidders=bidders)
    sale.ok("submit", sale.filled(own=[("'=Ltd", "40 x =SUM(A1)", 9999)]))

    outcome = sale.rows("outcome.csv")
    assert [row["bidder"] for row in outcome] == ["'" + name for name in risky] + paths
    assert outcome[0]["bundle"] == "40 x =SUM(A1)"
    files = set(sale.root.parent.rglob("*.csv")) - set(sale.root.glob("*.csv"))
    assert {path.parent for path in files} == {sale.folder, sale.folder / "round-1"}
    assert len(files) == len(outcome) + 2
    cells = [cell for path in files for row in sale.rows(path) for cell in row.values()]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_a_bidders_file_shows_nothing_of_the_others(sale):
    files = sorted((sale.folder / "round-1").iterdir())
    for name, path in zip(["Firm A", "Firm B", "Firm C"], files, strict=True):
        rows = sale.rows(path)
        assert rows == [row for row in sale.rows() if row["bidder"] == name]
        assert [row["query"].split("-")[1] for row in rows] == ["1", "2"]


NAMES = (
    st.lists(st.sampled_from(["a", "x", "2", "+", "a+", "2x"]), min_size=1, max_size=4)
    .map(" ".join)
    .filter(lambda name: not NEXT_TERM.search(name + " "))
)


@given(st.dictionaries(NAMES, st.integers(1, 12), min_size=1, max_size=4))
def test_bundles_read_back(lots):
    notation = Notation([Item(name, 12, "", "") for name in lots])
    assert notation.read(notation.write(tuple(lots.values()))) == tuple(lots.values())
