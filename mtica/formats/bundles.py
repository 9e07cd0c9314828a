"""Bundles in words, such as `2 x north-700 + south-700`, or as a quantity per item's column."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from mtica.errors import InputError
from mtica.formats.table import Row
from mtica.formats.text import key, quoted

# Lots of each item.
Bundle = tuple[int, ...]
# The same without its zeros: lots by the item's position.
Lots = dict[int, int]

# A plus sign alone may be part of a name.
NEXT_TERM = re.compile(r" ?\+ ?(?=\d+ ?[x\u00d7] )")
# Heads the column of an item whose name alone would be taken for another column.
LOTS_OF = "lots of "
_WRITTEN_TERM = re.compile(r"(\d{1,9}) ?[x\u00d7] (.+)")
_TYPED_TERM = re.compile(r"(\d{1,9}(?:[.,]\d{1,6})?) ?[x\u00d7*] ?(.+)")
_QUANTITY = re.compile(r"(\d{1,9})(?:[.,]0{1,2})?")

# A number as written, and the position of its item.
_Term = tuple[str, int]


class Item(NamedTuple):
    """Identical lots. The reserve is per lot, and a winner takes none or at least `minimum`."""

    name: str
    supply: int = 1
    group: str = ""
    kind: str = ""
    reserve: Decimal = Decimal(0)
    minimum: int = 1


def names_in(text: str) -> list[str]:
    """The items that a bundle names, for when there is no list of them to go by."""
    terms = re.split(r" \+ |(?<=\w) ?\+ ?(?=\w)", text)
    pattern = re.compile(r"\d{1,9}(?: ?[xX] | ?[\u00d7*] ?)(.+)")
    return [match[1] if (match := pattern.fullmatch(term)) else term for term in terms]


class Notation:
    """Writes and reads the bundles of one list of items."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._positions = {key(item.name): position for position, item in enumerate(items)}
        self._headings = {LOTS_OF + name: i for name, i in self._positions.items()}
        self._headings |= self._positions
        self._most_pieces = 1 + max(name.count("+") for name in self._positions)
        self._lots = sum(item.supply for item in items)
        self._seen: dict[str, _Term] = {}

    def write(self, bundle: Sequence[int | Decimal]) -> str:
        terms = zip(bundle, self._items, strict=True)
        return " + ".join([f"{lots} x {item.name}" for lots, item in terms if lots])

    def read(self, text: str) -> Bundle:
        return self.dense(self.lots(text))

    def says(self, text: str, bundle: Bundle) -> bool:
        """Whether the text is this bundle, in any order and case."""
        try:
            return text == self.write(bundle) or self.read(text) == bundle
        except InputError:
            return False

    def dense(self, lots: Lots) -> Bundle:
        bundle = [0] * len(self._items)
        for position, count in lots.items():
            bundle[position] = count
        return tuple(bundle)

    def lots(self, text: str) -> Lots:
        if not (lots := self._counted(self._terms(text))):
            raise InputError("the bundle holds no lot")
        return lots

    def weights(self, text: str) -> tuple[Decimal, ...]:
        """Reads the numbers as weights, which may have decimals and pass the supply."""
        weights = [Decimal(0)] * len(self._items)
        for number, position in self._terms(text):
            if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
                raise InputError(
                    f"the weight {number} is ambiguous; leave out its mark, or write {number}0"
                )
            weights[position] += Decimal(number.replace(",", "."))
        return tuple(weights)

    def is_item(self, heading: str) -> bool:
        return key(heading) in self._headings

    def lots_in(self, row: Row) -> Lots:
        """What a row of a table read with `matrix` holds: in its `bundle`, its columns, or both."""
        terms = [(text, self._headings.get(key(heading))) for heading, text in row.others]
        in_columns = self._counted([(n, i) for n, i in terms if i is not None and n != "-"])
        if row.cells["bundle"]:
            in_words = self.lots(row.cells["bundle"])
            if in_columns and in_columns != in_words:
                raise InputError("the bundle differs from the quantities in the items' columns")
            return in_words
        for (heading, _), (text, position) in zip(row.others, terms, strict=True):
            # A misspelt item would otherwise drop out of the bundle.
            if position is None and _QUANTITY.fullmatch(text):
                raise InputError(
                    f"the column {quoted(heading)} holds a quantity, but no item has that name; "
                    "rename the column, or delete it"
                )
        return in_columns

    def _counted(self, terms: Sequence[_Term]) -> Lots:
        lots: Lots = {}
        for number, position in terms:
            item = self._items[position]
            if not (match := _QUANTITY.fullmatch(number)):
                raise InputError(f"{quoted(number)} is not a whole number of lots of {item.name}")
            if (count := lots.get(position, 0) + int(match[1])) > item.supply:
                raise InputError(
                    f"the bundle has {count} x {item.name}, but the supply is {item.supply}"
                )
            if count:
                lots[position] = count
        return lots

    def _terms(self, text: str) -> list[_Term]:
        """The form that `write` gives has one reading. Any other must turn out to have one."""
        terms = []
        for term in NEXT_TERM.split(key(text)):
            if term not in self._seen:
                match = _WRITTEN_TERM.fullmatch(term)
                if not match or match[2] not in self._positions:
                    return self._typed_terms(text)
                self._seen[term] = match[1], self._positions[match[2]]
            terms.append(self._seen[term])
        return terms

    def _typed_terms(self, text: str) -> list[_Term]:
        pieces = key(text).split("+")
        if len(pieces) > self._most_pieces * self._lots + 1:
            raise InputError(f"{quoted(text)} has more terms than there are lots")
        # Up to two ways to read the first so many pieces, as a name may hold plus signs.
        ways: list[list[list[_Term]]] = [[[]]]
        for end in range(1, len(pieces) + 1):
            found = [
                [*way, term]
                for start in range(max(end - self._most_pieces, 0), end)
                for term in self._readings("+".join(pieces[start:end]).strip())
                for way in ways[start]
            ]
            ways.append(found[:2])
        if len(ways[-1]) == 1:
            return ways[-1][0]
        example = f"write terms like '1 x {self._items[0].name}', joined by ' + '"
        if ways[-1]:
            raise InputError(f"{quoted(text)} can be read in two ways; {example}")
        stuck = pieces[max(end for end, way in enumerate(ways) if way)].strip()
        if match := _TYPED_TERM.fullmatch(stuck):
            raise InputError(f"no item is named {quoted(match[2])}")
        raise InputError(f"no item is named {quoted(stuck)}; {example}")

    def _readings(self, term: str) -> Iterator[_Term]:
        if term in self._positions:
            yield "1", self._positions[term]
        if (match := _TYPED_TERM.fullmatch(term)) and match[2] in self._positions:
            yield match[1], self._positions[match[2]]
