"""The monotone-value neural network of Weissteiner et al., with the bidder's ID injected."""

from typing import Any

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct, traverse_util

from mtica.allocation.network_milp import Layers
from mtica.allocation.surface import Surface
from mtica.learning.gradient.architecture import Architecture

Variables = dict[str, Any]


def _non_positive(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
    return -0.05 * jax.random.uniform(key, shape, dtype)


def _unsaturated(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
    """Weights that sum to about 1, so a unit reaches 1 only with all its inputs on."""
    return jax.random.uniform(key, shape, dtype) * 2 / shape[0]


def _staggered(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
    """First-layer units that reach 1 with anything from an eighth of the lots to all of them.

    Then small bundles and large ones alike find units that are neither off nor saturated.
    """
    return _unsaturated(key, shape, dtype) * jnp.geomspace(1, 8, shape[1], dtype=dtype)


def _varied(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
    """First-layer units of two sorts, for substitutes and for complements.

    Most see a good or two and saturate early, so returns can fall good by good. The last quarter
    see all goods, and `_thresholds` keeps them off for small bundles.
    """
    (goods, width), (few, all_goods) = shape, jax.random.split(key)
    broad = width // 4
    # Close to a Dirichlet draw of total concentration 1/3, and far quicker to compile.
    draws = jax.random.exponential(few, (goods, width - broad), dtype)
    narrow = jax.nn.softmax(-3 * goods * draws, axis=0) * np.geomspace(2, 4, width - broad)
    return jnp.hstack([narrow, 1.5 * _unsaturated(all_goods, (goods, broad), dtype)], dtype=dtype)


def _thresholds(key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32) -> jax.Array:
    """Biases with which the broad units of `_varied` start at up to four fifths of the lots."""
    (width,) = shape
    return jnp.pad(jnp.linspace(0, -1.2, width // 4, dtype=dtype), (width - width // 4, 0))


_STARTS = {"dense": (_staggered, _non_positive), "varied": (_varied, _thresholds)}


@struct.dataclass
class DenseSurface(Surface):
    """One MVNN per bidder. The state is the first layer's sums.

    Attributes:
        effects: The first layer's weights per lot, [goods, bidders, width].
        kernels: The later hidden layers' weights, each [bidders, inputs, width].
        biases: Every hidden layer's, each [bidders, width].
        output: [bidders, width].
    """

    effects: jax.Array
    kernels: tuple[jax.Array, ...]
    biases: tuple[jax.Array, ...]
    output: jax.Array
    cutoff: float = struct.field(pytree_node=False)

    def state(self, bundles: jax.Array) -> jax.Array:
        return jnp.einsum("ig,giw->iw", bundles, self.effects) + self.biases[0]

    def shift(self, state: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        return state + lots[:, None] * self.effects[good]

    def value(self, state: jax.Array) -> jax.Array:
        units = jnp.clip(state, 0, self.cutoff)
        for kernel, bias in zip(self.kernels, self.biases[1:], strict=True):
            units = jnp.clip(jnp.einsum("iu,iuw->iw", units, kernel) + bias, 0, self.cutoff)
        return (units * self.output).sum(axis=1)

    def layers(self) -> list[Layers]:
        host = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), self)
        kernels = host.effects.swapaxes(0, 1), *host.kernels
        return [
            Layers([k[i] for k in kernels], [b[i] for b in host.biases], output, self.cutoff)
            for i, output in enumerate(host.output)
        ]


class MVNN(Architecture, nn.Module):
    """Maps one bidder's bundle, as shares of the supply [..., goods], to a value [...].

    Weights are non-negative, biases non-positive and units bounded ReLUs, so the value is 0
    for the empty bundle and never falls when a lot is added. `project` restores the signs.
    `Architecture` describes its fields.
    """

    def __post_init__(self) -> None:
        Architecture.__post_init__(self)
        nn.Module.__post_init__(self)

    def __call__(self, shares: jax.Array) -> jax.Array:
        kernels, biases = self.layers(shares.shape[-1])
        units = shares
        for kernel, bias in zip(kernels[:-1], biases, strict=True):
            units = jnp.clip(units @ kernel + bias, 0, self.cutoff)
        return (units @ kernels[-1])[..., 0]

    @nn.compact
    def layers(self, inputs: int) -> tuple[list[jax.Array], list[jax.Array]]:
        """Each layer's weights and each hidden layer's biases, with the ID folded in."""
        kernels, biases = [], []
        for depth, width in enumerate(self.hidden, start=1):
            weights, offsets = _STARTS[self.start] if depth == 1 else (_unsaturated, _non_positive)
            kernel = self.param(f"kernel_{depth}", weights, (inputs, width))
            bias = self.param(f"bias_{depth}", offsets, (width,))
            if depth == self.id_layer and self.id_injection != "none":
                kernel, bias = self._inject_id(kernel, bias)
            kernels.append(kernel)
            biases.append(bias)
            inputs = len(bias)
        output = self.param(f"kernel_{len(self.hidden) + 1}", _unsaturated, (inputs, 1))
        return [*kernels, output], biases

    def _inject_id(self, kernel: jax.Array, bias: jax.Array) -> tuple[jax.Array, jax.Array]:
        embedding = self.param("embedding", _non_positive, (self.id_size,))
        if self.id_injection == "padded":
            return jnp.pad(kernel, ((0, 0), (0, self.id_size))), jnp.append(bias, embedding)
        shape = self.id_size, len(bias)
        mixing = self.variable("common", "kernel", lambda: _unsaturated(self.make_rng(), shape))
        return kernel, bias + embedding @ mixing.value

    @nn.nowrap
    def project(self, variables: Variables) -> Variables:
        """The nearest variables with the signs that make the network monotone."""

        def signed(path: tuple[Any, ...], leaf: jax.Array) -> jax.Array:
            return jnp.maximum(leaf, 0) if path[-1].startswith("kernel") else jnp.minimum(leaf, 0)

        return dict(traverse_util.path_aware_map(signed, variables))

    @nn.nowrap
    def surface(self, variables: Variables, supply: jax.Array, scale: jax.Array) -> DenseSurface:
        """All bidders' networks as plain layers over counts, times `scale` [bidders]."""

        def layers(params: Variables) -> Any:
            return self.apply(variables | {"params": params}, len(supply), method="layers")

        (first, *rest, output), biases = jax.vmap(layers)(variables["params"])
        chex.assert_shape(scale, output.shape[:1])
        return DenseSurface(
            effects=first.swapaxes(0, 1) / supply[:, None, None],
            kernels=tuple(rest),
            biases=tuple(biases),
            output=output[..., 0] * scale[:, None],
            cutoff=self.cutoff,
        )
