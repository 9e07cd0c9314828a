"""Files as people save them, and names as people choose them."""

import csv
import io
import unicodedata

import openpyxl
import pytest


def saved(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def as_workbook(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(
            [float(cell) if cell.replace(".", "").isdigit() else cell for cell in row]
        )
    book.save(buffer)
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
    "Windows-1252": lambda rows: saved(rows).encode("cp1252"),
    "Unicode text": lambda rows: saved(rows, delimiter="\t").encode("utf-16"),
    "workbook": as_workbook,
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
        values = [answer.value for answer in record.answers]
        outcomes.append((record.items, values, (sale.folder / "outcome.csv").read_bytes()))
    assert outcomes[0] == outcomes[1]


def test_joined_files_are_one_submission(sale):
    parts = [sale.filled(only=[name]).read_bytes() for name in ("Firm A", "Firm B")]
    sale.ok("submit", sale.file(b"\xef\xbb\xbf".join(parts)))
    assert len(sale.record.answers) == 4


def test_a_misnamed_column_is_pointed_out(new_sale):
    sale = new_sale()
    assert "'quantity' is not used" in sale.ok("start", *sale.inputs(items="item,quantity\nA,2\n"))


def test_names_stay_text_and_inside_the_folder(new_sale):
    risky = ["=Ltd", "+Ltd", "-Ltd", "@Ltd", "007", "1-2"]
    paths = ["../../out", "/out", "..", "a/b", "a\\b", "CON", "é" * 200, "12"]
    bidders = saved([name] for name in ["bidder", *risky, *paths])
    sale = new_sale().start("--queries", 2, items="item,supply\n=SUM(A1),40\n", bidders=bidders)
    sale.ok("submit", sale.filled(own=[("'=Ltd", "40 x =SUM(A1)", 999)]))

    outcome = sale.rows("outcome.csv")
    assert [row["bidder"] for row in outcome] == ["'" + name for name in risky] + paths
    assert outcome[0]["bundle"] == "40 x =SUM(A1)"
    files = set(sale.root.parent.rglob("*.csv")) - set(sale.root.glob("*.csv"))
    assert {path.parent for path in files} == {sale.folder, sale.folder / "round-1"}
    assert len(files) == len(outcome) + 2
    cells = [cell for path in files for row in sale.rows(path) for cell in row.values()]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    for sheet in openpyxl.load_workbook(sale.path("round-1/007-*.xlsx")):
        assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}


def test_a_bidders_file_shows_nothing_of_the_others(sale):
    files = sorted(sale.folder.glob("round-1/*.csv"))
    for name, path in zip(["Firm A", "Firm B", "Firm C"], files, strict=True):
        rows = sale.rows(path)
        assert rows == [row for row in sale.rows() if row["bidder"] == name]
        assert [row["query"].split("-")[1] for row in rows] == ["1", "2"]


def test_bad_setup_creates_nothing(new_sale):
    sale = new_sale()
    assert "already in row 2" in sale.refused("start", *sale.inputs(items="item\nA\na\n"))
    assert "no bidder may win" in sale.refused("start", *sale.inputs(bidders="bidder,cap\nA,0\n"))
    assert not sale.folder.exists()


@pytest.mark.parametrize(
    "text",
    [
        "bidder,bundle,value\nFirm A,hill + 2 x north,70\nFirm B,3 x north,55\n",
        "Bidder,north,Bid,hill,Comment\nFirm A,2,70,1,firm\nFirm B,3,55,0,\n",
        'bidder,bundle,value\nFirm A,1 x hill + 2 x north,£70\nFirm B,3 x north,"55 GBP"\n',
    ],
)
def test_bids_without_queries(sale, text):
    sale.ok("submit", sale.file(text))
    sale.ok("settle")
    assert sale.outcome()[0] == ["Firm A", "2 x north + 1 x hill", "70", "55"]


def test_one_currency_holds_for_the_whole_auction(new_sale):
    sale = new_sale().start(items="item,reserve\nbarn,5 €\n")
    assert "one currency" in sale.refused("submit", sale.own("Firm A,barn,$7"))
    other = new_sale("other").start()
    other.ok("submit", other.own("Firm A,hill,$7"))
    assert "one currency" in other.refused("submit", other.own("Firm B,hill,£8"))


def test_a_missing_column_is_named(sale):
    assert "no column named 'value'" in sale.refused("submit", sale.file("query,worth\nA,1\n"))
    assert "'query' or 'bundle'" in sale.refused("submit", sale.file("bidder,value\nFirm A,1\n"))


def test_a_folder_or_a_pattern_stands_for_its_files(sale):
    for name, argument in (("Firm A", "round-1"), ("Firm B", "round-1/*.csv")):
        path = sale.path(f"round-1/{name.replace(' ', '-')}-*.csv")
        path.write_bytes(sale.filled(only=[name]).read_bytes())
        assert f"2 answers from {name}" in sale.ok("submit", sale.folder / argument)
