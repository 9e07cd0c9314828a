"""Checks filled-in files against the record, and finds what is new in them."""

import operator
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from mtica.errors import InputError
from mtica.formats.amounts import amount_reader
from mtica.formats.bundles import Notation
from mtica.formats.table import Row, Table, read_table, refuse
from mtica.formats.text import key, quoted
from mtica.live.limits import MAX_FILE_BYTES, MAX_OWN_BUNDLES
from mtica.live.opening import CODE
from mtica.live.record import Answer, Query, Record


class Submission(NamedTuple):
    """What the files add to the record: bundles of the bidders' own, and answers."""

    queries: list[Query]
    answers: list[Answer]


def read_submission(record: Record, paths: Sequence[Path], *, correct: bool) -> Submission:
    """With `correct`, an answer may replace another of the open round.

    Raises:
        InputError: Listing every problem of every file.
    """
    checker, problems = _Checker(record, correct), []
    # Room for every query of the auction twice over, however long its bundle.
    max_rows = 2 * len(record.bidders) * (record.settings.queries + MAX_OWN_BUNDLES)
    longest_bundle = sum(len(item.name.encode()) + len(" + 5000 x ") for item in record.items)
    max_bytes = MAX_FILE_BYTES + 2 * len(record.queries) * longest_bundle
    for path in paths:
        try:
            table = read_table(
                path,
                ["query", "value"],
                ["bidder", "bundle"],
                max_rows=max_rows,
                max_bytes=max_bytes,
            )
        except InputError as error:
            problems.append(str(error))
        else:
            checker.check(table)
            problems += table.problems
    refuse(problems)
    new = [a for a in checker.answers.values() if a.value != record.values.get(a.query)]
    return Submission(checker.added, new)


def inversions(record: Record, answers: Sequence[Answer]) -> Iterator[tuple[Query, Query]]:
    """Pairs of a bundle and a part of it that is valued higher, at most one for each answer."""
    values, seen = record.values, set()
    for answer in answers:
        query = record.query_by_id[answer.query]
        for other in record.queries_by_bidder[query.bidder]:
            if values.get(other.id, answer.value) == answer.value:
                continue
            cheap, dear = sorted([query, other], key=lambda each: values[each.id])
            if all(map(operator.ge, cheap.bundle, dear.bundle)):
                if (cheap.id, dear.id) not in seen:
                    seen.add((cheap.id, dear.id))
                    yield cheap, dear
                break


class _Checker:
    """Gathers the answers of one submission, row by row."""

    def __init__(self, record: Record, correct: bool) -> None:
        self.added: list[Query] = []
        self.answers: dict[str, Answer] = {}
        self._record, self._correct = record, correct
        self._notation = Notation(record.items)
        self._by_id = {key(query.id): query for query in record.queries}
        self._by_name = {key(bidder.name): i for i, bidder in enumerate(record.bidders)}
        self._by_code = {bidder.code: i for i, bidder in enumerate(record.bidders)}
        self._own_bundles = Counter(query.bidder for query in record.queries if query.own)
        # A query that lapsed unanswered does not keep its bidder from adding that bundle.
        self._by_bundle = {
            (query.bidder, query.bundle): query
            for query in record.queries
            if record.is_open(query) or query.id in record.values
        }

    def check(self, table: Table) -> None:
        read_amount, sender = amount_reader(table, "value"), self._sender(table)
        for row in table.rows:
            query = value = None
            with table.checking(row):
                if row.cells["query"]:
                    query = self._asked(row, sender)
                elif row.cells["value"]:
                    query = self._own(row, sender)
            with table.checking(row):
                if row.cells["value"]:
                    value = read_amount(row.cells["value"])
                if query is not None and value is not None:
                    self._answer(query, value, table.place(row))

    def _sender(self, table: Table) -> int | None:
        """The one bidder whose file this is, by the code in its name or else by its queries."""
        codes = re.findall(rf"(?<![A-Z]){CODE}(?![A-Z])", table.path.name)
        ids = (key(row.cells["query"]) for row in table.rows)
        bidders = {self._by_code[code] for code in codes if code in self._by_code}
        bidders = bidders or {self._by_id[id].bidder for id in ids if id in self._by_id}
        return bidders.pop() if len(bidders) == 1 else None

    def _asked(self, row: Row, sender: int | None) -> Query:
        if (query := self._by_id.get(key(row.cells["query"]))) is None:
            raise InputError(
                f"unknown query {quoted(row.cells['query'])}; "
                "for a bundle of the bidder's own, leave the query empty"
            )
        self._check_sender(query.bidder, sender)
        # A name that is nobody's is let pass, as a spreadsheet may have rewritten it.
        if self._by_name.get(key(row.cells["bidder"]), query.bidder) != query.bidder:
            raise InputError(f"query {query.id} was not put to {quoted(row.cells['bidder'])}")
        if row.cells["bundle"] and not self._notation.says(row.cells["bundle"], query.bundle):
            raise InputError(
                f"query {query.id} asked for {quoted(self._notation.write(query.bundle))}, but the "
                "bundle was changed; put a bundle of the bidder's own in a row with no query"
            )
        return query

    def _own(self, row: Row, sender: int | None) -> Query:
        name = row.cells["bidder"]
        if not row.cells["bundle"] or (not name and sender is None):
            raise InputError("a value needs a query, or else a bidder and a bundle")
        if (bidder := self._by_name.get(key(name)) if name else sender) is None:
            raise InputError(f"no bidder is named {quoted(name)}")
        self._check_sender(bidder, sender)
        bundle = self._notation.read(row.cells["bundle"])
        if (bidder, bundle) not in self._by_bundle:
            self._own_bundles[bidder] += 1
            if (count := self._own_bundles[bidder]) > MAX_OWN_BUNDLES:
                raise InputError(f"a bidder may add at most {MAX_OWN_BUNDLES} bundles of its own")
            id = f"{self._record.bidders[bidder].code}-own{count}"
            self.added.append(Query(id, self._record.round, bidder, bundle, own=True))
            self._by_bundle[bidder, bundle] = self.added[-1]
        return self._by_bundle[bidder, bundle]

    def _check_sender(self, bidder: int, sender: int | None) -> None:
        if sender is not None and bidder != sender:
            bidders = self._record.bidders
            raise InputError(
                f"this is the file of {bidders[sender].name}, so it cannot answer for "
                f"{bidders[bidder].name}"
            )

    def _answer(self, query: Query, value: Decimal, place: str) -> None:
        first = self.answers.setdefault(query.id, Answer(query.id, value, place))
        if first.value != value:
            raise InputError(
                f"two different answers to query {query.id}: {value:f} here, "
                f"and {first.value:f} in {first.source}"
            )
        recorded = self._record.values.get(query.id)
        if value == recorded:
            return
        if self._record.outcome:
            raise InputError("the auction is settled, so no answer can be added or changed")
        if not self._record.is_open(query):
            cause = "comes too late" if recorded is None else f"stays {recorded:f}"
            raise InputError(f"round {query.round} is closed, so the answer to {query.id} {cause}")
        if recorded is not None and not self._correct:
            raise InputError(
                f"query {query.id} already has the answer {recorded:f}; "
                f"to replace it with {value:f}, submit with --correct"
            )
