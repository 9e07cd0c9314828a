"""One bidder's weights given its reports, by expectation propagation.

The Frobenius penalty is a Gaussian prior, but weights cannot be negative, many are exactly 0 and
a few are very large. Expectation propagation finds, for each weight, the quadratic penalty (a
*site*) that gives the same mean and variance as a prior with those features.

It needs no gradients, and in NumPy takes less time than JAX would to compile it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfcx

from mtica.learning.bayes.assumptions import Propagation
from mtica.market import Floats

_RULED_OUT = -1e30
# A step is undone if its squared error is this much above that of the prior's mean.
_DIVERGED = 1e4
# With a larger trace, rounding could break the factorisation.
_MAX_TRACE = 1e14


class Mixture(NamedTuple):
    """Independent priors: per weight, a mixture of normals cut off at 0, [..., parts, weights]."""

    share: Floats
    mean: Floats
    deviation: Floats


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


def _hazard(z: Floats) -> tuple[Floats, Floats]:
    """The normal density over its distribution function at z, and the logarithm of that."""
    # Past 6 the distribution function is 1, and soon `erfcx` would overflow.
    log_hazard, low = -(z**2 + np.log(2 * np.pi)) / 2, z < 6
    log_hazard[low] = -np.log(erfcx(-z[low] / 2**0.5) * (np.pi / 2) ** 0.5)
    return np.exp(log_hazard.clip(min=-100)), log_hazard


class _Tilted:
    """A prior times exp(pull · w - precision · w² / 2)."""

    def __init__(self, prior: Mixture) -> None:
        share, mean, deviation = (np.moveaxis(each, -2, 0).copy() for each in prior)
        self.precision, self.pull = deviation**-2, mean * deviation**-2
        self.log_height = np.log(share / deviation) + _hazard(mean / deviation)[1]

    def moments(self, precision: Any, pull: Any) -> tuple[Floats, Floats, Floats]:
        """The log mass, the mean and the variance."""
        variances = 1 / (self.precision + precision)
        deviation = np.sqrt(variances)
        z = (self.pull + pull) * deviation
        hazard, log_hazard = _hazard(z)
        log_mass = self.log_height - log_hazard
        peak = log_mass.max(axis=0)
        mass = deviation * np.exp((log_mass - peak).clip(min=-100))
        total, means = mass.sum(axis=0), deviation * (z + hazard)
        variances *= np.maximum(1 - hazard * (hazard + z), 1e-6)
        mean = (mass * means).sum(axis=0) / total
        variance = (mass * (variances + (means - mean) ** 2)).sum(axis=0) / total
        return peak + np.log(total), mean, variance


# What diverges is undone.
@np.errstate(all="ignore")
def infer(
    linearise: Callable[[Floats], tuple[Floats, Floats]],
    settings: Propagation,
    prior: Mixture,
    values: Floats,
    weight: Floats,
) -> Approximation:
    """The posteriors of n independent problems.

    Args:
        linearise: From weights [n, weights] to the reported bundles' values and slopes.
        settings: How many steps to take.
        prior: [n, parts, weights].
        values: As reported, [n, slots].
        weight: 1 over the noise, and 0 in unused slots, [n, slots].
    """
    tilted, problems = _Tilted(prior), len(values)
    _, mean, variance = tilted.moments(0, 0)
    weakest = settings.weakest_site / variance
    unknown = np.full(problems, _RULED_OUT)
    before = Approximation(mean, variance, mean, unknown, np.zeros(problems, int))
    predicted, slopes = linearise(mean)
    unfitted = np.square(weight * (values - predicted)).sum(axis=1)

    for _ in range(settings.linearisations):
        design, belief = weight[..., None] * slopes, before
        targets = weight * (values - predicted) + _apply(design, before.mean)
        for _ in range(settings.steps):
            belief = _refined(belief, tilted, design, targets, weakest, settings.damping)
        # A prior that is far off can fit the linearised network and still miss the real one.
        predicted, slopes = linearise(belief.mean)
        missed = np.square(weight * (values - predicted))
        # The evidence already counts the squared error that noise explains.
        evidence = belief.log_evidence - (missed - 4).clip(0).sum(axis=1) / 2
        # Sites that have not converged can give any evidence, but a class is no likelier than
        # the weights that it fits.
        belief = belief._replace(log_evidence=np.minimum(evidence, -missed.sum(axis=1) / 2))
        # The sites can diverge, if the reports contradict the prior or pin many weights at 0.
        sound = np.isfinite(np.column_stack(belief).sum(axis=1))
        sound &= missed.sum(axis=1) < unfitted + _DIVERGED
        pairs = zip(belief, before._replace(undone=before.undone + 1), strict=True)
        before = Approximation(*(np.where(sound, new.T, old.T).T for new, old in pairs))
        if not sound.all():
            predicted, slopes = linearise(before.mean)
    return before


def _refined(
    belief: Approximation,
    tilted: _Tilted,
    design: Floats,
    targets: Floats,
    weakest: Floats,
    damping: float,
) -> Approximation:
    """One update of all sites, for reports `targets` = `design` · weights + unit noise."""
    centre, variance = belief.site_mean, belief.site_variance
    gram = (design * variance[:, None]) @ design.mT
    broken = ~(np.trace(gram, axis1=1, axis2=2) < _MAX_TRACE) | ~(variance > 0).all(axis=1)
    gram[broken] = 0
    factor = np.linalg.cholesky(gram + np.eye(gram.shape[1]))
    whiten = np.linalg.inv(factor)
    errors, rows = _apply(whiten, targets - _apply(design, centre)), whiten @ design
    errors[broken] = np.nan
    # What the reports and the other weights' sites say about each weight.
    seen, shift = np.einsum("nkw,nkw->nw", rows, rows), _apply(rows.mT, errors)
    unseen = np.maximum(1 - variance * seen, 1e-12)
    precision, pull = seen / unseen, (shift + centre * seen) / unseen
    log_mass, mean, tilted_variance = tilted.moments(precision, pull)

    joint = 1 / variance + precision
    site_mass = (centre / variance + pull) ** 2 / joint - centre**2 / variance
    site_mass = (site_mass - np.log(variance * joint)) / 2
    evidence = (log_mass - site_mass).sum(axis=1) - np.square(errors).sum(axis=1) / 2
    evidence -= np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1)

    # A two-peaked posterior asks for a negative precision, which would break the solve.
    site = np.maximum(1 / tilted_variance - precision, weakest)
    # Damping variances, not precisions, lets a weight that was pinned at 0 get free.
    fitted = centre + variance * shift
    variance = variance + damping * (1 / site - variance)
    goal = fitted + damping * (mean - fitted)
    centre = goal + variance * (goal * precision - pull)
    return Approximation(centre, variance, fitted.clip(0), evidence, belief.undone)


def _apply(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]
