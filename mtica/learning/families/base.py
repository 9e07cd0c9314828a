"""What a family of networks must give the Bayesian learner, and what it gets for free."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.search import SurfaceValuations
from mtica.allocation.valuations import Valuations
from mtica.learning.opaque import OpaqueSurface
from mtica.market import Catalogue, Counts, Floats, Ints, Market, Mask, Reports

# From valuations and an optimism, in deviations, to valuations that allow for the family's misfit.
Correction = Callable[[Any, float], Valuations]


class Block(NamedTuple):
    """One vector of a bidder's weights, and what is expected of it before any report.

    Attributes:
        typical: The starting guess at the bidders' centre, for a bidder of scale 1.
        log_sd: The deviation of the logarithm of each entry of the centre from that guess.
        spread: The starting guess at the bidders' relative deviation from the centre.
        role: Weights that are `money` grow with a bidder's scale and are often exactly 0. A
            `taste` is a ratio that differs widely, and a `common` weight one that differs little.
        density: The share of its money weights that a bidder can be expected to use at all.
    """

    typical: Floats
    log_sd: float
    spread: float
    role: Literal["money", "taste", "common"] = "common"
    density: float = 1.0


class Layout(NamedTuple):
    """The blocks' fields for every entry of the flat weights, each [weights]."""

    block: Ints
    typical: Floats
    log_sd: Floats
    spread: Floats
    density: Floats
    money: Mask
    common: Mask


class CatalogueNetwork(nn.Module):
    """A monotone network for one bidder, from a bundle [..., goods] to a value [...].

    It is monotone, and 0 on the empty bundle, for any non-negative weights. Its first units are
    fixed by the catalogue, so `encode` runs once per bundle and only `head` during a fit.

    A family is a subclass with `blocks` and `head`, which reads `self.weights[name]`. Its value
    must be proportional to its money weights. The other methods have defaults.
    """

    catalogue: Catalogue

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        """The weights by name, in the order of the flat vector."""
        raise NotImplementedError

    @nn.nowrap
    def encode(self, bundles: jax.Array) -> Any:
        """Whatever follows from bundles [..., goods] without weights. By default, shares."""
        return bundles / self.catalogue.supply

    def head(self, code: Any) -> jax.Array:
        """The values [...] of encoded bundles."""
        raise NotImplementedError

    @nn.nowrap
    def suits(self, bidders: int) -> bool:
        """Whether the family can serve its catalogue with so many bidders."""
        return True

    @nn.nowrap
    def parts(self) -> Ints:
        """For each good, the part that the search for a query switches on or off as a whole."""
        return np.arange(self.catalogue.goods)

    @nn.nowrap
    def valuations(self, weights: Floats, value_scale: float) -> Valuations:
        """All bidders' value functions, from their weights [bidders, weights]."""
        variables, divisor = self.variables_of(jnp.asarray(weights)), np.ones(self.catalogue.goods)
        surface = OpaqueSurface(self, variables, divisor, np.ones(len(weights)))
        return SurfaceValuations(surface, value_scale)

    @nn.nowrap
    def contenders(
        self,
        mean: Floats,
        sample: Callable[[int], Floats],
        market: Market,
        value_scale: float,
        rng: np.random.Generator,
    ) -> Counts | None:
        """Bundles that each bidder might win, if there is a cheaper way than allocating draws.

        `mean` is [bidders, weights], and `sample(draws)` gives [bidders, draws, weights].
        """
        return None

    @nn.nowrap
    def correction(self, mean: Any, reports: Reports, floor: Floats, noise: Floats) -> Correction:
        """How to allow for what the `mean` valuations get wrong about the reports.

        A bidder's errors are relative to at least its `floor`, and about `noise`, both [bidders].
        """
        return lambda valuations, optimism: valuations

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
            log_sd=np.array([each.log_sd for each in blocks])[block],
            spread=np.array([each.spread for each in blocks])[block],
            density=np.array([each.density for each in blocks])[block],
            money=np.array([each.role == "money" for each in blocks])[block],
            common=np.array([each.role == "common" for each in blocks])[block],
        )
