"""Plays the example's bidders: fills in the values of the query files that it is given."""

import csv
import sys
from pathlib import Path

FIRST_LOT = {
    "Firm A": {"north-700": 120, "north-2600": 50, "south-700": 20, "south-2600": 10},
    "Firm B": {"north-700": 70, "north-2600": 40, "south-700": 70, "south-2600": 40},
    "Firm C": {"north-700": 10, "north-2600": 5, "south-700": 100, "south-2600": 50},
}


def value(bidder: str, bundle: str) -> int:
    """Each further lot of an item is worth less than the one before."""
    terms = (term.split(" x ") for term in bundle.split(" + "))
    return round(sum(FIRST_LOT[bidder][item] * int(lots) ** 0.7 for lots, item in terms))


for path in map(Path, sys.argv[1:]):
    header, *rows = csv.reader(path.read_text(encoding="utf-8-sig").splitlines())
    filled = [[query, bidder, bundle, value(bidder, bundle)] for query, bidder, bundle, _ in rows]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *filled])
