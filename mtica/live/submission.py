"""Checks filled-in files against the record, and adds what is new in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from mtica.errors import InputError
from mtica.formats.amounts import Currency, amount_reader, money
from mtica.formats.bundles import Bundle
from mtica.formats.table import MAX_FILE_BYTES, Row, Table, read_table, refuse
from mtica.formats.text import key, quoted
from mtica.live.opening import CODE, CODE_LENGTH
from mtica.live.record import Answer, Query, Record

MAX_OWN_BUNDLES = 2_000
# Bidders times own bundles times items: the arrays give every bidder room for as many as any has.
_MAX_OWN_ENTRIES = 50_000_000
# The bundle of a bidder that wants nothing at its prices.
NONE = "none"
# What a workbook works out for its bidder. These numbers are no quantities.
COST, PROFIT = "price of package", "your profit"
COLUMNS = ("value", "query", "bidder", "bundle", COST, PROFIT)


def with_submission(record: Record, paths: Sequence[Path], *, correct: bool) -> Record:
    """The record with the files' new answers. With `correct`, they may replace earlier ones.

    Raises:
        InputError: Listing the problems of every file.
    """
    checker, problems = _Checker(record, correct), []
    # Room for every query of the auction twice over, however long its bundle.
    max_rows = 2 * len(record.bidders) * (record.settings.queries + MAX_OWN_BUNDLES)
    longest_bundle = sum(len(item.name.encode()) + len(" + 5000 x ") for item in record.items)
    max_bytes = MAX_FILE_BYTES + 2 * len(record.queries) * longest_bundle
    for path in paths:
        try:
            table = read_table(
                path, COLUMNS[:1], COLUMNS[1:], max_rows=max_rows, max_bytes=max_bytes, matrix=True
            )
            checker.check(table)
        except InputError as error:
            problems.append(str(error))
        else:
            problems += table.problems
    refuse(problems)
    return replace(
        record,
        queries=(*record.queries, *checker.added),
        answers=(*record.answers, *filter(checker.is_new, checker.answers.values())),
        currency=checker.currency.name,
    )


class _Checker:
    """Gathers the answers of one submission, row by row."""

    def __init__(self, record: Record, correct: bool) -> None:
        self.added: list[Query] = []
        self.answers: dict[str, Answer] = {}
        self.currency = Currency(record.currency)
        self._record, self._correct = record, correct
        self._notation = record.rules.notation
        self._by_id = {key(query.id): query for query in record.queries}
        self._by_name = {key(bidder.name): i for i, bidder in enumerate(record.bidders)}
        self._by_code = {bidder.code: i for i, bidder in enumerate(record.bidders)}
        self._own_bundles = Counter(query.bidder for query in record.queries if query.own)
        self._earlier = self._own_bundles.copy()
        self._most_own = min(MAX_OWN_BUNDLES, _MAX_OWN_ENTRIES // record.rules.market.caps.size)
        self._by_bundle: dict[tuple[int, Bundle], list[Query]] = defaultdict(list)
        for query in record.queries:
            # A query that lapsed unanswered does not keep its bidder from adding that bundle.
            if record.is_open(query) or query.id in record.standing:
                self._by_bundle[query.bidder, record.bundle_of(query)].append(query)

    def check(self, table: Table) -> None:
        has_quantities = any(map(self._notation.is_item, table.other_columns))
        if not has_quantities and not {"query", "bundle"} & set(table.columns):
            raise InputError(f"{table.path} has no column named 'query' or 'bundle'")
        read_amount, sender = amount_reader(table, "value", self.currency), self._sender(table)
        for row in table.rows:
            if not has_quantities:
                row = row._replace(others=())
            with table.checking(row):
                value = read_amount(row.cells["value"]) if row.cells["value"] else None
                if row.cells["query"]:
                    self._asked(row, sender, value, table.place(row))
                else:
                    self._own(row, sender, value, table.place(row))

    def is_new(self, answer: Answer) -> bool:
        recorded = self._record.standing.get(answer.query)
        return recorded is None or recorded.content != answer.content

    def _sender(self, table: Table) -> int | None:
        """The one bidder whose file this is, by the code in its name or else by its queries."""
        codes = re.findall(rf"(?<![A-Z]){CODE}(?![A-Z])", table.path.name)
        if any(len(code) == CODE_LENGTH and code not in self._by_code for code in codes):
            raise InputError(f"{table.path} has the code of another auction in its name")
        ids = (key(row.cells["query"]) for row in table.rows)
        bidders = {self._by_code[code] for code in codes if code in self._by_code}
        bidders = bidders or {self._by_id[id].bidder for id in ids if id in self._by_id}
        return bidders.pop() if len(bidders) == 1 else None

    def _bundle(self, row: Row) -> Bundle | None:
        """None if the row names no bundle, and the empty one if it says so."""
        if key(row.cells["bundle"]) == NONE and not self._notation.is_item(NONE):
            row = row._replace(cells={"bundle": ""})
            if self._notation.lots_in(row):
                raise InputError(f"the bundle is {NONE!r}, but the row has quantities")
            return self._notation.dense({})
        return self._notation.dense(lots) if (lots := self._notation.lots_in(row)) else None

    def _asked(self, row: Row, sender: int | None, value: Decimal | None, place: str) -> None:
        if (query := self._by_id.get(key(row.cells["query"]))) is None:
            raise InputError(
                f"unknown query {quoted(row.cells['query'])}; "
                "for a bundle of the bidder's own, leave the query empty"
            )
        self._check_sender(query.bidder, sender)
        # A name that is nobody's is let pass, as a spreadsheet may have rewritten it.
        if self._by_name.get(key(row.cells["bidder"]), query.bidder) != query.bidder:
            raise InputError(f"query {query.id} was not put to {quoted(row.cells['bidder'])}")
        if query.bundle is None:
            self._demand(query, self._bundle(row), value, place)
            return
        try:
            unchanged = self._bundle(row) in (None, query.bundle)
        except InputError:
            if not row.cells["bundle"]:
                raise
            unchanged = False
        if not unchanged:
            raise InputError(
                f"query {query.id} asked for {quoted(self._notation.write(query.bundle))}, but the "
                "bundle was changed; put a bundle of the bidder's own in a row with no query"
            )
        if value is not None:
            self._answer(query, Answer(query.id, value, place))

    def _demand(
        self, query: Query, bundle: Bundle | None, value: Decimal | None, place: str
    ) -> None:
        if bundle is None and value is None:
            return
        if bundle is None or not any(bundle):
            if value:
                raise InputError(
                    f"query {query.id} has a value but no package; name the package, "
                    f"or answer {NONE!r} and 0"
                )
            bundle, value = self._notation.dense({}), Decimal(0)
        elif value is None and not self._record.is_voluntary(query):
            raise InputError(f"query {query.id} has a package but no value")
        self._answer(query, Answer(query.id, value, place, bundle))

    def _own(self, row: Row, sender: int | None, value: Decimal | None, place: str) -> None:
        name, bundle = row.cells["bidder"], self._bundle(row)
        if not any(bundle or ()) and not value:
            return
        if bundle is None or not any(bundle) or (not name and sender is None):
            raise InputError("a value needs a query, or else a bidder and a bundle")
        if (bidder := self._by_name.get(key(name)) if name else sender) is None:
            raise InputError(f"no bidder is named {quoted(name)}")
        self._check_sender(bidder, sender)
        if value is None:
            raise InputError(
                f"the bundle {quoted(self._notation.write(bundle))} of "
                f"{self._record.bidders[bidder].name} has no value; give one, or delete the row"
            )
        for query in self._queries_for(bidder, bundle, value):
            self._answer(query, Answer(query.id, value, place, None if query.bundle else bundle))

    def _queries_for(self, bidder: int, bundle: Bundle, value: Decimal) -> list[Query]:
        """The queries that a bid of the bidder's own answers: known ones, or else a new one."""
        record, known = self._record, self._by_bundle[bidder, bundle]
        if asked := [query for query in known if query.bundle and not query.own]:
            return asked[-1:]
        if voluntary := [
            q for q in known if q.own or (record.is_voluntary(q) and q.id in record.bids)
        ]:
            return voluntary
        for bid in filter(None, (record.bids.get(query.id) for query in known)):
            if value < bid.value:
                raise InputError(
                    f"this package has the bid {money(bid.value)} in answer to {bid.query.id}, "
                    "which a row of the bidder's own cannot lower"
                )
        self._own_bundles[bidder] += 1
        # Refused once. An earlier release may have let the bidder pass the limit already.
        if (count := self._own_bundles[bidder]) == max(self._most_own, self._earlier[bidder]) + 1:
            raise InputError(f"a bidder may add at most {self._most_own:,} bundles of its own")
        id = f"{record.bidders[bidder].code}-own{count}"
        self.added.append(Query(id, record.round, bidder, bundle, own=True))
        known.append(self.added[-1])
        return self.added[-1:]

    def _check_sender(self, bidder: int, sender: int | None) -> None:
        if sender is not None and bidder != sender:
            bidders = self._record.bidders
            raise InputError(
                f"this is the file of {bidders[sender].name}, so it cannot answer for "
                f"{bidders[bidder].name}"
            )

    def _answer(self, query: Query, answer: Answer) -> None:
        record, first = self._record, self.answers.setdefault(query.id, answer)
        if first.content != answer.content:
            raise InputError(
                f"two different answers to query {query.id}: {self._words(answer)} here, "
                f"and {self._words(first)} in {first.source}"
            )
        if not self.is_new(answer):
            return
        if record.outcome:
            raise InputError("the auction is settled, so no answer can be added or changed")
        recorded = record.standing.get(query.id)
        revisable = recorded and recorded.bundle == answer.bundle and record.is_voluntary(query)
        if not record.is_open(query) and not revisable:
            cause = f"stays {self._words(recorded)}" if recorded else "comes too late"
            raise InputError(f"round {query.round} is closed, so the answer to {query.id} {cause}")
        if recorded and not self._correct:
            raise InputError(
                f"query {query.id} already has the answer {self._words(recorded)}; "
                f"to replace it with {self._words(answer)}, submit with --correct"
            )

    def _words(self, answer: Answer) -> str:
        value = "no value" if answer.value is None else money(answer.value)
        if answer.bundle is None:
            return value
        return f"{quoted(self._notation.write(answer.bundle) or NONE)} at {value}"
