"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., arXiv:2409.11321).

Revenue pulls along a narrow valley whose walls are the incentive constraints. Whitening the
gradient follows that valley in far fewer steps, and costs little for layers this small.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax


class _Moments(NamedTuple):
    """What is kept for one parameter, seen as a matrix `[rows, columns]`."""

    mean: jax.Array  # [rows, columns], in the parameter's own basis
    square: jax.Array  # [rows, columns], in the eigenbasis
    row_covariance: jax.Array
    column_covariance: jax.Array
    row_basis: jax.Array
    column_basis: jax.Array


class SoapState(NamedTuple):
    steps: jax.Array
    moments: Any


def scale_by_soap(
    *, momentum: float = 0.95, memory: float = 0.99, refresh_every: int = 20
) -> optax.GradientTransformation:
    """Rescales the gradients of matrices and vectors.

    Args:
        momentum: Decay of the mean gradient.
        memory: Decay of the squared gradient and of the covariances.
        refresh_every: Steps between eigendecompositions.
    """

    def start(parameter: jax.Array) -> _Moments:
        zeros = jnp.zeros_like(jnp.atleast_2d(parameter))
        rows, columns = (jnp.eye(size) for size in zeros.shape)
        return _Moments(zeros, zeros, 0 * rows, 0 * columns, rows, columns)

    def accumulate(gradient: jax.Array, old: _Moments) -> _Moments:
        gradient = jnp.atleast_2d(gradient)
        rotated = old.row_basis.T @ gradient @ old.column_basis
        return old._replace(
            mean=momentum * old.mean + (1 - momentum) * gradient,
            square=memory * old.square + (1 - memory) * rotated**2,
            row_covariance=memory * old.row_covariance + gradient @ gradient.T,
            column_covariance=memory * old.column_covariance + gradient.T @ gradient,
        )

    def refresh(old: _Moments) -> _Moments:
        rows, columns = _eigenbasis(old.row_covariance), _eigenbasis(old.column_covariance)
        # Variances move to the new basis by the squared overlaps of old and new directions.
        square = (rows.T @ old.row_basis) ** 2 @ old.square @ (old.column_basis.T @ columns) ** 2
        return old._replace(square=square, row_basis=rows, column_basis=columns)

    def init(params: Any) -> SoapState:
        return SoapState(jnp.zeros((), jnp.int32), jax.tree.map(start, params))

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, SoapState]:
        count = state.steps + 1
        correction = jnp.sqrt(1 - memory**count) / (1 - momentum**count)

        def direction(gradient: jax.Array, now: _Moments) -> jax.Array:
            whitened = now.row_basis.T @ now.mean @ now.column_basis / jnp.sqrt(now.square + 1e-20)
            return correction * (now.row_basis @ whitened @ now.column_basis.T).reshape(
                gradient.shape
            )

        moments = jax.tree.map(accumulate, updates, state.moments)
        directions = jax.tree.map(direction, updates, moments)
        moments = jax.lax.cond(
            state.steps % refresh_every == 0,
            lambda: jax.tree.map(lambda _, now: refresh(now), updates, moments),
            lambda: moments,
        )
        return directions, SoapState(count, moments)

    return optax.GradientTransformation(init, update)


def _eigenbasis(covariance: jax.Array) -> jax.Array:
    return jnp.linalg.eigh(covariance / (jnp.trace(covariance) + 1e-30))[1]
