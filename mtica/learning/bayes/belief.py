"""What is known of each bidder: a class of bidders that it may belong to, and weights in it."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from scipy.special import softmax

from mtica.learning.bayes.assumptions import BidderClass, NoisePrior, Propagation
from mtica.learning.bayes.linearisation import batches, linearised
from mtica.learning.bayes.pooling import Data, Population
from mtica.learning.bayes.propagation import Approximation, Mixture, infer
from mtica.learning.families.base import CatalogueNetwork, Layout
from mtica.market import Counts, Floats, Ints

_CLASS_STEPS = 20
_NEGLIGIBLE = 1e-4


class LearntClasses(NamedTuple):
    """Classes from a prior: their weights [classes, parts, weights], and pseudo-counts."""

    weights: Mixture
    counts: Floats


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
    """One bidder's likely weights, given the scaled slopes [classes, slots, weights] of answers.

    In units of the sites' deviations the covariance is (I + AᵀA)⁻¹ for a design A. Its singular
    values give a square root, which unlike Cholesky's cannot fail.
    """

    def __init__(self, means: Floats, deviations: Floats, chances: Floats, slopes: Floats) -> None:
        self._means, self._deviations, self._chances = means, deviations, chances
        designs = slopes * deviations[:, None]
        self._axes = cache(lambda each: np.linalg.svd(designs[each], full_matrices=False)[1:])

    def sample(self, rng: np.random.Generator, draws: int) -> Floats:
        """[draws, weights]. A few may be below 0."""
        chosen = np.searchsorted(self._chances.cumsum()[:-1], rng.random(draws))
        weights = rng.standard_normal((draws, self._means.shape[1]))
        for each in set(chosen.tolist()):
            normals = self._shrunk(each, weights[rows := chosen == each])
            weights[rows] = self._means[each] + self._deviations[each] * normals
        return weights

    def variance(self, slopes: Floats) -> Floats:
        """Of linear functions [k, weights] of the weights, [k]."""
        apart = slopes @ (self._means - self._chances @ self._means).T
        variance = np.square(apart) @ self._chances
        for each in np.flatnonzero(self._chances > _NEGLIGIBLE).tolist():
            within = self._shrunk(each, slopes * self._deviations[each])
            variance += self._chances[each] * np.einsum("kw,kw->k", within, within)
        return variance

    def _shrunk(self, each: int, rows: Floats) -> Floats:
        """The rows times that square root."""
        singular, axes = self._axes(each)
        return rows - (rows @ axes.T * (1 - 1 / np.hypot(1, singular))) @ axes


def spreads(
    network: CatalogueNetwork, noise: NoisePrior, belief: Belief, known: Counts, bidders: Ints
) -> Iterator[Spread]:
    """Those of some bidders, once the bundles `known` [bidders, slots, goods] are answered."""
    means, (_, classes, weights) = belief.within.mean, belief.within.mean.shape
    known = known[:, known.any(axis=(0, 2))]
    for batch in batches(len(bidders), classes * known.shape[1] * weights):
        who = bidders[batch].repeat(classes)
        points = means[bidders[batch]].reshape(-1, weights)
        values, slopes = linearised(network, points, known[who])
        slopes *= noise.precision(values, belief.size[who], belief.noise[who, None])[..., None]
        for i, own in zip(bidders[batch], np.split(slopes, len(who) // classes), strict=True):
            deviations, used = np.sqrt(belief.within.site_variance[i]), known[i].any(axis=1)
            yield Spread(means[i], deviations, belief.probability[i], own[:, used])


def _priors(
    classes: tuple[BidderClass, ...],
    layout: Layout,
    population: Population,
    scale: Floats,
    learnt: LearntClasses | None,
) -> Mixture:
    """For bidders of these scales, [bidders * classes, parts, weights], the learnt classes last."""
    share, mean, deviation = np.transpose(classes, (2, 0, 1))[..., None]
    unused = (np.arange(share.shape[1]) == 0)[:, None] * (1 - layout.density)
    money = scale[:, None, None, None] * population.centre / layout.density
    fields: Any = np.broadcast_arrays(
        share * layout.density + unused,
        np.where(layout.money, money * mean, population.centre),
        np.where(layout.money, money * deviation, population.centre * population.spread),
    )
    if learnt is not None:
        pairs = zip(fields, learnt.weights, strict=True)
        fields = [np.hstack([own, np.where(layout.common, own[:, :1], new)]) for own, new in pairs]
    return Mixture(*map(np.concatenate, fields))


def believe(
    network: CatalogueNetwork,
    noise: NoisePrior,
    classes: tuple[BidderClass, ...],
    propagation: Propagation,
    layout: Layout,
    population: Population,
    data: Data,
    bundles: Counts,
    learnt: LearntClasses | None,
) -> Belief:
    """Every bidder's posterior in every class, and the classes' probabilities.

    How common each class is, is learnt from the bidders. So when a prior's classes do not explain
    the reports, the general ones take over.
    """
    counts = np.full(len(classes), 1 / len(classes))
    counts = counts if learnt is None else np.append(counts, learnt.counts)
    values, mask, size = map(np.asarray, data[1:])
    precision = mask * noise.precision(values, size, population.noise)
    present, used = mask.sum(axis=1) > 0, mask.any(axis=0)

    def solve(batch: slice) -> Approximation:
        priors = _priors(classes, layout, population, population.scale[batch], learnt)
        reports: tuple[Any, ...] = bundles, values, precision
        asked, *answers = (each[batch][:, used].repeat(len(counts), 0) for each in reports)
        found = infer(partial(linearised, network, bundles=asked), propagation, priors, *answers)
        return jax.tree.map(lambda leaf: leaf.reshape(-1, len(counts), *leaf.shape[1:]), found)

    solved = map(solve, batches(len(size), len(counts) * mask.shape[1] * len(layout.block)))
    within = Approximation(*map(np.concatenate, zip(*solved, strict=True)))
    fitted_scale = np.arange(len(counts)) < len(classes)
    evidence = within.log_evidence - population.scale_cost[:, None] * fitted_scale
    probability = np.zeros_like(evidence)
    for _ in range(_CLASS_STEPS):
        others = present @ probability - present[:, None] * probability
        probability = softmax(evidence + np.log(others.clip(0) + counts), axis=1)
    return Belief(within, probability, size, np.full(len(size), population.noise))
