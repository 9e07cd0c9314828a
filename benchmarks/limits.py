"""The last round and the allocation at each corner of the limits: the table of docs/speed.md.

    python benchmarks/limits.py [--whole] [MECHANISM,BIDDERS,LOTS,GOODS[,prices] ...]

With `prices`, it is a late round of prices instead, where the last round would ask values.
Each runs in a process of its own, with the most queries that its size allows. Unless `--whole` is
given, fits and searches are cut to their first steps, which use the same memory.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import header, python, row, timed

from mtica import auction, learning
from mtica.allocation import annealing, exchange
from mtica.auction.state import take_demands
from mtica.clearing import Solver
from mtica.errors import SolverError
from mtica.market import Catalogue, DemandAnswer, DemandQuery, Market
from mtica.market.rules import MAX_QUERIES

CORNERS = [
    "mtica,100,98,42",
    "mtica_bids,100,98,42",
    "mtica_bids,1000,98,42",
    "mtica_bids,100,98,42,prices",
    "mtica,10,5000,42",
    "mtica,1000,5000,42",
    "mtica_bids,1000,1000,1000",
    "mtica,1000,5000,5000",
    "mlca,100,980,980",
    "mtica,100,980,980",
    "mtica_bids,10,5000,5000",
    "mtica_bids,100,980,980,prices",
    "mtica_bids,1000,1000,1000,prices",
    "mlca,1000,5000,5000",
    "cca,100,98,42",
    "cca,1000,1000,1000",
    "ml_cca,100,98,42,prices",
    "ml_cca,100,980,980,prices",
    "mlhca,1000,98,42",
    "mvnn_mlca,100,980,980",
]
CHILD = "import sys; sys.path.append(sys.argv[1]); import limits; limits.last_round(*sys.argv[2:])"
# The share of the queries so far that were demands.
DEMANDS = {"mtica_bids": 0.7, "cca": 1, "ml_cca": 1, "mlhca": 0.4}
# The share of the budget that is spent before a late round of prices.
PRICES_AT = {"mtica_bids": 0.5, "ml_cca": 0.98}
# Seconds in which to prove the allocation.
SETTLING = 20


def shortened(mechanism: auction.Mechanism, market: Market) -> learning.Learner | None:
    """One short fit, without the contests of further such fits."""
    if not isinstance(mechanism.learner, learning.AdaptiveLearner):
        return mechanism.learner and replace(mechanism.learner, steps=2)
    nested = learning.NestedLearner(langevin=learning.Langevin(stages=4))
    if nested.suits(market) and (mechanism.asks_demands or not market.catalogue.structured):
        return nested
    return learning.HierarchicalLearner(steps=2, propagation=learning.Propagation(1, 1))


def last_round(corner: str, fits: str) -> None:
    """Values are sums of square roots, reported on random bundles of 5 to 60% of the lots."""
    name, *size = corner.removesuffix(",prices").split(",")
    (bidders, lots, goods), rng = map(int, size), np.random.default_rng(0)
    supply = np.bincount(np.arange(lots) % goods)
    labels = np.divmod(np.arange(goods), 3) if goods < lots else ()
    market = Market.open(Catalogue.of_goods(supply.tolist(), *labels), bidders)
    worth = rng.lognormal(5, 1, goods) * rng.lognormal(0, 0.5, (bidders, goods))

    def values(bundles: np.ndarray) -> np.ndarray:
        return np.einsum("ikg,ig->ik", np.sqrt(bundles), worth).round(2)

    def demanded(prices: np.ndarray) -> DemandAnswer:
        counts = np.arange(supply.max() + 1)
        best = (worth[..., None] * counts**0.5 - prices[..., None] * counts).argmax(axis=2)
        return DemandAnswer(best.clip(0, supply), np.full(bidders, np.nan), np.ones(bidders, bool))

    mechanism, most = auction.PRESETS[name], min(market.most_reports, MAX_QUERIES)
    if fits == "short":
        mechanism = replace(mechanism, learner=shortened(mechanism, market))
        exchange._steps = lambda *_: exchange._BATCH
        annealing._GREEDY_SWEEPS = 0
    state = auction.start(mechanism, market, auction.QueryBudget(max=most))
    spent = int(PRICES_AT[name] * most) if corner.endswith("prices") else most - 1
    demands = int(DEMANDS.get(name, 0) * spent)
    for _ in range(demands):
        prices = np.quantile(worth, 0.9, axis=0) * rng.lognormal(0, 0.2, goods) / supply**0.5
        state = take_demands(state, DemandQuery(np.tile(prices, (bidders, 1))), demanded(prices))
    bundles = rng.binomial(supply, rng.uniform(0.05, 0.6, (bidders, spent - demands, 1)))
    state = auction.volunteer(state, bundles, values(bundles))
    state = replace(state, round=spent, spent=spent)

    fitting, estimate = timed(auction.fit, state)
    asking, query = timed(auction.ask, state, estimate)
    priced = isinstance(query, DemandQuery)
    answer = demanded(query.prices) if priced else values(query)
    state = replace(auction.tell(state, query, answer), solver=Solver(time_limit=SETTLING))
    try:
        settling = f"{timed(auction.settle, state, payments=False)[0]:.0f}"
    except SolverError:
        settling = "Not proved"
    network = (estimate.info.network or "MVNN").removesuffix("Network") if estimate else "None"
    cells = most, "Prices" if priced else "Values", network, f"{fitting:.0f}", f"{asking:.0f}"
    print(name, *size, *cells, settling, sep="|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corners", nargs="*", default=CORNERS)
    parser.add_argument("--whole", action="store_true")
    given = parser.parse_args()
    sizes = "Mechanism", "Bidders", "Lots", "Goods", "Queries", "Round"
    header(*sizes, "Network", "Fit, s", "Queries, s", "Allocation, s", "Peak GB")
    for corner in given.corners:
        usage = python(CHILD, Path(__file__).parent, corner, "whole" if given.whole else "short")
        cells = usage.output.splitlines()[-1].split("|")
        row(*cells, f"{usage.gigabytes:.1f}")


if __name__ == "__main__":
    main()
