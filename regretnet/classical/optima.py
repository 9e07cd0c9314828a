"""The optimal auctions that are known in closed form, or that a linear program finds."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.auditing.audit import audit
from regretnet.classical import linear_program, myerson
from regretnet.classical.menu import Menu
from regretnet.problem.distributions import NO_BUDGET, Discrete, Tabulated, Uniform
from regretnet.problem.reports import as_reported
from regretnet.problem.sampling import support_size
from regretnet.problem.setting import Auction, Setting

_UNIT = Uniform(0, 1)
# Of the Che-Gale price: the real root of s^3 + 3s/4 = 1, by Cardano's formula.
_SLOPE = math.cbrt(1 / 2 + math.sqrt(17) / 8) + math.cbrt(1 / 2 - math.sqrt(17) / 8)


class Optimum(NamedTuple):
    name: str
    revenue: float
    auction: Auction


def known_optimum(setting: Setting) -> Optimum | None:
    """The optimum under all misreports, if there is a closed form or a program that is tight."""
    if optimum := closed_form(setting):
        return optimum
    whole = setting.demand == "additive" or setting.units == 1
    if setting.items == 1 and whole and setting.independent and not setting.budgeted:
        auction = as_reported(myerson.itemwise_myerson(setting), setting)
        return Optimum("myerson", myerson.myerson_revenue(setting), auction)
    budgets = (setting.axes(bidder)[-1] for bidder in range(setting.bidders))
    grid = lp_grid(setting)
    if grid is None or not all(isinstance(budget, Discrete) for budget in budgets):
        return None
    if any(isinstance(axis, Tabulated) for axis in setting.profile_axes):
        return None  # So coarse a grid would cut off a tail that holds revenue.
    optimum = lp_optimum(grid)
    # The program ignores overstated budgets, so it is only a bound if they pay.
    return optimum if audit(optimum.auction, grid).regret.mean < 1e-5 * grid.top_value else None


def closed_form(setting: Setting) -> Optimum | None:
    if setting.bidders != 1 or setting.units != 1 or not setting.independent:
        return None
    if setting.axes(0) == (_UNIT, _UNIT):
        return Optimum("che_gale", (1 - _SLOPE**4) / 2 - _SLOPE**2 / 4, che_gale)
    if setting.axes(0) != (_UNIT, _UNIT, NO_BUDGET):
        return None
    if setting.demand == "unit":
        menu = Menu(np.eye(2), np.full(2, 1 / math.sqrt(3)))
        return Optimum("optimal_menu", 2 / math.sqrt(27), menu)
    prices = np.array([2, 2, 4 - math.sqrt(2)]) / 3
    menu = Menu(np.array([[1.0, 0], [0, 1], [1, 1]]), prices)
    return Optimum("optimal_menu", (12 + 2 * math.sqrt(2)) / 27, menu)


@jax.jit
def che_gale(values: jax.Array, budgets: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The optimal sale of one item to one bidder whose value and budget are uniform on [0, 1].

    Winning with probability x costs T(x) = 1 - (1 - 3sx/4)^(2/3). The bidder buys until the
    marginal price reaches her value, the price her budget, or the probability one.
    """
    at_value = 1 - (_SLOPE / (2 * jnp.maximum(values[..., 0], _SLOPE / 2))) ** 2
    payments = jnp.minimum(jnp.minimum(at_value, budgets), 1 - (1 - 0.75 * _SLOPE) ** (2 / 3))
    return ((1 - (1 - payments) ** 1.5) / (0.75 * _SLOPE))[..., None], payments


def lp_grid(setting: Setting) -> Setting | None:
    """A fine discrete version of the setting whose program takes seconds, if there is one."""
    if not setting.independent:
        return None
    if setting.items > 1:
        types = max(support_size(setting.axes(bidder)) for bidder in range(setting.bidders))
        lies = support_size(setting.profile_axes) * types * setting.bidders
        return setting if setting.demand == "additive" and lies <= 20_000 else None
    continuous = sum(axis.size == math.inf for axis in setting.profile_axes)
    discrete = support_size([a for a in setting.profile_axes if isinstance(a, Discrete)])
    most = 10_000 if setting.interim else 2_500
    for cells in (50, 20):
        if discrete * cells**continuous <= most:
            return linear_program.discretise(setting, cells)
    return None


@functools.lru_cache(maxsize=8)
def lp_optimum(grid: Setting) -> Optimum:
    return Optimum("linear_program", *linear_program.solve(grid))
