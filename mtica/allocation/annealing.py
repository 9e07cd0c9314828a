"""Compiled annealing, for the best allocation or for each bidder's best bundle at prices.

Each sweep takes every lot from its owner in turn and gives it to a bidder drawn by marginal
profit, ever more greedily. The best holdings after any sweep are returned.

Single lots never lead to a bidder whose value needs many at once. So the runs can be followed by
*raids*, in each of which one bidder grabs most lots and the others win back what they can. For the
same reason, a market with minimum blocks is first dealt in whole blocks.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled
from mtica.allocation.rules import Rules
from mtica.allocation.surface import Surface, values_on
from mtica.allocation.valuations import Effort
from mtica.market import Counts, Floats, Ints, Market

# Temperatures, as multiples of the profit per lot of a greedy allocation.
_HOT, _COLD = 0.5, 0.002
_GREEDY_SWEEPS = 3
_RAID_HEATS = np.r_[0, np.geomspace(0.4, 0.1, 6), 0, 0]
# By default a search visits about this many pairs of a bidder and a lot, in at most so many sweeps.
_WORK, _MAX_SWEEPS, _SWEEPS_PER_RUN = 2_000_000, 480, 30


class _Schedule(NamedTuple):
    """For each sweep: its temperature, and the chance that its raider grabs a lot."""

    heat: Floats
    raider: Ints
    greed: Floats


class _Parcels(NamedTuple):
    """What changes hands in one step: a lot, or a block. Each field is [parcels, width].

    Attributes:
        goods: Of each lot in it.
        lots: 1, or 0 for padding.
        alike: How many lots of that good it holds.
    """

    goods: Any
    lots: Any
    alike: Any


class _Holdings(NamedTuple):
    """The surface's state; then [goods, bidders], [rows, bidders] and [pools, bidders]."""

    state: Any
    room: jax.Array
    slack: jax.Array
    pooled: jax.Array | None


def anneal(
    surface: Surface,
    market: Market,
    costs: Floats,
    seed: int,
    effort: Effort,
    *,
    start: Counts | None = None,
    compete: bool = True,
) -> Counts:
    """Permitted bundles [bidders, goods] of a high value less cost.

    Args:
        surface: The values.
        market: The supply and the rules.
        costs: Per lot, on the surface's scale, [goods] or [bidders, goods].
        seed: Of the search.
        effort: Its length.
        start: Permitted bundles that the result is at least as good as.
        compete: If false, every bidder has the whole supply to itself.
    """
    catalogue, rules, rng = market.catalogue, Rules.of(market), np.random.default_rng(seed)
    costs, key = np.broadcast_to(costs, market.caps.shape), jax.random.key(seed)
    schedule = _schedule(surface, market, effort, rng)
    search = partial(_anneal, compete, surface, rules, costs.T, key, schedule)
    start = np.zeros_like(market.caps) if start is None else start
    if market.has_blocks and (blocks := _blocks(market)).goods.size:
        dealt = np.asarray(search(blocks, np.zeros((len(blocks.goods), market.bidders), bool)))
        both = np.stack([start, dealt], axis=1)
        profits = np.asarray(values_on(surface, both)) - (both * costs[:, None]).sum(axis=-1)
        gain = profits[:, 1:] - profits[:, :1]
        start = np.where((gain.sum() if compete else gain) > 0, dealt, start)
    goods, one = np.array(catalogue.good_of_item)[:, None], np.ones((catalogue.items, 1))
    held = catalogue.deal(start) if compete else catalogue.indicate(start)
    return market.trim(np.asarray(search(_Parcels(goods, one, one), held.T)), rng)


def _schedule(
    surface: Surface, market: Market, effort: Effort, rng: np.random.Generator
) -> _Schedule:
    sweeps, restarts, raids = effort.sweeps, effort.restarts, 0
    if sweeps is None:
        work = min(_WORK // (market.bidders * market.catalogue.items), _MAX_SWEEPS)
        work //= effort.searches
        # About a third goes to whole runs, and the rest to raids.
        sweeps, restarts = min(work, _SWEEPS_PER_RUN), max(work // (3 * _SWEEPS_PER_RUN), 1)
        raids = (work - sweeps * restarts) // len(_RAID_HEATS)
    runs = np.tile(np.r_[0, np.geomspace(_HOT, _COLD, sweeps), [0] * _GREEDY_SWEEPS], restarts)
    heat = np.r_[runs, np.tile(_RAID_HEATS, raids)]
    schedule = _Schedule(heat, np.zeros(len(heat), int), np.zeros(len(heat)))
    if raids:
        grabs = slice(len(runs), None, len(_RAID_HEATS))
        keenness = np.asarray(values_on(surface, market.reach[:, None]), float)[:, 0] ** 2 + 1e-30
        schedule.raider[grabs] = rng.choice(market.bidders, raids, p=keenness / keenness.sum())
        schedule.greed[grabs] = rng.uniform(0.1 if market.rows else 0.5, 1, raids)
    return schedule


def _blocks(market: Market) -> _Parcels:
    """The supply cut into minimum blocks, less the lots that are left over."""
    good_of_item, blocks = np.array(market.catalogue.good_of_item), []
    for pool in np.unique(market.pool):
        lots = good_of_item[market.pool[good_of_item] == pool]
        size = market.minimum[lots].max()
        blocks += list(lots[: len(lots) // size * size].reshape(-1, size))
    goods, lots, alike = np.zeros((3, len(blocks), max(map(len, blocks), default=0)), int)
    for row, block in enumerate(blocks):
        goods[row, : len(block)], lots[row, : len(block)] = block, 1
        alike[row, : len(block)] = np.bincount(block)[block]
    return _Parcels(goods, lots * 1.0, alike * 1.0)


@compiled(0)
def _anneal(
    compete: bool,
    surface: Surface,
    rules: Rules,
    costs: jax.Array,
    key: jax.Array,
    schedule: _Schedule,
    parcels: _Parcels,
    held: jax.Array,
) -> jax.Array:
    """The best bundles [bidders, goods], starting from who has each parcel, [parcels, bidders]."""
    steps, bidders = held.shape
    width, one = parcels.goods.shape[1], jnp.ones(bidders)
    charges = (parcels.lots[..., None] * costs[parcels.goods]).sum(axis=1)
    usage = (parcels.lots[..., None] * rules.weights.T[parcels.goods]).sum(axis=1)
    # Where costs eat up a greedy start's profit, they set the temperature in its place.
    least_scale = 1e-6 + (charges.mean(axis=1) if compete else charges).sum(axis=0)

    def move(holdings: _Holdings, parcel: _Parcels, uses: jax.Array, who: jax.Array) -> _Holdings:
        def move_lot(place: int, holdings: _Holdings) -> _Holdings:
            state, room, slack, pooled = holdings
            good, lots = parcel.goods[place], parcel.lots[place] * who
            pooled = None if pooled is None else pooled.at[rules.pool[good]].add(lots)
            state, room = surface.shift(state, good, lots), room.at[good].add(-lots)
            return _Holdings(state, room, slack, pooled)

        holdings = holdings._replace(slack=holdings.slack - uses[:, None] * who)
        if width == 1:
            return move_lot(0, holdings)
        return jax.lax.fori_loop(0, width, move_lot, holdings)

    def reassign(holdings: _Holdings, step: tuple[Any, ...]) -> tuple[_Holdings, jax.Array]:
        parcel, uses, charge, held, noise = step
        state, room, slack, pooled = holdings = move(holdings, parcel, uses, -1.0 * held)
        good = parcel.goods[0]
        if width == 1:
            gain = surface.change(state, good, one)
        else:
            gain = surface.value(move(holdings, parcel, uses, one).state) - surface.value(state)
        allowed = (room[parcel.goods] >= parcel.alike[:, None]).all(axis=0)
        allowed &= (slack >= uses[:, None]).all(axis=0)
        scores = jnp.where(allowed, gain - charge, -jnp.inf)
        if pooled is not None:
            others, minimum = pooled[rules.pool[good]], rules.minimum[good]
            scores = jnp.where(others + parcel.lots.sum() >= minimum, scores, -jnp.inf)
            scores = jnp.where(held & (others > 0) & (others < minimum), jnp.inf, scores)
        if compete:
            # The last option leaves the parcel unsold.
            held = jnp.arange(bidders) == jnp.argmax(jnp.append(scores, 0) + noise)
        else:
            held = scores + noise > 0
        return move(holdings, parcel, uses, 1.0 * held), held

    def sweep(carry: tuple, step: tuple[jax.Array, _Schedule]) -> tuple[tuple, None]:
        holdings, held, best, best_held = carry
        key, (heat, raider, greed) = step
        # The floor breaks ties at random, so that no bidder is favoured by its number.
        temperature = (heat + 1e-6) * jnp.maximum(best, least_scale) / steps
        luck = jax.random.gumbel(key, (steps, bidders + 1))
        # The Gumbel distribution function makes the raider's own luck uniform.
        grabs = 1e9 * (jnp.exp(-jnp.exp(-luck[:, raider])) < greed)
        if len(rules.weights):
            # A raider at its limit has to let go of the other lots to take any new one.
            grabs = jnp.where((greed > 0) & (grabs == 0), -1e9, grabs)
        if compete:
            noise = jnp.multiply(temperature, luck).at[:, raider].add(grabs)
        else:
            noise = jnp.multiply(temperature, luck[:, :-1] - luck[:, -1:]) + grabs[:, None]
        holdings, held = jax.lax.scan(reassign, holdings, (parcels, usage, charges, held, noise))
        profit = surface.value(holdings.state) - (charges * held).sum(axis=0)
        profit = profit.sum() if compete else profit
        best_held = jnp.where(profit >= best, held, best_held)
        return (holdings, held, jnp.maximum(profit, best), best_held), None

    def count(held: jax.Array) -> jax.Array:
        return jnp.zeros_like(costs).at[parcels.goods].add(parcels.lots[..., None] * held[:, None])

    counts = count(held)
    pooled = None if rules.minimum is None else jnp.zeros_like(counts).at[rules.pool].add(counts)
    slack = rules.most.T - rules.weights @ counts
    holdings = _Holdings(surface.state(counts.T), rules.reach.T - counts, slack, pooled)
    start = holdings, held, jnp.full(() if compete else bidders, -jnp.inf), held
    keys = jax.random.split(key, len(schedule.heat))
    (*_, held), _ = jax.lax.scan(sweep, start, (keys, schedule))
    return count(held).T.astype(jnp.int32)
