"""From a market and its bids to who wins what, and at what price."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mtica.allocation.solver import Solver
from mtica.clearing.amounts import Amount, Whole
from mtica.clearing.award import Award, Progress
from mtica.clearing.bids import Bids
from mtica.clearing.conflicts import Conflicts
from mtica.clearing.packing import Packing
from mtica.clearing.payments import PaymentRule, charge, payment_rule
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Ints, Market, Reports

# Of the largest bid, for `determine_winners`.
_DIGITS = 10
_PACKING_NODES, _PACKING_WORK = 200, 2 * 10**9


@dataclass(frozen=True, eq=False)
class Outcome:
    """Who wins what, and at what price.

    Attributes:
        allocation: [bidders, goods]; each bundle is one that its bidder bid on, or empty.
        values: The bids on those bundles, [bidders].
        payments: [bidders], or None if they were not asked for.
        won: The number of each bidder's winning bid, or -1, [bidders].
        tied: Whether the draw decided against another allocation of the same welfare.
        exact_payments: The payments before they were rounded to floats.
    """

    allocation: Counts
    values: Floats
    payments: Floats | None
    won: Ints
    tied: bool
    exact_payments: tuple[Fraction, ...] | None


@dataclass(frozen=True, eq=False)
class Winners:
    """An allocation of the bids.

    Attributes:
        allocation: [bidders, goods].
        won: The number of each bidder's winning bid, or -1, [bidders].
        welfare: The winning bids less the reserves of their bundles.
        bound: No allocation has a higher welfare.
        proved: Whether the search came to its end.
        prices: Per lot, reserves included, from the LP relaxation, [goods].
    """

    allocation: Counts
    won: Ints
    welfare: float
    bound: float
    proved: bool
    prices: Floats


def clear(
    market: Market,
    bids: Bids,
    rule: str | PaymentRule | None = "vcg",
    solver: Solver = Solver(),
    *,
    seed: int = 0,
    names: tuple[Sequence[str], Sequence[str]] | None = None,
    reserve: Sequence[Amount] | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Outcome:
    """The allocation of the highest welfare and its payments, both exact.

    A bid cannot win if it is 0, below the reserve of its bundle or against the market's rules.

    Args:
        market: The goods and the rules.
        bids: Each bidder wins at most one of its own.
        rule: A key of `PAYMENT_RULES`, a rule or its `module.function`; None skips the payments.
        solver: For the hardest searches, and the time limit of each.
        seed: Of the draw that decides a tie.
        names: Of the bidders and of the goods, so that the draw does not depend on their order.
        reserve: Per lot, [goods], in place of the market's where floats are too coarse.
        progress: Is told the stage of the work, the steps done and, where known, their number.

    Raises:
        SolverError: If the allocation or a payment cannot be proved.
    """
    rule = rule if rule is None else payment_rule(rule)
    numbers = np.flatnonzero(bids.permitted(market))
    reserve = market.reserve.tolist() if reserve is None else reserve
    supply = market.catalogue.supply
    award = Award(
        supply, bids[numbers], reserve, solver=solver, seed=seed, names=names, progress=progress
    )
    allocation, won = _by_bidder(market, bids, numbers[award.won])
    values = np.zeros(market.bidders)
    values[award.winners] = award.values
    if rule is None:
        return Outcome(allocation, values, None, won, award.tied, None)
    payments = np.full(market.bidders, Fraction(0))
    payments[award.winners] = charge(award, rule)
    return Outcome(allocation, values, payments.astype(float), won, award.tied, tuple(payments))


def determine_winners(
    market: Market, bids: Bids, solver: Solver = Solver(), *, max_nodes: int | None = None
) -> Winners:
    """The best allocation to 10 digits of the largest bid, without a draw: quicker than `clear`.

    Args:
        market: The goods and the rules.
        bids: Each bidder wins at most one of its own.
        solver: For the hardest searches, and the time limit.
        max_nodes: Stop after so many nodes of the search, with the best allocation found.
            The answer is the same on every run. 1 gives the prices and a rounding of the LP.
            A very large LP is then solved only roughly.
    """
    packing, numbers, surplus, units, unit = _rounded(market, bids, solver)
    best = packing.estimate(units, max_nodes)
    won = bids.stand_ins(numbers[best.won])
    welfare, prices = float(surplus[won].sum()), market.reserve + unit * best.prices
    bound = welfare if best.bound is None else max(welfare, best.bound * unit)
    return Winners(*_by_bidder(market, bids, won), welfare, bound, best.bound is None, prices)


def pack_reports(market: Market, reports: Reports, solver: Solver) -> Winners:
    """A good allocation of the reports, within a limit on work."""
    # A node's LP takes about one pass over the bundles' entries for each good.
    node = max(int(np.count_nonzero(reports.bundles)) * market.catalogue.goods, 1)
    nodes = min(1 + _PACKING_WORK // node, _PACKING_NODES)
    return determine_winners(market, Bids.from_reports(reports), solver, max_nodes=nodes)


def welfare_without(
    market: Market,
    bids: Bids,
    bidders: Ints,
    solver: Solver = Solver(),
    *,
    max_nodes: int | None = None,
) -> Floats:
    """The welfare of `determine_winners` without each bidder. The searches share their work."""
    packing, numbers, surplus, units, _ = _rounded(market, bids, solver)
    values = (np.where(bids.bidder[numbers] == bidder, -1, units) for bidder in bidders)
    won = (numbers[packing.estimate(each, max_nodes).won] for each in values)
    return np.array([surplus[each].sum() for each in won])


def _rounded(
    market: Market, bids: Bids, solver: Solver
) -> tuple[Packing, Ints, Floats, Whole, float]:
    """The useful bids and their numbers; each bid's surplus; the useful ones' in whole units."""
    reserve, values = market.reserve, bids.values.astype(float)
    surplus = values - bids.bundles @ reserve
    useful = bids.permitted(market) & (values > 0) & (np.diff(bids.bundles.indptr) > 0)
    numbers = np.flatnonzero(useful & (surplus >= -(10.0**-_DIGITS) * values))
    numbers = numbers[np.argsort(bids.bidder[numbers], kind="stable")]
    # A power of ten keeps round bids round, and their common unit shortens the search.
    unit = 10.0 ** (math.floor(math.log10(surplus[numbers].max(initial=0) or 1)) + 1 - _DIGITS)
    # At least 1, so that a bid of just the reserve beats the seller's.
    units = (surplus[numbers] / unit).round().clip(min=1).astype(np.int64).astype(object)
    supply = market.catalogue.supply.astype(float)
    packing = Packing(Conflicts(bids.bidder[numbers], bids.bundles[numbers], supply), solver)
    return packing, numbers, surplus, units, unit


def _by_bidder(market: Market, bids: Bids, winning: Ints) -> tuple[Counts, Ints]:
    allocation, won = np.zeros(market.caps.shape, np.int32), np.full(market.bidders, -1)
    winners = bids.bidder[winning]
    allocation[winners], won[winners] = bids.bundles[winning].toarray(), winning
    if not market.is_feasible(allocation):
        raise SolverError("the allocation found breaks the supply or a bidder's limits")
    return allocation, won
