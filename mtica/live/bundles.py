"""Bundles in words, such as `2 x north-700 + 1 x south-700`."""

import re
from collections.abc import Sequence

from mtica.errors import InputError
from mtica.live.record import Bundle, Item
from mtica.live.text import key, quoted

# A plus sign alone may be part of a name.
NEXT_TERM = re.compile(r" ?\+ ?(?=\d+ ?[x\u00d7] )")
_TERM = re.compile(r"(\d{1,9}) ?[x\u00d7] (.+)")


class Notation:
    """Writes and reads the bundles of one list of items."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._items = items
        self._positions = {key(item.name): position for position, item in enumerate(items)}

    def write(self, bundle: Bundle) -> str:
        terms = zip(bundle, self._items, strict=True)
        return " + ".join([f"{lots} x {item.name}" for lots, item in terms if lots])

    def read(self, text: str) -> Bundle:
        bundle = [0] * len(self._items)
        for term in NEXT_TERM.split(key(text)):
            if not (match := _TERM.fullmatch(term)):
                example = f"1 x {self._items[0].name}"
                raise InputError(
                    f"{quoted(text)} is not a bundle; write terms like {example!r}, joined by ' + '"
                )
            if (position := self._positions.get(key(match[2]))) is None:
                raise InputError(f"no item is named {quoted(match[2])}")
            bundle[position] += int(match[1])
            if bundle[position] > (item := self._items[position]).supply:
                raise InputError(
                    f"the bundle has {bundle[position]} x {item.name}, "
                    f"but the supply is {item.supply}"
                )
        if not any(bundle):
            raise InputError("the bundle holds no lot")
        return tuple(bundle)

    def says(self, text: str, bundle: Bundle) -> bool:
        """Whether the text is this bundle, in any order and case."""
        try:
            return text == self.write(bundle) or self.read(text) == bundle
        except InputError:
            return False
