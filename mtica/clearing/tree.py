"""Branch and bound in floats, for one economy or for several in one tree."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mtica.clearing.conflicts import Conflicts
from mtica.clearing.frontier import Frontier, Nodes
from mtica.clearing.relaxations import Simplex, Splitting
from mtica.market import Floats, Ints, Mask

_BATCH, _FEW = 64, 10
# Splitting takes over after the first nodes, if its matrices are small and the gap is so wide,
# relative to the prices, that its errors do not matter.
_SIMPLEX_FIRST = 6
_DENSE_ROWS, _DENSE_CELLS = 600, 4_000_000
_WIDE_GAP = 0.006
# In nodes that are solved by splitting.
_SIMPLEX_WORK = 20
# The shares moved that the first guess at a pseudocost counts as.
_PRIOR = 0.1


class Leaf(NamedTuple):
    """A part of the search that may hold a tie, or a gain too small for floats to show.

    Attributes:
        accepted: The bids that all its allocations hold.
        free: Those that they may hold as well.
        prices: Per lot, [goods].
        bounds: What those prices prove, [economies].
    """

    accepted: Ints
    free: Ints
    prices: Floats
    bounds: Floats


@dataclass
class Record:
    """The best allocations so far of some economies, each of which leaves out one bidder or none.

    Attributes:
        bidder: [bids].
        values: At most 1, [bids].
        absent: The bidder that each economy leaves out, or -1, [economies].
        best: The welfare to beat, [economies]: that of `won`, unless a floor is higher.
        won: The bids of each economy's best allocation.
        margin: More than the rounding error of any bound.
        step: A smaller gain is not searched for.
        found: Every allocation that was the best at some time.
        leaves: They hold every allocation within `margin` of the best, once the search has ended.
    """

    bidder: Ints
    values: Floats
    absent: Ints
    best: Floats
    won: list[Ints]
    margin: float
    step: float
    found: list[Ints] = field(default_factory=list)
    leaves: list[Leaf] = field(default_factory=list)

    @property
    def least(self) -> float:
        """A lower bound rules out even a tie."""
        return self.best.min() - self.margin

    def offer(self, bids: Ints) -> None:
        """Takes note of an allocation."""
        values = self.values[bids]
        present = (self.bidder[bids] != self.absent[:, None]) & (values > 0)
        welfare = present @ values
        if len(improved := np.flatnonzero(welfare > self.best)):
            self.found.append(bids)
            for economy in improved:
                self.best[economy], self.won[economy] = welfare[economy], bids[present[economy]]


class Root(NamedTuple):
    """The LP of all bids: shares [bids], prices [resources], and the bound that they prove."""

    shares: Floats
    prices: Floats
    bound: float


class Tree:
    """A search among some of the bids, which takes a batch of nodes at a time.

    Attributes:
        nodes: How many it has taken.
        work: Likewise, with those of the simplex method counted by what they cost.
    """

    def __init__(
        self, conflicts: Conflicts, bids: Ints, root: Root, simplex: Simplex, record: Record
    ) -> None:
        self.nodes, self.work, self._splitting_from = 0, 0, _SIMPLEX_FIRST
        self._bids, self._values, self._root_bound = bids, record.values[bids], root.bound
        self._simplex, self._record = simplex, record
        self._conflicts = own = conflicts.only(bids)
        self._goods = goods = len(own.supply)
        self._resources = np.append(np.arange(goods), goods + conflicts.owner[bids[own.first]])
        net = self._values - own.lots @ root.prices[:goods]
        self._root_prices = np.append(root.prices[:goods], own.utility(net))
        self._absent = (own.bidder[own.first][:, None] == record.absent).astype(float)
        self._frontier = Frontier(len(bids), len(own.limits))
        free, answer = np.ones((1, len(bids)), bool), (root.shares[bids], self._root_prices)
        shares, prices = (array[None] for array in answer)
        self._drops, self._moves = np.zeros((2, 2, len(bids)))
        self._worth = own.lots @ root.prices[:goods] + 1e-9
        rest = (np.array([each]) for each in (root.bound, True, 0, 0.0))
        self._expand(Nodes(~free, free, shares, prices, *rest), own.limits[None], rough=False)

    @property
    def bound(self) -> float:
        """Of what is not yet searched; minus infinity at the end."""
        return self._frontier.bound

    def advance(self, most: float, seconds_left: Callable[[], float]) -> None:
        """Takes one batch, of at most so many nodes."""
        gap = self._root_bound - self._record.best.min()
        rough = self.nodes >= self._splitting_from and self._suits_splitting(gap)
        nodes = self._frontier.pop(int(min(_BATCH, most)) if rough else 1, self._record.least)
        if not len(nodes.bound):
            return
        seconds_left()
        left = self._conflicts.left(nodes.accepted)
        free = nodes.free & self._conflicts.fit(left)
        nodes = nodes._replace(free=free, shares=nodes.shares * free)
        shares, prices = nodes.shares, nodes.prices
        if rough and free.any():
            shares, prices = self._splitting.improve(nodes, left, gap)
        for node in np.flatnonzero((nodes.precise | (not rough)) & free.any(axis=1)):
            accepted, open_bids = self._bids[nodes.accepted[node]], self._bids[free[node]]
            share, price = self._simplex.solve(accepted, open_bids, seconds_left())
            shares[node, free[node]], prices[node] = share, price[self._resources]
            self.work += _SIMPLEX_WORK
        self.nodes, self.work = self.nodes + len(free), self.work + len(free)
        prices = prices * free.any(axis=1, keepdims=True)
        self._expand(nodes._replace(shares=shares, prices=prices), left, rough)

    def _suits_splitting(self, gap: float) -> bool:
        own, rows = self._conflicts, self._conflicts.scarce.sum()
        if not 0 < rows <= min(_DENSE_ROWS, _DENSE_CELLS / len(own)):
            return False
        at_stake = np.minimum(self._root_prices, gap) @ (own.limits * own.scarce)
        return gap > max(_WIDE_GAP * float(at_stake), 1e3 * self._record.margin)

    @cached_property
    def _splitting(self) -> Splitting:
        return Splitting(self._conflicts, self._values, self._root_prices)

    def _expand(self, nodes: Nodes, left: Floats, rough: bool) -> None:
        """Bounds the nodes by their prices, and splits those that are still open.

        At any prices, no allocation is worth more than the accepted bids, the price of the lots
        left, and each bidder's utility from its best free bid. Taking another of its bids costs
        the difference, its *regret*; leaving the bidder out costs the whole utility.
        """
        own, record, goods = self._conflicts, self._record, self._goods
        accepted, shares, prices = nodes.accepted, nodes.shares, nodes.prices[:, :goods]
        self._round(accepted | (shares > 0.5))
        self._round(accepted)
        costs = own.costs(prices)
        net = self._values - costs
        utility = own.utility(net * nodes.free)
        held = accepted @ self._values
        bound = held + (prices * left[:, :goods]).sum(axis=1) + utility.sum(axis=1)
        bounds = bound[:, None] - utility @ self._absent
        bounds[(1 - left[:, goods:]) @ self._absent > 0] = -np.inf
        room = (bounds - record.best).max(axis=1)
        free = nodes.free & (utility[:, own.owner] - net <= (room + record.margin)[:, None])

        closed = (room < record.step) | ~free.any(axis=1)
        for node in np.flatnonzero(closed & (room >= -record.margin)):
            parts = self._bids[accepted[node]], self._bids[free[node]]
            record.leaves.append(Leaf(*parts, prices[node].copy(), bounds[node]))
        stalled = bound > nodes.bound
        if not rough:
            side = int(accepted[0, nodes.branch[0]]), nodes.branch[0]
            self._drops[side] += max(nodes.bound[0] - max(bound[0], record.least), 0)
            self._moves[side] += nodes.moved[0]
        elif len(bound) > 2 * _FEW and stalled.mean() > 0.5:
            # Its errors are larger than what branching gains.
            self._splitting_from = 4 * self.nodes + 500
        if closed.all():
            return

        # Splitting closes in too slowly on a tie, and on the last few nodes.
        precise = room < 1e-4 * (self._root_bound - record.best.min())
        precise |= stalled & (len(bound) <= _FEW) & (self.nodes > _BATCH)
        bound = np.minimum(bound, nodes.bound)
        weight = costs + 1e-9 if rough else self._pseudocosts()
        doubt = np.where(free, shares * (1 + 1e-6 - shares) * weight, -1)
        parents = np.repeat(np.flatnonzero(~closed), 2)
        fields = accepted, free, shares, nodes.prices, bound, precise
        every, bid = np.arange(len(parents)), doubt.argmax(axis=1)[parents]
        moved = abs(every % 2 - shares[parents, bid])
        children = Nodes._make([*(each[parents] for each in fields), bid, moved])
        children.free[every, bid], children.accepted[every, bid] = False, every % 2
        self._frontier.push(children, held[parents] + every % 2 * self._values[bid])

    def _pseudocosts(self) -> Floats:
        """What rejecting each bid has cost the bound per share, times what accepting it has.

        Both start from the price of its bundle, at the mean rate of all bids.
        """
        rate = (self._drops.sum(axis=1) + 1e-12) / (self._moves @ self._worth + 1e-12)
        down, up = (self._drops + _PRIOR * rate[:, None] * self._worth) / (self._moves + _PRIOR)
        return down * up

    def _round(self, candidates: Mask) -> None:
        hopeful = candidates[candidates @ self._values > self._record.best.min()]
        if len(hopeful):
            for won in hopeful[(self._conflicts.left(hopeful) >= 0).all(axis=1)]:
                self._record.offer(self._bids[won])
