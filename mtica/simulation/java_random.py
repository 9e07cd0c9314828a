"""The Java platform's random numbers, from which SATS draws its instances."""

from typing import Self

_MULTIPLIER = 0x5DEECE66D
_STATES = 2**48


class Stream:
    """A 48-bit linear congruential generator. Every draw advances it."""

    def __init__(self, seed: int) -> None:
        self._state = (int(seed) ^ _MULTIPLIER) % _STATES

    def _bits(self, count: int) -> int:
        self._state = (_MULTIPLIER * self._state + 11) % _STATES
        return self._state >> (48 - count)

    def long(self) -> int:
        """A signed 64-bit integer."""
        high, low = _signed(self._bits(32), 32), _signed(self._bits(32), 32)
        return _signed((high << 32) + low, 64)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        unit = ((self._bits(26) << 27) + self._bits(27)) / 2**53
        return unit * (high - low) + low

    def below(self, limit: int) -> int:
        """A whole number from 0 to `limit - 1`."""
        if limit.bit_count() == 1:
            return limit * self._bits(31) >> 31
        while True:
            draw = self._bits(31)
            if draw - draw % limit + limit <= 2**31:
                return draw % limit

    def permutation(self, size: int) -> list[int]:
        order = list(range(size))
        for last in range(size - 1, 0, -1):
            other = self.below(last + 1)
            order[last], order[other] = order[other], order[last]
        return order

    def child(self) -> Self:
        """A new stream, seeded by this one's next draw."""
        return type(self)(self.long())


def _signed(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half
