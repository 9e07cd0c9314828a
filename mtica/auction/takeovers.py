"""Queries that set payments: what would a bidder give for a winner's lots, beside its own?

A winner pays what the others could do without it, but only as far as they were asked. A whole
marginal economy would take a round for each winner. A takeover takes one query of one or two.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mtica.allocation.valuations import Valuations
from mtica.auction.mechanism import Economy
from mtica.clearing import Bids, Winners, determine_winners, welfare_without
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports

# Each winner costs one search, so only the largest are considered; fewer still for a split.
_MOST_WINNERS, _MOST_SPLIT, _SPLITS = 32, 12, 24
_NODES, _MARGINAL_NODES = 200, 10


class Takeovers(NamedTuple):
    """Queries [bidders, goods], empty for most, and the welfare and revenue expected after them."""

    bundles: Counts
    welfare: float
    revenue: float


def pack(economy: Economy, reports: Reports, nodes: int = _NODES) -> Winners:
    """A good allocation of the reports, within a limit on work."""
    bids = Bids.from_reports(reports)
    return determine_winners(economy.market, bids, economy.solver, max_nodes=nodes)


def takeovers(
    economy: Economy,
    valuations: Valuations,
    reports: Reports,
    askers: Mask,
    rng: np.random.Generator,
) -> Takeovers:
    """Matches `askers` to the winners of `reports`, so that the payments rise most in all."""
    market, everyone = economy.market, np.arange(economy.market.bidders)
    best, queries = pack(economy, reports), np.zeros_like(market.caps)
    held = best.allocation
    surplus = reports.value_of(held[:, None])[:, 0] - held @ market.reserve
    winners = np.argsort(-surplus, kind="stable")[: min(held.any(axis=1).sum(), _MOST_WINNERS)]
    paid = np.zeros(market.bidders)
    bids = Bids.from_reports(reports)
    without = welfare_without(market, bids, winners, economy.solver, max_nodes=_MARGINAL_NODES)
    paid[winners] = np.clip(without - best.welfare + surplus[winners], 0, surplus[winners])
    if not (len(winners) and askers.any()):
        return Takeovers(queries, best.welfare, paid.sum())

    def offers(lots: Ints) -> tuple[Counts, Floats]:
        """For some lots [k, goods], each bidder's bundle and gain with them, [bidders, k, ...].

        It adds them to its own, or moves to them and leaves its own to others, who would give
        what it pays.
        """
        both = lots[:, None] + held * np.arange(2)[:, None, None, None]
        bundles = market.trim(both.reshape(-1, *held.shape), rng).swapaxes(0, 1)
        gains = valuations.values(bundles) - bundles @ market.reserve - surplus[:, None]
        left, kept = np.split(gains, 2, axis=1)
        moves = left + paid[:, None] > kept
        chosen = np.where(moves[..., None], *np.split(bundles, 2, axis=1))
        return chosen, np.maximum(left + paid[:, None], kept)

    freed = held[winners] + (market.catalogue.supply - held.sum(axis=0)) * (market.reserve == 0)
    bundles, gains = offers(freed)
    new = ~(bundles[:, :, None] == economy.asked[:, None]).all(axis=-1).any(axis=-1)
    rises = (gains - paid[winners]).clip(0) * (
        new & askers[:, None] & (everyone[:, None] != winners)
    )
    task, rise = np.full(market.bidders, -1), np.zeros(len(winners))
    for asker, place in zip(*linear_sum_assignment(rises, maximize=True), strict=True):
        if rises[asker, place] > 0:
            task[asker], rise[place] = place, rises[asker, place]
            queries[asker] = bundles[asker, place]

    # Askers that are left over share a large winner's lots with another, where that gives more.
    for place, winner in enumerate(winners[:_MOST_SPLIT]):
        free = askers & np.isin(task, (-1, place)) & (everyone != winner)
        if free.sum() < 2 or freed[place].sum() < 2:
            continue
        first = _pieces(market, freed[place], rng)
        bundles, gains = offers(np.vstack([first, freed[place] - first]))
        gains = np.where(free[:, None], gains, -np.inf).reshape(market.bidders, 2, -1)
        one = gains[:, 0].argmax(axis=0)
        rest = np.where(everyone[:, None] == one, -np.inf, gains[:, 1])
        totals = gains[:, 0].max(axis=0) + rest.max(axis=0) - paid[winner]
        if totals[split := totals.argmax()] > rise[place]:
            queries[task == place], task[task == place] = 0, -1
            pair = [one[split], rest[:, split].argmax()]
            queries[pair], task[pair] = bundles[pair, [split, split + _SPLITS]], place
            rise[place] = totals[split]
    revenue = np.minimum(paid[winners] + rise, surplus[winners]).sum()
    return Takeovers(queries, best.welfare, float(revenue))


def _pieces(market: Market, lots: Ints, rng: np.random.Generator) -> Ints:
    """Random pieces of the lots, [splits, goods]: whole groups, whole goods, or single lots."""
    part, each = market.catalogue.part_of_good, _SPLITS // 3
    groups = lots * (rng.random((each, part.max() + 1)) < 0.5)[:, part]
    goods = lots * (rng.random((each, len(lots))) < 0.5)
    return np.vstack([groups, goods, rng.binomial(lots, 0.5, goods.shape)])
