"""The `outcome.csv` of a live auction or of sealed bids."""

from collections.abc import Iterable
from decimal import Decimal

from mtica.formats.amounts import money
from mtica.formats.table import csv_bytes
from mtica.formats.text import as_text


def outcome_csv(rows: Iterable[tuple[str, str, Decimal, Decimal]], decimals: int) -> bytes:
    """From each bidder's name, written bundle, value and payment; `decimals` is for `money`."""
    # A bundle starts with a count, so it needs no `as_text`.
    return csv_bytes(
        ["bidder", "bundle", "value", "payment"],
        (
            [as_text(name), bundle, money(value, decimals), money(payment, decimals)]
            for name, bundle, value, payment in rows
        ),
    )
