"""Value functions in the form that a compiled search works on."""

from typing import Any, Protocol

import jax

from mtica.allocation.compiled import compiled
from mtica.allocation.network_milp import Layers
from mtica.errors import InputError


class Surface(Protocol):
    """A pytree of all bidders' value functions, with values near 1.

    Its state, such as a network's first-layer sums, lets one lot move for far less than a forward
    pass. Subclass it to inherit `change` and `layers`.
    """

    def state(self, bundles: jax.Array) -> Any:
        """The state of bundles [bidders, goods]."""

    def shift(self, state: Any, good: jax.Array, lots: jax.Array) -> Any:
        """The state after each bidder gets `lots` [bidders] more of one good."""

    def value(self, state: Any) -> jax.Array:
        """Each bidder's value, [bidders]."""

    def change(self, state: Any, good: jax.Array, lots: jax.Array) -> jax.Array:
        """What `shift` would add to each bidder's value, [bidders]."""
        return self.value(self.shift(state, good, lots)) - self.value(state)

    def layers(self) -> list[Layers]:
        """Each bidder's value function as an MVNN, for the MILP."""
        raise InputError("this network has no MILP, so leave the rule's method at its default")


@compiled()
def values_on(surface: Surface, bundles: jax.Array) -> jax.Array:
    """Values [bidders, k] of bundles [bidders, k, goods]."""
    return jax.vmap(lambda each: surface.value(surface.state(each)), 1, 1)(bundles)
