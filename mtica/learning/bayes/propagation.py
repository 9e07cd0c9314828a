"""One bidder's weights given its reports, by expectation propagation.

The Frobenius penalty is a Gaussian prior, but weights cannot be negative, many are exactly 0 and
a few are very large. Expectation propagation finds, for each weight, the quadratic penalty (a
*site*) that gives the same mean and variance as a prior with those features.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import erfc, logsumexp

from mtica.learning.bayes.assumptions import Propagation
from mtica.learning.families.base import CatalogueNetwork

_RULED_OUT = -1e30
# A step is undone if its squared error is this much above that of the prior's mean.
_DIVERGED = 1e4


class Mixture(NamedTuple):
    """Independent priors: per weight, a mixture of normals cut off at 0, [..., parts, weights]."""

    share: jax.Array
    mean: jax.Array
    deviation: jax.Array


class Approximation(NamedTuple):
    """A Gaussian posterior: the sites' means and variances, [..., weights], then the result.

    Attributes:
        undone: How many linearisations diverged and were discarded.
    """

    site_mean: Any
    site_variance: Any
    mean: Any
    log_evidence: Any
    undone: Any

    def ruled_out(self) -> Any:
        """Whether no linearisation succeeded."""
        return self.log_evidence <= _RULED_OUT


def _hazard(z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The normal density over its distribution function at z, and the logarithm of that."""
    near, far = jnp.maximum(z, -20), jnp.minimum(z, -20)
    log_near = -(near**2) / 2 - jnp.log(erfc(-near / 2**0.5) * (jnp.pi / 2) ** 0.5)
    log_hazard = jnp.where(z > -20, log_near, jnp.log(2 / far**3 - 1 / far - far))
    return jnp.exp(log_hazard), log_hazard


def _tilt(prior: Mixture, precision: jax.Array, pull: jax.Array) -> tuple[jax.Array, ...]:
    """Log mass, mean and variance of the prior times exp(pull · w - precision · w² / 2)."""
    own = prior.deviation**-2
    deviation = jax.lax.rsqrt(own + precision)
    z = (own * prior.mean + pull) * deviation
    hazard, log_hazard = _hazard(z)
    log_mass = jnp.log(prior.share * deviation / prior.deviation) - log_hazard
    log_mass += _hazard(prior.mean / prior.deviation)[1]
    total = logsumexp(log_mass, axis=0)
    share, means = jnp.exp(log_mass - total), deviation * (z + hazard)
    variances = deviation**2 * jnp.maximum(1 - hazard * (hazard + z), 1e-6)
    mean = (share * means).sum(axis=0)
    return total, mean, (share * (variances + (means - mean) ** 2)).sum(axis=0)


def _excess(errors: jax.Array) -> jax.Array:
    """Half the squared error beyond what noise explains; the evidence already counts that."""
    return jax.nn.relu(jnp.square(errors) - 4).sum() / 2


def infer(
    network: CatalogueNetwork,
    settings: Propagation,
    prior: Mixture,
    codes: Any,
    values: jax.Array,
    weight: jax.Array,
) -> Approximation:
    """One bidder's posterior; `weight` [slots] is 1 over the noise, and 0 in unused slots."""
    _, prior_mean, prior_variance = _tilt(prior, jnp.zeros(1), jnp.zeros(1))
    unfitted = jnp.square(weight * (values - network.value(prior_mean, codes))).sum()

    def relinearise(_: int, before: Approximation) -> Approximation:
        predicted, slopes = network.linearise(before.mean, codes)
        design = weight[:, None] * slopes
        targets = weight * (values - predicted) + design @ before.mean

        def refine(_: int, belief: Approximation) -> Approximation:
            centre, variance = belief.site_mean, belief.site_variance
            factor = jnp.linalg.cholesky((design * variance) @ design.T + jnp.eye(len(design)))
            sides = jnp.column_stack([targets - design @ centre, design])
            whitened = solve_triangular(factor, sides, lower=True)
            errors, rows = whitened[:, 0], whitened[:, 1:]
            # What the reports and the other weights' sites say about each weight.
            seen = jnp.square(rows).sum(axis=0)
            unseen = jnp.maximum(1 - variance * seen, 1e-12)
            precision, pull = seen / unseen, (errors @ rows + centre * seen) / unseen
            log_mass, mean, tilted_variance = _tilt(prior, precision, pull)

            joint = 1 / variance + precision
            site_mass = (centre / variance + pull) ** 2 / joint - centre**2 / variance
            site_mass = (site_mass - jnp.log(variance * joint)) / 2
            evidence = (log_mass - site_mass).sum() - errors @ errors / 2
            evidence -= jnp.log(jnp.diagonal(factor)).sum()

            # A two-peaked posterior asks for a negative precision, which would break the solve.
            weakest = settings.weakest_site / prior_variance
            site = jnp.maximum(1 / tilted_variance - precision, weakest)
            # Damping variances, not precisions, lets a weight that was pinned at 0 get free.
            fitted = centre + variance * (errors @ rows)
            variance += settings.damping * (1 / site - variance)
            goal = fitted + settings.damping * (mean - fitted)
            centre = goal + variance * (goal * precision - pull)
            return Approximation(centre, variance, fitted.clip(0), evidence, before.undone)

        belief = jax.lax.fori_loop(0, settings.steps, refine, before)
        # A prior that is far off can fit the linearised network and still miss the real one.
        missed = weight * (values - network.value(belief.mean, codes))
        evidence = belief.log_evidence - _excess(missed)
        # Sites that have not converged can give any evidence, but a class is no likelier than
        # the weights that it fits.
        belief = belief._replace(log_evidence=jnp.minimum(evidence, -missed @ missed / 2))
        # The sites can diverge, if the reports contradict the prior or pin many weights at 0.
        sound = jnp.isfinite(sum(field.sum() for field in belief))
        sound &= missed @ missed < unfitted + _DIVERGED
        return jax.tree.map(
            partial(jnp.where, sound), belief, before._replace(undone=before.undone + 1)
        )

    unknown = jnp.full((), _RULED_OUT, float)
    start = Approximation(prior_mean, prior_variance, prior_mean, unknown, jnp.zeros((), int))
    return jax.lax.fori_loop(0, settings.linearisations, relinearise, start)
