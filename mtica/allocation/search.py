"""Compiled local search for the allocation that fitted networks value most."""

import heapq
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mtica.learning.surfaces import Searchable
from mtica.market import Counts, Floats, Ints, Market, Mask

# Temperatures, as multiples of the welfare per lot of a greedy allocation.
_HOT, _COLD = 0.5, 0.002
_GREEDY_SWEEPS = 3
_RAID_HEATS = np.r_[0, np.geomspace(0.4, 0.1, 6), 0, 0]
RAID_SWEEPS = len(_RAID_HEATS)

_Holdings = tuple[jax.Array, jax.Array, jax.Array]


class _Schedule(NamedTuple):
    """For each sweep: its temperature, and the chance that its raider grabs a lot."""

    heat: Floats
    raider: Ints
    greed: Floats


def anneal(
    surface: Searchable,
    market: Market,
    present: Mask,
    seed: int,
    *,
    sweeps: int,
    restarts: int,
    raids: int = 0,
) -> Counts:
    """A good allocation [bidders, goods] among the bidders that are `present`.

    Each sweep takes every lot from its owner in turn and gives it to a bidder drawn by marginal
    value, ever more greedily. The best allocation after any sweep is returned.

    Single lots never lead to a bidder whose value needs many at once. So the runs can be followed
    by `raids`, in each of which one bidder grabs most lots and the others win back what they can.
    """
    caps, goods = market.caps * present[:, None], np.array(market.catalogue.good_of_item)
    runs = np.tile(np.r_[0, np.geomspace(_HOT, _COLD, sweeps), [0] * _GREEDY_SWEEPS], restarts)
    heat = np.r_[runs, np.tile(_RAID_HEATS, raids)]
    schedule = _Schedule(heat, np.zeros(len(heat), int), np.zeros(len(heat)))
    if raids:
        rng, grabs = np.random.default_rng(seed), slice(len(runs), None, RAID_SWEEPS)
        odds = np.asarray(_value(surface, caps), float) ** 2 + 1e-30
        schedule.raider[grabs] = rng.choice(len(caps), raids, p=odds / odds.sum())
        schedule.greed[grabs] = rng.uniform(0.5, 1, raids)
    key = jax.random.key(seed)
    return np.array(_anneal(surface, caps, market.max_lots, goods, key, schedule))


@jax.jit
def _value(surface: Searchable, bundles: jax.Array) -> jax.Array:
    return surface.value(surface.sums(bundles))


@jax.jit
def _anneal(
    surface: Searchable,
    caps: jax.Array,
    max_lots: jax.Array,
    good_of_item: jax.Array,
    key: jax.Array,
    schedule: _Schedule,
) -> jax.Array:
    bidders, items = jnp.arange(len(caps)), len(good_of_item)
    one = jnp.ones(len(caps))

    def move(holdings: _Holdings, good: jax.Array, lots: jax.Array) -> _Holdings:
        sums, room, total_room = holdings
        return surface.shift(sums, good, lots), room.at[good].add(-lots), total_room - lots

    def reassign(holdings: _Holdings, lot: tuple[jax.Array, ...]) -> tuple[_Holdings, jax.Array]:
        good, owner, noise = lot
        sums, room, total_room = holdings = move(holdings, good, -1.0 * (bidders == owner))
        allowed = (room[good] > 0) & (total_room > 0)
        scores = jnp.where(allowed, surface.change(sums, good, one), -jnp.inf)
        # The last option leaves the lot unsold.
        owner = jnp.argmax(jnp.append(scores, 0) + noise)
        return move(holdings, good, 1.0 * (bidders == owner)), owner

    def count(owners: jax.Array) -> jax.Array:
        return jnp.zeros_like(caps).at[owners, good_of_item].add(1, mode="drop")

    def sweep(carry: tuple, step: tuple[jax.Array, _Schedule]) -> tuple[tuple, None]:
        holdings, owners, best, best_owners = carry
        key, (heat, raider, greed) = step
        # The floor breaks ties at random, so that no bidder is favoured by its number.
        temperature = (heat + 1e-6) * jnp.maximum(best, 1e-6) / items
        luck = jax.random.gumbel(key, (items, len(caps) + 1))
        # The Gumbel distribution function makes the raider's own luck uniform.
        grabbed = jnp.exp(-jnp.exp(-luck[:, raider])) < greed
        noise = jnp.multiply(temperature, luck).at[:, raider].add(1e9 * grabbed)
        holdings, owners = jax.lax.scan(reassign, holdings, (good_of_item, owners, noise))
        welfare = surface.value(holdings[0]).sum()
        best_owners = jnp.where(welfare >= best, owners, best_owners)
        return (holdings, owners, jnp.maximum(welfare, best), best_owners), None

    keys = jax.random.split(key, len(schedule.heat))
    unsold = jnp.full(items, len(caps))
    empty = surface.sums(jnp.zeros(caps.shape)), caps.T * 1.0, max_lots * 1.0
    (*_, owners), _ = jax.lax.scan(sweep, (empty, unsold, -jnp.inf, unsold), (keys, schedule))
    return count(owners)


@jax.jit
def _neighbours(surface: Searchable, bundles: jax.Array) -> jax.Array:
    """The change in value from one lot more, then one lot fewer, [2, bidders, goods]."""
    sums, steps = surface.sums(bundles), jnp.outer(jnp.array([1, -1]), jnp.ones(len(bundles)))
    change = jax.vmap(surface.change, (None, None, 0))
    changes = jax.lax.map(lambda good: change(sums, good, steps), jnp.arange(bundles.shape[1]))
    return changes.transpose(1, 2, 0)


def next_best(
    surface: Searchable, market: Market, present: Mask, allocation: Counts, asked: Counts, who: Mask
) -> Counts:
    """For each bidder in `who`, the new bundle that takes least from the allocation's welfare.

    This stands in for solving again with the bidder's known bundles forbidden. A lot costs what
    its cheapest holder would lose and sells for what the keenest other bidder would gain, and
    the search goes best first from the bidder's share, through known bundles, to a new one.
    """
    more, fewer = np.asarray(_neighbours(surface, allocation))
    has_room = (allocation < market.caps) & (allocation.sum(axis=1) < market.max_lots)[:, None]
    sells = _best_of_others(np.where(has_room & present[:, None], more, 0)).clip(0)
    costs = -_best_of_others(np.where(allocation > 0, fewer, -np.inf))
    costs = np.where(allocation.sum(axis=0) < market.catalogue.supply, 0, costs)

    bundles, scores = allocation.copy(), np.zeros(market.bidders)
    known = {i: {row.tobytes() for row in asked[i]} for i in np.flatnonzero(who).tolist()}
    seen = {i: {bundles[i].tobytes()} for i in known}
    frontier: dict[int, list[tuple[float, bytes]]] = {i: [] for i in known}
    while frontier:
        more, fewer = np.asarray(_neighbours(surface, bundles))
        more = more - np.where(bundles < allocation, sells, costs)
        fewer = fewer + np.where(bundles > allocation, costs, sells)
        can_add = (bundles < market.caps) & (bundles.sum(axis=1) < market.max_lots)[:, None]
        steps = np.hstack([np.where(can_add, more, -np.inf), np.where(bundles > 0, fewer, -np.inf)])
        for i, heap in list(frontier.items()):
            # Among this many neighbours, one must be new.
            for step in np.argsort(-steps[i], kind="stable")[: len(known[i]) + 2]:
                bundle = bundles[i].copy()
                bundle[step % len(bundle)] += 1 if step < len(bundle) else -1
                if steps[i, step] > -np.inf and bundle.tobytes() not in seen[i]:
                    seen[i].add(bundle.tobytes())
                    heapq.heappush(heap, (-scores[i] - steps[i, step], bundle.tobytes()))
            if not heap:
                del frontier[i]
                continue
            loss, packed = heapq.heappop(heap)
            bundles[i], scores[i] = np.frombuffer(packed, bundles.dtype), -loss
            if bundles[i].any() and packed not in known[i]:
                del frontier[i]
    return bundles


def _best_of_others(scores: Any) -> Any:
    """For each bidder, the largest entry among the other bidders: [bidders, goods] to the same."""
    second, first = np.sort(np.vstack([scores, np.full_like(scores[0], -np.inf)]), axis=0)[-2:]
    return np.where(scores == first, second, first)
