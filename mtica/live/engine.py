"""Runs the mechanism's transitions on a record. The only module here that imports JAX."""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np
from pydantic import TypeAdapter

from mtica import auction
from mtica.allocation.solver import Solver
from mtica.compilation import enable_cache
from mtica.errors import InputError
from mtica.live.record import Award, Query, Record
from mtica.market import Catalogue, Market


def next_queries(record: Record) -> list[Query]:
    """The queries of the round after the latest; none once every bundle has been asked."""
    name = record.settings.mechanism
    if name not in auction.PRESETS:
        raise InputError(
            f"no mechanism is named {name!r}; choose from {', '.join(auction.PRESETS)}"
        )
    # `ask` would find this out too, but only after fitting.
    possible = math.prod(item.supply + 1 for item in record.items) - 1
    if all(len({q.bundle for q in queries}) == possible for queries in record.queries_by_bidder):
        return []
    enable_cache()
    # A bidder cannot tell identical lots apart, so no mechanism may ask as if it could.
    state = _state(record, replace(auction.PRESETS[name], use_catalogue=True))
    queries = []
    for bidder, bundles in enumerate(auction.ask(state)):
        earlier = sum(not query.own for query in record.queries_by_bidder[bidder])
        for number, bundle in enumerate(bundles[bundles.any(axis=1)].tolist(), start=earlier + 1):
            id = f"{record.bidders[bidder].code}-{number}"
            queries.append(Query(id, record.round + 1, bidder, tuple(bundle), own=False))
    return queries


def awards(record: Record) -> list[Award]:
    """The outcome of the answers so far, with payments rounded as the answers are."""
    # Settling reads no query rule, so a record outlives the mechanism that it names.
    outcome = auction.settle(_state(record, auction.Mechanism(auction.RandomQueries())))
    assert outcome.payments is not None
    result = []
    for bidder, queries in enumerate(record.queries_by_bidder):
        bundle = tuple(outcome.allocation[bidder].tolist())
        won = next((q.id for q in queries if q.bundle == bundle and q.id in record.values), None)
        # Through `str`, which leaves out the digits that only the binary form has.
        payment = Decimal(f"{Decimal(str(abs(outcome.payments[bidder]))):.{record.decimals}f}")
        result.append(Award(bidder, won, min(payment, record.values[won] if won else Decimal(0))))
    return result


def _state(record: Record, mechanism: auction.Mechanism) -> auction.AuctionState:
    """The auction with its latest round closed, from the stored queries and answers alone."""
    settings = record.settings
    _, supply, groups, kinds, *_ = zip(*record.items, strict=True)
    state = auction.start(
        mechanism,
        Market.open(Catalogue.of_goods(supply, groups, kinds), len(record.bidders)),
        auction.QueryBudget(settings.first_round, settings.per_round, settings.queries),
        seed=settings.seed,
        solver=TypeAdapter(Solver).validate_python({"name": settings.solver}),
    )
    shape = len(record.bidders), max(map(len, record.queries_by_bidder))
    bundles, values = np.zeros((*shape, len(supply)), np.int32), np.full(shape, np.nan)
    for bidder, queries in enumerate(record.queries_by_bidder):
        # Order can decide a tie, so it must not depend on which file arrived first.
        ordered = sorted(
            queries, key=lambda query: (query.round, query.bundle if query.own else ())
        )
        for slot, query in enumerate(ordered):
            bundles[bidder, slot] = query.bundle
            values[bidder, slot] = record.values.get(query.id, np.nan)
    spent = settings.first_round + (record.round - 1) * settings.per_round if record.round else 0
    return replace(auction.volunteer(state, bundles, values), round=record.round, spent=spent)
