"""The bid files of the Combinatorial Auction Test Suite (CATS), and of SATS's export.

After the headers `goods`, `bids` and `dummy`, a line is a bid's number, its price, its goods and
`#`. A good past the real ones, or a negative one, is a *dummy*, which stands for a bidder.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from mtica.errors import InputError
from mtica.formats.amounts import MAX_AMOUNT, MAX_DECIMALS, places
from mtica.formats.bundles import Item, Lots
from mtica.formats.grids import decode
from mtica.formats.table import refuse
from mtica.formats.text import key, quoted
from mtica.market import MAX_ITEMS

_HEADER = re.compile(r"(goods|bids|dummy)\s+([0-9]{1,9})\s*(?:%.*)?", re.IGNORECASE)
_BID = re.compile(
    r"([0-9]{1,9})\s+((?:[0-9]{1,50}(?:\.[0-9]{0,50})?|\.[0-9]{1,50})(?:[eE][+-]?[0-9]{1,3})?)"
    r"((?:\s+-?[0-9]{1,9})*)\s*#\s*(?:%.*)?"
)


def is_cats(data: bytes) -> bool:
    # Without its zero bytes, UTF-16 reads as ASCII.
    start = data[:100_000].replace(b"\0", b"")
    return bool(re.search(rb"(?i)(?:\A|[\r\n])\W{0,20}goods[ \t]+\d+[ \t]*[\r\n%]", start))


def read_cats(
    path: Path, data: bytes, items: Sequence[Item] | None, max_bids: int
) -> tuple[Sequence[Item], list[tuple[int, str, Lots, Decimal]], list[str]]:
    """The items, each bid's line, bidder, lots and value, and notes.

    An item is named by its number. The bidder of dummy n is `DBn`, and bid n without one is `SBn`.
    """
    headers: dict[str, int] = {}
    lines = []
    for number, line in enumerate(map(str.strip, decode(path, data).splitlines()), start=1):
        if not (header := _HEADER.fullmatch(line)):
            if line and not line.startswith("%"):
                lines.append((number, line))
        elif headers.setdefault(header[1].lower(), int(header[2])) != int(header[2]) or lines:
            raise InputError(f"{path}, line {number}: a header must come once, before the bids")
    if len(lines) > max_bids:
        raise InputError(f"{path} has more bids than the limit of {max_bids:,}")
    if not 0 < (goods := headers.get("goods", 0)) <= MAX_ITEMS:
        raise InputError(f"{path} has {goods:,} goods; a sale has 1 to {MAX_ITEMS:,}")
    items = items or [Item(str(good)) for good in range(goods)]
    names = {key(item.name): position for position, item in enumerate(items)}
    positions = [names.get(str(good), -1) for good in range(goods)]
    if -1 in positions:
        raise InputError(
            f"no item is named '{positions.index(-1)}'; the items of {path} are named by their "
            f"numbers, 0 to {goods - 1}"
        )

    bids, problems, singles = [], [], set()
    for number, line in lines:
        try:
            bidder, lots, value = _bid(line, positions, goods + headers.get("dummy", 10**9))
            if bidder in singles:
                raise InputError("an earlier bid has the same number")
            if bidder.startswith("SB"):
                singles.add(bidder)
            bids.append((number, bidder, lots, value))
        except InputError as error:
            problems.append(f"{path}, line {number}: {error}")
    refuse(problems, f"{path} cannot be used")
    stated = headers.get("bids", len(bids))
    note = f"{path}: the header counts {stated:,} bids, and the file has {len(bids):,}."
    return items, bids, [note] * (stated != len(bids))


def _bid(line: str, positions: Sequence[int], past_dummies: int) -> tuple[str, Lots, Decimal]:
    if not (match := _BID.fullmatch(line)):
        raise InputError(
            f"{quoted(line)} is not a bid; write its number, its price, its goods and #"
        )
    value, goods = Decimal(match[2]), list(map(int, match[3].split()))
    if value > MAX_AMOUNT or places([value]) > MAX_DECIMALS:
        raise InputError(f"a price is at most {MAX_AMOUNT:,}, with up to {MAX_DECIMALS} decimals")
    if len(set(goods)) < len(goods):
        raise InputError("the bid names a good twice")
    dummies = [good for good in goods if not 0 <= good < len(positions)]
    if dummies and max(dummies) >= past_dummies:
        raise InputError(f"the headers allow no good or dummy with the number {max(dummies)}")
    if len(dummies) > 1:
        raise InputError("the bid has several dummy goods, so it belongs to no one bidder")
    lots = {positions[good]: 1 for good in goods if good not in dummies}
    return f"DB{dummies[0]}" if dummies else f"SB{int(match[1])}", lots, value
