"""People's text: tidied, compared, quoted in messages, and kept as text in spreadsheets."""

import re
import unicodedata
from collections.abc import Iterable

from mtica.errors import InputError

MAX_NAME_LENGTH = 200

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_FORMULA = re.compile(r"[=+\-@']")
# A plain whole number survives a spreadsheet; 007, 1.50, 3E5 and 1-2 do not.
_NUMBER_OR_DATE = re.compile(r"(?!(0|[1-9]\d{0,10})$)\d[\d.,:/%eE+-]*")
_LONGEST_QUOTE = 60


def tidy(text: str) -> str:
    """The text with composed accents, single spaces and no invisible marks."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def key(name: str) -> str:
    """Equal for tidy names that differ only in case, width or the apostrophe of `as_text`."""
    return unicodedata.normalize("NFKC", name).casefold().lstrip("'")


def printable(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", text):
        raise InputError(f"{quoted(text)} holds a control character; type it again")
    return text


def checked_name(name: str, noun: str) -> str:
    """The name of an item or a bidder, if it is safe to print and to write into a table."""
    if not key(printable(name)):
        raise InputError(f"the {noun} has no name")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"the name is longer than {MAX_NAME_LENGTH} characters")
    if re.search(r';[ "]*[=+\-@]', name):
        raise InputError(
            f"a spreadsheet that splits at ';' would run part of {quoted(name)} as a formula; "
            "rename it"
        )
    return name


def as_text(name: str) -> str:
    """Puts an apostrophe before a name that a spreadsheet would run or rewrite."""
    plain = unicodedata.normalize("NFKC", name)
    return "'" + name if _FORMULA.match(plain) or _NUMBER_OR_DATE.fullmatch(plain) else name


def quoted(text: str) -> str:
    """Short, and with no control code that a terminal would obey."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str], last: str = "and") -> str:
    *first, final = words
    return f"{', '.join(first)} {last} {final}" if first else final
