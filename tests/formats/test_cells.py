"""Tables, amounts and bundles as people save and type them."""

from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.errors import InputError
from mtica.formats.amounts import Currency, amount_reader, money, total
from mtica.formats.bundles import NEXT_TERM, Item, Notation, names_in
from mtica.formats.table import read_table


@pytest.fixture
def table(tmp_path):
    """Reads bytes or text as they are, and lists of rows as the sheets of a workbook."""

    def read(*content):
        path = tmp_path / "file"
        if isinstance(content[0], list):
            book = openpyxl.Workbook(write_only=True)
            for rows in content:
                sheet = book.create_sheet()
                for row in rows:
                    sheet.append(row)
            book.save(path)
        else:
            path.write_bytes(content[0].encode() if isinstance(content[0], str) else content[0])
        return read_table(path, ["value"], ["bundle"], max_rows=9, matrix=True)

    return read


def amounts(table):
    read = amount_reader(table, "value", Currency())
    return [str(read(row.cells["value"])) for row in table.rows]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "2.5"], ["1234", "2.5"]),
        (["1,234", "1,000,000"], ["1234", "1000000"]),
        (["7.500", "0.125"], ["7.50", "0.125"]),
        (["1.234", "2,5"], ["1234", "2.5"]),
        (["1,234", "2,5"], ["1.234", "2.5"]),
        (["1.234", "1.234,50"], ["1234", "1234.50"]),
        (["0,123", "1234,567", "1.2340"], ["0.123", "1234.567", "1.234"]),
        (["1\u00a0234,5", "1'234.5"], ["1234.5", "1234.5"]),
        (["1.2E+3", ".5", "\uff11\uff12", "0"], ["1200", "0.5", "12", "0"]),
        (["1e15", "1.200E+03"], ["1" + "0" * 15, "1200"]),
        (["$3,400.00", "USD 7", "8 usd"], ["3400.00", "7", "8"]),
        (["2.700,50 €", "EUR 3"], ["2700.50", "3"]),
        (["£3,400"], ["3400"]),
        (["3.400 €"], ["3400"]),
        (["999999999999999." + "9" * 30], ["999999999999999." + "9" * 30]),
    ],
)
def test_amounts(table, cells, expected):
    assert amounts(table("\n".join(["value", *cells]))) == expected


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["720.000", "690000"], "write 720000 or 720"),
        (["720,500"], "write 720500 or 720.5"),
        (["720.000", "690000.50"], "write 720000 or 720"),
        (["1.234"], "write 1234 or 1.2340"),
        (["1,234", "2,5", "2.5"], "is ambiguous"),
        (["9.87654E+11"], "a spreadsheet has cut the digits"),
        (["2E+11"], "a spreadsheet has cut the digits"),
        (["9,88E+05"], "a spreadsheet has cut the digits"),
        (["9.87654e+08"], "a spreadsheet has cut the digits"),
        (["$5", "6 €"], "a sale has one currency"),
        (["-$5"], "is negative"),
        (["5 MIO"], "is not a number"),
        (["$5m"], "is not a number"),
        (["1000000000000000.01"], "above the limit"),
        (["1e-31"], "more than 30 decimal places"),
    ],
)
def test_refused_amounts(table, cells, cause):
    with pytest.raises(InputError, match=f"{cause}($|[ ;,:])"):
        amounts(table("\n".join(["value", *cells])))


def test_sums_and_printing_lose_no_digit():
    third = Decimal("0." + "3" * 30)
    assert money(total([Decimal(10**15), third])) == f"{10**15}.{'3' * 30}"
    assert [money(Decimal("50.1000"), places) for places in (0, 2, 15)] == ["50.1", *["50.10"] * 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("text", ["Besançon", "€900", "Ærø ½"])
def test_encodings(table, encoding, text):
    (row,) = table(f"bundle\tvalue\r\n{text}\t1\r\n".encode(encoding)).rows
    assert row.cells["bundle"] == text


def test_a_workbooks_numbers_are_never_ambiguous(table):
    rows = [["Bids"], [], ["Bid"], [1.234], [0.1 + 0.2], [987654321098], [12345678901234.56]]
    expected = ["1.234", "0.3", "987654321098", "12345678901234.56"]
    assert amounts(table([["Read me"]], rows)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([[["value"], [2.5], ["720.000"]]], "is ambiguous"),
        ([[["value"], ["#REF!"]]], "'#REF!' is not a number"),
        ([[["value"], [1]], [["value"], [2]]], "each name value"),
        ([b"PK\x03\x04 and no more"], "is damaged"),
        ([b"\xd0\xcf\x11\xe0"], "an .xls workbook"),
        ([b"\x81\x8d\xff"], "is not text"),
        ([""], "is empty"),
        (["bundle,price\nA,1\n"], "no column named 'value'; row 1 reads 'bundle, price'"),
        (["value,Value\n1,2\n"], "two columns are named 'value'"),
        (['bundle,value\nA,"12\nB,13\n'], "row 2: a quotation mark"),
    ],
)
def test_refused_files(table, content, cause):
    with pytest.raises(InputError, match=cause):
        amounts(table(*content))


@pytest.mark.parametrize("text", ["bundle,value\nA,1,234\n", "bundle,value,note\nA,12,5,\n"])
def test_an_unquoted_comma_does_not_cut_a_number(table, text):
    assert "row 2: there are more cells" in table(text).problems[0]


NOTATION = Notation([Item(name, 3) for name in ("Oak", "Elm", "A+", "2 x 5 MHz", "Oak + Elm")])


@pytest.mark.parametrize(
    ("text", "bundle"),
    [
        ("elm + oak", (1, 1, 0, 0, 0)),
        ("2x Elm+Elm", (0, 3, 0, 0, 0)),
        ("A+ + 2 \u00d7 Oak", (2, 0, 1, 0, 0)),
        ("2 x 5 MHz", (0, 0, 0, 1, 0)),
        ("1 x Oak + Elm", (0, 0, 0, 0, 1)),
    ],
)
def test_typed_bundles(text, bundle):
    assert NOTATION.read(text) == bundle


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Oak + Elm", "can be read in two ways"),
        ("Elm + Fir", "no item is named 'fir'"),
        ("1.5 x Elm", "not a whole number"),
        ("2 x Elm + 2 x Elm", "the supply is 3"),
        ("0 x Elm", "holds no lot"),
    ],
)
def test_refused_bundles(text, cause):
    with pytest.raises(InputError, match=cause):
        NOTATION.read(text)


def test_a_matrix_of_quantities(table):
    rows = table("value,elm,Oak,Okk,note\n1,2,0,,hi\n1,1,,1,\n1,x,,,\n").rows
    assert NOTATION.lots_in(rows[0]) == {1: 2}
    for row, cause in zip(rows[1:], ["'Okk' holds a quantity", "not a whole number"], strict=True):
        with pytest.raises(InputError, match=cause):
            NOTATION.lots_in(row)


def test_names_without_a_list_of_items():
    assert names_in("2 x Oak + A+ + Elm+Fir") == ["Oak", "A+", "Elm", "Fir"]


NAMES = (
    st.lists(st.sampled_from(["a", "x", "2", "+", "a+", "2x"]), min_size=1, max_size=4)
    .map(" ".join)
    .filter(lambda name: not NEXT_TERM.search(name + " "))
)


@settings(max_examples=60)
@given(st.dictionaries(NAMES, st.integers(1, 12), min_size=1, max_size=4))
def test_bundles_read_back(lots):
    notation = Notation([Item(name, 12) for name in lots])
    assert notation.read(notation.write(tuple(lots.values()))) == tuple(lots.values())
