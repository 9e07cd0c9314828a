"""The learner for valuations of any shape, and its `Posterior`."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Literal, cast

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
from mtica.market import Counts, Demands, Floats, History, Ints, Market, Mask
from mtica.market.revealed import Revealed
from mtica.settings import settings

# Bidders times goods. The time of a fit grows with that, to about a minute here.
MAX_SIZE = 100_000
_UNBOUNDED = 1e30
# A draw's weight falls by e for each so much energy above the bidder's median.
_STUCK = 4
# An interval's deviation, as a multiple of the draws'. Above the mean it also holds a multiple of
# the noise, past that of exact reports.
_SPREAD, _NOISE, _EXACT, _ROUNDING = 0.9, 2.2, 0.02, 2e-4
# Networks that misfit overrate far more often than they underrate. So the lower end moves towards
# what the reports prove. In each deviation it goes a little of the way, and more for the
# misjudgement and for the draws' disagreement on large bundles.
_DOUBT, _MOST_DOUBT, _PROBES = np.array([0.02, 3.6, 4.6]), 0.92, 16
# A cautious value is so many deviations below the mean, and is cut by so much of the misjudgement.
_CAUTION, _DISTRUST = 1.0, 1.7
# The fields of `BoundedDraws` that scale an unasked bundle's value.
_UPPER = "boost", "most", "prices", "profits"


@struct.dataclass
class BoundedDraws:
    """The drawn networks, held within what the answers and monotonicity imply.

    A bundle is worth at least any report inside it, at most any report around it, and at most its
    cost plus the bidder's profit in any round of bids. So a reported bundle counts as reported.

    Attributes:
        known: Bundles [bidders, slots, goods], worth from `least` to `most` [bidders, slots].
        prices: [bidders, rounds, goods], at which the profits were at most `profits`.
        boost: A factor on the networks, before those bounds.
    """

    network: NestedNetwork = struct.field(pytree_node=False)
    weights: Weights
    known: Any
    least: Any
    most: Any
    prices: Any
    profits: Any
    boost: Any = np.float32(1)

    def __call__(self, bundles: jax.Array) -> jax.Array:
        values, each = jax.vmap(self.network.value)(self.weights, bundles), bundles[:, :, None]
        least, most = self.least[:, None, :, None], self.most[:, None, :, None]
        excess = each - self.known[:, None, :, :, None]
        low = jnp.where(keep(excess.min(axis=3)) >= 0, least, 0).max(axis=2)
        high = jnp.where(keep(excess.max(axis=3)) <= 0, most, _UNBOUNDED).min(axis=2)
        costs = keep((each * self.prices[:, None, :, :, None]).sum(axis=3))
        high = jnp.minimum(high, (costs + self.profits[:, None, :, None]).min(axis=2))
        return keep(jnp.maximum(jnp.minimum(self.boost * values, keep(high)), keep(low)))


@dataclass(frozen=True, eq=False)
class NestedEstimate(Posterior):
    """A few draws from the posterior; `noise` is the reports' relative error."""

    valuations: ExchangeValuations
    noise: float
    info: FitInfo
    market: Market
    demands: Demands

    def mean(self) -> ExchangeValuations:
        return self.valuations

    def draw(self, rng: np.random.Generator) -> ExchangeValuations:
        share = self.valuations.share
        chosen = (np.log(share + 1e-30) + rng.gumbel(size=share.shape)).argmax(axis=1)
        return replace(self.valuations, share=np.eye(share.shape[1])[chosen])

    def optimistic(self, deviations: float) -> ExchangeValuations:
        return self._with(boost=1 + deviations * self.noise)

    def cautious(self) -> ExchangeValuations:
        """Unasked bundles are discounted as far as the networks misjudge the latest demands."""
        valuations, draws = self.valuations, cast(BoundedDraws, self.valuations.draws)
        trust = max(1 - _DISTRUST * self._misjudged, 1e-3)
        upper = {name: trust * np.asarray(getattr(draws, name)) for name in _UPPER}
        least = valuations.reports.values / valuations.value_scale
        return replace(self._with(least=least, **upper), caution=_CAUTION)

    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Normal, but longer below: down to what the reports prove, if the networks cannot fit."""
        mean, spread = self.valuations.moments(bundles)
        spread = np.hypot(spread, _ROUNDING * mean)
        reach = NormalDist().inv_cdf(tails(level)[1])
        doubt = reach * _DOUBT @ [1, self._misjudged, self._disagreement]
        doubt = min(doubt, _MOST_DOUBT) if self.info.converged else 1
        unproved = mean - self._with(boost=0).values(bundles)
        above = _SPREAD * spread + _NOISE * max(self.noise - _EXACT, 0) * mean
        return (mean - reach * _SPREAD * spread - doubt * unproved).clip(0), mean + reach * above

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

    @cached_property
    def _disagreement(self) -> float:
        """The draws' deviation over their mean, on random halves of the lots."""
        market = self.market
        halves = np.random.default_rng(0).binomial(
            market.catalogue.supply, 0.5, (market.bidders, _PROBES, market.catalogue.goods)
        )
        mean, spread = self.valuations.moments(halves)
        return float(spread.sum() / (mean.sum() or 1))

    @cached_property
    def _misjudged(self) -> float:
        """The profit that the latest demands passed up, by the bare networks, over their worth."""
        market, demands = self.market, self.demands
        if not demands.mask.any():
            return 0.0
        prices, named, answered = demands.prices[:, -1], demands.bundles[:, -1], demands.mask[:, -1]
        draws = cast(BoundedDraws, self.valuations.draws)
        none = {
            name: np.full(getattr(draws, name).shape, _UNBOUNDED) for name in ("most", "profits")
        }
        bare = self._with(least=np.zeros(draws.least.shape), **none)
        both = np.stack([bare.demand(prices, market, named), named], axis=1)
        values = bare.values(both) * answered[:, None]
        best, chosen = (values - np.einsum("ikg,ig->ik", both, prices)).T
        worth = max(prices.max(axis=0) @ market.catalogue.supply, values[:, 1].sum())
        return float((best - chosen).clip(0).sum() / (worth or 1))

    def _with(self, **fields: Any) -> ExchangeValuations:
        fields = {name: np.asarray(each, np.float32) for name, each in fields.items()}
        draws = replace(cast(BoundedDraws, self.valuations.draws), **fields)
        return replace(self.valuations, draws=draws)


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
        pages = -(-max(Revealed.of(history).most.shape[1], 1) // WIDTH)
        reports = history.reports.padded(WIDTH * 2 ** int(pages - 1).bit_length())
        history, network = History(reports, history.demands), self._network(market)
        revealed, value_scale = Revealed.of(history), typical_value(history)
        evidence = Evidence.of(history, revealed.least.bundles, value_scale)
        rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
        drawn = sample(network, market, evidence, self.langevin, rng)

        money = revealed.least.values, revealed.most, *_bids(history.demands, revealed.profits)
        bounds = [(each / value_scale).clip(max=_UNBOUNDED).astype(np.float32) for each in money]
        draws = BoundedDraws(network, drawn.weights, evidence.known, *jax.device_put(bounds))
        above = (drawn.energy - np.median(drawn.energy, axis=1, keepdims=True)).clip(0)
        valuations = ExchangeValuations(draws, softmax(-above / _STUCK, 1), value_scale, reports)
        known = revealed.valued(valuations.values(revealed.least.bundles))
        valuations = replace(valuations, reports=known)
        return NestedEstimate(valuations, drawn.noise, drawn.info, market, history.demands)

    def _network(self, market: Market) -> NestedNetwork:
        return NestedNetwork(market.catalogue, self.nest_by)


def _bids(demands: Demands, profits: Floats) -> tuple[Floats, Floats]:
    """The prices and profits of the first and the latest rounds; infinite where unknown."""
    missing, rounds = max(DEMAND_PAGES - profits.shape[1], 0), [0, *range(1 - DEMAND_PAGES, 0)]
    profits = np.pad(profits, ((0, 0), (0, missing)), constant_values=np.inf)
    return demands.padded(profits.shape[1]).prices[:, rounds], profits[:, rounds]
