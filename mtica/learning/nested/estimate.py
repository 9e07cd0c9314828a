"""The nested learner's `Posterior`: a few drawn networks, held within what the answers prove."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from mtica.allocation.compiled import keep
from mtica.allocation.exchange import ExchangeValuations
from mtica.allocation.solver import Solver
from mtica.learning.base import FitInfo, Posterior, tails
from mtica.learning.nested.network import NestedNetwork, Weights, lanes
from mtica.market import Counts, Demands, Floats, Ints, Market

UNBOUNDED = 1e30
# An interval reaches at least this fraction of the mean to either side.
_ROUNDING = 3e-4
# An interval's deviation, as a multiple of the draws'. In each deviation the lower and the upper
# end also go part of the way to what the answers prove: a row each, times 1, the misjudgement and
# the share of zeros. After demands networks mostly overrate; values alone miss what bidders want.
_WITH_DEMANDS = 0.95, np.array([[0.18, 2.9, 1.3], [0, 0, 0]])
_VALUES_ALONE = 1.4, np.array([[0.04, 0, 0.9], [0.04, 0, 0.7]])
_MOST_DOUBT = 0.97
# A factor on the networks that takes them to their upper bounds.
_FAR = 1e12
# A cautious value is so many deviations below the mean, and is cut by so much of the misjudgement.
_CAUTION, _DISTRUST = 1.0, 1.7
# After demands it is also cut by so much of its distance from the bundles that the bidder named,
# and lots that were in none of them add so much less. Their worth is known only from above.
_FADING, _UNNAMED = 0.15, 0.4
# Among so many single lots, a matrix product finds the overlaps several times as fast.
_MANY_GOODS = 200


@struct.dataclass
class BoundedDraws:
    """The drawn networks, held within what the answers and monotonicity imply.

    A bundle is worth at least any report inside it, at most any report around it, and at most its
    cost plus the bidder's profit in any round of bids. So a reported bundle counts as reported.

    Attributes:
        weights: In `lanes`.
        known: Bundles [bidders, slots, goods], worth from `least` to `most` [bidders, slots].
        prices: [bidders, rounds, goods], at which the profits were at most `profits`.
        boost: A factor on the networks, before those bounds.
        trust: A factor after the upper bounds, and before the lower ones.
        fading: The part of that which is lost at a bundle that shares no lot with a known one.
    """

    network: NestedNetwork = struct.field(pytree_node=False)
    weights: Weights
    known: Any
    least: Any
    most: Any
    prices: Any
    profits: Any
    boost: Any = np.float32(1)
    trust: Any = np.float32(1)
    fading: Any = np.float32(0)

    def __call__(self, bundles: jax.Array) -> jax.Array:
        (bidders, k, goods, _), each = bundles.shape, bundles[:, :, None]
        shape = k, goods, bidders, len(self.weights.best) // bidders
        lots = keep(jnp.broadcast_to(jnp.moveaxis(bundles, 0, 2), shape))
        values = self.network.value(self.weights, lanes(lots))
        values = values.reshape(k, bidders, -1).swapaxes(0, 1)
        least, most = self.least[:, None, :, None], self.most[:, None, :, None]
        # One bundle holds another if they differ by just the difference of their sizes.
        known = self.known[:, None, :, :, None]
        own, other = each.sum(axis=3), known.sum(axis=3)
        if _MANY_GOODS <= goods == self.network.catalogue.items:
            apart = own + other - 2 * jnp.einsum("ikgd,isg->iksd", bundles, self.known)
        else:
            apart = abs(each - known).sum(axis=3)
        apart, own, other = keep([apart, own, other])
        low = jnp.where(apart == own - other, least, 0).max(axis=2)
        high = jnp.where(apart == other - own, most, UNBOUNDED).min(axis=2)
        costs = keep((each * self.prices[:, None, :, :, None]).sum(axis=3))
        high = jnp.minimum(high, (costs + self.profits[:, None, :, None]).min(axis=2))
        distance = (apart / (own + other).clip(1)).min(axis=2)
        trust = keep(self.trust * (1 - self.fading * distance))
        return keep(jnp.maximum(trust * jnp.minimum(self.boost * values, keep(high)), keep(low)))


@dataclass(frozen=True, eq=False)
class NestedEstimate(Posterior):
    """A few draws from the posterior.

    Attributes:
        noise: The reports' relative error.
        zeros: The share of the reports that are 0.
    """

    valuations: ExchangeValuations
    noise: float
    info: FitInfo
    market: Market
    demands: Demands
    zeros: float

    few_draws = True

    def mean(self) -> ExchangeValuations:
        return self.valuations

    def draw(self, rng: np.random.Generator) -> ExchangeValuations:
        share = self.valuations.share
        chosen = (np.log(share + 1e-30) + rng.gumbel(size=share.shape)).argmax(axis=1)
        return replace(self.valuations, share=np.eye(share.shape[1])[chosen])

    def optimistic(self, deviations: float) -> ExchangeValuations:
        return self._with(boost=1 + deviations * self.noise)

    def cautious(self, fallback: bool = False) -> ExchangeValuations:
        """Discounts what no answer vouches for, the more as the networks misjudge the demands."""
        known, draws = self.valuations.reports, cast(BoundedDraws, self.valuations.draws)
        guesses = known.values / self.valuations.value_scale
        prices, proved = np.asarray(draws.prices), np.asarray(draws.profits)
        # No bundle beats a demand, so its guessed profit bounds them all.
        guessed = (guesses[:, None] - prices @ known.bundles.mT).max(axis=2, initial=0)
        profits = np.where(prices.any(axis=2), np.minimum(guessed, proved), proved)
        trust = max(1 - _DISTRUST * self._misjudged, 1e-3)
        fields: dict[str, Any] = {"least": guesses, "profits": profits, "trust": trust}
        if self.demands.mask.any() and not fallback:
            weights = draws.network.discounted(draws.weights, known.bundles.max(axis=1), _UNNAMED)
            fields |= {"weights": weights, "fading": _FADING}
        return replace(self._with(**fields), caution=_CAUTION)

    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Normal, stretched towards the bounds that the answers prove, and cut off at them."""
        mean, spread = self.valuations.moments(bundles)
        reach = NormalDist().inv_cdf(tails(level)[1])
        widening, factors = _WITH_DEMANDS if self.demands.mask.any() else _VALUES_ALONE
        below, above = (reach * factors @ [1, self._misjudged, self.zeros]).clip(max=_MOST_DOUBT)
        least, most = (self._with(boost=each).drawn_values(bundles).max(2) for each in (0, _FAR))
        # Nothing like a forbidden bundle was ever asked, and no demand had to beat it.
        permitted = self.market.permits(np.swapaxes(bundles, 0, 1)).T
        below = np.where(permitted & self.info.converged, below, 1)
        room = np.minimum(most - mean, self.valuations.reports.values.max(axis=1, keepdims=True))
        low = np.maximum(mean - reach * widening * spread - below * (mean - least), least)
        high = mean + reach * widening * spread + above * room
        high = np.where(permitted, np.minimum(high, most), high)
        return (1 - _ROUNDING) * low, (1 + _ROUNDING) * high

    def contenders(
        self,
        market: Market,
        solver: Solver,
        rng: np.random.Generator,
        optimism: float | None = None,
    ) -> Counts:
        """Each draw's demand at clearing prices."""
        return self.valuations.clear(market, rng)[1]

    @cached_property
    def _misjudged(self) -> float:
        """The profit that the latest demands passed up, by the bare networks, over their worth."""
        market, demands = self.market, self.demands
        if not demands.mask.any():
            return 0.0
        prices, named, answered = demands.prices[:, -1], demands.bundles[:, -1], demands.mask[:, -1]
        draws = cast(BoundedDraws, self.valuations.draws)
        none = {
            name: np.full(getattr(draws, name).shape, UNBOUNDED) for name in ("most", "profits")
        }
        bare = self._with(least=np.zeros(draws.least.shape), **none)
        both = np.stack([bare.demand(prices, market, named), named], axis=1)
        values = bare.values(both) * answered[:, None]
        best, chosen = (values - np.einsum("ikg,ig->ik", both, prices)).T
        worth = max(prices.max(axis=0) @ market.catalogue.supply, values[:, 1].sum())
        return float((best - chosen).clip(0).sum() / (worth or 1))

    def _with(self, **fields: Any) -> ExchangeValuations:
        fields = jax.tree.map(lambda each: np.asarray(each, np.float32), fields)
        draws = replace(cast(BoundedDraws, self.valuations.draws), **fields)
        return replace(self.valuations, draws=draws)
