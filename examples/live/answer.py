"""Plays the example's bidders: fills in the CSV files that it is given. All values are invented."""

import csv
import itertools
import sys
from pathlib import Path

ITEMS = ["north-700", "north-2600", "south-700", "south-2600", "entrant-700"]
# What the first lot of each item is worth, and what it adds to hold 700 MHz in both regions.
FIRMS = {
    "Firm A": ([130, 30, 150, 32, 0], 90),
    "Firm B": ([110, 34, 140, 38, 0], 70),
    "Firm C": ([60, 12, 135, 32, 105], 0),
    "Firm D": ([95, 26, 70, 20, 80], 40),
}


def value(firm: str, lots: tuple[int, ...]) -> int:
    """Each further lot of an item is worth less than the one before."""
    first, national = FIRMS[firm]
    separately = sum(worth * count**0.7 for worth, count in zip(first, lots, strict=True))
    return round(separately + national * bool(lots[0] and (lots[2] or lots[4])))


def may_win(firm: str, lots: tuple[int, ...]) -> bool:
    """The rules of `items.csv`, `bidders.csv` and `caps.csv`."""
    north_low, north, south_low, south, entrant = lots
    return (
        1 not in (north, south)
        and max(north_low, south_low) <= 2
        and max(2 * north_low + north, 2 * (south_low + entrant) + south) <= 8
        and not (entrant and firm in ("Firm A", "Firm B"))
        and not (sum(lots) > 6 and firm == "Firm D")
    )


def best_package(firm: str, prices: str) -> tuple[int, ...]:
    price = dict(term.removeprefix("1 x ").split(" = ") for term in prices.split(" | "))

    def profit(lots: tuple[int, ...]) -> float:
        costs = (count * float(price.get(item, 0)) for item, count in zip(ITEMS, lots, strict=True))
        return value(firm, lots) - sum(costs)

    packages = itertools.product(range(5), range(9), range(5), range(9), range(2))
    return max((lots for lots in packages if may_win(firm, lots)), key=profit)


for path in map(Path, sys.argv[1:]):
    header = (reader := csv.DictReader(path.read_text("utf-8-sig").splitlines())).fieldnames
    rows = list(reader)
    for row in rows:
        if "prices" in row:
            lots = best_package(row["bidder"], row["prices"])
            terms = [f"{count} x {item}" for item, count in zip(ITEMS, lots, strict=True) if count]
            row["bundle"] = " + ".join(terms) or "none"
        else:
            asked = dict(term.split(" x ")[::-1] for term in row["bundle"].split(" + "))
            lots = tuple(int(asked.get(item, 0)) for item in ITEMS)
        row["value"] = value(row["bidder"], lots)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, header)
        writer.writeheader()
        writer.writerows(rows)
