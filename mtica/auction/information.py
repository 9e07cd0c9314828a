"""The query that teaches the most about what a bidder should win.

The *targets* are bundles that the bidder might win, one per draw from the belief. Under a linear
approximation, an answer removes Cov(answer, t)² / Var(answer) from the variance of a quantity t.
A short evolutionary search maximises the sum of that over the differences between the targets.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from mtica.auction.mechanism import Economy
from mtica.learning.belief import Belief
from mtica.learning.catalogue_network import CatalogueNetwork
from mtica.learning.group_network import GroupNetwork
from mtica.learning.hierarchical import HierarchicalEstimate
from mtica.learning.pooling import report_weights
from mtica.market import Counts

_CHILDREN, _GENERATIONS, _FRESH_GENERATIONS = 32, 12, 3
_PROBES = 32
# Beside the targets, the weight of learning the common weights, and of learning everything.
_COMMON_WEIGHT, _EVERYTHING_WEIGHT = 0.03, 0.005
# Fewer draws for large networks keep a round within this many numbers per bidder.
_MAX_DRAWS, _MIN_DRAWS, _DRAWN_NUMBERS = 384, 32, 60_000


class _Dice(NamedTuple):
    """Random numbers for every bidder: overlapping windows of one array.

    JAX's generator would take longer to compile than everything else here takes to run.
    """

    numbers: np.ndarray
    start: np.ndarray

    @classmethod
    def cast(cls, generate: Any, bidders: int, size: int) -> Self:
        stride = 1_009
        return cls(generate(size + stride * bidders, np.float32), stride * np.arange(bidders))

    def window(self, bidder: jax.Array, *shape: int) -> jax.Array:
        start = jnp.asarray(self.start)[bidder]
        return jax.lax.dynamic_slice(self.numbers, [start], [int(np.prod(shape))]).reshape(shape)


def draw(economy: Economy, estimate: HierarchicalEstimate, rng: np.random.Generator) -> jax.Array:
    """Likely weights of every bidder, [bidders, draws, weights]; a few may be below 0."""
    bidders, weights = estimate.weights.shape
    draws = int(np.clip(_DRAWN_NUMBERS // weights, _MIN_DRAWS, _MAX_DRAWS))
    normals = _Dice.cast(rng.standard_normal, bidders, draws * (weights + economy.asked.shape[1]))
    uniforms = rng.random((bidders, draws))
    return _draw(estimate.network, estimate.belief, economy.asked, uniforms, normals)


@partial(jax.jit, static_argnums=0)
def _draw(
    network: CatalogueNetwork, belief: Belief, asked: Any, uniforms: Any, normals: _Dice
) -> jax.Array:
    def one(bidder: tuple[Any, ...]) -> jax.Array:
        number, belief, asked, uniforms = bidder
        own = normals.window(number, len(uniforms), len(asked) + len(belief.mean()))
        return belief.sample(network, asked, uniforms, own).astype(jnp.float32)

    return jax.lax.map(one, (jnp.arange(len(asked)), belief, asked, uniforms))


def most_informative(
    economy: Economy,
    estimate: HierarchicalEstimate,
    draws: jax.Array,
    targets: Counts,
    rng: np.random.Generator,
) -> Counts:
    """One query per bidder, [bidders, goods], given its targets [bidders, targets, goods]."""
    market, belief = economy.market, estimate.belief
    columns = _parts(estimate.network).max() + 3 + market.catalogue.kinds
    dice = _Dice.cast(rng.random, market.bidders, _GENERATIONS * _CHILDREN * columns)
    bidders = _Bidder(
        np.arange(market.bidders),
        *(estimate.weights, belief.size, belief.noise, draws, targets),
        *(economy.asked, market.caps, market.max_lots),
    )
    limited = bool((market.max_lots < market.caps.sum(axis=1)).any())
    return np.array(_search_all(estimate.network, limited, bidders, dice))


class _Bidder(NamedTuple):
    number: Any
    mean: Any
    size: Any
    noise: Any
    draws: Any
    targets: Any
    asked: Any
    caps: Any
    max_lots: Any


def _parts(network: CatalogueNetwork) -> np.ndarray:
    """For each good, the part of the catalogue that the search switches on or off as a whole."""
    catalogue = network.catalogue
    grouped = isinstance(network, GroupNetwork)
    return np.array(catalogue.group_of_good) if grouped else np.arange(catalogue.goods)


@partial(jax.jit, static_argnums=(0, 1))
def _search_all(network: CatalogueNetwork, limited: bool, bidders: _Bidder, dice: _Dice) -> Any:
    return jax.lax.map(lambda bidder: _search(network, limited, bidder, dice), bidders)


def _search(network: CatalogueNetwork, limited: bool, bidder: _Bidder, dice: _Dice) -> jax.Array:
    """A candidate is the parts that are on, and a pattern of counts for the goods in them."""
    part, kind, caps = _parts(network), np.array(network.catalogue.kind_of_good), bidder.caps
    parts, kinds = part.max() + 1, kind.max() + 1
    rolls = dice.window(bidder.number, _GENERATIONS, _CHILDREN, parts + kinds + 2)

    def lots(levels: jax.Array) -> jax.Array:
        return jnp.minimum(levels[:, kind] * (caps + 1), caps).astype(caps.dtype)

    score = _scorer(network, bidder, probes=lots(rolls[-1, :_PROBES, parts:-2] ** 1.5))

    def generation(best: tuple[jax.Array, ...], step: tuple[jax.Array, ...]) -> tuple[Any, None]:
        (best_score, on, pattern), (roll, fresh) = best, step
        by_part, by_kind, first, second = jnp.split(roll, np.cumsum([parts, kinds, 1]), axis=1)
        # A child is new, or flips about one part, or changes the counts in some or all parts.
        recount = first < 0.3
        flipped = on ^ ((by_part < 1.3 / parts) & ~recount)
        changed = fresh | recount & ((second < 0.5) | (by_part < 0.25)[:, part])
        ons = jnp.where(fresh, by_part < 1.2 * first**2, flipped)
        patterns = jnp.where(changed, lots(by_kind * jnp.where(fresh, 3 * second, 1.5)), pattern)
        bundles = ons[:, part] * patterns
        if limited:
            bundles = _within(bundles, bidder.max_lots, by_part[:, part])
            ons = jnp.zeros_like(ons).at[:, part].max(bundles > 0)
            patterns = jnp.where(ons[:, part], bundles, patterns)
        scores = score(bundles)
        child = jax.tree.map(lambda field: field[scores.argmax()], (scores, ons, patterns))
        return jax.tree.map(partial(jnp.where, scores.max() > best_score), child, best), None

    start = jnp.array(-jnp.inf, float), jnp.zeros(parts, bool), caps
    steps = rolls, jnp.arange(_GENERATIONS) < _FRESH_GENERATIONS
    (_, on, pattern), _ = jax.lax.scan(generation, start, steps)
    return on[part] * pattern


def _scorer(network: CatalogueNetwork, bidder: _Bidder, probes: jax.Array) -> Any:
    """The function from candidates [k, goods] to what each would teach, [k]."""

    def linearise(bundles: jax.Array) -> tuple[jax.Array, jax.Array]:
        return network.linearise(bidder.mean, network.encode(bundles))

    draws = bidder.draws.astype(float)
    moves = (draws - draws.mean(axis=0)) / len(draws) ** 0.5
    covariance = moves.T @ moves if moves.shape[1] < 2 * len(moves) else None

    slopes = linearise(jnp.vstack([bidder.caps, probes, bidder.targets]))[1]
    everything, probed, aimed = jnp.split(slopes, [1, 1 + len(probes)])
    # Every report also teaches the common weights, so even a sure loser is worth asking.
    probed *= network.layout().common * (_COMMON_WEIGHT / len(probes)) ** 0.5
    aims = jnp.vstack([(aimed - aimed.mean(axis=0)) / len(aimed) ** 0.5, probed])

    def score(bundles: jax.Array) -> jax.Array:
        values, slopes = linearise(bundles)
        shifts = slopes @ moves.T @ moves if covariance is None else slopes @ covariance
        gain = jnp.square(shifts @ aims.T).sum(axis=1)
        gain += _EVERYTHING_WEIGHT * jnp.square(shifts * everything).sum(axis=1)
        variance = (shifts * slopes).sum(axis=1)
        noise = report_weights(jnp.sqrt(values**2 + variance), bidder.size, bidder.noise) ** -2
        known = (bundles[:, None] == bidder.asked).all(axis=-1).any(axis=-1)
        return jnp.where(known | ~bundles.any(axis=-1), -1, gain / (variance + noise))

    return score


def _within(bundles: jax.Array, max_lots: jax.Array, priority: jax.Array) -> jax.Array:
    """Drops lots from the bundles [k, goods] that are too large, by `priority` [k, goods]."""
    order = priority.argsort(axis=1)
    ordered = jnp.take_along_axis(bundles, order, axis=1)
    kept = (max_lots - ordered.cumsum(axis=1) + ordered).clip(0, ordered)
    return bundles.at[np.arange(len(bundles))[:, None], order].set(kept.astype(bundles.dtype))
