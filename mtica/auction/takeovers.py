"""Queries that set payments: what would other bidders give for a winner's lots?

A winner pays what the others could do without it, but only as far as they were asked. A whole
marginal economy would take a round for each winner. A takeover takes one query of a few bidders,
and one answer can serve in the takeovers of several winners.
"""

from typing import NamedTuple

import numpy as np

from mtica.allocation.valuations import Valuations
from mtica.auction.chains import Changes, best_chain, most_promising, promise
from mtica.auction.mechanism import Economy
from mtica.auction.prices import clearing_prices
from mtica.clearing.outcome import Winners, pack_reports
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports

# Each winner costs a few searches, so only the largest are considered.
_MOST_WINNERS = 32
# Bidders times goods times the pieces that are offered to each.
_MOST_ENTRIES = 10**7
# What a query must add to a payment in each pass, as a fraction of the lots' price per asker.
# The first pass asks nothing, and so finds what the reports already give.
_QUERY_COSTS = np.inf, 0.25, 0.08, 0.01
_SOFTNESS = 0.02


class Takeovers(NamedTuple):
    """Queries [bidders, goods], empty for some, and the welfare and revenue expected after them."""

    bundles: Counts
    welfare: float
    revenue: float


def pack(economy: Economy, reports: Reports) -> Winners:
    """A good allocation of the reports, within a limit on work."""
    return pack_reports(economy.market, reports, economy.solver)


def provisional(economy: Economy, reports: Reports) -> tuple[Winners, Floats]:
    """That allocation, and each bidder's value in it above the reserves, [bidders]."""
    best = pack(economy, reports)
    held = best.allocation
    return best, reports.value_of(held[:, None])[:, 0] - held @ economy.market.reserve


def takeovers(
    economy: Economy,
    valuations: Valuations,
    reports: Reports,
    askers: Mask,
    rng: np.random.Generator,
) -> Takeovers:
    """One query for each of the `askers`, so that the winners of `reports` pay most in all."""
    market = economy.market
    best, surplus = provisional(economy, reports)
    held, queries, askers = best.allocation, np.zeros_like(market.caps), askers.copy()
    most = min((surplus > 0).sum(), _MOST_WINNERS, _MOST_ENTRIES // held.size)
    winners = np.argsort(-surplus, kind="stable")[:most]
    if not len(winners):
        return Takeovers(queries, best.welfare, 0.0)
    unsold = market.catalogue.supply - held.sum(axis=0)
    offers = _offers(economy, held, held[winners] + unsold * (market.reserve == 0), rng)
    changes, unasked, prices = _changes(economy, valuations, reports, offers, held, surplus, askers)

    paid, per_asker = np.zeros(market.bidders), held[winners].sum(0) @ prices / max(askers.sum(), 1)
    promises = [promise(changes, held[winner] + unsold, prices) for winner in winners]
    for cost in np.multiply(_QUERY_COSTS, per_asker):
        for winner, promised in zip(winners, promises, strict=True):
            free = held[winner] + unsold
            room = min(surplus[winner], free @ prices) - paid[winner]
            if cost < np.inf and (room < cost or not askers.any()):
                continue
            usable = ~unasked | askers[changes.bidder] & (cost < np.inf)
            usable &= changes.bidder != winner
            charge = np.where(unasked, cost, 0)
            rows = most_promising(np.where(usable, promised - charge, -np.inf))
            net = changes.at(rows)._replace(gain=changes.gain[rows] - charge[rows])
            gain, chain = best_chain(net, free, prices)
            if gain > paid[winner]:
                chain = rows[chain]
                paid[winner], new = changes.gain[chain].sum(), chain[unasked[chain]]
                who = changes.bidder[new]
                queries[who] = held[who] + changes.lots[new]
                askers[who] = unasked[new] = False
    return Takeovers(queries, best.welfare, float(np.minimum(paid, surplus).sum()))


def _offers(economy: Economy, held: Counts, freed: Ints, rng: np.random.Generator) -> Counts:
    """Each bidder's demands, and pieces of the `freed` lots with its own or instead of them."""
    market = economy.market
    pieces = np.vstack([freed, *(_pieces(market, lots, rng) for lots in freed)])
    first = np.sort(np.unique(pieces, axis=0, return_index=True)[1])
    pieces = pieces[first[: _MOST_ENTRIES // held.size], None]
    both = market.trim(np.vstack([pieces + held, pieces + 0 * held]), rng)
    return np.hstack([economy.history.demands.bundles, both.swapaxes(0, 1)])


def _pieces(market: Market, lots: Ints, rng: np.random.Generator) -> Ints:
    """The parts [pieces, goods] of a few random splits: by groups, by goods, and by single lots."""
    group, good = market.catalogue.part_of_good, np.arange(len(lots))
    whole = (
        lots * (rng.integers(parts, size=len(lots))[label] == np.arange(parts)[:, None])
        for parts, label in ((2, group), (2, group), (3, group), (4, group), (2, good))
    )
    return np.vstack([*whole, *(rng.multinomial(lots, [1 / n] * n).T for n in (2, 3))])


def _changes(
    economy: Economy,
    valuations: Valuations,
    reports: Reports,
    offers: Counts,
    held: Counts,
    surplus: Floats,
    askers: Mask,
) -> tuple[Changes, Mask, Floats]:
    """To nothing, a report or a new offer; which are the offers; and prices that clear them."""
    market, nothing = economy.market, np.zeros_like(held[:, None])
    bundles = np.ascontiguousarray(np.hstack([nothing, reports.bundles, economy.asked, offers]))
    unanswered = np.full(economy.asked.shape[:2], -np.inf)
    guessed = np.where(askers[:, None], valuations.values(offers), -np.inf)
    values = np.hstack([nothing[..., 0], reports.values, unanswered, guessed])
    values -= bundles @ market.reserve
    # Of a bidder's equal bundles only the first counts, so no answer gives way to a guess.
    for own, worth in zip(bundles, values, strict=True):
        first = np.unique(own.view(f"V{own[0].nbytes}"), return_index=True)[1]
        worth[np.delete(np.arange(len(own)), first)] = -np.inf
    usual = np.full(market.catalogue.goods, surplus.sum() / market.catalogue.items)
    softness = np.full((market.bidders, 1), _SOFTNESS * surplus[surplus > 0].mean())
    prices = clearing_prices(bundles, values, market.catalogue.supply, usual, softness)
    bidder, slot = np.nonzero((values >= 0) & (bundles != held[:, None]).any(axis=-1))
    lots = (bundles[bidder, slot] - held[bidder]).astype(np.float32)
    changes = Changes(bidder, lots, values[bidder, slot] - surplus[bidder])
    return changes, slot >= values.shape[1] - offers.shape[1], prices
