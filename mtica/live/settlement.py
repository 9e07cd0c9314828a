"""Clears the record's bids, in exact money."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from mtica.clearing import Bids, clear, determine_winners, to_decimal
from mtica.formats.amounts import CENTS, money, places
from mtica.live.history import history, permitted_bids
from mtica.live.record import Award, Bid, Outcome, Record
from mtica.live.solving import Solving
from mtica.market import certified_share
from mtica.terminal import progress_bar

# Any allocation gives a true certificate, so a round never waits long for the best.
_PROVISIONAL_NODES = 200
# Format version 1 worked payments out in floating point.
_VERSION_1_ROUNDING = Fraction(1, 10**15)


def outcome(record: Record, solving: Solving) -> Outcome:
    """The winners and payments of the answers so far. It reads no mechanism.

    Raises:
        SolverError: If they cannot be proved.
    """
    by_bidder, settings = permitted_bids(record), record.settings
    bids = [bid for own in by_bidder for bid in own]
    names = [bidder.name for bidder in record.bidders], [item.name for item in record.items]
    with progress_bar("winners") as progress:
        cleared = clear(
            record.rules.market,
            _sealed(record, bids),
            settings.payments,
            solving.solver(settings),
            seed=settings.seed,
            names=names,
            reserve=[item.reserve for item in record.items],
            progress=progress,
        )
    assert cleared.exact_payments is not None
    awards = tuple(
        Award(bidder, bids[won].query.id, _charged(record, bids[won], payment))
        if won >= 0
        else Award(bidder, None, Decimal(0))
        for bidder, (won, payment) in enumerate(
            zip(cleared.won, cleared.exact_payments, strict=True)
        )
    )
    share = certified_share(record.rules.market, history(record, by_bidder), cleared.allocation)
    return Outcome(awards, bool(cleared.tied), share)


def certified(record: Record, solving: Solving) -> float | None:
    """The efficiency that settling now would provably reach, if the answers prove any."""
    market, by_bidder = record.rules.market, permitted_bids(record)
    bids, solver = [bid for own in by_bidder for bid in own], solving.solver(record.settings)
    winners = determine_winners(market, _sealed(record, bids), solver, max_nodes=_PROVISIONAL_NODES)
    return certified_share(market, history(record, by_bidder), winners.allocation)


def disputed(record: Record, stored: Outcome, again: Outcome) -> list[int]:
    """The bidders whose stored award the answers do not bear out."""
    pairs = list(zip(stored.awards, again.awards, strict=True))
    differing = [old.bidder for old, new in pairs if old != new]
    if stored.tied is not None:
        return differing

    # Version 1 had no draw, so any best allocation will do. All give a bidder the same VCG profit.
    def value(award: Award) -> Fraction:
        return Fraction(record.bids[award.query].value if award.query else 0)

    def profit(award: Award) -> Fraction:
        return value(award) - Fraction(award.payment)

    welfare = sum(map(value, again.awards))
    sold = np.sum([record.bids[a.query].bundle for a in stored.awards if a.query], axis=0)
    fits = (sold <= record.rules.market.catalogue.supply).all()
    slack = _VERSION_1_ROUNDING * welfare
    if not fits or welfare - sum(map(value, stored.awards)) > slack:
        return differing
    return [old.bidder for old, new in pairs if abs(profit(old) - profit(new)) > slack]


def _sealed(record: Record, bids: Sequence[Bid]) -> Bids:
    bundles = np.array([bid.bundle for bid in bids], np.int32).reshape(-1, len(record.items))
    return Bids([bid.query.bidder for bid in bids], bundles, [bid.value for bid in bids])


def _charged(record: Record, bid: Bid, payment: Fraction) -> Decimal:
    """Exact, but for a core price that falls between the digits of the bids: that is rounded up."""
    amount = to_decimal(payment, max(record.decimals, CENTS))
    if amount != payment:
        amount = to_decimal(payment, max(places([bid.value]), CENTS))
    return Decimal(money(amount))
