"""A monotone network that assumes no trade in particular.

Lots of a good become an amount, the amounts in a nest become its worth, and the nests become a
value. At each level the weights choose between addition, the best part, the scarcest part, falling
returns and thresholds. So the answers choose the family of valuations, and may mix several.
docs/nested.md has the formulas.
"""

from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import keep
from mtica.market import Catalogue, Ints

# Counts at which the curve of a good may bend.
_KNOTS = np.array([1, 2, 3, 4, 5, 6, 8, 11, 15, *(2 ** np.arange(9) * 22)])
_NEVER = 1e9

_ADDITIVE = {
    "breadth": [0.6],
    "inner": [-1.2, -1.2],
    "inner_slopes": [-1, -1],
    "best": [-1],
    "synergy": [-1],
    "outer_slopes": [-1.2, -1.2, -1],
}
# Corners of the network's parameters at which a sampler's chains start. Small steps would seldom
# lead from one to another.
FAMILIES: dict[str, dict[str, Any]] = {
    "additive": _ADDITIVE,
    "under a ceiling": _ADDITIVE | {"outer_slopes": [1.5, 1.5, 0]},
    "the best nest": _ADDITIVE | {"best": [1.2]},
    "falling returns in a nest": _ADDITIVE | {"inner_slopes": [-0.3, -0.1], "synergy": [-0.6]},
    "complementary nests": _ADDITIVE | {"synergy": [0.3]},
    "all or nothing": _ADDITIVE | {"synergy": [0.7], "outer_slopes": [0.5, 1.5, 0.5]},
    "fixed proportions": _ADDITIVE | {"inner": [-1, 0.8], "outer_slopes": [0, 0.3, -0.5]},
    "weak substitutes": _ADDITIVE | {"inner": [0, -1], "outer_slopes": [0.2, 0.2, -0.6]},
}
NARROW = {"additive", "falling returns in a nest", "all or nothing"}


class Block(NamedTuple):
    """The normal prior on one vector of a bidder's parameters, which are unbounded.

    Attributes:
        size: Its length.
        mean: Of the centre that the bidders share.
        sd: Of that centre.
        spread: The median of the bidders' standard deviation around the centre.
        spread_log_sd: The standard deviation of the logarithm of that.
    """

    size: int
    mean: float
    sd: float
    spread: float
    spread_log_sd: float = 0.6


class FlatPrior(NamedTuple):
    """The blocks' fields for all parameters, [parameters, 1]; `block` is [parameters, blocks]."""

    block: Any
    mean: Any
    sd: Any
    spread: Any
    spread_log_sd: Any


class Smoothing(NamedTuple):
    """The widths of the switch between wanted and unwanted, and of a ceiling's corner."""

    interest: Any = 0.14
    ceiling: Any = 0.1


class Weights(NamedTuple):
    """One bidder's non-negative weights. Every field ends with an axis of draws.

    Attributes:
        steps: What each good's lots add from one knot to the next, [nests, members, knots].
        inner: The shares of the sum, the best and the scarcest good in an amount, [3, nests].
        inner_slopes: With `inner_knees` [2, nests], the ramps from amount to worth, [3, nests].
        cover: One over the worth at which a nest counts as covered, [nests].
        wanted: From 0 to 1, [nests].
        best: The share of the best nest, beside the sum of all.
        synergy: The share of the value that needs coverage, and its ramp's start and slope, [3].
        outer_slopes: With `outer_knees` [2], the ramps from all that to the value, [4].
        rounding: Of the corners at `outer_knees`.
        resolution: No part of the value; see `Evidence.shortfall`.
    """

    steps: jax.Array
    inner: jax.Array
    inner_slopes: jax.Array
    inner_knees: jax.Array
    cover: jax.Array
    wanted: jax.Array
    best: jax.Array
    synergy: jax.Array
    outer_slopes: jax.Array
    outer_knees: jax.Array
    rounding: jax.Array
    resolution: jax.Array


class NestedNetwork(nn.Module):
    """Maps one bidder's bundles [k, goods, draws or 1] to their values [k, draws].

    Parameters are [size, draws]: a last axis of draws lets the compiler use vector instructions.

    Attributes:
        catalogue: What is for sale.
        nest_by: The label that gathers goods into nests. Without it each good is its own nest.
    """

    catalogue: Catalogue
    nest_by: Literal["group", "kind"] = "group"

    @nn.nowrap
    def labels(self) -> tuple[Ints, Ints]:
        """Each good's nest, and its other label, which goods of different nests share."""
        group, kind = np.array([self.catalogue.group_of_good, self.catalogue.kind_of_good])
        nest, other = (group, kind) if self.nest_by == "group" else (kind, group)
        return (nest if nest.any() else np.arange(len(nest))), other

    @nn.nowrap
    def grid(self) -> Ints:
        """The goods of each nest, [nests, members], padded with -1."""
        nest = self.labels()[0]
        sizes = np.bincount(nest)
        grid = np.full((len(sizes), sizes.max()), -1)
        grid[np.arange(sizes.max()) < sizes[:, None]] = np.argsort(nest, kind="stable")
        return grid

    @nn.nowrap
    def knots(self) -> Ints:
        most = self.catalogue.supply.max()
        return np.r_[0, _KNOTS[most > _KNOTS], most]

    @nn.nowrap
    def blocks(self) -> dict[str, Block]:
        """The parameters by name; `scale` comes first."""
        (nests, members), sorts = self.grid().shape, self.labels()[1].max() + 1
        kinds, knots = self.catalogue.kinds, len(self.knots()) - 1
        several, lots = members > 1, knots > 1
        blocks = {
            "scale": Block(1, 0, 2, 0.4),
            "nest": Block(nests, 0, 1, 0, 0),
            "contrast": Block(1, -0.7, 0.5, 0, 0),
            "taste": Block(nests, 0, 0, 1, 0),
            "variety": Block(1, -1.2, 0.6, 0.25),
            "sort": Block(sorts * several, 0, 0.6, 0.2, 0.7),
            "good": Block(nests * members * several, 0, 0.15, 0.08, 0.9),
            "breadth": Block(1, 0.6, 0.6, 0.4),
            "interest": Block(nests, 0, 0.3, 1, 0),
            "block": Block(3 * lots, 0, 0.8, 0.2, 0.8),
            "block_by_kind": Block(3 * kinds * lots, 0, 0.3, 0.25, 0.5),
            "lot": Block(knots * lots, 0, 0.15, 0.05),
            "inner": Block(2 * several, -1, 0.8, 0.15),
            "inner_slopes": Block(2 * several, -0.8, 0.8, 0.15),
            "inner_knees": Block(2 * several, 0, 0.9, 0.15),
            "best": Block(1, -0.8, 1.0, 0.2),
            "synergy": Block(1, -0.5, 0.8, 0.2),
            "coverage": Block(2, 0, 0.7, 0.2),
            "outer_slopes": Block(3, -0.5, 0.9, 0.15),
            "outer_knee": Block(1, 0, 1.0, 0.3),
            "outer_gap": Block(1, 0, 0.5, 0.15),
            "resolution": Block(1, -3.2, 1.0, 0.2),
        }
        return {name: block for name, block in blocks.items() if block.size}

    @nn.nowrap
    def rows(self) -> dict[str, slice]:
        """Where each block lies in the flat parameters."""
        blocks = self.blocks()
        ends = np.cumsum([block.size for block in blocks.values()]).tolist()
        return {
            n: slice(end - b.size, end) for (n, b), end in zip(blocks.items(), ends, strict=True)
        }

    @nn.nowrap
    def prior(self) -> FlatPrior:
        table = np.array([*self.blocks().values()], np.float32)
        block = np.eye(len(table), dtype=np.float32).repeat(table[:, 0].astype(int), axis=0)
        return FlatPrior(block, *(block @ table).T[1:, :, None])

    def __call__(self, bundles: jax.Array) -> jax.Array:
        return self.value(self.weights(), bundles)

    @nn.nowrap
    def weights_of(self, flat: jax.Array, smoothing: Smoothing) -> Any:
        """The weights of flat parameters [parameters, draws]."""
        ends = [rows.stop for rows in self.rows().values()]
        params = keep(dict(zip(self.blocks(), jnp.split(flat, ends[:-1]), strict=True)))
        return self.apply({"params": params}, smoothing, method="weights")

    @nn.compact
    def weights(self, smoothing: Smoothing = Smoothing()) -> Weights:  # noqa: B008
        """The weights that the parameters stand for."""
        free = {
            name: self.variable("params", name, jnp.full, (block.size, 1), 1.0 * block.mean).value
            for name, block in self.blocks().items()
        }
        grid, supply, sigmoid = self.grid(), self.catalogue.supply, jax.nn.sigmoid
        level = free["scale"] + jnp.exp(free["contrast"]) * free["nest"]
        level = keep(level + jnp.exp(free["variety"].clip(max=1)) * free["taste"])[:, None]
        if "good" in free:
            level += _pick(free["sort"], self.labels()[1][grid])
            level += free["good"].reshape(*grid.shape, -1)
        steps = keep(jnp.exp(level))[:, :, None] * keep(self._lot_curves(free))
        steps *= ((grid >= 0) / supply.sum()).astype(np.float32)[..., None, None]

        zero = jnp.zeros_like(free["scale"])
        inner, slopes, knees = (
            free.get(name, jnp.vstack([zero, zero]))
            for name in ("inner", "inner_slopes", "inner_knees")
        )
        inner, knees = (
            _shares(inner) * _column(1, 1, grid.shape[1]),
            sigmoid(knees - _column(2.5, 0)),
        )
        slopes = _shares(slopes) / jnp.vstack([zero + 1, knees])
        # With a copy for each nest, no gradient is a sum over two axes, which is far slower.
        inner, slopes = (each[:, None].repeat(len(grid), axis=1) for each in (inner, slopes))
        steps, inner, slopes, knees = keep((steps, inner, slopes, knees))
        full = self._amounts(steps, inner, jnp.asarray(supply)[:, None]) + 1e-12

        wanted = keep(sigmoid((free["breadth"] + free["interest"]) / smoothing.interest))
        middle, count = sigmoid(1.5 * free["coverage"][0]), wanted.sum(axis=0) + 1e-3
        width = 0.02 + 2 * _min(middle, 1 - middle) * sigmoid(1 + 2 * free["coverage"][1])
        start = jax.nn.relu(middle - width / 2) * count
        knee = jnp.exp(free["scale"] + free["outer_knee"] - 2)
        return Weights(
            steps=steps,
            inner=inner,
            inner_slopes=slopes,
            inner_knees=knees[:, None] * full,
            cover=1 / (0.3 * full),
            wanted=wanted,
            best=sigmoid(4 * free["best"][0]),
            synergy=jnp.stack([sigmoid(3 * free["synergy"][0]), start, 1 / (width * count)]),
            outer_slopes=_shares(free["outer_slopes"] - _column(0, 0, 0.7)),
            outer_knees=jnp.vstack([knee, knee * (1 + jnp.exp(free["outer_gap"]))]),
            rounding=zero[0] + smoothing.ceiling,
            resolution=jnp.exp(free["resolution"][0]),
        )

    @nn.nowrap
    def value(self, weights: Weights, bundles: jax.Array) -> jax.Array:
        worth = self._amounts(weights.steps, weights.inner, bundles)
        if self.grid().shape[1] > 1:
            slopes, (low, high) = weights.inner_slopes, weights.inner_knees
            worth = slopes[0] * worth + slopes[1] * _min(worth, low) + slopes[2] * _min(worth, high)
        covered = (weights.wanted * _min(keep(worth) * weights.cover, 1.0)).sum(axis=-2)
        worth = keep(weights.wanted * keep(worth))
        total, best, covered = keep((worth.sum(axis=-2), _largest(worth), covered))

        share, start, slope = weights.synergy
        factor = 1 - share + share * _ramp((covered - start) * slope)
        level = keep((total + weights.best * (best - total)) * factor)
        slopes, knees = weights.outer_slopes, weights.outer_knees
        step = slopes[3] * knees[0] * _ramp(3 * level / knees[0] - 2)
        bent = keep(_rounded_min(level[..., None, :], knees, weights.rounding))
        return keep(slopes[0] * level + (slopes[1:3] * bent).sum(axis=-2) + step)

    @nn.nowrap
    def discounted(self, weights: Weights, counts: Ints, cut: float) -> Weights:
        """Weights in `lanes` under which lots beyond the counts [bidders, goods] add less."""
        knots, steps = _column(*self.knots()), np.asarray(weights.steps)
        beyond = ((knots[1:] - counts.T[self.grid(), None]) / np.diff(knots, axis=0)).clip(0, 1)
        factors = (1 - cut * beyond).repeat(steps.shape[-1] // len(counts), axis=-1)
        return weights._replace(steps=steps * factors)

    @nn.nowrap
    def _lot_curves(self, free: dict[str, jax.Array]) -> Any:
        """Steps [nests, members, knots, draws]: a first block of lots, then ever less for more."""
        if "block" not in free:
            return 1.0
        own = free["block_by_kind"].reshape(self.catalogue.kinds, 3, -1) + free["block"]
        size, further, reach = (own[:, part, None] for part in range(3))
        counts, size = _column(*self.knots()[1:]), jnp.exp(0.3 + 0.7 * size)
        reach = float(self.knots()[-1]) * jnp.exp(2 * reach)
        more = reach * -jnp.expm1(-jax.nn.relu(counts - size) / reach)
        curve = jnp.minimum(counts, size) + jax.nn.sigmoid(1 + 3 * further) * more
        curve *= jax.nn.sigmoid(6 * (counts - size + 0.6))
        steps = jnp.diff(keep(curve), axis=1, prepend=0.0) * jnp.exp(free["lot"])
        return _pick(keep(steps), np.array(self.catalogue.kind_of_good)[self.grid()])

    @nn.nowrap
    def _amounts(self, steps: jax.Array, shares: jax.Array, bundles: jax.Array) -> jax.Array:
        """Each nest's amount, [..., nests, draws]."""
        knots, grid = _column(*self.knots()), self.grid()
        if np.array_equal(grid.ravel(), np.arange(grid.size)):
            counts = bundles.reshape(*bundles.shape[:-2], *grid.shape, -1)
        else:
            counts = keep(bundles[..., grid, :])

        # The gradient finds the ramps again sooner than it could read them from memory.
        @jax.checkpoint
        def curves(steps: jax.Array, counts: jax.Array) -> jax.Array:
            held = _ramp((counts[..., None, :] - knots[:-1]) / np.diff(knots, axis=0))
            return (steps * held).sum(axis=-2)

        amounts = keep(curves(steps, counts))
        if grid.shape[1] == 1:
            return amounts[..., 0, :]
        padding = _NEVER * (grid < 0)[..., None].astype(np.float32)
        parts = keep((amounts.sum(-2), _largest(amounts), -_largest(-amounts - padding)))
        return keep(shares[0] * parts[0] + shares[1] * parts[1] + shares[2] * parts[2])


def lanes(array: jax.Array) -> jax.Array:
    """Makes [..., bidders, draws] one axis of draws: a long loop compiles and runs quicker."""
    return array.reshape(*array.shape[:-2], -1)


def _rounded_min(x: jax.Array, knee: jax.Array, rounding: jax.Array) -> jax.Array:
    """A hyperbola through 0 under min(x, knee). Unlike that, it has a gradient past the knee."""
    return 2 * x * knee / (x + knee + jnp.sqrt((x - knee) ** 2 + 4 * rounding**2 * x * knee))


def _shares(logits: jax.Array) -> jax.Array:
    """Shares that sum to 1, the first of them with a logit of 0."""
    return jax.nn.softmax(jnp.vstack([jnp.zeros_like(logits[:1]), 3 * logits]), axis=0)


def _column(*numbers: float) -> Any:
    return np.array(numbers, np.float32)[:, None]


def _pick(rows: jax.Array, which: Ints) -> jax.Array:
    """`rows[which]` as a product, whose gradient needs no scatter."""
    return jnp.tensordot(np.eye(len(rows), dtype=np.float32)[which], rows, 1, precision="highest")


# The gradients of `jnp.minimum` and `jnp.clip` share out ties, at three times the cost.
def _min(x: jax.Array, y: Any) -> jax.Array:
    return jnp.where(x < y, x, y)


def _ramp(x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, _min(x, 1.0), 0)


@jax.custom_jvp
def _largest(x: jax.Array) -> jax.Array:
    """Over the last axis but one. Only parts of no worth tie, and they have no slope to share."""
    return x.max(axis=-2)


@_largest.defjvp
def _slope_of_largest(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Any, Any]:
    (x,), (slopes,) = primals, tangents
    largest = keep(_largest(x))
    return largest, jnp.where(x == largest[..., None, :], slopes, 0).sum(axis=-2)
