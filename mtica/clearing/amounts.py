"""Money without rounding."""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mtica.errors import InputError

Amount = Decimal | Fraction | int | float
# Python's own integers, which never overflow.
Whole = NDArray[np.object_]


def exact(amount: Amount) -> Fraction:
    """The amount as a fraction. A float counts as the decimal that it prints as."""
    return Fraction(*_ratio(amount))


def whole_units(amounts: Iterable[Amount]) -> tuple[Whole, int]:
    """The amounts as numerators over their least common denominator."""
    ratios = [_ratio(amount) for amount in amounts]
    common = math.lcm(*{denominator for _, denominator in ratios})
    return np.array([above * (common // below) for above, below in ratios], object), common


def whole_product(counts: sparse.csr_array, amounts: Whole) -> Whole:
    """`counts @ amounts`."""
    terms = amounts[counts.indices] * counts.data.astype(np.int64).astype(object)
    running = np.cumsum(np.append(np.zeros(1, object), terms))
    return running[counts.indptr[1:]] - running[counts.indptr[:-1]]


def to_decimal(amount: Fraction, places: int) -> Decimal:
    """The amount, rounded up if it has more than so many decimal places.

    A core price such as 44/3 has no last digit, and only rounding up keeps it in the core.
    """
    # From text, because arithmetic on decimals rounds to 28 digits.
    return Decimal(f"{math.ceil(amount * 10**places)}e-{places}")


def _ratio(amount: Amount) -> tuple[int, int]:
    try:
        number = amount if isinstance(amount, Decimal | Fraction) else Decimal(str(amount))
        return number.as_integer_ratio()
    except (ArithmeticError, ValueError):
        raise InputError(f"an amount must be a finite number, not {amount}") from None
