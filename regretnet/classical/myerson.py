"""Myerson's auction item by item, for any distributions, and kept truthful under budgets."""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.problem.distributions import NO_BUDGET, Axis, Discrete
from regretnet.problem.reports import Rule
from regretnet.problem.sampling import at_levels, midpoints
from regretnet.problem.setting import Setting

_PRICES = 1024
_MAX_SHOPPED_ITEMS = 6  # A bidder with a budget compares every bundle.


class _Ladder(NamedTuple):
    """The prices that one bidder may be charged for one item."""

    prices: np.ndarray
    masses: np.ndarray
    virtual_values: np.ndarray


def applies(setting: Setting) -> bool:
    return not setting.budgeted or setting.demand == "unit" or setting.items <= _MAX_SHOPPED_ITEMS


def itemwise_myerson(setting: Setting) -> Rule:
    """Offers each bidder each item at the lowest price whose virtual value beats her rivals' bids.

    A bid is the value, cut off at the budget. She takes her best affordable bundle, so she buys
    only where she has the top bid, and nothing is sold twice. Continuous bids are rounded down to
    a grid of quantiles. It uses each distribution alone, whatever their dependence.
    """
    unit_demand = setting.demand == "unit"
    lot, winners = (1, setting.units) if unit_demand else (setting.units, 1)
    prices, ranks = _tables(setting)
    search = jax.vmap(jax.vmap(lambda table, x: jnp.searchsorted(table, x, side="right")))

    def rule(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
        values, budgets = profiles[..., :-1], profiles[..., -1:] / lot
        bids = jnp.minimum(values, budgets).transpose(1, 2, 0)
        own = jnp.take_along_axis(ranks, search(prices[..., 1:], bids), -1)
        rivals = jnp.where(np.eye(setting.bidders)[..., None, None], 0, own)
        bar = rivals.max(1) if winners == 1 else rivals.sort(1)[:, -min(winners, len(own))]
        asked = jnp.take_along_axis(prices, search(ranks, bar), -1).transpose(2, 0, 1)
        wins = (own > bar).transpose(2, 0, 1)
        asked = jnp.where(wins, asked, 0)
        if setting.items > 1 and (unit_demand or setting.budgeted):
            wins *= _best_bundle(jnp.where(wins, values - asked, 0), asked, budgets, unit_demand)
        cost = (wins * asked).sum(-1, keepdims=True)
        wins *= cost <= budgets
        return jnp.float32(lot * wins), lot * (wins * asked).sum(-1)

    return rule


def myerson_revenue(setting: Setting) -> float:
    """The expected highest virtual value of each item, for additive bidders without budgets."""
    total = 0.0
    for item in range(setting.items):
        ladders = [_ladder(setting, bidder, item) for bidder in range(setting.bidders)]
        levels = np.unique(np.concatenate([[0], *(l.virtual_values.clip(0) for l in ladders)]))  # noqa: E741
        below = math.prod(
            np.append(0, masses.cumsum())[np.searchsorted(virtual, levels, side="right")]
            for _, masses, virtual in ladders
        )
        total += levels @ np.diff(below, prepend=0)
    return float(total * setting.units)


def _best_bundle(gains: jax.Array, asked: jax.Array, budgets: jax.Array, single: bool) -> jax.Array:
    items = gains.shape[-1]
    bundles = np.eye(items) if single else np.array([*itertools.product((0, 1), repeat=items)])
    costs = asked @ bundles.T
    gain = jnp.where(costs <= budgets, gains @ bundles.T, -1)
    dearest = jnp.where(gain == gain.max(-1, keepdims=True), costs, -1).argmax(-1)
    return jnp.asarray(bundles, bool)[dearest]


def _tables(setting: Setting) -> tuple[np.ndarray, np.ndarray]:
    """Prices and their ranks, `[bidders, items, rungs]`, between a rung for no bid and padding.

    Ranks order an item's positive virtual values across the bidders, with no ties between two.
    """
    bidders, items = range(setting.bidders), range(setting.items)
    known = {(*setting.axes(i), j): (i, j) for i in bidders for j in items}
    ladders = {key: _ladder(setting, *cell) for key, cell in known.items()}
    shape = (len(bidders), len(items), 2 + max(len(each.prices) for each in ladders.values()))
    prices, ranks = np.full(shape, np.inf, np.float32), np.full(shape, 2**30, np.int32)
    prices[..., 0] = ranks[..., 0] = 0
    for j in items:
        own = [ladders[*setting.axes(i), j] for i in bidders]
        levels = np.unique(np.concatenate([ladder.virtual_values for ladder in own]))
        for i, (points, _, virtual) in enumerate(own):
            rank = (np.searchsorted(levels, virtual) + 1) * len(bidders) - i
            prices[i, j, 1 : len(points) + 1] = points
            ranks[i, j, 1 : len(points) + 1] = rank * (virtual > 0)
    return prices, ranks


def _ladder(setting: Setting, bidder: int, item: int) -> _Ladder:
    from scipy.optimize import isotonic_regression

    axis: Axis = setting.axes(bidder)[item]
    if (budget := setting.axes(bidder)[-1]) != NO_BUDGET:
        nodes, weights = midpoints([axis, budget], 2**14)
        lot = 1 if setting.demand == "unit" else setting.units
        points, which = np.unique(np.minimum(nodes[:, 0], nodes[:, 1] / lot), return_inverse=True)
        axis = Discrete(tuple(points), tuple(np.bincount(which, weights)))
    if not isinstance(axis, Discrete) or axis.size > _PRICES:
        axis = at_levels(axis, np.arange(_PRICES) / _PRICES)
    prices, masses = np.array(axis.points), axis.masses
    earned = prices * masses[::-1].cumsum()[::-1]
    # Ironing is the isotonic regression of the revenue curve's slopes.
    slopes = -np.diff(earned, append=0) / masses
    return _Ladder(prices, masses, isotonic_regression(slopes, weights=masses).x)
