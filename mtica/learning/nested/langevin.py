"""Draws all bidders' networks from their joint posterior, by annealed Langevin dynamics.

Bidder i's parameters are θ_i = μ + s z_i, with a centre μ and spreads s that all bidders share.
The prior on z is the Frobenius penalty Σ_i ‖(θ_i - μ) / s‖² / 2. Several chains run side by side,
on the last axis of every array, and each ends as one draw.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri

from mtica.allocation.compiled import compiled, keep
from mtica.allocation.moves import DICE, Moves
from mtica.learning.base import FitInfo
from mtica.learning.nested.evidence import CHANGES, WIDTH, Evidence
from mtica.learning.nested.learner import Langevin, Tuning
from mtica.learning.nested.network import FAMILIES, NARROW, NestedNetwork, Smoothing, Weights, lanes
from mtica.learning.sharing import frobenius_penalty_around
from mtica.market import Floats, Market

_STEPS_PER_STAGE, _FRESH_RIVALS = 5, 4 * (WIDTH - 1)
_MAX_SPEED, _CURVATURE_MEMORY = 4, 0.85
# Fractions of the run: cooling ends, chains may leave their family, and poor chains are replaced.
_COOLED, _RELEASED, _SELECTIONS = 0.75, 0.25, (0.35, 0.55, 0.8)
_FIRST_NOISE, _FIRST_SLACK = 0.4, 0.4
_FIRST_SMOOTHING, _LAST_SMOOTHING = Smoothing(0.5, 0.25), Smoothing(0.14, 0.1)


class Sample(NamedTuple):
    """Weights in `lanes`, their energies [bidders, chains], and the reports' noise."""

    weights: Weights
    energy: Floats
    noise: float
    info: FitInfo


class _Position(NamedTuple):
    """z [bidders, parameters], μ [parameters] and log s [blocks], each standard normal a priori."""

    own: Any
    centre: Any
    spread: Any


class _Bundles(NamedTuple):
    """Lots [..., goods, bidders, chains], and their `Evidence.changes`, which no weight affects."""

    lots: Any
    changes: Any


class _State(NamedTuple):
    """`curvature` is the running mean of θ's squared gradient; `bundles` are the pages'."""

    position: _Position
    velocity: _Position
    curvature: Any
    bundles: _Bundles


class _Stage(NamedTuple):
    """`free` says which of the centre's entries may move, [parameters, 1]."""

    noise: Any
    slack: Any
    smoothing: Smoothing
    step: Any
    friction: Any
    free: Any


def sample(
    network: NestedNetwork,
    market: Market,
    evidence: Evidence,
    langevin: Langevin,
    tuning: Tuning,
    rng: np.random.Generator,
) -> Sample:
    """Cools the chains from a loose likelihood to the real one."""
    moves, chains, stages = Moves.of(market), tuning.chains, tuning.stages
    position, held = _start(network, evidence, chains, rng)
    still = jax.tree.map(np.zeros_like, position)
    lots = np.moveaxis(np.asarray(evidence.bundles), 1, -1)[..., None].repeat(chains, axis=-1)
    # Each rival starts as the demand itself.
    bundles = _Bundles(lots, np.zeros((*lots.shape[:2], CHANGES, *lots.shape[3:]), np.float32))
    state = _State(position, still, still.own + 10, bundles)
    reports = np.asarray(evidence.valued).sum()
    noise, totals, replaced = _FIRST_NOISE, np.zeros(chains), 0
    for number in range(stages):
        cooled = min(number / (_COOLED * stages), 1)

        def between(first: Any, last: Any, cooled: float = cooled) -> Any:
            return first * (last / first) ** cooled

        least, most = (
            between(_FIRST_NOISE, n) for n in (langevin.least_noise, langevin.most_noise)
        )
        noise = np.clip(noise, least, most)
        stage = _Stage(
            noise=noise,
            slack=between(_FIRST_SLACK, langevin.slack),
            smoothing=jax.tree.map(between, _FIRST_SMOOTHING, _LAST_SMOOTHING),
            step=tuning.step,
            friction=tuning.friction,
            free=~held | (number >= _RELEASED * stages),
        )
        kicks = _Position(*(rng.standard_normal(x.shape, np.float32) for x in still))
        kicks = jax.tree.map(lambda kick: tuning.temperature**0.5 * kick, kicks)
        dice = rng.random((2, DICE, market.bidders, _FRESH_RIVALS), np.float32)
        stage = jax.tree.map(np.float32, stage)
        state, weights, found = _advance(network, state, evidence, moves, stage, kicks, dice)
        energy, squares = np.nan_to_num(jax.device_get(found), nan=1e9, posinf=1e9)
        # The chains' own jitter would keep any noise level alive, so the estimate leans down.
        noise *= 0.7 * np.sqrt(np.median(squares.sum(axis=0)) / max(reports, 1))
        totals = (totals + energy.sum(axis=0)) / 2
        if number in [int(when * stages) for when in _SELECTIONS]:
            good = (totals <= totals.min() + tuning.selection * totals.min() ** 0.5).sum()
            order = np.resize(totals.argsort(kind="stable")[:good], chains)
            state = jax.tree.map(lambda leaf, order=order: np.asarray(leaf)[..., order], state)
            totals, replaced = totals[order], replaced + chains - int(good)
    steps, name = stages * _STEPS_PER_STAGE, type(network).__name__
    info = FitInfo(bool(noise < most), steps, {"chains": replaced}, name)
    return Sample(weights, energy, float(np.clip(noise, least, most)), info)


def _start(
    network: NestedNetwork, evidence: Evidence, chains: int, rng: np.random.Generator
) -> tuple[_Position, Any]:
    """A draw from the prior with each chain in one family, and which entries say so."""
    prior, rows = network.prior(), network.rows()
    bidders, answered = len(evidence.lot), np.asarray(evidence.valued).any(axis=(0, 2))
    own = rng.standard_normal((bidders, len(prior.mean), chains), np.float32)
    centre = 0.5 * rng.standard_normal(own.shape[1:], np.float32)
    spread = 0.3 * rng.standard_normal((len(rows), chains), np.float32)
    held = np.zeros((len(centre), 1), bool)
    for chain, family in zip(range(chains), [*FAMILIES.values()] * chains, strict=False):
        for name in rows.keys() & family.keys():
            at, held[rows[name]] = rows[name], True
            centre[at, chain] = (family[name] - prior.mean[at, 0]) / prior.sd[at, 0]

    # A gradient seldom turns a nest off, so some chains want only what the first demand holds.
    if evidence.demands:
        grid = network.grid()
        named = (np.asarray(evidence.bundles)[0, :, 0][:, grid] * (grid >= 0)).any(axis=2)
        breadth = ndtri(named.mean().clip(0.1, 0.9))
        narrow = np.resize([name in NARROW for name in FAMILIES], chains)
        at = rows["breadth"]
        centre[at, narrow] = (breadth - prior.mean[at]) / prior.sd[at]
        own[:, at, narrow] *= 0.3
        at = rows["interest"]
        side = np.where(named, 1, -1)[..., None] * (0.5 + 0.5 * abs(own[:, at])) - breadth
        own[:, at] = np.where(narrow, side, own[:, at])

    # Amounts of money start where the reports put them, as their prior is far wider than that.
    scale = np.log(np.asarray(evidence.lot) * network.catalogue.items) + 0.4
    knee = np.log(np.asarray(evidence.values).max(axis=(0, 2)) + 1e-3) - scale + 1.6
    for name, guess in (("scale", scale), ("outer_knee", knee)):
        at, seen = rows[name], guess[answered] if answered.any() else guess
        middle, width = np.median(seen), prior.spread[at]
        if name == "scale":
            width = np.maximum(1.5 * np.median(abs(seen - middle)), width / 2)
            spread[0] = np.log(width / prior.spread[at]) / prior.spread_log_sd[at]
        centre[at] = (middle / prior.sd[at]).clip(-3, 3)
        own[answered, at] = ((guess[answered, None, None] - middle) / width).clip(-4, 4)
    return _Position(own, centre, spread), held


@compiled(0)
def _advance(
    network: NestedNetwork,
    state: _State,
    evidence: Evidence,
    moves: Moves,
    stage: _Stage,
    kicks: _Position,
    dice: jax.Array,
) -> tuple[_State, Weights, Any]:
    """One stage: a kick, some steps, and a look for better rivals to each demand."""
    prior, (bidders, _, chains) = network.prior(), state.curvature.shape

    def weights_of(flat: jax.Array) -> Weights:
        return keep(network.weights_of(keep(lanes(flat.swapaxes(0, 1))), stage.smoothing))

    def judge(weights: Weights, page: Any, bundles: _Bundles) -> tuple[jax.Array, jax.Array]:
        values = network.value(weights, lanes(bundles.lots)).reshape(-1, bidders, chains)
        resolution = weights.resolution.reshape(bidders, chains)
        return values, evidence.shortfall(page, bundles.changes, values, resolution)

    def energy(weights: Weights, page: Any, bundles: _Bundles) -> tuple[jax.Array, Any]:
        found = evidence.energy(page, *judge(weights, page, bundles), stage.noise, stage.slack)
        return found[0].sum(), found

    def penalty(position: _Position) -> jax.Array:
        own = position.own
        coupling = frobenius_penalty_around(jnp.zeros_like(own[0]), own, jnp.ones(len(own)))
        return (coupling + (position.centre**2).sum() + (position.spread**2).sum()) / 2

    def step(_: int, carry: tuple[_State, Weights, Any]) -> tuple[_State, Weights, Any]:
        position, velocity, curvature, bundles = carry[0]
        spread = keep(prior.spread * jnp.exp(prior.spread_log_sd * (prior.block @ position.spread)))
        flat = keep(prior.mean + prior.sd * position.centre + spread * position.own)
        weights, pull_back = jax.vjp(weights_of, flat)

        def add(page: Any, sums: Any) -> Any:
            more = jax.grad(energy, has_aux=True)(weights, page, _at(bundles, page))
            return jax.tree.map(jnp.add, sums, keep(more))

        slopes, found = jax.lax.fori_loop(0, evidence.pages, add, nothing)
        slope = keep(jnp.nan_to_num(pull_back(slopes)[0], posinf=0, neginf=0))
        square = (slope**2 + (slope**2).mean(axis=-1, keepdims=True)) / 2
        curvature = keep(square + _CURVATURE_MEMORY * (curvature - square))

        # The chain rule from θ, by hand: a shared entry's mass is a sum of squares over bidders.
        def shared(of_bidders: jax.Array, power: int) -> _Position:
            lever = keep(prior.spread_log_sd * spread * position.own)
            of_spread = prior.block.T @ (lever**power * of_bidders).sum(axis=0)
            return _Position(
                spread**power * of_bidders, prior.sd**power * of_bidders.sum(0), of_spread
            )

        force = jax.tree.map(jnp.add, shared(slope, 1), jax.grad(penalty)(position))
        rate = jax.tree.map(lambda mass: stage.step / jnp.sqrt(1 + mass), shared(curvature, 2))
        rate = keep(rate._replace(centre=rate.centre * stage.free))
        velocity = jax.tree.map(lambda v, r, f: v - r * f, velocity, rate, force)
        velocity = keep(jax.tree.map(lambda v: v.clip(-_MAX_SPEED, _MAX_SPEED), velocity))
        position = jax.tree.map(lambda x, r, v: x + r * v, position, rate, velocity)
        return _State(position, velocity, curvature, bundles), weights, found

    def challenge(page: Any, bundles: _Bundles) -> _Bundles:
        """Each rival gives way to the most threatening of a few new ones."""
        held = _at(bundles, page)
        fresh = moves.nearby(evidence.bundles[page, :, 0, :, None], evidence.known, dice)[..., 0]
        rivals = keep(jax.tree.map(_joined, held, _Bundles(fresh, evidence.changes(page, fresh))))
        threat = judge(weights, page, rivals)[1]
        best, worst = _at(rivals, slice(1, WIDTH)), threat[1:WIDTH]
        for first in range(WIDTH, len(threat), WIDTH - 1):
            turn = slice(first, first + WIDTH - 1)
            choose = partial(jnp.where, keep(threat[turn] > worst)[:, None])
            best = jax.tree.map(choose, _at(rivals, turn), best)
            worst = jnp.maximum(worst, threat[turn])
        return jax.tree.map(lambda old, new: old.at[page, 1:].set(new), bundles, best)

    def kicked(velocity: jax.Array, kick: jax.Array) -> jax.Array:
        return jnp.sqrt(1 - stage.friction) * velocity + jnp.sqrt(stage.friction) * kick

    shapes = jax.eval_shape(weights_of, state.curvature), (state.curvature[:, 0],) * 2
    nothing = jax.tree.map(lambda each: jnp.zeros(each.shape, each.dtype), shapes)
    state = state._replace(velocity=jax.tree.map(kicked, state.velocity, kicks))
    state, weights, found = jax.lax.fori_loop(0, _STEPS_PER_STAGE, step, (state, *nothing))
    bundles = jax.lax.fori_loop(0, evidence.demands, challenge, state.bundles)
    return state._replace(bundles=bundles), weights, found


def _at(bundles: _Bundles, index: Any) -> _Bundles:
    return _Bundles(*(each[index] for each in bundles))


def _joined(own: jax.Array, common: jax.Array) -> jax.Array:
    """Each chain's own bundles, followed by those [bidders, k, ...] that all chains share."""
    common = jnp.moveaxis(keep(common), 0, -1)[..., None]
    return jnp.vstack([own, common.repeat(own.shape[-1], axis=-1)])
