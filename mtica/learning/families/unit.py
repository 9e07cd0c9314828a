"""The network for any catalogue, with or without structure."""

from dataclasses import replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from mtica.allocation.compiled import compiled, keep_if_large
from mtica.allocation.network_milp import Layers
from mtica.allocation.search import SurfaceValuations
from mtica.allocation.surface import Surface
from mtica.learning.families.base import Block, CatalogueNetwork, Correction
from mtica.learning.families.fixed_units import kernels_of, units_of, wiring_of
from mtica.learning.families.misfit import Misfit, OptimisticSurface
from mtica.market import Catalogue, Floats, Ints, Reports

_SEGMENTS = 6
# A good of this fraction of a typical wanted good's worth counts as half wanted.
_HALF_WANTED = 0.3


def _ramps(progress: jax.Array) -> jax.Array:
    """Bounded ReLUs [..., segments] that rise one after another as `progress` goes from 0 to 1."""
    return jnp.clip(_SEGMENTS * progress[..., None] - np.arange(_SEGMENTS), 0, 1)


def _sums(catalogue: Catalogue, counts: jax.Array) -> jax.Array:
    """The fixed units' sums [units, ...] of counts [goods, ...]."""
    units = units_of(catalogue)
    totals = jnp.zeros((units.sets.shape[0], *counts.shape[1:]), counts.dtype)
    totals = totals.at[units.sets.row].add(counts[units.sets.col])
    inputs = jnp.concatenate([counts, jnp.minimum(counts, 1), totals])
    ones = (1,) * (counts.ndim - 1)
    slopes, biases = units.slopes.T.reshape(2, -1, *ones), units.biases.reshape(-1, *ones)
    first, second = units.sources.T
    return inputs[first] * slopes[0] + inputs[second] * slopes[1] + biases


def wantedness(worth: jax.Array) -> jax.Array:
    """From 0 to 1, whether each good is one that its bidder wants; `worth` is [..., goods]."""
    shares = worth / worth.sum(axis=-1, keepdims=True)
    return worth / (worth + _HALF_WANTED * (shares * worth).sum(axis=-1, keepdims=True))


class UnitNetwork(CatalogueNetwork):
    """An MVNN with the catalogue's fixed units, and ramps over a bundle's additive value.

    The ramps give rising or falling returns. A pair of goods adds a fraction of their worth, if
    the bidder wants both: that fraction is what the bidders share.

    Attributes:
        misfit_decay: The errors on two bundles that differ by one wanted lot have a correlation of
            exp(-this).
    """

    misfit_decay: float = 0.3

    @nn.nowrap
    def valuations(self, weights: Floats, value_scale: float) -> SurfaceValuations:
        return SurfaceValuations(_surface(self, weights), value_scale)

    @nn.nowrap
    def correction(self, mean: Any, reports: Reports, floor: Floats, noise: Floats) -> Correction:
        distance = self.misfit_decay * np.asarray(wantedness(mean.surface.progress.T))
        misfit = Misfit.of(reports, mean.values(reports.bundles), distance, floor, noise)
        return lambda own, optimism: replace(
            own, surface=OptimisticSurface(own.surface, misfit, optimism)
        )

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        units, supply = units_of(self.catalogue), self.catalogue.supply

        def money(worth: Any, share: float, density: float) -> Block:
            typical = share * worth / max(worth.sum(), 1)
            return Block(typical, log_sd=0.4, spread=1.0, role="money", density=density)

        partners = max(2 * len(units.pairs) / len(supply), 1)
        synergy = np.full(len(units.pairs), 1.5 / partners)
        blocks = {
            "goods": money(supply, share=0.5, density=1.0),
            "lots": money(supply[units.lots] ** 0.5, share=0.3, density=0.6),
            "sizes": money(units.sizes, share=0.03, density=0.5),
            "pairs": Block(synergy, log_sd=0.5, spread=0.5, role="taste"),
            "returns": Block(np.full(_SEGMENTS, 0.1), log_sd=0.7, spread=1.0, role="taste"),
        }
        return {name: block for name, block in blocks.items() if len(block.typical)}

    @nn.nowrap
    def encode(self, bundles: jax.Array) -> jax.Array:
        sums = _sums(self.catalogue, jnp.moveaxis(bundles, -1, 0))
        return jnp.moveaxis(sums, 0, -1).clip(0, 1)

    def head(self, code: jax.Array) -> jax.Array:
        outputs, progress, returns = self.layer()
        return code @ outputs + _ramps(code[..., : len(progress)] @ progress) @ returns

    def layer(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The fixed units' output weights; the ramps' weights on the goods' shares, and outputs."""
        units, weights = units_of(self.catalogue), self.weights
        goods, lots, sizes, pairs = (
            weights.get(name, jnp.zeros(0)) for name in ("goods", "lots", "sizes", "pairs")
        )
        worth = goods.at[units.lots].add(lots) + 1e-30
        total, wanted = worth.sum(), wantedness(worth)
        one, other = units.pairs.T
        gain = worth[one] * wanted[other] + units.mutual * worth[other] * wanted[one]
        outputs = jnp.concatenate([goods, lots, sizes, pairs * gain])
        return outputs, worth / total, total * weights["returns"]


class _State(NamedTuple):
    """Counts [goods, bidders], the fixed units' sums [units, bidders], the ramps' input."""

    counts: jax.Array
    units: jax.Array
    progress: jax.Array


@struct.dataclass
class UnitSurface(Surface):
    """All bidders' unit networks, on which a lot costs only the units that it feeds.

    Attributes:
        outputs: [units, bidders].
        progress: The ramps' weights per lot, [goods, bidders].
        returns: The ramps' output weights, [bidders, segments].
        fed: With `per_lot` and `per_first`, the catalogue's wiring.
    """

    outputs: jax.Array
    progress: jax.Array
    returns: jax.Array
    fed: Ints
    per_lot: Floats
    per_first: Floats
    catalogue: Catalogue = struct.field(pytree_node=False)

    def state(self, bundles: jax.Array) -> Any:
        counts = bundles.T.astype(float)
        return _State(counts, _sums(self.catalogue, counts), (counts * self.progress).sum(axis=0))

    def _rise(self, counts: jax.Array, good: jax.Array, lots: jax.Array) -> jax.Array:
        first = jnp.minimum(counts[good] + lots, 1) - jnp.minimum(counts[good], 1)
        return jnp.outer(self.per_lot[good], lots) + jnp.outer(self.per_first[good], first)

    def ramps(self, progress: jax.Array) -> jax.Array:
        """The part of each bidder's value that comes from rising or falling returns."""
        return (_ramps(progress) * self.returns).sum(axis=1)

    def shift(self, state: Any, good: jax.Array, lots: jax.Array) -> Any:
        counts, units, progress = state
        # Unless the counts are read before they change, XLA copies them all for every lot.
        rise, lots = keep_if_large((self._rise(counts, good, lots), lots))
        units = units.at[self.fed[good]].add(rise)
        return _State(counts.at[good].add(lots), units, progress + lots * self.progress[good])

    def value(self, state: Any) -> jax.Array:
        _, units, progress = state
        return (self.outputs * units.clip(0, 1)).sum(axis=0) + self.ramps(progress)

    def change(self, state: Any, good: jax.Array, lots: jax.Array) -> jax.Array:
        counts, units, progress = state
        before = units[self.fed[good]]
        rise = (before + self._rise(counts, good, lots)).clip(0, 1) - before.clip(0, 1)
        returns = self.ramps(progress + lots * self.progress[good]) - self.ramps(progress)
        return (self.outputs[self.fed[good]] * rise).sum(axis=0) + returns

    def layers(self) -> list[Layers]:
        # The first layer passes on each good's share, and whether it is held at all.
        supply, (per_lot, per_first) = self.catalogue.supply, kernels_of(self.catalogue)
        first = np.hstack([np.diag(1 / supply), np.eye(len(supply))])
        fixed = np.vstack([supply[:, None] * per_lot.toarray(), per_first.toarray()])
        biases = [
            np.zeros(len(fixed)),
            np.r_[units_of(self.catalogue).biases, -np.arange(_SEGMENTS)],
        ]
        progress = np.pad(np.asarray(self.progress).T * supply, ((0, 0), (0, len(supply))))
        outputs = np.hstack([self.outputs.T, self.returns], dtype=float)
        return [
            Layers([first, np.c_[fixed, np.outer(own, [_SEGMENTS] * _SEGMENTS)]], biases, out, 1.0)
            for own, out in zip(progress, outputs, strict=True)
        ]


@compiled(0)
def _surface(network: UnitNetwork, weights: Any) -> UnitSurface:
    """The surface of all bidders' weights, [bidders, weights]."""

    def layer(own: jax.Array) -> Any:
        return network.apply(network.variables_of(own), method="layer")

    outputs, progress, returns = jax.vmap(layer)(weights)
    catalogue = network.catalogue
    per_lot = progress / catalogue.supply
    return UnitSurface(outputs.T, per_lot.T, returns, *wiring_of(catalogue), catalogue)
