"""The query that teaches the most about what a bidder should win.

The *targets* are bundles that the bidder might win. Under a linear approximation, an answer
removes Cov(answer, t)² / Var(answer) from the variance of a quantity t. A short evolutionary search
maximises the sum of that over the differences between the targets.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled
from mtica.allocation.rules import Rules
from mtica.learning.bayes.assumptions import InformationSearch, NoisePrior
from mtica.learning.bayes.belief import Belief
from mtica.learning.families.base import CatalogueNetwork
from mtica.market import Counts, Floats

_TARGETS = 8


def most_informative(
    network: CatalogueNetwork,
    noise: NoisePrior,
    search: InformationSearch,
    bidders: int,
    belief: Belief,
    draws: Floats,
    targets: Counts,
    asked: Counts,
    rules: Rules,
    rng: np.random.Generator,
) -> jax.Array:
    """One bidder's query [goods], from draws of its weights and its targets [k, goods]."""
    # JAX's generator would take longer to compile than the search takes to run.
    columns = network.parts().max() + 4 + network.catalogue.kinds
    uniforms = rng.random((search.generations, search.children, columns), np.float32)
    # Rules bring a few targets more or fewer, and each new number would be compiled anew.
    places = -(-(len(targets) + 1) // _TARGETS) * _TARGETS
    share = (np.arange(places)[:, None] < len(targets)) / len(targets)
    targets = np.resize(targets, (places, targets.shape[1])).astype(rules.reach.dtype)
    aims = targets, share, np.float64(search.common_weight / bidders)
    return _search(network, noise, search, belief, draws, *aims, asked, rules, uniforms)


@compiled(0, 1, 2)
def _search(
    network: CatalogueNetwork,
    noise: NoisePrior,
    search: InformationSearch,
    belief: Belief,
    draws: jax.Array,
    targets: jax.Array,
    share: jax.Array,
    common_weight: jax.Array,
    asked: jax.Array,
    rules: Rules,
    uniforms: jax.Array,
) -> jax.Array:
    """A candidate is the parts that are on, and a pattern of counts for the goods in them."""
    part, kind, reach = network.parts(), np.array(network.catalogue.kind_of_good), rules.reach
    parts, kinds, mean = part.max() + 1, kind.max() + 1, belief.mean()

    def lots(levels: jax.Array) -> jax.Array:
        return jnp.minimum(levels[:, kind] * (reach + 1), reach).astype(reach.dtype)

    covary = _times_square((draws - draws.mean(axis=0)) / len(draws) ** 0.5)
    probes = lots(uniforms[-1, :, parts:-3] ** 1.5)
    _, slopes = network.linearise(mean, network.encode(jnp.vstack([reach, probes, targets])))
    everything, probed, aimed = jnp.split(slopes, [1, 1 + len(probes)])
    # Every report also teaches the common weights, so even a sure loser is worth asking.
    probed *= network.layout().common * (common_weight / len(probes)) ** 0.5
    aim = _times_square(jnp.vstack([(aimed - (share * aimed).sum(0)) * jnp.sqrt(share), probed]))

    def score(bundles: jax.Array) -> jax.Array:
        values, slopes = network.linearise(mean, network.encode(bundles))
        shifts = covary(slopes)
        gain = (aim(shifts) * shifts).sum(axis=1)
        gain += search.everything_weight * jnp.square(shifts * everything).sum(axis=1)
        variance = (shifts * slopes).sum(axis=1)
        precision = noise.precision(jnp.sqrt(values**2 + variance), belief.size, belief.noise)
        known = (bundles[:, None] == asked).all(axis=-1).any(axis=-1)
        return jnp.where(known | ~bundles.any(axis=-1), -1, gain / (variance + precision**-2))

    def generation(best: tuple[jax.Array, ...], step: tuple[jax.Array, ...]) -> tuple[Any, None]:
        (best_score, on, pattern), (uniforms, fresh) = best, step
        ends = np.cumsum([parts, kinds, 1, 1])
        by_part, by_kind, first, second, third = jnp.split(uniforms, ends, axis=1)
        # A child is new, or flips about one part, or changes the counts in some or all parts.
        recount = first < 0.3
        flipped = on ^ ((by_part < 1.3 / parts) & ~recount)
        changed = fresh | recount & ((second < 0.5) | (by_part < 0.25)[:, part])
        ons = jnp.where(fresh, by_part < 1.2 * first**2, flipped)
        patterns = jnp.where(changed, lots(by_kind * jnp.where(fresh, 3 * second, 1.5)), pattern)
        # Or it copies a target, or some parts of one: near the targets the misfit matters least.
        copying = third < search.copying
        target = targets[(third[:, 0] / (search.copying or 1) * len(targets)).astype(int)]
        copied = fresh | (by_part < 0.6 * first + 1 / parts)
        ons = jnp.where(copying, on | copied, ons)
        patterns = jnp.where(copying, jnp.where(copied[:, part], target, pattern), patterns)
        bundles = ons[:, part] * patterns
        if len(rules.weights) or rules.minimum is not None:
            bundles = rules.nearest(bundles, priority=by_part[:, part])
            ons = jnp.zeros_like(ons).at[:, part].max(bundles > 0)
            patterns = jnp.where(ons[:, part], bundles, patterns)
        scores = score(bundles)
        child = jax.tree.map(lambda field: field[scores.argmax()], (scores, ons, patterns))
        return jax.tree.map(partial(jnp.where, scores.max() > best_score), child, best), None

    start = jnp.array(-jnp.inf, float), jnp.zeros(parts, bool), reach
    steps = uniforms, jnp.arange(search.generations) < search.fresh_generations
    (_, on, pattern), _ = jax.lax.scan(generation, start, steps)
    return on[part] * pattern


def _times_square(rows: jax.Array) -> Callable[[jax.Array], jax.Array]:
    """The product with rowsᵀ rows, in the order that is quicker for many products."""
    if rows.shape[1] >= 2 * len(rows):
        return lambda left: left @ rows.T @ rows
    square = rows.T @ rows
    return lambda left: left @ square
