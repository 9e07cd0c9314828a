"""Settings made from observed profiles, or from a function that draws them."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from jax.typing import ArrayLike

from regretnet.errors import RegretNetError
from regretnet.problem.dependence import Rows
from regretnet.problem.distributions import Axis, Discrete, PerItem, Tabulated
from regretnet.problem.setting import MAX_BIDDERS, MAX_ITEMS, Setting

MAX_ROWS = 1_000_000
_MIN_ROWS = 10
_SAMPLED_ROWS = 2**17
_KNOTS = 129


def observed(
    values: ArrayLike,
    budgets: ArrayLike | None = None,
    *,
    bidders: int | None = None,
    held_out: float = 0.2,
    units: int = 1,
    demand: Literal["additive", "unit"] = "additive",
) -> Setting:
    """The setting whose profiles are like these. Training never sees the held-out rows.

    Args:
        values: `[rows, bidders, items]`, a whole profile a row. Or `[rows, items]`, a type a row,
            from which `bidders` bidders are drawn independently.
        budgets: `[rows, bidders]` or `[rows]`; None for no budgets.
        held_out: The share of the rows, chosen at random, on which the audit reports.
    """
    return _setting(_stack(values, budgets), bidders, held_out, units, demand, smooth=True)


def sampled(
    draw: Callable[[np.random.Generator, int], Any],
    *,
    bidders: int | None = None,
    units: int = 1,
    demand: Literal["additive", "unit"] = "additive",
) -> Setting:
    """The setting of `draw(rng, count)`, which returns `values` or `(values, budgets)`.

    They are shaped as for `observed`. Half of the draws are for training, and half for the audit.
    """
    drawn = draw(np.random.default_rng(0), _SAMPLED_ROWS)
    if isinstance(drawn, tuple) and len(drawn) != 2:
        raise RegretNetError("A sampler returns values, or a pair of values and budgets.")
    rows = _stack(*drawn) if isinstance(drawn, tuple) else _stack(drawn, None)
    return _setting(rows, bidders, 0.5, units, demand, smooth=False)


def _stack(values: ArrayLike, budgets: ArrayLike | None) -> np.ndarray:
    """`[rows, bidders or 1, items + 1]`, checked."""
    try:
        worth = np.asarray(values, np.float32)
        money = np.asarray(np.full(worth.shape[:-1], np.inf) if budgets is None else budgets, "f4")
    except (TypeError, ValueError) as error:
        raise RegretNetError("Observed values and budgets must be arrays of numbers.") from error
    if worth.ndim not in (2, 3) or money.shape != worth.shape[:-1] or not worth.size:
        raise RegretNetError(
            "Observed values must be [rows, items] or [rows, bidders, items], and budgets the "
            f"same without items, not {worth.shape} and {money.shape}."
        )
    for name, part in (("values", worth), ("budgets", np.zeros(1) if budgets is None else money)):
        if (bad := np.argwhere(~(np.isfinite(part) & (part >= 0)))).size:
            raise RegretNetError(
                f"Observed {name} must be finite and not negative; "
                f"row {bad[0, 0]} has {part[tuple(bad[0])]}."
            )
    rows = np.concatenate([worth, money[..., None]], axis=-1)
    return rows.reshape(len(rows), -1, rows.shape[-1])


def _setting(
    rows: np.ndarray, bidders: int | None, share: float, units: int, demand: Any, *, smooth: bool
) -> Setting:
    count, present, entries = rows.shape
    if not _MIN_ROWS <= count <= MAX_ROWS or present > MAX_BIDDERS or entries > MAX_ITEMS + 1:
        raise RegretNetError(
            f"A setting takes {_MIN_ROWS} to {MAX_ROWS:,} observations of up to {MAX_BIDDERS} "
            f"bidders and {MAX_ITEMS} items, not {count:,} of {present} and {entries - 1}."
        )
    if bidders is None:
        bidders = present
    if present not in (1, bidders):
        raise RegretNetError(f"The observed profiles have {present} bidders, not {bidders}.")
    # A standard error needs two held-out profiles that share no row.
    least, kept = 2 * bidders // present, round(share * count) if 0 < share < 1 else 0
    if not least <= kept <= count - 2:
        raise RegretNetError(
            f"held_out={share} of {count} observations must set {least} or more aside, "
            "and leave 2 or more for training."
        )
    # Sorting first makes the split the same for the rows in any order.
    order = np.lexsort(rows.reshape(count, -1).T)
    held_out, training = np.split(rows[np.random.default_rng(0).permutation(order)], [kept])
    columns = training.transpose(1, 2, 0)
    axes = [[_axis(column) for column in own] for own in columns] * (bidders // present)
    blur = np.array([[smooth * _bandwidth(column) for column in own] for own in columns], "f4")
    return Setting(
        bidders,
        entries - 1,
        values=tuple(PerItem(tuple(own[:-1])) for own in axes),
        budgets=tuple(own[-1] for own in axes),
        units=units,
        demand=demand,
        rows=Rows.of(training, held_out, blur),
    )


def _axis(column: np.ndarray) -> Axis:
    """The column's distribution, which starts at zero so that any lower amount is a report."""
    if column.min() == column.max():
        return Discrete((float(column[0]),))
    return Tabulated((0.0, *np.quantile(column.astype(float), np.linspace(0, 1, _KNOTS)[1:])))


def _bandwidth(column: np.ndarray) -> float:
    """Noise that keeps prices from fitting single rows. Amounts that repeat need none."""
    if column.min() == column.max():
        return 0.0
    single = (np.unique(column, return_counts=True)[1] == 1).mean()
    quartiles = np.quantile(column, [0.25, 0.75])
    return float(0.5 * single * (quartiles[1] - quartiles[0]) * len(column) ** -0.25)
