"""All bidders' fitted networks in the form that allocation works on.

A surface keeps each bidder's first-layer sums, so moving one lot costs far less than a forward
pass. Its values are in one common unit, near 1, whatever the bidders' own units are.
"""

from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from mtica.errors import InputError
from mtica.market import Floats


class Layers(NamedTuple):
    """One bidder's MVNN over counts: kernels [inputs, width], biases and output [width]."""

    kernels: list[Floats]
    biases: list[Floats]
    output: Floats
    cutoff: float


class Searchable(Protocol):
    """What a search needs."""

    def sums(self, bundles: jax.Array) -> jax.Array:
        """The state [bidders, width] of bundles [bidders, goods]."""

    def shift(self, sums: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        """The state after each bidder gets `lots` [bidders] more of one good."""

    def value(self, sums: jax.Array) -> jax.Array:
        """Each bidder's value, [bidders]."""

    def change(self, sums: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        """What `shift` would add to each bidder's value, [bidders]."""


class Surface(Searchable, Protocol):
    def layers(self) -> list[Layers]:
        """Each bidder's network, for the MILP."""


class _ForwardPass(Surface):
    def change(self, sums: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        return self.value(self.shift(sums, good, lots)) - self.value(sums)


@struct.dataclass
class DenseSurface(_ForwardPass):
    """One MVNN per bidder.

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

    def sums(self, bundles: jax.Array) -> jax.Array:
        return jnp.einsum("ig,giw->iw", bundles, self.effects) + self.biases[0]

    def shift(self, sums: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        return sums + lots[:, None] * self.effects[good]

    def value(self, sums: jax.Array) -> jax.Array:
        units = jnp.clip(sums, 0, self.cutoff)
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


@struct.dataclass
class OpaqueSurface(_ForwardPass):
    """Any Flax module per bidder. Nothing is known of its layers, so the state is the bundle."""

    network: nn.Module = struct.field(pytree_node=False)
    variables: dict[str, Any]
    supply: jax.Array
    scale: jax.Array

    def sums(self, bundles: jax.Array) -> jax.Array:
        return bundles.astype(float)

    def shift(self, sums: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        return sums.at[:, good].add(lots)

    def value(self, sums: jax.Array) -> jax.Array:
        def one(params: dict[str, Any], shares: jax.Array) -> Any:
            return self.network.apply(self.variables | {"params": params}, shares)

        return self.scale * jax.vmap(one)(self.variables["params"], sums / self.supply)

    def layers(self) -> list[Layers]:
        raise InputError("only an MVNN has a MILP; use method=search with this network")
