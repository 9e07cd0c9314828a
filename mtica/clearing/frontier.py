"""The open nodes of a search, and the order in which to take them."""

from typing import NamedTuple

import numpy as np

from mtica.market import Floats, Ints, Mask

_MOST_BYTES = 2**28
_DIVERS = 0.25


class Nodes(NamedTuple):
    """Parts of a search, with their parents' answers to the LP.

    Attributes:
        accepted: The bids that all allocations of the node hold, [nodes, bids].
        free: Those that they may hold as well, [nodes, bids].
        shares: [nodes, bids].
        prices: [nodes, resources].
        bound: On the welfare, [nodes].
        precise: Whether the node needs its LP solved in full, [nodes].
        branch: The bid that it accepts or rejects beyond its parent, [nodes].
        moved: How far that moves the bid's share, [nodes].
    """

    accepted: Mask
    free: Mask
    shares: Floats
    prices: Floats
    bound: Floats
    precise: Mask
    branch: Ints
    moved: Floats


class Frontier:
    """Gives out the nodes of the highest bounds, which any proof must visit, and some deep ones.

    The deep ones lead to allocations. When memory runs short, the search goes depth first.
    """

    def __init__(self, bids: int, resources: int) -> None:
        bits = (bids + 7) // 8
        self._bids, self._pushes = bids, 0
        self._store = np.zeros(0, [
            ("accepted", np.uint8, (bits,)), ("free", np.uint8, (bits,)),
            ("shares", np.uint8, (bids,)), ("prices", float, (resources,)), ("precise", bool),
            ("branch", int), ("moved", float),
        ])  # fmt: skip
        # An empty slot has no bound. A node's depth counts pushes, then its accepted value.
        self._bound, self._depth = np.zeros(0), np.zeros(0)

    @property
    def bound(self) -> float:
        return self._bound.max(initial=-np.inf)

    def push(self, nodes: Nodes, held: Floats) -> None:
        """Adds nodes whose accepted bids are worth `held`."""
        count, size = len(held), len(self._bound)
        if len(empty := np.flatnonzero(self._bound == -np.inf)) < count:
            more = max(count, size // 2, 16)
            self._store.resize(size + more, refcheck=False)
            self._bound = np.append(self._bound, np.full(more, -np.inf))
            self._depth = np.append(self._depth, np.zeros(more))
            empty = np.append(empty, size + np.arange(more))
        slots, store = empty[:count], self._store
        store["accepted"][slots] = np.packbits(nodes.accepted, axis=1)
        store["free"][slots] = np.packbits(nodes.free, axis=1)
        store["shares"][slots] = nodes.shares * 255
        for name in "prices", "precise", "branch", "moved":
            store[name][slots] = getattr(nodes, name)
        self._pushes += 1
        self._bound[slots], self._depth[slots] = nodes.bound, self._pushes + held / (1 + held)

    def pop(self, count: int, least: float) -> Nodes:
        """Up to so many nodes. Those with a bound below `least` are dropped."""
        self._bound[self._bound < least] = -np.inf
        slots = np.flatnonzero(self._bound > -np.inf)
        if len(slots) > count:
            depth = self._depth[slots]
            if len(slots) * self._store.itemsize > _MOST_BYTES:
                slots = slots[_highest(depth, count)]
            else:
                urgency, newest = self._bound[slots], np.flatnonzero(depth >= self._pushes)
                urgency[newest[_highest(depth[newest], int(np.ceil(_DIVERS * count)))]] = np.inf
                slots = slots[_highest(urgency, count)]
        self._pushes += 1
        stored, bound = self._store[slots], self._bound[slots]
        self._bound[slots] = -np.inf
        accepted, free = (
            np.unpackbits(stored[name], axis=1, count=self._bids).view(bool)
            for name in ("accepted", "free")
        )
        shares = stored["shares"] / np.float32(255)
        rest = stored["precise"], stored["branch"], stored["moved"]
        return Nodes(accepted, free, shares, stored["prices"], bound, *rest)


def _highest(keys: Floats, count: int) -> Ints:
    """The places of the highest keys. Of equal ones the first count, on every machine."""
    if len(keys) <= count:
        return np.arange(len(keys))
    high = np.flatnonzero(keys >= np.partition(keys, -count)[-count])
    return high[np.argsort(-keys[high], kind="stable")[:count]]
