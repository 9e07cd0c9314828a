"""What is known of each bidder: a class of bidders that it may belong to, and weights in it."""

from functools import cache
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled
from mtica.learning.bayes.assumptions import BidderClass, NoisePrior, Propagation
from mtica.learning.bayes.pooling import Data, Population
from mtica.learning.bayes.propagation import Approximation, Mixture, infer
from mtica.learning.families.base import CatalogueNetwork, Layout
from mtica.market import Counts, Floats

_CLASS_STEPS = 20
# Bidders are worked on in batches of about this many numbers, which bounds the memory.
_BATCH = 1_000_000


class LearntClasses(NamedTuple):
    """Classes from a prior: their weights [classes, parts, weights], and pseudo-counts."""

    weights: Mixture
    counts: jax.Array


class Belief(NamedTuple):
    """Every field starts with a bidder axis, which `own` takes away.

    Attributes:
        within: The posterior within each class, [bidders, classes, ...].
        probability: Of each class, [bidders, classes].
        size: As in `Data`, [bidders].
        noise: As in `Population`, [bidders].
    """

    within: Approximation
    probability: Any
    size: Any
    noise: Any

    def own(self, bidder: int) -> Self:
        return jax.tree.map(lambda leaf: leaf[bidder], self)

    def mean(self) -> Any:
        """The expected weights, [..., weights]."""
        return (self.probability[..., None] * self.within.mean).sum(axis=-2)


class Spread:
    """One bidder's likely weights once the bundles `known` [slots, goods] are answered.

    In units of the sites' deviations the covariance is (I + AᵀA)⁻¹ for a design A. Its singular
    values give a square root, which unlike Cholesky's cannot fail.
    """

    def __init__(
        self, network: CatalogueNetwork, noise: NoisePrior, belief: Belief, known: Counts
    ) -> None:
        self._means, self._chances = belief.within.mean, belief.probability.cumsum()[:-1]
        self._deviations, used = np.sqrt(belief.within.site_variance), known.any(axis=1)
        _, slopes, precision = linearised(network, noise, belief, self._means, known)
        designs = precision[:, used, None] * slopes[:, used] * self._deviations[:, None]
        self._axes = cache(lambda each: np.linalg.svd(designs[each], full_matrices=False)[1:])

    def sample(self, rng: np.random.Generator, draws: int) -> Floats:
        """[draws, weights]. A few may be below 0."""
        chosen = np.searchsorted(self._chances, rng.random(draws))
        weights = rng.standard_normal((draws, self._means.shape[1]))
        for each in set(chosen.tolist()):
            normals, (singular, axes) = weights[chosen == each], self._axes(each)
            normals -= (normals @ axes.T * (1 - 1 / np.hypot(1, singular))) @ axes
            weights[chosen == each] = self._means[each] + self._deviations[each] * normals
        return weights


def linearised(
    network: CatalogueNetwork, noise: NoisePrior, belief: Belief, points: Floats, bundles: Counts
) -> tuple[Floats, ...]:
    """One bidder's values, slopes and precisions of bundles at points, [points, bundles, ...]."""
    scales = np.array([belief.size, belief.noise])
    return tuple(map(np.asarray, _linearised(network, noise, scales, points, bundles)))


@compiled(0, 1)
def _linearised(
    network: CatalogueNetwork, noise: NoisePrior, scales: Any, points: Any, bundles: Any
) -> tuple[jax.Array, jax.Array, jax.Array]:
    values, slopes = jax.vmap(network.linearise, (0, None))(points, network.encode(bundles))
    return values, slopes, noise.precision(values, *scales)


def _priors(
    classes: tuple[BidderClass, ...],
    layout: Layout,
    population: Population,
    scale: jax.Array,
    learnt: LearntClasses | None,
) -> Mixture:
    """One bidder's prior in each class, the learnt ones last."""
    share, mean, deviation = np.transpose(classes, (2, 0, 1))[..., None]
    unused = (np.arange(share.shape[1]) == 0)[:, None] * (1 - layout.density)
    money = scale * population.centre / layout.density
    general = Mixture(
        share=share * layout.density + unused,
        mean=jnp.where(layout.money, money * mean, population.centre),
        deviation=jnp.where(layout.money, money * deviation, population.centre * population.spread),
    )
    if learnt is None:
        return general
    return jax.tree.map(
        lambda own, other: jnp.vstack([own, jnp.where(layout.common, own[0], other)]),
        general,
        learnt.weights,
    )


@compiled(0, 1, 2, 3)
def believe(
    network: CatalogueNetwork,
    noise: NoisePrior,
    classes: tuple[BidderClass, ...],
    propagation: Propagation,
    layout: Layout,
    population: Population,
    data: Data,
    learnt: LearntClasses | None,
) -> Belief:
    """Every bidder's posterior in every class, and the classes' probabilities.

    How common each class is, is learnt from the bidders. So when a prior's classes do not explain
    the reports, the general ones take over.
    """

    def one(bidder: tuple[Any, ...]) -> Approximation:
        scale, *reports = bidder
        priors = _priors(classes, layout, population, scale, learnt)
        return jax.vmap(lambda prior: infer(network, propagation, prior, *reports))(priors)

    counts = jnp.full(len(classes), 1 / len(classes))
    counts = counts if learnt is None else jnp.append(counts, learnt.counts)
    precision = data.mask * noise.precision(data.values, data.size, population.noise)
    batch = max(_BATCH // (len(counts) * precision.shape[1] * len(layout.block)), 1)
    bidders = population.scale, data.codes, data.values, precision
    within = jax.lax.map(one, bidders, batch_size=_divisor(len(precision), batch))
    fitted_scale = np.arange(len(counts)) < len(classes)
    evidence = within.log_evidence - population.scale_cost[:, None] * fitted_scale
    present = data.mask.any(axis=1)

    def refit(_: int, probability: jax.Array) -> jax.Array:
        others = present @ probability - present[:, None] * probability
        return jax.nn.softmax(evidence + jnp.log(others.clip(0) + counts))

    probability = jax.lax.fori_loop(0, _CLASS_STEPS, refit, jnp.zeros_like(evidence))
    return Belief(within, probability, data.size, jnp.full(len(present), population.noise))


def _divisor(number: int, at_most: int) -> int:
    """A last batch of another size would be compiled separately."""
    return max(n for n in range(1, min(number, at_most) + 1) if number % n == 0)
