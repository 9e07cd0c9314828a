"""Reads numbers that are written with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from mtica.errors import InputError
from mtica.live.limits import MAX_AMOUNT, MAX_DECIMALS
from mtica.live.table import Table
from mtica.live.text import quoted

_LONGEST_NUMBER = 100
_PATTERNS = {
    mark: re.compile(
        rf"(?=[+-]?[{mark}]?\d)(?P<sign>[+-]?)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])\d{{3}}(?:(?P=gap)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?"
    )
    for mark, other in (".,", ",.")
}


def amount_reader(table: Table, column: str) -> Callable[[str], Decimal]:
    """Reads cells of the column. What 1,234 means is settled by its other cells, or refused."""
    readings = (_readings(row.cells[column]) for row in table.rows)
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
    return partial(_amount, marks=marks, separator=table.separator)


def _amount(text: str, marks: set[str], separator: str) -> Decimal:
    readings = _readings(text)
    if not readings:
        raise InputError(f"{quoted(text)} is not a number; write digits, with no word or unit")
    if min(readings.values()) < 0:
        raise InputError(f"{quoted(text)} is negative")
    if len(set(readings.values())) == 1:
        amount = next(iter(readings.values()))
    elif len(marks) == 1:
        amount = readings[next(iter(marks))]
    elif not marks and separator == "," and "." in text:
        # The form of the files that the auction itself writes.
        amount = readings["."]
    else:
        small, large = sorted(readings.values())
        raise InputError(
            f"{quoted(text)} is ambiguous: it may be {large:f} or {small:f}, and nothing in the "
            f"file settles it; write {large:f} or {text}0"
        )
    if amount > MAX_AMOUNT:
        raise InputError(f"{quoted(text)} is above the limit of {MAX_AMOUNT:,}")
    if -int(amount.as_tuple().exponent) > MAX_DECIMALS:
        raise InputError(f"{quoted(text)} has more than {MAX_DECIMALS} decimal places")
    return amount.copy_abs()


def _readings(text: str) -> dict[str, Decimal]:
    """The number under each decimal mark with which the text is one."""
    # Only width is undone: NFKC would also read a footnote's raised 2 as a digit.
    plain = re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if len(plain) <= _LONGEST_NUMBER and (match := pattern.fullmatch(plain)):
            sign, whole, _, fraction, exponent = match.groups("")
            digits = re.sub(r"\D", "", whole)
            readings[mark] = Decimal(f"{sign}0{digits}.{fraction}{exponent}").normalize()
    return readings
