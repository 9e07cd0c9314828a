"""What the commands tell the auctioneer."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from mtica.formats.bundles import Notation
from mtica.formats.text import counted, quoted
from mtica.live import sheets
from mtica.live.record import Answer, Record
from mtica.live.submission import inversions


def opening(record: Record) -> str:
    lots = sum(item.supply for item in record.items)
    return (
        f"Started with {counted(lots, 'lot')} of {counted(len(record.items), 'item')}, "
        f"{counted(len(record.bidders), 'bidder')} and {counted(record.settings.rounds, 'round')}."
    )


def receipt(record: Record, answers: Sequence[Answer]) -> Iterator[str]:
    """Whose answers were just recorded, and which of them look like slips."""
    if not answers:
        yield "No new answers; nothing was recorded."
    for bidder, count in Counter(record.query_by_id[a.query].bidder for a in answers).items():
        yield f"Recorded {counted(count, 'answer')} from {record.bidders[bidder].name}."
    notation = Notation(record.items)
    for pair in inversions(record, answers):
        larger, smaller = (
            f"{query.id} ({quoted(notation.write(query.bundle))}) at {record.values[query.id]:f}"
            for query in pair
        )
        name = record.bidders[pair[0].bidder].name
        yield f"Note: {name} values the larger bundle {larger}, below the smaller {smaller}."


def standing(folder: Path, record: Record) -> Iterator[str]:
    """Who still owes what, or how the auction ended."""
    rounds = f"{record.round} of {record.settings.rounds}"
    if record.outcome:
        won = [record.query_by_id[award.query].bundle for award in record.outcome if award.query]
        lots = sum(item.supply for item in record.items)
        revenue = sum(award.payment for award in record.outcome)
        yield (
            f"Settled after round {rounds}: {sum(map(sum, won)):,} of {counted(lots, 'lot')} sold "
            f"to {counted(len(won), 'bidder')} for {revenue:.{record.decimals}f} in all."
        )
        yield f"The outcome is in {folder / sheets.OUTCOME}."
        return
    asked = len(record.open_queries)
    yield f"Round {rounds} is open, with {asked - len(record.owed):,} of {asked:,} answers in."
    yield (
        f"The queries are in {folder / sheets.QUERIES}, and by bidder in "
        f"{sheets.round_folder(folder, record.round)}."
    )
    for bidder, queries in groupby(record.owed, key=lambda query: query.bidder):
        yield f"  {record.bidders[bidder].name} owes {', '.join(query.id for query in queries)}"
