"""What is known of each bidder: a class of bidders that it may belong to, and weights in it."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve

from mtica.learning.catalogue_network import CatalogueNetwork, Layout
from mtica.learning.pooling import Data, Population, report_weights
from mtica.learning.posterior import Mixture, Posterior, infer

# The classes that need no prior: ways in which money weights may vary, as multiples of the
# centre. Each is three normals (share, mean, deviation), the first of them at or near 0.
_FAMILIES = np.array(
    [
        [(0.002, 0, 0.01), (0.978, 1, 0.28), (0.02, 1, 1)],  # Wants what the others want.
        [(0.6, 0, 0.01), (0.37, 2.5, 0.8), (0.03, 2, 2)],  # Wants some things and not others.
        [(0.45, 0, 0.25), (0.4, 0.6, 0.9), (0.15, 2.5, 3)],  # Wants a few things far more.
    ]
)
_CLASS_STEPS = 20
# Bidders are worked on in batches of about this many numbers, which bounds the memory.
_BATCH = 1_000_000


class Classes(NamedTuple):
    """Classes from a prior: their weights [classes, parts, weights], and pseudo-counts."""

    weights: Mixture
    counts: jax.Array


class Belief(NamedTuple):
    """Every field starts with a bidder axis; the methods also work on one bidder's slice.

    Attributes:
        posteriors: Within each class, [bidders, classes, ...].
        odds: Of each class, [bidders, classes].
        size: As in `Data`, [bidders].
        noise: As in `Population`, [bidders].
    """

    posteriors: Posterior
    odds: jax.Array
    size: jax.Array
    noise: jax.Array

    def mean(self) -> jax.Array:
        """The expected weights, [bidders, weights]."""
        return (self.odds[..., None] * self.posteriors.mean).sum(axis=-2)

    def sample(
        self, network: CatalogueNetwork, asked: jax.Array, uniforms: jax.Array, normals: jax.Array
    ) -> jax.Array:
        """One bidder's likely weights, [samples, weights]; a few may be below 0.

        Their spread is what will remain when all of `asked` [slots, goods] is answered, so two
        queries in one round do not ask for the same information. The randomness is given:
        `uniforms` [samples] and `normals` [samples, slots + weights].
        """
        codes, variance = network.encode(asked), self.posteriors.site_variance
        values, slopes = jax.vmap(network.linearise, (0, None))(self.posteriors.mean, codes)
        design = report_weights(values, self.size, self.noise)[..., None] * slopes
        scaled = design * variance[:, None]
        factor = jnp.linalg.cholesky(scaled @ design.mT + jnp.eye(len(asked)))
        # A class whose factorisation fails must not spoil the samples of the others.
        gain = jnp.nan_to_num(cho_solve((factor, True), scaled))

        chosen = (uniforms[:, None] > self.odds.cumsum()[:-1]).sum(axis=1)
        noise, free = jnp.split(normals, [len(asked)], axis=1)
        # Products for every class cost less than a copy of its matrices for every sample.
        own = chosen[:, None] == np.arange(len(variance))
        free = free * jnp.sqrt(variance)[chosen]
        answers = own[..., None] * (jnp.tensordot(free, design, (1, 2)) + noise[:, None])
        return self.posteriors.mean[chosen] + free - jnp.tensordot(answers, gain, 2)


def _priors(
    layout: Layout, population: Population, scale: jax.Array, classes: Classes | None
) -> Mixture:
    """One bidder's prior in each class, the families first."""
    share, mean, deviation = _FAMILIES.transpose(2, 0, 1)[..., None]
    unused = (np.arange(share.shape[1]) == 0)[:, None] * (1 - layout.density)
    money = scale * population.centre / layout.density
    families = Mixture(
        share=share * layout.density + unused,
        mean=jnp.where(layout.money, money * mean, population.centre),
        deviation=jnp.where(layout.money, money * deviation, population.centre * population.spread),
    )
    if classes is None:
        return families
    return jax.tree.map(
        lambda own, learnt: jnp.vstack([own, jnp.where(layout.common, own[0], learnt)]),
        families,
        classes.weights,
    )


@partial(jax.jit, static_argnums=0)
def believe(
    network: CatalogueNetwork,
    layout: Layout,
    population: Population,
    data: Data,
    classes: Classes | None,
) -> Belief:
    """Every bidder's posterior in every class, and the classes' odds.

    How common each class is, is learnt from the bidders. So when a prior's classes do not explain
    the reports, the families take over.
    """

    def one(bidder: tuple[Any, ...]) -> Posterior:
        scale, *reports = bidder
        priors = _priors(layout, population, scale, classes)
        return jax.vmap(lambda prior: infer(network, prior, *reports))(priors)

    counts = jnp.full(len(_FAMILIES), 1 / len(_FAMILIES))
    counts = counts if classes is None else jnp.append(counts, classes.counts)
    weight = data.mask * report_weights(data.values, data.size, population.noise)
    batch = max(_BATCH // (len(counts) * weight.shape[1] * len(layout.block)), 1)
    bidders = population.scale, data.codes, data.values, weight
    posteriors = jax.lax.map(one, bidders, batch_size=_divisor(len(weight), batch))
    fitted_scale = np.arange(len(counts)) < len(_FAMILIES)
    evidence = posteriors.log_evidence - population.scale_cost[:, None] * fitted_scale
    present = data.mask.any(axis=1)

    def refit(_: int, odds: jax.Array) -> jax.Array:
        others = present @ odds - present[:, None] * odds
        return jax.nn.softmax(evidence + jnp.log(others.clip(0) + counts))

    odds = jax.lax.fori_loop(0, _CLASS_STEPS, refit, jnp.zeros_like(evidence))
    return Belief(posteriors, odds, data.size, jnp.full(len(odds), population.noise))


def _divisor(number: int, at_most: int) -> int:
    """A last batch of another size would be compiled separately."""
    return max(n for n in range(1, min(number, at_most) + 1) if number % n == 0)
