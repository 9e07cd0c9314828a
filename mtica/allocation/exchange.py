"""`Valuations` of any shape: bidders trade in pairs, and prices follow the excess demand.

Swaps are moves of their own here. Handing over single lots, as `annealing.py` does, cannot sort
substitutes among bidders, since the first half of a swap loses a lot's whole value.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from mtica.allocation.compiled import compiled, in_batches, keep
from mtica.allocation.moves import DICE, Moves
from mtica.allocation.solver import Solver
from mtica.allocation.valuations import DEFAULT_EFFORT, Effort, Valuations
from mtica.clearing.outcome import pack_reports
from mtica.market import Counts, Floats, Ints, Market, Mask, Reports
from mtica.market.arrays import counts

# Bundles that are compared in one step, and steps in one compiled call.
_OFFERS, _BATCH = 8, 100
# Steps for a market of up to so many bidders and lots; a larger one gets more.
_TRADE_STEPS, _PRICE_STEPS, _USUAL_SIZE = 1500, 300, 150
# First and last temperatures, as multiples of the value of a lot. The first search polishes the
# start. The second melts it, which alone breaks up large packages of complements.
_COOLINGS = (0.15, 0.004), (1.2, 0.02)
# More bidders than this do not settle again in the steps that there are.
_MOST_MELTED = 24
# The largest and the smallest relative change of a price in one step.
_FAST, _SLOW = 0.05, 0.005
_FORBIDDEN = -1e30


class Draws(Protocol):
    """A pytree of several value functions for each bidder."""

    def __call__(self, bundles: jax.Array) -> jax.Array:
        """Values [bidders, k, draws] of bundles [bidders, k, goods, draws or 1]."""


@dataclass(frozen=True, eq=False)
class ExchangeValuations(Valuations):
    """A weighted mean of draws, with money counted in multiples of `value_scale`.

    Attributes:
        share: Each draw's weight, [bidders, draws].
        reports: Where searches start, as no small step leads to a package of complements.
        caution: `values`, but not the searches, deduct so many of the draws' deviations.
    """

    draws: Draws
    share: Floats
    value_scale: float
    reports: Reports
    caution: float = 0.0

    def values(self, bundles: Ints) -> Floats:
        mean, deviation = self.moments(bundles)
        return (mean - self.caution * deviation).clip(0)

    def moments(self, bundles: Ints) -> tuple[Floats, Floats]:
        """The draws' mean and deviation, each [bidders, k]."""
        values, share = self.drawn_values(bundles), self.share[:, None]
        mean = (share * values).sum(axis=-1)
        return mean, np.sqrt((share * (values - mean[..., None]) ** 2).sum(axis=-1))

    def drawn_values(self, bundles: Ints) -> Floats:
        """Values [bidders, k, draws] of bundles [bidders, k, goods]."""
        bidders, _, goods = self.reports.bundles.shape
        bundles = counts("the bundles", bundles, bidders=bidders, k=None, goods=goods)
        (lane,) = _floats(bundles[..., None])
        return self.value_scale * in_batches(partial(_values, self.draws), lane)

    def allocate(
        self,
        market: Market,
        present: Mask,
        solver: Solver,
        rng: np.random.Generator,
        effort: Effort = DEFAULT_EFFORT,
    ) -> Counts:
        """The best that the search finds, whatever the `effort` asks: there is no MILP."""
        market = market.only(present)
        start = pack_reports(market, self.reports, solver)
        lot = max(start.welfare, self.reports.values.max(initial=0)) / market.catalogue.items
        steps = max(_steps(_TRADE_STEPS / effort.searches**0.5, market), 2 * _BATCH)
        found = [
            self._anneal(market, start.allocation, lot * np.geomspace(*ends, steps), rng)
            for ends in _COOLINGS[: 1 + (market.bidders <= _MOST_MELTED)]
        ]
        tried = np.stack([*(market.trim(each, rng) for each in found), start.allocation], axis=1)
        return tried[:, (self.moments(tried)[0] - tried @ market.reserve).sum(axis=0).argmax()]

    def demand(self, prices: Floats, market: Market, near: Counts | None = None) -> Counts:
        """A guess `near` the answer, [bidders, goods], makes the search shorter."""
        rates = np.zeros(_steps(_PRICE_STEPS if near is None else _BATCH, market))
        found = self._adjust(market, prices, rates, np.random.default_rng(0), near)[1]
        profits = self.moments(found)[0] - np.einsum("ikg,ig->ik", found, prices)
        return found[np.arange(len(found)), profits.argmax(axis=1)]

    def prices(self, market: Market) -> Floats:
        return self.clear(market, np.random.default_rng(0))[0]

    def clear(self, market: Market, rng: np.random.Generator) -> tuple[Floats, Counts]:
        """Prices at which the expected demand meets the supply, and each draw's demand there."""
        reports = self.reports
        per_lot = reports.values.sum() / max(reports.bundles.sum(), 1) or self.value_scale
        rates = np.geomspace(_FAST, _SLOW, _steps(_PRICE_STEPS, market))
        return self._adjust(market, np.maximum(per_lot, market.reserve), rates, rng)

    def _anneal(
        self, market: Market, start: Counts, heats: Floats, rng: np.random.Generator
    ) -> Counts:
        # The seller trades too, as one or two parties, so that all can be paired.
        bidders, traders = len(start), len(start) + 2 - len(start) % 2
        holdings = np.zeros((traders, start.shape[1], 1), np.float32)
        holdings[: bidders + 1, :, 0] = np.vstack([start, market.catalogue.supply - start.sum(0)])
        fixed = Moves.of(market), *_floats(self.share, market.reserve / self.value_scale)
        (known,) = _floats(np.pad(self.reports.bundles, ((0, traders - bidders), (0, 0), (0, 0))))
        slots = known.any(axis=2).sum(axis=1).clip(1)
        heats = heats / np.where(np.arange(len(heats)) < 7 / 8 * len(heats), 1, 50)
        for heat in heats.reshape(-1, _BATCH, 1, 1) / self.value_scale:
            order = rng.permuted(np.tile(np.arange(traders), (_BATCH, 1)), axis=1)
            dice = rng.random((_BATCH, DICE, traders, _OFFERS), np.float32)
            (luck,) = _floats(heat * rng.gumbel(size=(_BATCH, traders // 2, _OFFERS)))
            chance = order, order.argsort(1), rng.integers(slots[order]), dice, luck
            holdings = _trade(self.draws, *fixed, known, holdings, chance)
        return np.asarray(holdings)[:bidders, :, 0].astype(np.int32)

    def _adjust(
        self,
        market: Market,
        prices: Floats,
        rates: Floats,
        rng: np.random.Generator,
        near: Counts | None = None,
    ) -> tuple[Floats, Counts]:
        """The first bidder's mean prices in the last steps, and demands [bidders, draws, goods]."""
        prices = np.broadcast_to(prices, market.caps.shape) / self.value_scale
        floor = np.maximum(market.reserve / self.value_scale, 1e-3 * prices.mean()) * rates.any()
        known = self.reports.bundles
        fixed = Moves.of(market), *_floats(self.share, known, market.catalogue.supply, floor)
        start = np.zeros(prices.shape) if near is None else near
        state = _floats(prices, start[..., None].repeat(self.share.shape[1], axis=-1))
        for rate in rates.astype(np.float32).reshape(-1, _BATCH):
            dice = rng.random((_BATCH, 2, DICE, market.bidders, _OFFERS), np.float32)
            state, mean = _tatonnement(self.draws, *fixed, state, dice, rate)
        demands = np.asarray(state[1]).astype(np.int32).transpose(2, 0, 1)
        return self.value_scale * np.asarray(mean, float), market.trim(demands, rng).swapaxes(0, 1)


def _steps(usual: float, market: Market) -> int:
    growth = max((market.bidders + market.catalogue.items) / _USUAL_SIZE, 1)
    return round(usual * growth**0.75 / _BATCH) * _BATCH


def _floats(*arrays: Any) -> tuple[np.ndarray, ...]:
    return tuple(np.asarray(each, np.float32) for each in arrays)


@compiled()
def _values(draws: Draws, bundles: jax.Array) -> jax.Array:
    return draws(bundles)


@compiled()
def _trade(
    draws: Draws, moves: Moves, share: Any, reserve: Any, known: Any, holdings: Any, chance: Any
) -> jax.Array:
    """In each step every pair takes the luckiest of a few exchanges, the first of which is none.

    In the last two, one of the pair takes what it can of a `known` bundle, and the other the rest.
    """
    bidders, half = len(share), len(holdings) // 2
    own_offer = np.repeat([_OFFERS - 1, _OFFERS - 2], half)
    turn = np.eye(_OFFERS, dtype=bool)[own_offer, :, None, None]
    wait = np.roll(turn, half, axis=0)

    def worth(bundles: jax.Array) -> jax.Array:
        values = (draws(bundles[:bidders]) * share[:, None]).sum(axis=-1)
        values = jnp.where(moves.permit(bundles[:bidders])[..., 0], values, _FORBIDDEN)
        return jnp.vstack([values, (bundles[bidders:, :, :, 0] * reserve).sum(axis=-1)])

    def step(holdings: jax.Array, drawn: Any) -> tuple[jax.Array, None]:
        order, back, slot, dice, luck = drawn
        paired = keep(holdings[order])
        given = moves.piece(paired, dice) * (np.arange(_OFFERS) > 0)[:, None, None]
        lacking = known[order, slot][..., None] - paired
        taking, yielding = (-lacking).clip(0), jnp.roll(lacking, half, axis=0).clip(0, paired)
        given = keep(jnp.where(turn, taking[:, None], jnp.where(wait, yielding[:, None], given)))
        offers = keep(paired[:, None] - given + jnp.roll(given, half, axis=0))
        values = keep(worth(keep(offers[back])))[order]
        best = jnp.tile((values[:half] + values[half:] + luck).argmax(axis=1), 2)
        return offers[np.arange(len(best)), best][back], None

    return jax.lax.scan(step, holdings, chance)[0]


@compiled()
def _tatonnement(
    draws: Draws,
    moves: Moves,
    share: Any,
    known: Any,
    supply: Any,
    floor: Any,
    state: Any,
    dice: Any,
    rates: Any,
) -> tuple[Any, jax.Array]:
    """In each step every draw improves its demand a little, and then the prices move."""
    offer = np.arange(_OFFERS)[:, None]

    def step(state: Any, drawn: Any) -> tuple[Any, jax.Array]:
        (prices, bundles), (dice, rate) = state, drawn
        offers = moves.nearby(bundles, known, dice)
        offers = keep(jnp.where(offer[..., None] == 1, bundles[:, None], offers))
        # Of two equally profitable bundles, the smaller wins.
        costs = keep((offers * (prices[:, None, :, None] + 1e-6)).sum(axis=2))
        best = keep((draws(offers) - costs).argmax(axis=1))
        bundles = keep((offers * (best[:, None] == offer)[:, :, None]).sum(axis=1))
        demand = (bundles * share[:, None]).sum(axis=(0, 2)) / supply
        prices = jnp.maximum(prices * jnp.exp(2 * rate * (demand - 1) / (demand + 1)), floor)
        return (prices, bundles), prices[0]

    state, path = jax.lax.scan(step, state, (dice, rates))
    return state, path.mean(axis=0)
