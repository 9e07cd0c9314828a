"""Finds the classes of a prior by clustering the weights of simulated bidders."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from mtica.learning.bayes.prior import Prior
from mtica.learning.families.base import CatalogueNetwork
from mtica.market import Floats, Mask

_CLUSTER_STEPS = 24
_OVERSEEDING = 4
# Weights below this fraction of their bidder's total cannot be told from 0.
_RESOLUTION = 0.001
_OUTLIERS = 0.01


def cluster(
    network: CatalogueNetwork, centres: Floats, weights: Floats, classes: int, seed: int
) -> Prior:
    """Fits a mixture to simulated bidders' weights [bidders, weights] by expectation maximisation.

    Within a class the weights are independent, and each is 0, usual or an outlier. The fit starts
    with too many classes and drops the least useful, so that similar ones are told apart.
    """
    layout = network.layout()
    totals = (weights * layout.money).sum(axis=1, keepdims=True)
    totals = np.maximum(totals, 1e-6 * totals.max() or 1.0)
    resolution = _RESOLUTION * np.where(layout.money, totals, 10)
    used, own = weights > 3 * resolution, ~layout.common
    points = np.hstack([np.sqrt(weights / totals) * layout.money, np.log(totals) / 4])
    members = _seed_classes(points, _OVERSEEDING * classes, np.random.default_rng(seed))

    for steps_left in reversed(range(_CLUSTER_STEPS)):
        mixture, counts = _describe(members, weights, used, resolution), members.sum(axis=0)
        share, mean, deviation = (field[..., own] for field in mixture)
        z = (weights[:, None, None, own] - mean) / deviation
        # A normal that is cut off at its mean is twice as dense.
        parts = share / deviation * np.where(mean > 0, 1, 2) * np.exp(-np.square(z) / 2)
        density = np.log(parts.sum(axis=2) + 1e-300).sum(axis=-1)
        surplus = max(len(counts) - classes, 0)
        members = _prune(density, counts, drop=-(-surplus // max(steps_left - 4, 1)))
    mixture = _describe(members, weights, used, resolution)
    return Prior(network, centres, *mixture, frequency=members.mean(axis=0))


def _seed_classes(points: Floats, classes: int, rng: np.random.Generator) -> Floats:
    """First memberships [bidders, classes]: the nearest of some bidders drawn at random."""
    seeds = rng.choice(points, min(classes, len(points)), replace=False)
    nearest = np.unique(cdist(points, seeds).argmin(axis=1), return_inverse=True)[1]
    return np.eye(nearest.max() + 1)[nearest]


def _describe(
    members: Floats, weights: Floats, used: Mask, resolution: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each class's share, mean and deviation, [classes, parts, weights]."""
    counts = members.sum(axis=0)[:, None]
    zero = np.exp(members.T @ np.log(resolution) / counts)
    users = members.T @ used + 1e-9
    mean = members.T @ (used * weights) / users
    variance = (members.T @ (used * weights**2) / users - mean**2).clip(0)
    # A few members say little about the deviation, so it starts out wide.
    deviation = np.sqrt(variance + 0.25 / (1 + users) * mean**2 + zero**2)
    in_use = (users + 0.2) / (counts + 0.4)
    share = np.stack([1 - in_use, in_use, np.full_like(mean, _OUTLIERS)], axis=1)
    return (
        share / (1 + _OUTLIERS),
        np.stack([0 * mean, mean, mean], axis=1),
        np.stack([1.5 * zero, deviation, mean + 10 * zero], axis=1),
    )


def _prune(density: Floats, counts: Floats, drop: int) -> Floats:
    """Memberships from log densities [bidders, classes], without the classes missed least."""
    for _ in range(drop):
        members = softmax(density + np.log(counts), axis=1)
        loss = len(members) * np.log1p(-counts / counts.sum())
        loss -= np.log1p(1e-12 - members).sum(axis=0)
        density, counts = np.delete(density, loss.argmin(), 1), np.delete(counts, loss.argmin())
    members = softmax(density + np.log(counts), axis=1)
    return members[:, members.sum(axis=0) > 0.5]
