"""What the networks that are built from the catalogue have in common."""

from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mtica.market import Catalogue, Floats, Ints, Mask


class Block(NamedTuple):
    """One vector of a bidder's weights, and what is expected of it before any report.

    Attributes:
        typical: The starting guess at the bidders' centre, for a bidder of scale 1.
        doubt: The deviation of the logarithm of each entry of the centre from that guess.
        spread: The starting guess at the bidders' relative deviation from the centre.
        role: Weights that are `money` grow with a bidder's scale and are often exactly 0. A
            `taste` is a ratio that differs widely, and a `common` weight one that differs little.
        density: The share of its money weights that a bidder can be expected to use at all.
    """

    typical: Floats
    doubt: float
    spread: float
    role: Literal["money", "taste", "common"] = "common"
    density: float = 1.0


class Layout(NamedTuple):
    """The blocks' fields for every entry of the flat weights, each [weights]."""

    block: Ints
    typical: Floats
    doubt: Floats
    spread: Floats
    density: Floats
    money: Mask
    common: Mask


class CatalogueNetwork(nn.Module):
    """A monotone network for one bidder, from a bundle [..., goods] to a value [...].

    It is monotone, and 0 on the empty bundle, for any non-negative weights. Its first units are
    fixed by the catalogue, so `encode` runs once per bundle and only `head` during a fit.
    """

    catalogue: Catalogue

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        """The weights by name, in the order of the flat vector."""
        raise NotImplementedError

    @nn.nowrap
    def encode(self, bundles: jax.Array) -> Any:
        raise NotImplementedError

    def head(self, code: Any) -> jax.Array:
        raise NotImplementedError

    def setup(self) -> None:
        self.weights = {
            name: self.param(name, lambda _, start=block.typical: jnp.asarray(start))
            for name, block in self.blocks().items()
        }

    def __call__(self, bundles: jax.Array) -> jax.Array:
        return self.head(self.encode(bundles))

    @nn.nowrap
    def variables_of(self, weights: jax.Array) -> dict[str, Any]:
        """The Flax variables of flat weights [..., weights]."""
        blocks = self.blocks()
        ends = np.cumsum([len(block.typical) for block in blocks.values()])
        return {"params": dict(zip(blocks, jnp.split(weights, ends[:-1], axis=-1), strict=True))}

    @nn.nowrap
    def value(self, weights: jax.Array, code: Any) -> Any:
        return self.apply(self.variables_of(weights), code, method="head")

    @nn.nowrap
    def linearise(self, weights: jax.Array, codes: Any) -> tuple[jax.Array, jax.Array]:
        """The values [k] of k encoded bundles, and their slopes in the weights, [k, weights]."""
        return jax.vmap(jax.value_and_grad(self.value), (None, 0))(weights, codes)

    @nn.nowrap
    def layout(self) -> Layout:
        blocks = list(self.blocks().values())
        block = np.repeat(np.arange(len(blocks)), [len(each.typical) for each in blocks])
        return Layout(
            block=block,
            typical=np.concatenate([each.typical for each in blocks]),
            doubt=np.array([each.doubt for each in blocks])[block],
            spread=np.array([each.spread for each in blocks])[block],
            density=np.array([each.density for each in blocks])[block],
            money=np.array([each.role == "money" for each in blocks])[block],
            common=np.array([each.role == "common" for each in blocks])[block],
        )
