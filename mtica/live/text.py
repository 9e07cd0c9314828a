"""People's text: tidied, compared, quoted in messages, and kept as text in spreadsheets."""

import re
import unicodedata

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_FORMULA = re.compile(r"[=+\-@']")
# A plain whole number survives a spreadsheet; 007, 1.50, 3E5 and 1-2 do not.
_NUMBER_OR_DATE = re.compile(r"(?!(0|[1-9]\d{0,10})$)\d[\d.,:/%eE+-]*")
_LONGEST_QUOTE = 60


def tidy(text: str) -> str:
    """The text with composed accents, single spaces and no invisible marks."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def key(name: str) -> str:
    """Equal for tidy names that differ only in case, width or the apostrophe of `as_text`."""
    return unicodedata.normalize("NFKC", name).casefold().lstrip("'")


def as_text(name: str) -> str:
    """Puts an apostrophe before a name that a spreadsheet would run or rewrite."""
    plain = unicodedata.normalize("NFKC", name)
    return "'" + name if _FORMULA.match(plain) or _NUMBER_OR_DATE.fullmatch(plain) else name


def quoted(text: str) -> str:
    """Short, and with no control code that a terminal would obey."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
