"""Simulated bidders get the same auction through files as in the simulator."""

from dataclasses import dataclass

import numpy as np

from mtica import auction
from mtica.market import Catalogue, Market
from mtica.simulation import simulate

GOODS = ["north-700", "north-2600", "south-700", "south-2600"]
CATALOGUE = Catalogue.of_goods([2, 3, 2, 3], [0, 0, 1, 1], [0, 1, 0, 1])


@dataclass
class ConcaveValues:
    market: Market
    weights: np.ndarray

    def values(self, indicators):
        return (self.weights[:, None] * np.sqrt(CATALOGUE.count(indicators))).sum(axis=-1)


def counts(bundle):
    lots = dict(term.split(" x ")[::-1] for term in bundle.split(" + ") if term)
    return [int(lots.get(name, 0)) for name in GOODS]


def test_same_queries_and_outcome_as_the_simulator(new_sale):
    mechanism, bidders = "random_partitions", 12
    weights = np.random.default_rng(0).uniform(10, 100, (bidders, len(GOODS)))
    model = ConcaveValues(Market.open(CATALOGUE, bidders), weights)
    budget = auction.QueryBudget(init=2, round=2, max=6)
    state = auction.start(auction.PRESETS[mechanism], model.market, budget, seed=3)
    *_, last = simulate(state, model, measure=False)
    expected = auction.settle(last.state)

    sale = new_sale().start(
        *["--mechanism", mechanism, "--queries", 6, "--seed", 3],
        items="item,supply\n" + "\n".join(map("{},{}".format, GOODS, CATALOGUE.supply)),
        bidders="\n".join(["bidder", *map(str, range(bidders))]),
    )
    outcome = sale.finish(
        lambda row: (weights[int(row["bidder"])] * np.sqrt(counts(row["bundle"]))).sum().item()
    )

    asked = [[query.bundle for query in queries] for queries in sale.record.queries_by_bidder]
    np.testing.assert_array_equal(asked, last.state.reports.bundles)
    np.testing.assert_array_equal([counts(row["bundle"]) for row in outcome], expected.allocation)
    np.testing.assert_array_equal([float(row["value"]) for row in outcome], expected.values)
    np.testing.assert_allclose([float(row["payment"]) for row in outcome], expected.payments)
