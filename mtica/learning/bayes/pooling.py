"""Fits all bidders' networks together, and so learns what the bidders have in common.

The prior is a hierarchical Gaussian: each bidder's weights lie around a learnt centre. Its negative
logarithm is a Frobenius penalty, which generalises that of Maruo and Kashima. With the squared
error and a log determinant, the loss is the negative log evidence of a Laplace approximation. So
the reports set the penalty's strength, per block of weights and per bidder.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy  # Its parts load on first use.
from jax.lax import stop_gradient
from jax.scipy.linalg import solve_triangular

from mtica.allocation.compiled import compiled, keep
from mtica.learning.base import FitInfo
from mtica.learning.bayes.assumptions import NoisePrior, PoolingPrior
from mtica.learning.families.base import CatalogueNetwork, Layout
from mtica.learning.sharing import frobenius_penalty, frobenius_penalty_around
from mtica.market import Counts

# A step of 1 in a bidder's free scale is this much in its logarithm, and costs this much in prior
# deviations. The scales are held by their coupling, so their own prior is nearly flat.
_SCALE_STEP, _SCALE_PULL = 0.3, 0.1
_FAILED_LOSS = 1e10
# Up to so many bidders are fitted together, however few the lots.
_CROWD = 100
# The fit has converged when so many iterations gain less than this much log evidence per bidder.
_PATIENCE, _LEAST_GAIN = 5, 0.05


class Data(NamedTuple):
    """Reports as a fit sees them, with values near 1.

    Attributes:
        codes: The encoded bundles, [bidders, slots, ...].
        values: [bidders, slots].
        mask: [bidders, slots].
        size: A rough value of all lots to each bidder, [bidders], above 0.
    """

    codes: Any
    values: jax.Array
    mask: jax.Array
    size: jax.Array


class Population(NamedTuple):
    """What the joint fit learns.

    Attributes:
        centre: [weights], for a bidder of scale 1.
        spread: A bidder's relative deviation from it, [weights].
        noise: The reports' relative deviation from the networks.
        scale: Each bidder's multiplier on the weights that are money, [bidders].
        scale_cost: The log evidence that is given up by fitting that scale, [bidders].
    """

    centre: Any
    spread: Any
    noise: Any
    scale: Any
    scale_cost: Any


class _Free(NamedTuple):
    """The logarithms that the fit moves, each in units of its prior deviation from 0."""

    centre: Any
    block_level: Any
    block_spread: Any
    looseness: Any
    scale: Any
    scale_spread: Any
    noise: Any


# What all bidders share is pinned by all of them. So L-BFGS moves it in steps that shrink with this
# power of their number, and then needs a third fewer.
_STIFFNESS = _Free(
    centre=0.25,
    block_level=0.4,
    block_spread=0.12,
    looseness=0,
    scale=0,
    scale_spread=0.12,
    noise=0.12,
)


@compiled(0)
def sized(network: CatalogueNetwork, weights: Any, bundles: Any, values: Any, mask: Any) -> Data:
    """The reports, with each bidder's size as a multiple of one that has these weights."""
    codes = jax.lax.map(network.encode, bundles)
    typical = network.value(weights, codes)
    size = values.sum(axis=1) / jnp.maximum(typical.sum(axis=1), 1e-12)
    # A bidder that has reported only zeros, or nothing, is taken to be as small as the smallest.
    return Data(codes, values, mask, jnp.where(size > 0, size, size.min(where=size > 0, initial=1)))


def pool_largest(
    network: CatalogueNetwork,
    noise: NoisePrior,
    prior: PoolingPrior,
    layout: Layout,
    data: Data,
    bundles: Counts,
    steps: int,
) -> tuple[Population, FitInfo]:
    """`pool`, but of a crowd only as many bidders as could win, the largest.

    Each bidder counts alike in the fit, so the many that lose would make the centre theirs.
    Their scales are then just their reports over the centre's values.
    """
    most = max(network.catalogue.items, _CROWD)
    if len(bundles) <= most:
        return pool(network, noise, prior, layout, data, steps)
    data = jax.device_get(data)
    largest = np.argsort(-data.size, kind="stable")[:most]
    few = jax.device_put(jax.tree.map(lambda leaf: leaf[largest], data))
    population, info = pool(network, noise, prior, layout, few, steps)
    scale = np.array(sized(network, population.centre, bundles, data.values, data.mask).size)
    cost = np.zeros_like(scale)
    scale[largest], cost[largest] = population.scale, population.scale_cost
    return population._replace(scale=scale, scale_cost=cost), info


def pool(
    network: CatalogueNetwork,
    noise: NoisePrior,
    prior: PoolingPrior,
    layout: Layout,
    data: Data,
    steps: int,
) -> tuple[Population, FitInfo]:
    """Minimises the loss by L-BFGS, starting from the layout's guesses."""
    failed, layout = 0, jax.device_put(layout)
    powers = np.repeat(_STIFFNESS, _sizes(network, layout, data))
    bidders = max(np.asarray(data.mask).any(axis=1).sum(), 1.0)
    stride, losses = bidders**-powers, [np.inf] * (_PATIENCE + 1)

    def is_level() -> bool:
        return bool(losses[-_PATIENCE - 1] < losses[-1] + _LEAST_GAIN * bidders < np.inf)

    def stop_if_level(intermediate_result: Any) -> None:
        losses.append(intermediate_result.fun)
        if is_level():
            raise StopIteration

    def loss_and_slope(flat: np.ndarray) -> Any:
        nonlocal failed
        (loss, _), slope = _evaluate(network, noise, prior, stride * flat, layout, data)
        loss, slope = float(loss), stride * np.asarray(slope)
        # A wild step can break the factorisation. A high loss makes the line search step back.
        if not (np.isfinite(loss) and np.isfinite(slope).all()):
            failed += 1
            return _FAILED_LOSS, np.zeros_like(flat)
        return loss, slope

    fitted = scipy.optimize.minimize(
        loss_and_slope,
        np.zeros_like(stride),
        jac=True,
        method="L-BFGS-B",
        callback=stop_if_level,
        options={"maxfun": steps, "maxcor": 20, "ftol": 1e-6},
    )
    converged = bool((fitted.success or is_level()) and fitted.fun < _FAILED_LOSS)
    info = FitInfo(converged, int(fitted.nfev), {"evaluations": failed})
    (_, population), _ = _evaluate(network, noise, prior, stride * fitted.x, layout, data)
    return jax.device_get(population), info


def _sizes(network: CatalogueNetwork, layout: Layout, data: Data) -> list[int]:
    blocks, bidders = len(network.blocks()), len(data.size)
    return [len(layout.block), blocks, blocks, bidders, bidders, 1, 1]


@compiled(0, 1, 2)
@partial(jax.value_and_grad, argnums=3, has_aux=True)
def _evaluate(
    network: CatalogueNetwork,
    noise_prior: NoisePrior,
    prior: PoolingPrior,
    flat: jax.Array,
    layout: Layout,
    data: Data,
) -> tuple[jax.Array, Population]:
    # The bound keeps a line search's wildest step finite.
    flat = 20 * jnp.tanh(flat / 20)
    free = _Free(*jnp.split(flat, np.cumsum(_sizes(network, layout, data)[:-1])))
    level = layout.money * free.block_level[layout.block]
    centre = jnp.exp(layout.log_sd * free.centre + level) * layout.typical
    spread = layout.spread * jnp.exp(prior.spread_log_sd * free.block_spread[layout.block])
    looseness = jnp.exp(prior.looseness_log_sd * free.looseness)
    scale = data.size * jnp.exp(_SCALE_STEP * free.scale)
    noise = noise_prior.floor + noise_prior.median * jnp.exp(noise_prior.log_sd * free.noise[0])
    present = data.mask.any(axis=1).astype(float)

    # Near the centre a network is linear in its weights, so the weights that minimise a bidder's
    # squared error plus penalty solve a ridge regression with one row per report.
    weight = jnp.where(data.mask, noise_prior.precision(data.values, data.size, noise), 1)
    typical, slopes = keep(jax.vmap(network.linearise, (None, 0))(keep(centre), data.codes))
    typical *= data.mask * weight * scale[:, None]
    slopes *= (data.mask * weight * scale[:, None])[..., None]
    residual, step = weight * data.values - typical, centre * spread
    deviation = step * jnp.where(layout.money, looseness[:, None], 1)
    design = keep(slopes * deviation[:, None])
    # At a minimum, small changes of the minimiser do not matter: no gradient enters the solve.
    inverse, log_determinant = _invert(stop_gradient(design))
    errors, along = (_apply(inverse, stop_gradient(side)) for side in (residual, typical))
    weights = stop_gradient(centre + deviation * _apply(design.mT, errors))

    squared_error = jnp.square(residual - _apply(slopes, weights - centre)).sum()
    penalty = sum(
        frobenius_penalty_around(part * centre / step, part * weights / step, membership)
        for part, membership in ((layout.money, looseness**-2), (~layout.money, present))
    )
    # The log determinant's gradient in the design is twice `leverage`.
    leverage = stop_gradient(inverse @ design)
    log_normaliser = log_determinant / 2 + (leverage * (design - stop_gradient(design))).sum()
    log_normaliser -= jnp.log(weight).sum()

    # The scales are coupled too. They are integrated out, or their spread would collapse to 0.
    variance = (prior.scale_spread_floor + jnp.exp(free.scale_spread[0])) ** 2
    pairs = 2 * jnp.maximum(present.sum(), 1)
    penalty += frobenius_penalty(jnp.log(scale), present) / (pairs * variance)
    precision = (along * (2 * typical - along)).sum(1) - (_apply(design.mT, along) ** 2).sum(1)
    scale_cost = jnp.log1p(variance * precision.clip(0)) / 2
    priors = sum(jnp.square(each).sum() for each in free._replace(scale=_SCALE_PULL * free.scale))
    loss = (squared_error + penalty + priors) / 2 + log_normaliser + scale_cost.sum()

    # The centre is uncertain too, and with few bidders the queries must allow for that.
    information = ((leverage * design).sum(axis=1) * (centre / deviation) ** 2).sum(axis=0)
    centre_variance = jnp.minimum(2 / (information + layout.log_sd**-2), prior.max_centre_sd**2)
    widened = jnp.sqrt(spread**2 + centre_variance)
    return loss, Population(centre, widened, noise, scale, scale_cost)


def _invert(design: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each bidder's (I + design designᵀ)⁻¹, and the sum of log det(I + design designᵀ)."""
    identity = jnp.eye(design.shape[1])
    factor = jnp.linalg.cholesky(design @ design.mT + identity)
    half = solve_triangular(factor, jnp.broadcast_to(identity, factor.shape), lower=True)
    return half.mT @ half, 2 * jnp.log(jnp.diagonal(factor, axis1=1, axis2=2)).sum()


def _apply(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    return (matrices * vectors[:, None]).sum(axis=-1)
