"""The best new bundle near a bidder's share of an allocation."""

import heapq
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled
from mtica.allocation.surface import Surface
from mtica.market import Counts, Floats, Market, Mask

# Bundles that are short of a block lie on the way. The search visits at most so many.
_DETOURS = 200


@compiled()
def _neighbours(surface: Surface, bundles: jax.Array) -> jax.Array:
    """The change in value from one lot more, then one lot fewer, [2, bidders, goods]."""
    state, steps = surface.state(bundles), jnp.outer(jnp.array([1, -1]), jnp.ones(len(bundles)))
    change = jax.vmap(surface.change, (None, None, 0))
    changes = jax.lax.map(lambda good: change(state, good, steps), jnp.arange(bundles.shape[1]))
    return changes.transpose(1, 2, 0)


def next_best(
    surface: Surface, market: Market, reserve: Floats, allocation: Counts, asked: Counts, who: Mask
) -> Counts:
    """For each bidder in `who`, the new bundle that takes least from the allocation's welfare.

    This stands in for solving again with the bidder's known bundles forbidden. A lot costs what
    its cheapest holder would lose and sells for what the keenest other bidder would gain, and
    the search goes best first from the bidder's share, through known bundles, to a new one. A
    bidder for whom it finds none keeps its share. `reserve` [goods] is on the surface's scale.
    """
    more, fewer = np.asarray(_neighbours(surface, allocation))
    reserve = reserve.astype(more.dtype)
    sells = _best_of_others(np.where(market.room(allocation) > 0, more, 0)).clip(reserve)
    costs = -_best_of_others(np.where(allocation > 0, fewer, -np.inf))
    costs = np.where(allocation.sum(axis=0) < market.catalogue.supply, reserve, costs)

    found, bundles, scores = allocation.copy(), allocation.copy(), np.zeros(market.bidders)
    known = {i: {row.tobytes() for row in asked[i]} for i in np.flatnonzero(who).tolist()}
    seen = {i: {bundles[i].tobytes()} for i in known}
    frontier: dict[int, list[tuple[float, bytes]]] = {i: [] for i in known}
    for _ in range(asked.shape[1] + _DETOURS):
        if not frontier:
            break
        more, fewer = np.asarray(_neighbours(surface, bundles))
        more = more - np.where(bundles < allocation, sells, costs)
        fewer = fewer + np.where(bundles > allocation, costs, sells)
        # A block that is begun is finished or given up before anything else changes.
        short = market.pooled(market.short(bundles) * 1) > 0
        free = short | ~short.any(axis=1, keepdims=True)
        more = np.where(free & (market.room(bundles) > 0), more, -np.inf)
        steps = np.hstack([more, np.where(free & (bundles > 0), fewer, -np.inf)])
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
            if bundles[i].any() and packed not in known[i] and market.permits(bundles[i], i):
                found[i] = bundles[i]
                del frontier[i]
    return found


def _best_of_others(scores: Any) -> Any:
    """For each bidder, the largest entry among the other bidders: [bidders, goods] to the same."""
    second, first = np.sort(np.vstack([scores, np.full_like(scores[0], -np.inf)]), axis=0)[-2:]
    return np.where(scores == first, second, first)
