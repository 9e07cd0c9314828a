"""The learner for valuations of any shape, and its `Posterior`."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from scipy.special import softmax

from mtica.allocation.compiled import keep
from mtica.allocation.exchange import ExchangeValuations
from mtica.allocation.solver import Solver
from mtica.errors import InputError
from mtica.learning.base import FitInfo, Posterior, tails
from mtica.learning.nested.evidence import DEMAND_PAGES, WIDTH, Evidence, typical_value
from mtica.learning.nested.langevin import Langevin, sample
from mtica.learning.nested.network import NestedNetwork, Weights
from mtica.market import Counts, Floats, History, Ints, Market, Mask
from mtica.settings import settings

# Bidders times goods. The time of a fit grows with that, to about a minute here.
MAX_SIZE = 100_000
_UNBOUNDED = 1e30
# A draw's weight falls by e for each so much energy above the bidder's median.
_STUCK = 4
# A few chains with a common past understate the spread and the noise by about these factors.
_WIDER_SPREAD, _WIDER_NOISE = 1.7, 1.2


@struct.dataclass
class BoundedDraws:
    """The drawn networks, held within what the answers and monotonicity imply.

    A bundle is worth at least any report inside it, at most any report around it, and at most its
    cost plus the bidder's profit in any round of bids. So a reported bundle counts as reported.

    Attributes:
        known: The reported bundles, [bidders, slots, goods], worth `values` [bidders, slots].
        prices: [bidders, rounds, goods], at which the bidders made `profits` [bidders, rounds].
        boost: A factor on the networks, before those bounds.
    """

    network: NestedNetwork = struct.field(pytree_node=False)
    weights: Weights
    known: Any
    values: Any
    prices: Any
    profits: Any
    boost: Any = np.float32(1)

    def __call__(self, bundles: jax.Array) -> jax.Array:
        values, reported = jax.vmap(self.network.value)(self.weights, bundles), self.values
        reported, each = reported[:, None, :, None], bundles[:, :, None]
        excess = each - self.known[:, None, :, :, None]
        low = jnp.where(keep(excess.min(axis=3)) >= 0, reported, 0).max(axis=2)
        high = jnp.where(keep(excess.max(axis=3)) <= 0, reported, _UNBOUNDED).min(axis=2)
        costs = keep((each * self.prices[:, None, :, :, None]).sum(axis=3))
        high = jnp.minimum(high, (costs + self.profits[:, None, :, None]).min(axis=2))
        return keep(jnp.maximum(jnp.minimum(self.boost * values, keep(high)), keep(low)))


@dataclass(frozen=True, eq=False)
class NestedEstimate(Posterior):
    """A few draws from the posterior; `noise` is the reports' relative error."""

    valuations: ExchangeValuations
    noise: float
    info: FitInfo

    def mean(self) -> ExchangeValuations:
        return self.valuations

    def draw(self, rng: np.random.Generator) -> ExchangeValuations:
        share = self.valuations.share
        chosen = (np.log(share + 1e-30) + rng.gumbel(size=share.shape)).argmax(axis=1)
        return replace(self.valuations, share=np.eye(share.shape[1])[chosen])

    def optimistic(self, deviations: float) -> ExchangeValuations:
        return self._boosted(1 + deviations * self.noise)

    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Normal. Where the networks could not fit, the lower end is what the reports prove."""
        values, share = self.valuations.drawn_values(bundles), self.valuations.share[:, None]
        mean = (share * values).sum(axis=-1)
        spread = np.sqrt((share * (values - mean[..., None]) ** 2).sum(axis=-1))
        deviation = np.hypot(_WIDER_SPREAD * spread, _WIDER_NOISE * self.noise * mean)
        reach = NormalDist().inv_cdf(tails(level)[1]) * deviation
        low = (mean - reach).clip(0)
        if not self.info.converged:
            low = np.minimum(low, self._boosted(0).values(bundles))
        return low, mean + reach

    def contenders(
        self,
        market: Market,
        solver: Solver,
        rng: np.random.Generator,
        optimism: float | None = None,
    ) -> Counts:
        """Each draw's demand at clearing prices."""
        return self.valuations.clear(market, rng)[1]

    def informative(
        self, market: Market, asked: Counts, targets: Counts, who: Mask, rng: np.random.Generator
    ) -> Counts:
        """The first target if it is new, which is Thompson sampling; else the least certain.

        So few draws cannot tell which other bundle would teach more.
        """
        known = (targets[:, :1] == asked).all(axis=-1).any(axis=-1) | ~targets[:, 0].any(axis=-1)
        widest = super().informative(market, asked, targets, who, rng)
        return np.where(known[:, None], widest, targets[:, 0])

    def _boosted(self, boost: float) -> ExchangeValuations:
        draws: Any = self.valuations.draws
        return replace(self.valuations, draws=replace(draws, boost=np.float32(boost)))


@settings
class NestedLearner:
    """Learns a `NestedNetwork` for each bidder from values and demands, all bidders together.

    Attributes:
        nest_by: The catalogue's label that gathers goods into nests.
        langevin: The sampler's settings.
    """

    nest_by: Literal["group", "kind"] = "group"
    langevin: Langevin = Langevin()

    def suits(self, market: Market) -> bool:
        return market.bidders * self._network(market).grid().size <= MAX_SIZE

    def check(self, market: Market) -> None:
        if not self.suits(market):
            raise InputError(f"NestedLearner takes at most {MAX_SIZE:,} bidders times goods")

    def __call__(self, market: Market, history: History, key: jax.Array) -> NestedEstimate:
        # Each new number of slots means compiling again.
        pages = -(-max(history.reports.mask.shape[1], 1) // WIDTH)
        reports = history.reports.padded(WIDTH * 2 ** int(pages - 1).bit_length())
        history, network = History(reports, history.demands), self._network(market)
        value_scale = typical_value(history)
        evidence = Evidence.of(history, value_scale)
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        drawn = sample(network, market, evidence, self.langevin, rng)

        prices, profits = _bids(history)
        money = (each / value_scale for each in (reports.values, prices, profits))
        bounds = jax.device_put([each.clip(max=_UNBOUNDED).astype(np.float32) for each in money])
        draws = BoundedDraws(network, drawn.weights, evidence.known, *bounds)
        above = (drawn.energy - np.median(drawn.energy, axis=1, keepdims=True)).clip(0)
        valuations = ExchangeValuations(draws, softmax(-above / _STUCK, 1), value_scale, reports)
        return NestedEstimate(valuations, drawn.noise, drawn.info)

    def _network(self, market: Market) -> NestedNetwork:
        return NestedNetwork(market.catalogue, self.nest_by)


def _bids(history: History) -> tuple[Floats, Floats]:
    """The prices and profits of the first and the latest rounds; infinite where unknown."""
    demands = history.demands.padded(max(history.demands.mask.shape[1], DEMAND_PAGES))
    rounds = [0, *range(1 - DEMAND_PAGES, 0)]
    return demands.prices[:, rounds], History(history.reports, demands).profits()[:, rounds]
