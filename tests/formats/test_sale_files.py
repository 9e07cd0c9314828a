"""The items, bidders and caps files, and the market that they state."""

import itertools
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtica.errors import InputError
from mtica.formats.amounts import Currency
from mtica.formats.bundles import Item
from mtica.formats.rules import Rules
from mtica.formats.sale import Cap, read_bidders, read_caps, read_items

ITEMS = [Item("low", 4), Item("high", 6, minimum=2, reserve=Decimal("2.5"))]
READERS = {
    "items": lambda path: read_items(path, Currency()),
    "bidders": lambda path: read_bidders(path, ITEMS),
    "caps": lambda path: read_caps(path, ITEMS, ["Ash", "Birch"]),
}


@pytest.fixture
def read(tmp_path):
    def read(kind, text):
        (tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return READERS[kind](tmp_path / "file.csv")

    return read


def test_items_with_reserves_and_blocks(read):
    text = "Item;Supply;Reserve price;Minimum;Owner\nlow;4;;;x\nhigh;6;2,50 €;2;y\n"
    items, notes = read("items", text)
    assert items == ITEMS
    assert "column 'Owner' is not used" in notes[0]


def test_bidders_with_caps(read):
    names, caps, notes = read("bidders", "bidder,cap,email\nAsh,,a\nBirch,0,b\n")
    assert (names, caps) == (["Ash", "Birch"], [Cap((1, 1), 0, 1)])
    assert "column 'email' is not used" in notes[0]


def test_weights_may_have_decimals_and_pass_the_supply(read):
    caps, _ = read("caps", "items,max,bidder\n10 x low + 2.5 x high,27.5,\nhigh,0,birch\n")
    assert caps == [Cap((10, Decimal("2.5")), Decimal("27.5")), Cap((0, 1), 0, 1)]


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("items", "item\nA\na\n", "row 3: 'a' is already in row 2"),
        ("items", "item,supply\nA,0\n", "row 2: the supply must be a whole number"),
        ("items", "item,supply\nA,1.5\n", "row 2: the supply must be a whole number"),
        ("items", "item,supply\nA,$2\n", "'$2' is not a number"),
        ("items", "item,supply\n,2\n", "row 2: the item has no name"),
        ("items", "item,supply\nA,2\nB,3\nTotal,5\n", "row 4: this looks like a row of totals"),
        ("items", "item,reserve\nA,2\nB,3\nTotal,5\n", "row 4: this looks like a row of totals"),
        ("items", "item,supply,min\nA,2,3\n", "the min of 3 is above the supply of 2"),
        ("items", "item,reserve\nA,$2\nB,£3\n", "a sale has one currency"),
        ("items", "item,reserve (m)\nA,2\n", "'reserve (m)' is not read; name it 'reserve'"),
        ("items", "item\nA + 1 x B\n", "would read as two items"),
        ("items", "item\n", "has no rows"),
        ("items", "name,supply\nA,1\n", "no column named 'item'; row 1 reads 'name, supply'"),
        ("items", "item,supply\nA,5000\nB,1\n", "5,001 lots, above the limit"),
        pytest.param("items", "item\n" + "A\n" * 5001, "limit of 5,000", id="rows"),
        pytest.param("items", "item\n" + "A" * 16_000_000, "limit of 16 MB", id="bytes"),
        pytest.param("bidders", "bidder\n" + "A\n" * 1001, "limit of 1,000", id="bidders"),
        ("bidders", "bidder\nA\x00\n", "control character"),
        ("bidders", "bidder\nA;=1+1\n", "as a formula"),
        ("bidders", "bidder,lot caps\nA,2\n", "name it 'cap'"),
        ("bidders", "bidder,cap\nA,2\nB,3\nTotal,5\n", "a row of totals"),
        ("bidders", "bidder,cap\nA,2.5\n", "the cap must be a whole number"),
        ("caps", "items,max\nlow,\n", "needs its items and its max"),
        ("caps", "items,max\nmiddle,2\n", "no item is named 'middle'"),
        ("caps", "items,max\n1.500 x low,2\n", "1.500 is ambiguous"),
        ("caps", "items,max,bidder\nlow,2,Cedar\n", "no bidder is named 'Cedar'"),
        ("caps", "items,max,bidders\nlow,2,Ash\n", "name it 'bidder'"),
    ],
)
def test_bad_files(read, kind, text, cause):
    with pytest.raises(InputError) as error:
        read(kind, text)
    assert cause in str(error.value)


def test_a_list_of_one_column_needs_no_quotes(read):
    names, _, _ = read("bidders", "Bidders\n\nbidder\nFirm A, Ltd\nFirm B;\n,,\n")
    assert names == ["Firm A, Ltd", "Firm B"]


def test_objections_name_each_broken_rule():
    rules = Rules(ITEMS, 2, [Cap((Decimal(2), Decimal(1)), Decimal(6), 1)])
    assert list(rules.objections(0, (3, 2), Decimal(5))) == []
    assert list(rules.objections(1, (3, 1), Decimal(2))) == [
        "it has 1 x high, below the minimum of 2",
        "it counts 7 against the cap of 6 on 2 x low + 1 x high",
        "its value is below the reserve of 2.5 for these lots",
    ]


TENTHS = st.sampled_from([0, 1, 3, 10, 25]).map(lambda n: Decimal(n) / 10)
CAPS = st.builds(
    Cap,
    st.tuples(TENTHS, TENTHS).filter(any),
    st.integers(0, 60).map(lambda n: Decimal(n) / 10),
    st.sampled_from([None, 0, 1]),
)


@settings(max_examples=40)
@given(st.lists(CAPS, max_size=3))
def test_the_market_permits_just_what_draws_no_objection(caps):
    rules, bundles = Rules(ITEMS, 2, caps), list(itertools.product(range(5), range(7)))
    for bidder in range(2):
        expected = [not any(rules.objections(bidder, bundle, None)) for bundle in bundles]
        assert rules.market.permits(np.array(bundles), bidder).tolist() == expected
