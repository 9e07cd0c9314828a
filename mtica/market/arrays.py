"""The array types, and the checks that arrays pass on their way in from a user."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mtica.errors import InputError

Counts = NDArray[np.int32]
Ints = NDArray[np.integer]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def numbers(name: str, array: ArrayLike, **axes: int | None) -> np.ndarray:
    """The array, if it holds numbers along these named axes; None allows any length."""
    wanted = ", ".join(axis if n is None else f"{n} {axis}" for axis, n in axes.items())
    try:
        array = np.asarray(array)
    except ValueError:
        raise InputError(f"{name} must have the shape [{wanted}], but is ragged") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers only")
    lengths = zip(array.shape, axes.values(), strict=True)
    if array.ndim != len(axes) or any(n not in (None, length) for length, n in lengths):
        raise InputError(f"{name} must have the shape [{wanted}], not {list(array.shape)}")
    return array


def counts(name: str, array: ArrayLike, **axes: int | None) -> Counts:
    """Numbers of lots: whole and not negative."""
    array = numbers(name, array, **axes)
    within = ((array >= 0) & (array <= np.iinfo(np.int32).max)).all()
    if not within or (array.dtype.kind == "f" and (array % 1).any()):
        raise InputError(f"{name} must hold whole numbers of lots, from 0 up")
    return array.astype(np.int32, copy=False)


def amounts(name: str, array: ArrayLike, *, gaps: bool = False, **axes: int | None) -> Floats:
    """Finite numbers from 0 up; with `gaps`, NaN stands for one that was not given."""
    array = numbers(name, array, **axes).astype(np.float64, copy=False)
    if ((array < 0) | np.isinf(array)).any():
        raise InputError(f"one of the {name} is negative or infinite")
    if not gaps and np.isnan(array).any():
        raise InputError(f"one of the {name} is not a number")
    return array
