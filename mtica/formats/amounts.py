"""Amounts: read with either decimal mark and with a currency, and summed and printed exactly."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal, localcontext
from functools import cache

from mtica.errors import InputError
from mtica.formats.grids import Number
from mtica.formats.table import Table
from mtica.formats.text import quoted

MAX_AMOUNT = 10**15
MAX_DECIMALS = 30
CENTS = 2
# The default context rounds to 28 digits.
EXACT = Context(prec=MAX_PREC)

_LONGEST_NUMBER = 100
_PATTERNS = {
    mark: re.compile(
        rf"(?=[+-]?[{mark}]?\d)(?P<sign>[+-]?)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])\d{{3}}(?:(?P=gap)\d{{3}})*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,2})?")
# How spreadsheets, and C's %g, shorten a number that is too wide.
_SHORTENED = re.compile(r"E\+\d\d|\d{5}e\+\d\d")
# A list, since any three letters would take "900 MIO" for 900.
_CODES = (
    "AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|ILS|INR|JPY|KRW|MXN|NOK|NZD|PLN|RON|SAR|SEK"
    "|SGD|TRY|USD|ZAR|kr\\.?|z\u0142|K\u010d"
)
_SYMBOL = rf"(?:(?:US|AU|CA|NZ|HK|[ACRS])?\$|[£¥\u20a0-\u20bf]|{_CODES})"
_WITH_CURRENCY = re.compile(
    rf"(?P<sign>-?)(?P<before>{_SYMBOL}) ?(?P<a>.+)|(?P<b>.+?) ?(?P<after>{_SYMBOL})", re.IGNORECASE
)
_SAME_CURRENCY = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD", "₹": "INR", "¥": "JPY"}
# Nobody writes money like this and means three decimals.
_WHOLE_MONEY = re.compile(r"[$£] ?\d+,\d{3}|\d+\.\d{3} ?€")


@dataclass
class Currency:
    """The one currency of a sale: the first that an amount names, and empty until then."""

    name: str = ""

    def meet(self, name: str) -> None:
        self.name = self.name or name
        if len({_SAME_CURRENCY.get(n, n).upper().rstrip(".") for n in (name, self.name)}) > 1:
            raise InputError(
                f"this amount is in {name}, and others are in {self.name}; a sale has one currency"
            )


def amount_reader(
    table: Table, column: str, currency: Currency | None = None
) -> Callable[[str], Decimal]:
    """Reads cells of the column. What 1,234 means is settled by its other cells, or refused.

    Without a `currency`, a cell that names one is refused.
    """

    @cache
    def marks() -> dict[str, int]:
        """The decimal marks that cells prove, each with the most decimals that follow it."""
        cells = (row.cells[column] for row in table.rows)
        readings = (_readings(_split(cell)[0]) for cell in cells if not isinstance(cell, Number))
        proofs = ((m, places([n])) for each in readings if len(each) == 1 for m, n in each.items())
        return dict(sorted(proofs))

    def read(text: str) -> Decimal:
        if _PLAIN.fullmatch(text):
            return Decimal(text)
        digits, symbol = _split(text) if currency else (text, "")
        readings = {".": Decimal(text)} if isinstance(text, Number) else _readings(digits)
        amount = _checked(text, _choose(text, readings, marks))
        if currency and symbol:
            currency.meet(symbol)
        return amount

    return read


def whole(amount: Decimal, noun: str, least: int = 0) -> int:
    if amount < least or amount != int(amount):
        raise InputError(f"{noun} must be a whole number from {least}, not {amount:f}")
    return int(amount)


def total(amounts: Iterable[Decimal]) -> Decimal:
    with localcontext(EXACT):
        return sum(amounts, Decimal(0))


def places(amounts: Iterable[Decimal]) -> int:
    """Decimal places of the most precise amount."""
    return max([0, *(-int(amount.as_tuple().exponent) for amount in amounts)])


def money(amount: Decimal, decimals: int = 0) -> str:
    """Every digit of the amount, padded with zeros to `decimals` but not beyond cents."""
    return f"{amount:.{max(places([amount.normalize(EXACT)]), min(decimals, CENTS))}f}"


def _split(text: str) -> tuple[str, str]:
    """The number and its currency."""
    if len(text) > _LONGEST_NUMBER or not (match := _WITH_CURRENCY.fullmatch(text)):
        return text, ""
    return match["b"] or match["sign"] + match["a"], match["before"] or match["after"]


def _readings(text: str) -> dict[str, Decimal]:
    """The number under each decimal mark with which the text is one."""
    # Only width is undone: NFKC would also read a footnote's raised 2 as a digit.
    plain = re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if len(plain) <= _LONGEST_NUMBER and (match := pattern.fullmatch(plain)):
            sign, units, gap, fraction, exponent = match.groups("")
            digits = re.sub(r"\D", "", units)
            if not (gap and exponent):
                readings[mark] = Decimal(f"{sign}0{digits}.{fraction}{exponent}")
    return readings


def _choose(
    text: str, readings: dict[str, Decimal], marks: Callable[[], dict[str, int]]
) -> Decimal:
    if not readings:
        raise InputError(f"{quoted(text)} is not a number; write digits, with no word or unit")
    small, large = min(readings.values()), max(readings.values())
    if small < 0:
        raise InputError(f"{quoted(text)} is negative")
    if small == large:
        return small
    if len(marks()) == 1:
        ((mark, decimals),) = marks().items()
        # Whoever writes 12.5 does not write 450.000 for 450: the two come from different hands.
        if readings[mark] == large or decimals >= 3 or places([small.normalize()]) == 3:
            return readings[mark]
    if _WHOLE_MONEY.fullmatch(text):
        return large
    # With a fourth decimal, no mark can be one of thousands.
    plainly = money(small) + "0" * (places([small.normalize()]) == 3)
    raise InputError(
        f"{quoted(text)} is ambiguous: it may be {large:f} or {money(small)}, and nothing in the "
        f"file settles it; write {large:f} or {plainly}"
    )


def _checked(text: str, amount: Decimal) -> Decimal:
    if amount > MAX_AMOUNT:
        raise InputError(f"{quoted(text)} is above the limit of {MAX_AMOUNT:,}")
    if amount and int(amount.as_tuple().exponent) > 0 and _SHORTENED.search(text):
        raise InputError(
            f"a spreadsheet has cut the digits of {quoted(text)}; save the file as .xlsx, or give "
            "the cell a number format that shows them all"
        )
    if places([amount.normalize(EXACT)]) > MAX_DECIMALS:
        raise InputError(f"{quoted(text)} has more than {MAX_DECIMALS} decimal places")
    return Decimal(money(amount.copy_abs(), places([amount])))
