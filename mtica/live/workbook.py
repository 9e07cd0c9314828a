"""A bidder's workbook for the open round. Its numbers are numbers, so it opens in any locale."""

import io
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_range, xl_range_abs, xl_rowcol_to_cell

from mtica.formats.amounts import money
from mtica.formats.bundles import LOTS_OF
from mtica.formats.table import stands_for_column
from mtica.live.notices import payment_rule, remark
from mtica.live.record import Query, Record
from mtica.live.submission import COLUMNS, COST, MAX_OWN_BUNDLES, NONE, PROFIT

_SPARE_ROWS = 12
# In characters, and in points.
_TEXT_WIDTH, _LINE_HEIGHT, _TALLEST_ROW = 56, 15, 400
_QUERY, _QUESTION, _VALUE, _FIRST_ITEM = range(4)
# Shows every digit, so that saving as CSV cuts none.
_MONEY = {"num_format": "#,##0.00#############"}
_BOX = {"border": 1, "border_color": "#BFBFBF", "valign": "vcenter"}
_OPEN = _BOX | {"bg_color": "#FFF8DC"}
_HEADER = _BOX | {"bold": True, "bg_color": "#DDE5F0", "text_wrap": True}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "prose": {"text_wrap": True, "valign": "top"},
    "text header": _HEADER | {"align": "left", "indent": 1},
    "number header": _HEADER | {"align": "right"},
    "label": {"italic": True, "align": "right"},
    "plain": {},
    "price": _MONEY | {"bold": True},
    "text": _BOX | {"text_wrap": True, "align": "left", "indent": 1},
    "box": _BOX | {"text_wrap": True},
    "money": _BOX | _MONEY,
    "open lots": _OPEN,
    "open money": _OPEN | _MONEY,
}

Cell = str | int | Decimal | None


def workbook(record: Record, bidder: int) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        writer = _Writer(book, record, bidder)
        writer.answers()
        writer.limits()
        writer.earlier_answers()
    return buffer.getvalue()


class _Writer:
    """Only the first sheet has a column that `submit` reads values from."""

    def __init__(self, book: xlsxwriter.Workbook, record: Record, bidder: int) -> None:
        self.book, self.record, self.bidder = book, record, bidder
        self.styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self.reach = record.rules.market.reach[bidder].tolist()
        self.goods = np.flatnonzero(self.reach).tolist() or list(range(len(record.items)))
        self.round = record.rounds[-1]
        self.prices = self.round.prices_for(bidder) if self.round.prices else ()
        self.names = [
            LOTS_OF * stands_for_column(item.name, COLUMNS) + item.name for item in record.items
        ]

    def answers(self) -> None:
        record, goods = self.record, self.goods
        self.start("Answers", f"Round {record.round}: {record.bidders[self.bidder].name}")
        self.sheet.set_column(_QUERY, _QUERY, 20)
        self.sheet.set_column(_QUESTION, _QUESTION, 32)
        self.sheet.set_column(_VALUE, _VALUE, 19)
        for column, good in enumerate(goods, start=_FIRST_ITEM):
            digits = len(f"{self.prices[good]:,.2f}") if self.prices else 0
            self.sheet.set_column(
                column, column, max(11, digits + 4, min(len(self.names[good]) + 3, 20))
            )
        after = _FIRST_ITEM + len(goods)
        self.sheet.set_column(after, after + 1, 19)
        for line in self.instructions():
            self.sheet.merge_range(self.row, 0, self.row, _FIRST_ITEM + 2, "", self.styles["prose"])
            self.make_room(line, 110)
            self.line([line], "prose")
        self.row += 1

        def above(label: str, numbers: Sequence[Cell], style: str) -> None:
            styles = ["plain", "plain", "label", *[style] * len(goods)]
            self.line([None, None, label, *(numbers[good] for good in goods)], styles)

        above("Most you may win", self.reach, "plain")
        if any(record.items[good].minimum > 1 for good in goods):
            above("None or at least", [item.minimum for item in record.items], "plain")
        price_row = self.row
        if self.prices:
            above("Price per lot", self.prices, "price")
        sums = [COST, PROFIT] if self.prices else []
        header = ["query", "question", "value", *(self.names[good] for good in goods), *sums]
        self.line(header, ["text header"] * _VALUE + ["number header"] * (len(header) - _VALUE))

        first = self.row
        for query in [*record.open_queries_of(self.bidder), *[None] * _SPARE_ROWS]:
            self.question(query)
            if self.prices:
                self.sums(self.row - 1, price_row)
        self.validate(first, first + MAX_OWN_BUNDLES)
        self.sheet.set_selection(first, _VALUE, first, _VALUE)

    def instructions(self) -> Iterator[str]:
        yield "Fill in the yellow cells, save this file under the same name, and send it back."
        value = "Under 'value', enter the most that you would pay for the whole package."
        if not self.prices:
            yield f"Each numbered query is a package, given as lots of each item. {value}"
        else:
            yield (
                "In the first row, enter how many lots of each item you would buy at the prices "
                "below: the package whose value to you is furthest above its price. Leave out "
                "lots that add nothing. To buy nothing at these prices, enter only the value 0."
            )
            optional = "You need not give its value. If you do, that is a bid which can win."
            yield (
                f"{value} That is your bid, not the package's price."
                if self.round.asks_value
                else optional
            )
        yield (
            "You may bid on more packages in the rows below, and add rows. To withdraw one of "
            "those later, enter it again with the value 0."
        )
        currency = f" Amounts are in {self.record.currency}." if self.record.currency else ""
        yield (
            "Your bids of all rounds stay valid, and at most one of them wins. "
            f"{payment_rule(self.record)} The sheet 'Limits' has the rules that a package must "
            f"keep.{currency}"
        )

    def question(self, query: Query | None) -> None:
        if query and query.bundle:
            lots: list[Cell] = [query.bundle[good] or None for good in self.goods]
            cells, style = [query.id, "What is this package worth?", None, *lots], "box"
        else:
            words = (
                "Your best package, and its value" if self.round.asks_value else "Your best package"
            )
            cells = [query.id, words] if query else [None, "Another package (optional)"]
            cells, style = cells + [None] * (1 + len(self.goods)), "open lots"
        self.line(cells, ["text", "text", "open money", *[style] * len(self.goods)])

    def sums(self, row: int, price_row: int) -> None:
        after = _FIRST_ITEM + len(self.goods)
        lots = xl_range(row, _FIRST_ITEM, row, after - 1)
        prices = xl_range_abs(price_row, _FIRST_ITEM, price_row, after - 1)
        value, cost = xl_rowcol_to_cell(row, _VALUE), xl_rowcol_to_cell(row, after)
        formulas = (
            f'=IF(SUM({lots})=0,"",SUMPRODUCT({lots},{prices}))',
            f'=IF(COUNT({value},{cost})<2,"",ROUND({value}-{cost},8))',
        )
        for column, formula in enumerate(formulas, start=after):
            self.sheet.write_formula(row, column, formula, self.styles["money"], "")

    def validate(self, first: int, last: int) -> None:
        rule = {"validate": "decimal", "criteria": ">=", "value": 0}
        rule["error_message"] = "Enter a number, 0 or more, with no word or unit."
        self.sheet.data_validation(first, _VALUE, last, _VALUE, rule)
        for column, good in enumerate(self.goods, start=_FIRST_ITEM):
            rule = {"validate": "integer", "criteria": "between", "minimum": 0}
            rule["maximum"] = self.reach[good]
            rule["error_message"] = f"Enter a whole number of lots, at most {self.reach[good]}."
            self.sheet.data_validation(first, column, last, column, rule)

    def limits(self) -> None:
        rules = self.record.rules
        self.start("Limits", "What you may win")
        self.sheet.set_column(0, 0, _TEXT_WIDTH)
        self.sheet.set_column(1, 4, 19)
        header = ["item", "lots on sale", "most you may win", "none or at least", "reserve per lot"]
        self.line(header, ["text header", *["number header"] * 4])
        for name, item, most in zip(self.names, rules.items, self.reach, strict=True):
            self.line(
                [name, item.supply, most, item.minimum, item.reserve],
                ["text", *["box"] * 3, "money"],
            )
        self.row += 1
        self.line(["A bid below the reserves of its lots cannot win."], "plain")
        if caps := rules.caps_on(self.bidder):
            self.line(
                ["Nor can one above a cap. In a cap, each lot counts as the number before it."],
                "plain",
            )
            self.row += 1
            self.line(["cap on", "at most"], ["text header", "number header"])
            for cap in caps:
                self.make_room(rules.describe(cap), _TEXT_WIDTH)
                self.line([rules.describe(cap), cap.most], ["text", "box"])

    def earlier_answers(self) -> None:
        record = self.record
        self.start("Earlier answers", "Your earlier answers")
        for column, width in enumerate([9, 24, _TEXT_WIDTH, 19, _TEXT_WIDTH]):
            self.sheet.set_column(column, column, width)
        styles = ["text header"] * 3 + ["number header", "text header"]
        self.line(["round", "query", "package", "your value", "remark"], styles)
        for query in record.queries_by_bidder[self.bidder]:
            if record.is_open(query) or not (answer := record.standing.get(query.id)):
                continue
            package = record.rules.notation.write(record.bundle_of(query)) or NONE
            words = "withdrawn" if query.own and not answer.value else remark(record, query)
            self.make_room(max(package, words, key=len), _TEXT_WIDTH)
            cells: list[Cell] = [query.round, query.id, package, answer.value, words]
            self.line(cells, ["text"] * 3 + ["money", "text"])

    def start(self, name: str, title: str) -> None:
        self.sheet, self.row = self.book.add_worksheet(name), 0
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.fit_to_pages(math.ceil(len(self.goods) / 15) if name == "Answers" else 1, 0)
        self.line([title], "title")
        self.row += 1

    def make_room(self, text: str, width: int) -> None:
        """Spreadsheets do not fit a row to its wrapped text on opening."""
        lines = math.ceil(len(text) / width)
        self.sheet.set_row(self.row, min(_LINE_HEIGHT * lines + 3, _TALLEST_ROW))

    def line(self, cells: Sequence[Cell], styles: str | Sequence[str]) -> None:
        for column, cell in enumerate(cells):
            place = self.row, column
            style = self.styles[styles if isinstance(styles, str) else styles[column]]
            if cell is None:
                self.sheet.write_blank(*place, None, style)
            elif isinstance(cell, str):
                # Not `write`, which takes a name that starts with "=" for a formula.
                self.sheet.write_string(*place, cell, style)
            elif Decimal(f"{float(cell):.15g}") == cell:
                self.sheet.write_number(*place, float(cell), style)
            else:
                self.sheet.write_string(*place, money(Decimal(cell)), style)
        self.row += 1
