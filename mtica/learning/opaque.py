"""The surface of any Flax module, which costs a forward pass per move."""

from typing import Any

import flax.linen as nn
import jax
from flax import struct

from mtica.allocation.surface import Surface


@struct.dataclass
class OpaqueSurface(Surface):
    """Nothing is known of the network's layers, so the state is the bundle.

    Attributes:
        variables: Only the collection `params` has a bidder axis.
        divisor: The network sees counts divided by this, [goods].
        scale: Multiplies each bidder's output, [bidders].
    """

    network: nn.Module = struct.field(pytree_node=False)
    variables: dict[str, Any]
    divisor: Any
    scale: Any

    def state(self, bundles: jax.Array) -> jax.Array:
        return bundles.astype(float)

    def shift(self, state: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        return state.at[:, good].add(lots)

    def value(self, state: jax.Array) -> jax.Array:
        def one(params: dict[str, Any], inputs: jax.Array) -> Any:
            return self.network.apply(self.variables | {"params": params}, inputs)

        return self.scale * jax.vmap(one)(self.variables["params"], state / self.divisor)
