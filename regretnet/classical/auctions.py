"""Classical auctions to compare a learnt one with."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.classical import myerson
from regretnet.classical.menu import as_menu
from regretnet.classical.optima import closed_form, lp_grid, lp_optimum
from regretnet.compiling import jit
from regretnet.errors import RegretNetError
from regretnet.problem.distributions import Discrete, Uniform
from regretnet.problem.reports import as_reported
from regretnet.problem.sampling import training_profiles
from regretnet.problem.setting import Auction, Setting

MAX_VCG_ALLOCATIONS = 256
_MAX_CLINCHING_EVENTS = 64  # Past this, auditing it would take longer than training.
_Outcome = tuple[jax.Array, jax.Array]


def baselines(setting: Setting) -> dict[str, Auction]:
    """Every baseline that applies to the setting, by name. Not all are truthful: audit them."""
    found: dict[str, Auction] = {}
    if optimum := closed_form(setting):
        found[optimum.name] = optimum.auction
    if grid := lp_grid(setting):
        found["linear_program"] = lp_optimum(grid).auction
    found["posted_price"] = posted_price(setting)
    if setting.budgeted:
        found["posted_lottery"] = posted_price(setting, lotteries=True)
    if setting.bidders > 1:
        if (share := _share(setting)) and lp_grid(share):
            found["reserved_shares"] = reserved_shares(setting)
        if _count_allocations(setting) <= MAX_VCG_ALLOCATIONS:
            found["truncated_vcg"] = truncated_vcg(setting)
        homogeneous = setting.items == 1 and setting.demand == "additive"
        quick = setting.bidders * setting.units <= _MAX_CLINCHING_EVENTS
        if setting.budgeted and homogeneous and quick:
            found["clinching"] = clinching(setting.units)
    if setting.demand == "additive" and not setting.budgeted:
        value = setting.axes(0)[0]
        if setting.symmetric and setting.like_items and isinstance(value, Uniform):
            found["itemwise_myerson"] = second_price(max(value.low, value.high / 2), setting.units)
        else:
            found["itemwise_myerson"] = as_reported(myerson.itemwise_myerson(setting), setting)
    return found


def second_price(reserve: float = 0.0, units: int = 1) -> Auction:
    """Sells each item's units to its highest bidder at the next bid or the reserve.

    It ignores budgets. With the monopoly price as the reserve, it is Myerson's auction per item.
    """

    @jax.jit
    def auction(values: jax.Array, budgets: jax.Array) -> _Outcome:
        highest = jax.nn.one_hot(values.argmax(1), values.shape[1], axis=1)
        price = jnp.maximum((values * (1 - highest)).max(1, keepdims=True), reserve)
        allocation = units * highest * (values >= reserve)
        return allocation, (allocation * price).sum(-1)

    return auction


def posted_price(setting: Setting, *, lotteries: bool = False) -> Auction:
    """Bidders shop in turn, each at her own price per unit, tuned for revenue.

    With `lotteries`, a bidder who cannot afford a whole unit may buy a chance of one.
    """

    def shop(prices: jax.Array, values: jax.Array, budgets: jax.Array) -> _Outcome:
        stock = jnp.full_like(values[:, 0], setting.units)
        order = jnp.arange(setting.items)
        baskets = []
        for bidder in range(setting.bidders):
            own, price = values[:, bidder], prices[bidder]
            quota = budgets[:, bidder] / price
            # A budget of exactly one price must not round down to no unit.
            quota = quota if lotteries else jnp.floor(quota + 1e-6)
            quota = jnp.minimum(quota, 1 if setting.demand == "unit" else jnp.inf)
            mine, other = own[:, :, None], own[:, None, :]
            preferred = (other > mine) | ((other == mine) & (order < order[:, None]))
            left = quota[:, None] - (preferred * stock[:, None, :]).sum(-1)
            baskets.append(left.clip(0, stock) * (own >= price))
            stock -= baskets[-1]
        allocation = jnp.stack(baskets, axis=1)
        return allocation, jnp.minimum(allocation.sum(-1) * prices, budgets)

    @jit
    def revenues(options: jax.Array) -> jax.Array:
        profiles, weights = training_profiles(jax.random.key(0), setting, 8192)
        return jax.lax.map(
            lambda prices: shop(prices, profiles[..., :-1], profiles[..., -1])[1].sum(1) @ weights,
            options,
        )

    prices = np.full(setting.bidders, setting.scale / 2, np.float32)
    for bidder in 3 * list(reversed(range(setting.bidders))):
        candidates = _candidate_prices(setting, bidder)
        options = np.tile(prices, (len(candidates), 1))
        options[:, bidder] = candidates
        prices = options[np.asarray(revenues(options)).argmax()]
    return jax.jit(functools.partial(shop, jnp.asarray(prices)))


def _candidate_prices(setting: Setting, bidder: int) -> np.ndarray:
    """An even grid, and the prices at which a discrete value or budget stops a purchase."""
    points = [p for axis in setting.axes(bidder) if isinstance(axis, Discrete) for p in axis.points]
    prices = np.unique([*np.linspace(0, min(setting.top_value, 2 * setting.scale), 101), *points])
    return prices[(prices > 0) & (prices <= setting.top_value)]


def reserved_shares(setting: Setting) -> Auction:
    """Sets an equal share aside for each bidder, and sells it by the best one-bidder menu."""
    share = _share(setting)
    if share is None or (grid := lp_grid(share)) is None:
        raise RegretNetError("Reserved shares need like bidders, and one item or equal units each.")
    menu = as_menu(lp_optimum(grid).auction, share)
    owner = np.eye(setting.bidders) if setting.items > 1 else np.ones((setting.bidders, 1))

    @jax.jit
    def auction(values: jax.Array, budgets: jax.Array) -> _Outcome:
        units, payments = menu((values * owner).sum(-1).reshape(-1, 1, 1), budgets.reshape(-1, 1))
        return units.reshape(*budgets.shape, 1) * owner, payments.reshape(budgets.shape)

    return auction


def _share(setting: Setting) -> Setting | None:
    """The one-bidder problem of a share, if the goods divide evenly into single-item shares."""
    if setting.items == setting.bidders:
        units = setting.units
    elif setting.items == 1 and setting.units % setting.bidders == 0:
        units = setting.units // setting.bidders
    else:
        return None
    value, *_, budget = setting.axes(0)
    alike = setting.symmetric and setting.like_items and setting.independent
    return Setting(1, 1, value, budget, units, setting.demand) if alike else None


def truncated_vcg(setting: Setting) -> Auction:
    """VCG on each bundle's value cut off at the budget. With budgets it is not truthful."""
    if (count := _count_allocations(setting)) > MAX_VCG_ALLOCATIONS:
        raise RegretNetError(
            f"Truncated VCG enumerates at most {MAX_VCG_ALLOCATIONS} allocations, not {count:,}."
        )
    # A split gives each unit of an item to a bidder or, as the last owner, to nobody.
    owners = itertools.combinations_with_replacement(range(setting.bidders + 1), setting.units)
    splits = [np.bincount(split, minlength=setting.bidders + 1)[:-1] for split in owners]
    options = np.array(list(itertools.product(splits, repeat=setting.items)), np.float32)
    options = options.swapaxes(1, 2)  # [options, bidders, items]
    if setting.demand == "unit":
        options = options[options.sum(2).max(1) <= 1]

    @jax.jit
    def auction(values: jax.Array, budgets: jax.Array) -> _Outcome:
        bids = jnp.minimum((options[:, None] * values).sum(-1), budgets)
        welfare = bids.sum(-1, keepdims=True)  # [options, batch, 1]
        best = welfare.argmax(0, keepdims=True)
        others = welfare - bids
        payments = others.max(0) - jnp.take_along_axis(others, best, axis=0)[0]
        # Only rounding can take a VCG payment past the winning bid.
        payments = jnp.minimum(payments, jnp.take_along_axis(bids, best, axis=0)[0])
        return jnp.asarray(options)[best[0, :, 0]], payments

    return auction


def _count_allocations(setting: Setting) -> int:
    return math.comb(setting.units + setting.bidders, setting.bidders) ** setting.items


def clinching(units: int) -> Auction:
    """The adaptive clinching auction of Dobzinski, Lavi and Nisan, for whole identical units.

    The price rises, and a bidder clinches a unit at the current price as soon as the others
    together demand less than what is left. It is truthful only if budgets are public.
    """

    @jax.jit
    def auction(values: jax.Array, budgets: jax.Array) -> _Outcome:
        def clinch_then_raise(_: int, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
            price, demand, won, paid = state
            rivals = demand.sum(1, keepdims=True) - demand
            clinched = (units - won.sum(1, keepdims=True) - rivals).clip(0, demand)
            demand, won, paid = demand - clinched, won + clinched, paid + clinched * price
            # Demand falls one unit at a time, so supply is never left over at a tie.
            limit = jnp.minimum(values[..., 0], (budgets - paid) / demand.clip(1))
            limit = jnp.where(demand > 0, limit, jnp.inf)
            demand -= jax.nn.one_hot(limit.argmin(1), demand.shape[1]) * (demand > 0)
            lowest = limit.min(1, keepdims=True)
            return jnp.where(jnp.isinf(lowest), price, lowest), demand, won, paid

        zeros = jnp.zeros(budgets.shape)
        start = (zeros[:, :1], zeros + units, zeros, zeros)
        events = (budgets.shape[1] - 1) * units + 1
        *_, won, paid = jax.lax.fori_loop(0, events, clinch_then_raise, start)
        return won[..., None], jnp.minimum(paid, budgets)

    return auction
