"""One fit of the nested learner: from the answers to draws that keep within them."""

from dataclasses import replace

import jax
import numpy as np
from scipy.special import softmax

from mtica.allocation.exchange import ExchangeValuations
from mtica.learning.nested.estimate import UNBOUNDED, BoundedDraws, NestedEstimate
from mtica.learning.nested.evidence import DEMAND_PAGES, WIDTH, Evidence, typical_value
from mtica.learning.nested.langevin import sample
from mtica.learning.nested.learner import Langevin
from mtica.learning.nested.network import NestedNetwork
from mtica.market import Demands, Floats, History, Market
from mtica.market.revealed import Revealed, named

# A draw's weight falls by e for each so much energy above the bidder's median.
_STUCK = 4


def fit(
    network: NestedNetwork, langevin: Langevin, market: Market, history: History, key: jax.Array
) -> NestedEstimate:
    # Each new number of slots means compiling again.
    pages = -(-max(named(history).mask.shape[1], 1) // WIDTH)
    reports = history.reports.padded(WIDTH * 2 ** int(pages - 1).bit_length())
    history = History(reports, history.demands)
    revealed, value_scale = Revealed.of(history), typical_value(history)
    evidence = Evidence.of(history, revealed.least.bundles, value_scale)
    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    drawn = sample(network, market, evidence, langevin, langevin.tuning(market, history), rng)

    money = revealed.least.values, revealed.most, *_bids(history.demands, revealed.profits)
    bounds = [(each / value_scale).clip(max=UNBOUNDED).astype(np.float32) for each in money]
    draws = BoundedDraws(network, drawn.weights, evidence.known, *jax.device_put(bounds))
    above = (drawn.energy - np.median(drawn.energy, axis=1, keepdims=True)).clip(0)
    valuations = ExchangeValuations(draws, softmax(-above / _STUCK, 1), value_scale, reports)
    known = revealed.valued(valuations.values(revealed.least.bundles))
    valuations = replace(valuations, reports=known)
    zeros = 1 - np.count_nonzero(reports.values) / max(reports.mask.sum(), 1)
    return NestedEstimate(valuations, drawn.noise, drawn.info, market, history.demands, zeros)


def _bids(demands: Demands, profits: Floats) -> tuple[Floats, Floats]:
    """The prices and profits of the first and the latest rounds; infinite where unknown."""
    missing, rounds = max(DEMAND_PAGES - profits.shape[1], 0), [0, *range(1 - DEMAND_PAGES, 0)]
    profits = np.pad(profits, ((0, 0), (0, missing)), constant_values=np.inf)
    return demands.padded(profits.shape[1]).prices[:, rounds], profits[:, rounds]
