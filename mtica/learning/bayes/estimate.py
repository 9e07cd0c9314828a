"""The Bayesian learner's `Posterior`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import jax
import numpy as np
from scipy.special import ndtri

from mtica.allocation.rules import Rules
from mtica.allocation.solver import Solver
from mtica.allocation.valuations import Effort, Valuations
from mtica.learning.base import CONTENDERS, FitInfo, Posterior, tails
from mtica.learning.bayes.assumptions import InformationSearch, NoisePrior
from mtica.learning.bayes.belief import Belief, Spread, spreads
from mtica.learning.bayes.information import most_informative
from mtica.learning.bayes.linearisation import batches, linearised
from mtica.learning.families.base import CatalogueNetwork, Correction
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports
from mtica.market.arrays import counts

# Fewer draws for large networks keep one bidder's within this many numbers.
_MAX_DRAWS, _MIN_DRAWS, _DRAWN_NUMBERS = 384, 32, 60_000
_KEPT_NUMBERS = 2_000_000
# The fit absorbs some of its reports' misfit, so a new bundle has so many times their variance.
_UNASKED = 2
# Each money weight's part of a value errs by this fraction too. Over many parts that averages out.
_PART_MISFIT = 0.009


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
        return np.stack([each.sample(rng, draws) for each in self._spreads()]).clip(0)

    def predict(self, bundles: Ints) -> Floats:
        return self._mean.values(self._checked(bundles))

    def interval(self, bundles: Ints, level: float = 0.9) -> tuple[Floats, Floats]:
        """Normal, with the variance of the network linearised at the mean, plus its misfit's."""
        deviations = self.widening * ndtri(tails(level))[:, None, None]
        errors = _PART_MISFIT * self.weights * np.asarray(self.network.layout().money)
        each = zip(self._linearised(bundles), self._spreads(), errors, strict=True)
        found = [(v, own.variance(s) + np.square(s) @ error**2) for (v, s), own, error in each]
        values, variance = np.stack(found, axis=1)
        precision = self.noise.precision(values, self.belief.size, self.belief.noise[:, None])
        variance += _UNASKED * precision**-2
        ends = (values + deviations * np.sqrt(variance)).clip(0)
        low, high = self.value_scale * ends * np.any(bundles, axis=-1)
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
        search = partial(most_informative, self.network, self.noise, self.information, len(who))
        # The spread is what will remain when all that was asked is answered, so two queries in
        # one round do not ask for the same information.
        bidders = np.flatnonzero(who)
        after = spreads(self.network, self.noise, self.belief, asked, bidders)
        for i, spread in zip(bidders.tolist(), after, strict=True):
            draws = spread.sample(rng, self._draws)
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

    def _spreads(self) -> Iterable[Spread]:
        """Every bidder's. A round draws several times from each, so small ones are kept."""
        numbers = self.reports.mask.shape[1] * self.belief.within.mean.size
        return self._kept_spreads if numbers < _KEPT_NUMBERS else self._new_spreads()

    @cached_property
    def _kept_spreads(self) -> list[Spread]:
        return list(self._new_spreads())

    def _new_spreads(self) -> Iterator[Spread]:
        everyone = np.arange(len(self.weights))
        return spreads(self.network, self.noise, self.belief, self.reports.bundles, everyone)

    def _linearised(self, bundles: Ints) -> Iterator[tuple[Floats, Floats]]:
        """Each bidder's values [k] and slopes [k, weights] at its mean."""
        (bidders, weights), bundles = self.weights.shape, self._checked(bundles)
        for batch in batches(bidders, bundles.shape[1] * weights):
            found = linearised(self.network, self.weights[batch], bundles[batch])
            yield from zip(*found, strict=True)

    def _checked(self, bundles: Ints) -> Counts:
        bidders, goods = len(self.weights), self.network.catalogue.goods
        return counts("the bundles", bundles, bidders=bidders, k=None, goods=goods)
