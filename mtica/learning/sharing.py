"""The penalty that couples the bidders' networks."""

import chex
import jax
import jax.numpy as jnp


@jax.jit
def frobenius_penalty(weights: jax.Array, membership: jax.Array) -> jax.Array:
    """Σ_ij m_i m_j ‖W_i - W_j‖², computed in O(n) as 2 Σm · Σ_i m_i ‖W_i - mean W‖².

    Args:
        weights: One array W per bidder, [bidders, ...].
        membership: m, [bidders]: 1 for a bidder in the economy and 0 for one outside it. Other
            values tie a bidder more or less tightly to the rest.
    """
    total = membership.sum()
    mean = jnp.tensordot(membership, weights, 1) / jnp.where(total > 0, total, 1)
    return 2 * total * frobenius_penalty_around(mean, weights, membership)


@jax.jit
def frobenius_penalty_around(
    centre: jax.Array, weights: jax.Array, membership: jax.Array
) -> jax.Array:
    """Σ_i m_i ‖W_i - centre‖²: the same coupling, for a fit that learns the centre too."""
    chex.assert_shape(weights, (len(membership), *centre.shape))
    return membership @ jnp.square(weights - centre).reshape(len(weights), -1).sum(axis=1)
