"""The Bayesian learner's `Posterior`."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from scipy.special import ndtri

from mtica.allocation.compiled import compiled, in_batches
from mtica.allocation.rules import Rules
from mtica.allocation.solver import Solver
from mtica.allocation.valuations import Effort, Valuations
from mtica.learning.base import CONTENDERS, FitInfo, Posterior, tails
from mtica.learning.bayes.assumptions import InformationSearch, NoisePrior
from mtica.learning.bayes.belief import Belief, Spread, linearised
from mtica.learning.bayes.information import most_informative
from mtica.learning.families.base import CatalogueNetwork, Correction
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports
from mtica.market.arrays import counts

# Fewer draws for large networks keep one bidder's within this many numbers.
_MAX_DRAWS, _MIN_DRAWS, _DRAWN_NUMBERS = 384, 32, 60_000
_INTERVAL_DRAWS = 128
_KEPT_NUMBERS = 2_000_000


@dataclass(frozen=True, eq=False)
class HierarchicalEstimate(Posterior):
    """A belief about each bidder's weights, with money counted in multiples of `value_scale`.

    Attributes:
        centre: Of the joint fit, [weights].
        reports: What it was fitted to.
    """

    network: CatalogueNetwork
    belief: Belief
    centre: Floats
    value_scale: float
    reports: Reports
    noise: NoisePrior
    information: InformationSearch
    widening: float
    info: FitInfo

    @cached_property
    def weights(self) -> Floats:
        """The belief's mean, [bidders, weights]."""
        return self.belief.mean()

    def mean(self) -> Valuations:
        return self._mean

    def draw(self, rng: np.random.Generator) -> Valuations:
        return self._valuations(self.sample(rng, 1)[:, 0])

    def optimistic(self, deviations: float) -> Valuations:
        return self._correction(self._mean, deviations)

    def sample(self, rng: np.random.Generator, draws: int) -> Floats:
        """Likely weights, [bidders, draws, weights]."""
        bundles = enumerate(self.reports.bundles)
        return np.stack([self._sample(*own, rng, draws) for own in bundles]).clip(0)

    @jax.enable_x64(True)
    def predict(self, bundles: Ints) -> Floats:
        values = partial(_predict, self.network, self.weights)
        return self.value_scale * in_batches(values, self._checked(bundles))

    @jax.enable_x64(True)
    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Normal, with the variance of the network linearised at the mean, plus a report's."""
        bundles, rng, ends = self._checked(bundles), np.random.default_rng(0), []
        deviations = self.widening * ndtri(tails(level))[:, None]
        for bidder, mean in enumerate(self.weights):
            own = self.belief.own(bidder)
            fitted = linearised(self.network, self.noise, own, mean[None], bundles[bidder])
            values, slopes, precision = (each[0] for each in fitted)
            moves = self._sample(bidder, self.reports.bundles[bidder], rng, _INTERVAL_DRAWS) - mean
            variance = np.square(moves @ slopes.T).mean(axis=0) + precision**-2
            ends.append(values + deviations * np.sqrt(variance))
        low, high = self.value_scale * np.stack(ends, axis=1).clip(0) * bundles.any(axis=-1)
        return low, high

    @jax.enable_x64(True)
    def contenders(
        self,
        market: Market,
        solver: Solver,
        rng: np.random.Generator,
        optimism: float | None = None,
    ) -> Counts:
        sample = partial(self.sample, rng)
        bundles = self.network.contenders(self.weights, sample, market, self.value_scale, rng)
        if bundles is not None:
            return bundles
        shares, everyone = [], np.ones(market.bidders, bool)
        boldness = np.linspace(2, 0.25, CONTENDERS).tolist()
        for weights, bold in zip(sample(CONTENDERS).swapaxes(0, 1), boldness, strict=True):
            drawn = self._valuations(weights)
            if optimism is not None:
                drawn = self._correction(drawn, (1 + optimism) * bold)
            effort = Effort(searches=CONTENDERS)
            shares.append(drawn.allocate(market, everyone, solver, rng, effort))
        return np.stack(shares, axis=1)

    @jax.enable_x64(True)
    def informative(
        self, market: Market, asked: Counts, targets: Counts, who: Mask, rng: np.random.Generator
    ) -> Counts:
        bundles, rules = np.zeros_like(market.caps), Rules.of(market)
        search = partial(most_informative, self.network, self.noise, self.information)
        for i in np.flatnonzero(who).tolist():
            # The spread is what will remain when all that was asked is answered, so two queries
            # in one round do not ask for the same information.
            draws = self._sample(i, asked[i], rng, self._draws)
            bundles[i] = search(self.belief.own(i), draws, targets[i], asked[i], rules.own(i), rng)
        return market.trim(bundles, rng)

    @property
    def _draws(self) -> int:
        return int(np.clip(_DRAWN_NUMBERS // self.weights.shape[1], _MIN_DRAWS, _MAX_DRAWS))

    @cached_property
    def _mean(self) -> Valuations:
        return self._valuations(self.weights)

    @cached_property
    @jax.enable_x64(True)
    def _correction(self) -> Correction:
        floor = self.noise.small_value * self.value_scale * self.belief.size
        return self.network.correction(self._mean, self.reports, floor, self.belief.noise)

    @jax.enable_x64(True)
    def _valuations(self, weights: Floats) -> Valuations:
        return self.network.valuations(weights, self.value_scale)

    def _sample(self, bidder: int, known: Counts, rng: np.random.Generator, draws: int) -> Floats:
        key = bidder, known.tobytes()
        if (spread := self._spreads.get(key)) is None:
            with jax.enable_x64(True):
                spread = Spread(self.network, self.noise, self.belief.own(bidder), known)
            if len(self._spreads) * len(known) * self.belief.within.mean[0].size < _KEPT_NUMBERS:
                self._spreads[key] = spread
        return spread.sample(rng, draws)

    @cached_property
    def _spreads(self) -> dict[tuple[int, bytes], Spread]:
        """A round draws several times from each."""
        return {}

    def _checked(self, bundles: Ints) -> Counts:
        goods = self.network.catalogue.goods
        return counts("the bundles", bundles, bidders=len(self.weights), k=None, goods=goods)


@compiled(0)
def _predict(network: CatalogueNetwork, weights: Any, bundles: Any) -> jax.Array:
    def one(bidder: tuple[jax.Array, jax.Array]) -> Any:
        return network.apply(network.variables_of(bidder[0]), bidder[1])

    return jax.lax.map(one, (weights, bundles))
