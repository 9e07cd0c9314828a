"""The answers as a sampler sees them, and how unlikely a network makes them."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import keep
from mtica.market import Counts, Floats, History

# The bundles on a page, and the most rounds of demands that count: the first and the latest.
WIDTH, DEMAND_PAGES = 10, 8
CHANGES = 4
# Degrees of freedom of the heavy tails, which keep one wild answer from throwing the fit.
_VALUE_TAILS, _DEMAND_TAILS = 4, 3
# Errors are relative to the value plus this fraction of the bidder's median report.
_SMALL_VALUE = 0.15
# A choice is judged against half the cost of the lots that it changes, plus this much of a lot.
_LEAST_STAKE = 0.12
# At prices of 0, a further lot that adds nothing is no tie: it loses this much of a lot.
_BURDEN = 0.02
_LARGEST_VALUE = 1e6
# From here on, softplus(x) is x in 32 bits.
_LINEAR = 20


class Evidence(NamedTuple):
    """Pages of equal shape, so that one compiled loop serves any number of answers.

    The first pages hold one demand each, followed by the rival bundles that it must beat. The
    others hold reports. Money is in multiples of a typical report.

    Attributes:
        bundles: [pages, bidders, WIDTH, goods].
        values: [pages, bidders, WIDTH].
        valued: Which of those are reports, [pages, bidders, WIDTH].
        prices: [pages, bidders, goods].
        chosen: Who answered the page's demand query, [pages, bidders].
        size: Each bidder's median report, [bidders].
        lot: Its median value per lot, [bidders].
        known: The reported and the demanded bundles, [bidders, slots, goods].
        demands: How many pages hold demands.
        pages: How many are in use.
    """

    bundles: Any
    values: Any
    valued: Any
    prices: Any
    chosen: Any
    size: Any
    lot: Any
    known: Any
    demands: Any
    pages: Any

    @classmethod
    def of(cls, history: History, known: Counts, value_scale: float) -> Self:
        """The reports' slots must be a multiple of `WIDTH`."""
        reports, demands = history.reports, history.demands
        bidders, slots, goods = reports.bundles.shape
        rounds = [*range(demands.mask.shape[1])]
        rounds = rounds[:1] + rounds[1:][1 - DEMAND_PAGES :]
        shape = DEMAND_PAGES + slots // WIDTH, bidders
        bundles, prices = np.zeros((*shape, WIDTH, goods)), np.zeros((*shape, goods))
        values, valued, chosen = *np.zeros((2, *shape, WIDTH)), np.zeros(shape)
        for page, asked in enumerate(rounds):
            bundles[page], chosen[page] = demands.bundles[:, asked, None], demands.mask[:, asked]
            prices[page] = demands.prices[:, asked] / value_scale
        amounts = (reports.values / value_scale).clip(max=_LARGEST_VALUE)
        for paged, field in ((bundles, reports.bundles), (values, amounts), (valued, reports.mask)):
            paged[len(rounds) :][: slots // WIDTH] = np.split(field, slots // WIDTH, axis=1)
        size, lot = _medians(amounts), _medians(amounts / reports.bundles.sum(axis=2).clip(1))
        used = len(rounds) - (-reports.mask.sum(axis=1).max() // WIDTH)
        fields = bundles, values, valued, prices, chosen, size, lot, known
        arrays = (jax.device_put(field.astype(np.float32)) for field in fields)
        return cls._make([*arrays, np.int32(len(rounds)), np.int32(used)])

    def changes(self, page: Any, bundles: jax.Array) -> jax.Array:
        """How bundles [bidders, k, goods] differ from the page's demand.

        The `CHANGES` take the place of the goods: the cost and the lots that are added on balance,
        and the cost and the lots that are added or dropped.
        """
        change = bundles - self.bundles[page, :, :1]
        prices = self.prices[page][:, None]
        sums = change * prices, change, abs(change) * prices, abs(change)
        return jnp.stack([each.sum(axis=2) for each in sums], axis=2)

    def shortfall(
        self, page: Any, changes: jax.Array, values: jax.Array, resolution: jax.Array
    ) -> jax.Array:
        """How much more profitable than the first each bundle is, relative to what is at stake.

        Args:
            page: Of the demand.
            changes: Of the bundles, [k, CHANGES, bidders, draws].
            values: [k, bidders, draws], as is the result.
            resolution: At prices of 0 a bidder leaves out what adds less than so much of a typical
                lot's value, [bidders, draws].
        """
        cost, lots, turnover, moved = (changes[:, each] for each in range(CHANGES))
        free = keep(self.lot * (self.prices[page].max(axis=1) == 0))[:, None]
        cost += free * (resolution * lots + _BURDEN * (moved + lots) / 2)
        gain = (values - values[0] - cost) / (turnover / 2 + _LEAST_STAKE * self.lot[:, None])
        return keep(jnp.where(moved > 0, gain, -1e3))

    def energy(
        self, page: Any, values: jax.Array, shortfall: jax.Array, noise: Any, slack: Any
    ) -> tuple[jax.Array, jax.Array]:
        """A page's negative log likelihood and its weighted squared errors, [bidders, draws]."""
        small = _SMALL_VALUE * self.size[:, None]
        reported, valued = (each[page].T[..., None] for each in (self.values, self.valued))
        errors = jnp.log((values + small) / (reported + small))
        squares = keep(jnp.square(errors / noise) * valued / _VALUE_TAILS)
        student = (_VALUE_TAILS + 1) / 2 * jnp.log(1 + squares)
        # Unlike a hinge, the logistic loss also counts a tie against the network.
        logistic = jnp.log(1 + keep(_softplus(shortfall / slack)) / _DEMAND_TAILS)
        energy = student + _DEMAND_TAILS * logistic * self.chosen[page][:, None]
        return energy.sum(axis=0), ((_VALUE_TAILS + 1) * squares / (1 + squares)).sum(axis=0)


def _softplus(x: jax.Array) -> jax.Array:
    """That of JAX needs `log1p`, which takes several times as long as `log`."""
    return jnp.where(x < _LINEAR, jnp.log(1 + jnp.exp(jnp.where(x < _LINEAR, x, 0))), x)


def typical_value(history: History) -> float:
    """The median of the bidders' median reports, which no single answer can move far."""
    return float(np.median(_medians(history.reports.values)))


def _medians(amounts: Floats) -> Floats:
    """Of each bidder's amounts above 0; a bidder without any gets the others' median."""
    own = np.ma.median(np.ma.masked_less_equal(amounts, 0), axis=1)
    return own.filled(np.median(own.compressed()) if own.count() else 1.0)
