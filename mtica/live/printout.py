"""What the commands tell the auctioneer."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from mtica.formats.amounts import money, total
from mtica.formats.text import counted, quoted
from mtica.live import folder as files
from mtica.live.notices import remark
from mtica.live.record import Answer, Record

_NOTES_PER_BIDDER = 5
_RULES = {"vcg": "VCG prices", "core": "core prices, nearest to VCG", "bid": "their bids"}


def opening(record: Record) -> str:
    lots, settings = sum(item.supply for item in record.items), record.settings
    length = (
        f"{settings.queries} queries each"
        if record.has_prices
        else counted(_rounds(record), "round")
    )
    return (
        f"Started with {counted(lots, 'lot')} of {counted(len(record.items), 'item')}, "
        f"{counted(len(record.bidders), 'bidder')} and {length}."
    )


def receipt(
    folder: Path, record: Record, answers: Sequence[Answer], slips: Mapping[int, Sequence[str]]
) -> Iterator[str]:
    """Whose answers were just recorded, which of them cannot win, and which look like slips."""
    if not answers:
        yield "No new answers; nothing was recorded."
    queries = [record.query_by_id[answer.query] for answer in answers]
    for bidder, count in Counter(query.bidder for query in queries).items():
        yield f"Recorded {counted(count, 'answer')} from {record.bidders[bidder].name}."
    barred: dict[int, list[str]] = {}
    for query in queries:
        if words := remark(record, query):
            bundle = quoted(record.rules.notation.write(record.bundle_of(query)))
            barred.setdefault(query.bidder, []).append(f"{query.id} ({bundle}) {words}")
    for position, notes in barred.items():
        name, path = (
            record.bidders[position].name,
            files.notice_file(folder, record.bidders[position]),
        )
        yield from _some([f"{name}'s bid {note}." for note in notes])
        yield f"{path} tells {name} so."
    for position, slipped in slips.items():
        yield from _some([f"Note: {record.bidders[position].name} {note}." for note in slipped])


def summary(record: Record) -> Iterator[str]:
    """How the auction ended, if it has."""
    if not record.outcome:
        return
    awards, tied, certified = record.outcome
    won = [record.bids[award.query].bundle for award in awards if award.query]
    lots = sum(item.supply for item in record.items)
    revenue = money(total(award.payment for award in awards), record.decimals)
    yield (
        f"Settled after round {_place(record)}: {sum(map(sum, won)):,} of {counted(lots, 'lot')} "
        f"sold to {counted(len(won), 'bidder')} for {revenue} in all."
    )
    yield f"Winners pay {_RULES[record.settings.payments]}."
    unsold = [item.supply - sum(each[i] for each in won) for i, item in enumerate(record.items)]
    if any(unsold):
        yield f"Unsold: {record.rules.notation.write(unsold)}."
    if tied:
        yield (
            "There was a tie: several allocations have the highest total, and the draw with "
            f"seed {record.settings.seed} chose this one."
        )
    if record.has_prices:
        yield _certificate(certified, "")


def standing(folder: Path, record: Record) -> Iterator[str]:
    """Who still owes what, or how the auction ended."""
    if record.outcome:
        yield from summary(record)
        yield f"The outcome is in {folder / files.OUTCOME}."
        yield f"Each bidder's notice is in {folder / files.NOTICES}."
        return
    asked, round = len(record.open_queries), record.rounds[-1]
    given = asked - len(record.owed)
    yield f"Round {_place(record)} is open, with {given:,} of {asked:,} answers in."
    if round.prices:
        what = "best package, and its value," if round.asks_value else "best package"
        yield f"It asks for each bidder's {what} at the prices in {folder / files.PRICES}."
    if record.has_prices:
        yield f"With it, {record.spent} of {record.settings.queries} queries per bidder are used."
        if record.round > 1:
            yield _certificate(round.certified, f" after round {record.round - 1}")
    yield (
        f"The queries are in {folder / files.QUERIES}, and by bidder in "
        f"{files.round_folder(folder, record.round)}."
    )
    if not files.has_workbooks(record):
        yield "An auction of this size has no workbooks."
    for bidder, queries in groupby(record.owed, key=lambda query: query.bidder):
        yield f"  {record.bidders[bidder].name} owes {', '.join(query.id for query in queries)}"
    if record.held == record.round:
        yield (
            "The round stays open, so that answers can still be submitted, or changed with "
            "--correct. `mtica-live close` ends it."
        )


def _certificate(share: float | None, when: str) -> str:
    if share is None:
        return (
            f"Certified efficiency{when}: none, as a bidder has not yet bid at prices, "
            "or its answers contradict each other."
        )
    # A lower bound is rounded down, but not for floating-point noise.
    return f"Certified efficiency{when}: at least {math.floor(share * 1000 + 1e-6) / 10}%."


def _rounds(record: Record) -> int:
    settings = record.settings
    return 1 + (settings.queries - settings.first_round) // settings.per_round


def _place(record: Record) -> str:
    """A mechanism that asks demands decides the length of its rounds as it goes."""
    return f"{record.round}" if record.has_prices else f"{record.round} of {_rounds(record)}"


def _some(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_NOTES_PER_BIDDER]
    if len(lines) > _NOTES_PER_BIDDER:
        yield f"  and {len(lines) - _NOTES_PER_BIDDER:,} more like these."
