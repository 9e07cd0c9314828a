"""Has the mechanism choose the next round. Only that imports JAX, and only where it must."""

import math
from collections.abc import Sequence
from dataclasses import replace
from decimal import Context, Decimal
from typing import TYPE_CHECKING

import numpy as np

from mtica import programs
from mtica.errors import InputError
from mtica.formats.amounts import MAX_AMOUNT, money
from mtica.formats.bundles import Bundle
from mtica.live.history import history, permitted_bids, reports
from mtica.live.record import Bid, Prices, Query, Record, Round
from mtica.live.solving import Solving
from mtica.market import Counts, DemandQuery, Floats

if TYPE_CHECKING:
    from mtica.auction import AuctionState

DEFAULT_MECHANISM = "mtica_bids"
# Every bid can win, but a fit to thousands would take minutes.
MOST_OWN_BUNDLES_LEARNT = 50
# People work with these prices, so they get four digits, and none below this share of the highest.
_PRICE_DIGITS, _NEGLIGIBLE = Context(prec=4), 1e-7
# Bidders times goods, up to which optimised code takes longer to compile than it saves in a sale.
_TINY = 40


def with_next_round(record: Record, solving: Solving) -> Record | None:
    """The record with one more round; None once the budget or the bundles have run out."""
    settings, market = record.settings, record.rules.market
    if record.spent >= settings.queries or _everything_is_known(record):
        return None
    query: Counts | DemandQuery
    if not record.rounds and settings.mechanism == DEFAULT_MECHANISM and settings.queries > 1:
        # Its opening is known, which spares `start` the wait for JAX.
        query = DemandQuery(np.broadcast_to(market.reserve, market.caps.shape))
    else:
        if market.caps.size <= _TINY:
            programs.prefer_short_code()
        from mtica import auction

        if (state := state_of(record, solving)).done:
            return None
        query = auction.ask(state)

    asked: Sequence[Sequence[Bundle | None]]
    if isinstance(query, DemandQuery):
        round = Round(query.cost, _rounded(record, query.prices))
        asked = [[None] if reach.any() else [] for reach in market.reach]
    else:
        round = Round(query.shape[1])
        asked = [list(map(tuple, own[own.any(axis=1)].tolist())) for own in query]
    queries = []
    for bidder, bundles in enumerate(asked):
        earlier = sum(not each.own for each in record.queries_by_bidder[bidder])
        for number, bundle in enumerate(bundles, start=earlier + 1):
            id = f"{record.bidders[bidder].code}-{number}"
            queries.append(Query(id, record.round + 1, bidder, bundle, own=False))
    return record.with_round(round, queries) if queries else None


def state_of(record: Record, solving: Solving) -> "AuctionState":
    """The auction with its latest round closed, from the stored queries and answers alone."""
    from mtica import auction
    from mtica.compilation import enable_cache

    settings = record.settings
    if settings.mechanism not in auction.PRESETS:
        raise InputError(
            f"no mechanism is named {settings.mechanism!r}; "
            f"choose from {', '.join(auction.PRESETS)}"
        )
    if auction.PRESETS[settings.mechanism].clock_bids:
        raise InputError(
            f"{settings.mechanism} lets a package win without a value, which a live auction does "
            f"not; choose another mechanism, such as {DEFAULT_MECHANISM}"
        )
    enable_cache()
    state = auction.start(
        # A bidder cannot tell identical lots apart, so no mechanism may ask as if it could.
        replace(auction.PRESETS[settings.mechanism], use_catalogue=True),
        record.rules.market,
        # Its own budget was checked when it began, perhaps against an earlier release's limits.
        auction.QueryBudget(max=1),
        seed=settings.seed,
        solver=solving.solver(settings),
    )
    bids = [_thinned(record, bidder, own) for bidder, own in enumerate(permitted_bids(record))]
    asked = [
        dict.fromkeys([bid.bundle for bid in own] + _asked(queries), 0.0)
        for own, queries in zip(bids, record.queries_by_bidder, strict=True)
    ]
    return replace(
        state,
        budget=auction.QueryBudget(settings.first_round, settings.per_round, settings.queries),
        history=history(record, bids),
        asked=reports(asked, len(record.items)),
        round=record.round,
        spent=record.spent,
    )


def _asked(queries: Sequence[Query]) -> list[Bundle]:
    return [query.bundle for query in queries if query.bundle and not query.own]


def _everything_is_known(record: Record) -> bool:
    """`ask` would find this out too, but only after fitting."""
    each = record.rules.market.reach.tolist(), record.queries_by_bidder, permitted_bids(record)
    return all(
        len({*_asked(queries), *(bid.bundle for bid in bids)})
        == math.prod(lots + 1 for lots in reach) - 1
        for reach, queries, bids in zip(*each, strict=True)
    )


def _thinned(record: Record, bidder: int, bids: Sequence[Bid]) -> list[Bid]:
    """One bidder's bids with only some of its own bundles, spread over their range of values."""
    named = {record.bundle_of(q) for q in record.queries_by_bidder[bidder] if not q.own}
    own = sorted((bid for bid in bids if bid.bundle not in named), key=lambda bid: -bid.value)
    most = min(MOST_OWN_BUNDLES_LEARNT, record.rules.market.most_reports - record.settings.queries)
    kept = {bid.bundle for bid in own[:: math.ceil(len(own) / most) or 1]} if most > 0 else set()
    return [bid for bid in bids if bid.bundle in named or bid.bundle in kept]


def _rounded(record: Record, prices: Floats) -> tuple[Prices, ...]:
    floor = _NEGLIGIBLE * prices.max()

    def rounded(price: float, reserve: Decimal) -> Decimal:
        if price <= max(float(reserve), floor):
            return reserve
        digits = _PRICE_DIGITS.create_decimal_from_float(min(price, MAX_AMOUNT))
        return max(reserve, Decimal(money(digits)))

    reserves = [item.reserve for item in record.items]
    lists = prices[:1] if (prices == prices[0]).all() else prices
    return tuple(tuple(map(rounded, own, reserves)) for own in lists.tolist())
