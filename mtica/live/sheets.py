"""The CSV files that follow from the record."""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

from mtica.formats.amounts import money
from mtica.formats.outcome import outcome_csv
from mtica.formats.table import csv_bytes
from mtica.formats.text import as_text
from mtica.live.record import Query, Record
from mtica.market import MAX_ITEMS

_HEADER = ["query", "bidder", "bundle", "value"]
# Most prices recur for every bidder.
_written = lru_cache(maxsize=2 * MAX_ITEMS)(money)


def query_sheet(record: Record, queries: Iterable[Query]) -> bytes:
    return csv_bytes(_HEADER, (_row(record, query) for query in queries))


def bidder_sheet(record: Record, bidder: int) -> bytes:
    """One bidder's open queries, and its prices if it is asked for its demand."""
    queries, round = record.open_queries_of(bidder), record.rounds[-1]
    if not round.prices:
        return query_sheet(record, queries)
    each = record.items, round.prices_for(bidder), record.rules.market.reach[bidder]
    # Each term starts with a count, and has no mark at which a spreadsheet would split it.
    prices = " | ".join(
        f"1 x {item.name} = {_written(price)}"
        for item, price, most in zip(*each, strict=True)
        if most
    )
    return csv_bytes([*_HEADER, "prices"], ([*_row(record, query), prices] for query in queries))


def price_sheet(record: Record) -> bytes:
    """The open round's prices, if it has any."""
    round = record.rounds[-1]
    items = [as_text(item.name) for item in record.items]
    rows = (
        [as_text(bidder.name), item, _written(price)]
        for position, bidder in enumerate(record.bidders)
        if round.prices and not record.outcome
        for item, price in zip(items, round.prices_for(position), strict=True)
    )
    return csv_bytes(["bidder", "item", "price"], rows)


def outcome_sheet(record: Record) -> bytes:
    assert record.outcome
    rows = []
    for bidder, query, payment in record.outcome.awards:
        bid = record.bids.get(query or "")
        bundle, value = (record.rules.notation.write(bid.bundle), bid.value) if bid else ("", 0)
        rows.append((record.bidders[bidder].name, bundle, Decimal(value), payment))
    return outcome_csv(rows, record.decimals)


def _row(record: Record, query: Query) -> list[str]:
    # A bundle starts with a count, so it needs no `as_text`.
    bundle = record.rules.notation.write(query.bundle) if query.bundle else ""
    return [query.id, as_text(record.bidders[query.bidder].name), bundle, ""]
