"""The project's method: revenue less a rising penalty on regret."""

import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from regretnet.compiling import LEAN
from regretnet.errors import RegretNetError
from regretnet.methods.base import Metrics, Outcome, State, Trainer, face, outcome_of, utility
from regretnet.methods.regret.ascent import best_lies
from regretnet.methods.regret.networks import ConstrainedNetwork, Saturation
from regretnet.methods.regret.soap import scale_by_soap
from regretnet.problem.sampling import product, quantiles, spread, training_profiles, with_boundary
from regretnet.problem.setting import Setting

if TYPE_CHECKING:
    from regretnet.methods.regret.settings import RegretNet

_RAYS = 32
_BISECTIONS = 8
_INDEX_MASK = 2**12 - 1
_MAX_TYPES = 4_000  # With the rays, they must be numbered within the mask.
_MAX_PAIRS = 2**28
# The weight of saturation at the first and last steps. Like the barrier of an interior-point
# method, it keeps early mistakes reversible, and then fades.
_BARRIER = (3e-3, 1e-7)


def penalty_trainer(setting: Setting, method: "RegretNet") -> Trainer:
    """Each step measures regret in one of two ways, for a method with every field filled in.

    Without `ascent_steps`, a batch of one bidder's types meets a few opposing profiles. Every
    type's outcome is computed once, and serves as a misreport for all the others. With them, one
    bidder of each drawn profile climbs to her best lie.
    """
    assert method.steps and method.last_penalty
    steps, penalties = method.steps, (method.first_penalty, method.last_penalty)
    network = ConstrainedNetwork(
        setting, method.width, method.depth, method.network == "equivariant"
    )
    optimizer = optax.chain(
        optax.clip_by_global_norm(1.0),
        scale_by_soap(),
        optax.scale_by_learning_rate(
            optax.warmup_cosine_decay_schedule(
                0, method.learning_rate, min(100, steps // 2), steps, 1e-4 * method.learning_rate
            )
        ),
    )
    # The network treats like bidders alike, so one of them stands for all.
    bidders = range(1 if setting.symmetric else setting.bidders)

    def measure(params: Any, bidder: int, key: jax.Array) -> tuple[Metrics, jax.Array]:
        assert method.value_samples and method.budget_samples and method.opponents
        value_key, budget_key, opposing_key, lie_key = jax.random.split(key, 4)
        axes = setting.axes(bidder)
        # A product holds the most tempting lies: the same budget with another value, and back.
        types, weights = product(
            with_boundary(value_key, axes[:-1], method.value_samples),
            with_boundary(budget_key, axes[-1:], method.budget_samples),
        )
        opponents, odds = spread(opposing_key, setting.opposing_axes(bidder), method.opponents)
        _check_size(len(types), len(odds))
        opponents = opponents.reshape(len(odds), 1, setting.bidders - 1, len(axes))
        reports = jnp.broadcast_to(types, (len(odds), *types.shape))
        if axes[0].size == math.inf and axes[-1].low < math.inf and not setting.interim:
            lies = steep_reports(jax.lax.stop_gradient(params), bidder, opponents, lie_key)
            reports = jnp.concatenate([reports, lies], axis=1)
        offers, saturation = play(params, bidder, reports, opponents)
        if setting.interim:
            # Payments ignore the opponents, so one opposing profile gives them all.
            first, first_saturation = play(params, bidder, types, opponents[:1])
            saturation = saturation._replace(payments=first_saturation.payments)
            interim = jnp.tensordot(odds, offers.allocation, 1)
            offers, odds = Outcome(interim[None], first.payments), jnp.ones(1)
        outcome = Outcome(*(part[:, : len(types)] for part in offers))
        truthful = utility(types, outcome)
        amounts = (
            setting.bidders * outcome.payments,
            _best_gain(types, offers, truthful, budgeted=setting.budgeted),
            jax.nn.relu(-truthful),
            jax.nn.relu(outcome.payments - types[:, -1]),
        )
        metrics = Metrics(*(odds @ amount @ weights for amount in amounts))
        return metrics, saturation.allocation + saturation.payments

    def measure_by_ascent(params: Any, key: jax.Array) -> tuple[Metrics, jax.Array]:
        assert method.value_samples and method.ascent_steps
        profile_key, turn_key, lie_key = jax.random.split(key, 3)
        profiles, weights = training_profiles(profile_key, setting, method.value_samples)
        # The bidders take turns, from a random one, so that each lies at every kind of profile.
        first = jax.random.randint(turn_key, (), 0, setting.bidders)
        liars = (first + np.arange(len(profiles))) % setting.bidders
        liar = (liars[:, None] == np.arange(setting.bidders))[..., None]
        types = profiles[np.arange(len(profiles)), liars]

        def hers(outcome: Outcome) -> tuple[jax.Array, jax.Array]:
            paid = (outcome.payments * liar[..., 0]).sum(-1)
            own = Outcome((outcome.allocation * liar).sum(-2), paid)
            return _affordable_utility(types, own, budgeted=setting.budgeted), paid

        def judge(reports: jax.Array) -> tuple[jax.Array, jax.Array]:
            flat = reports.reshape(-1, *profiles.shape[1:])
            outcome = apply(jax.lax.stop_gradient(params), flat)[0]
            return hers(Outcome(*(p.reshape(len(reports), -1, *p.shape[1:]) for p in outcome)))

        lies = best_lies(judge, setting, profiles, liar, lie_key, method.ascent_steps)
        outcome, saturation = apply(
            params, jnp.concatenate([profiles, jax.lax.stop_gradient(lies)])
        )
        outcome = Outcome(*(part.reshape(2, -1, *part.shape[1:]) for part in outcome))
        truthful, lying = hers(outcome)[0]
        revenue, regret = outcome.payments[0].sum(1), jax.nn.relu(lying - truthful)
        # The network keeps IR and budgets by construction.
        metrics = Metrics(revenue @ weights, regret @ weights, *jnp.zeros(2))
        return metrics, saturation.allocation + saturation.payments

    def steep_reports(params: Any, bidder: int, opponents: jax.Array, key: jax.Array) -> jax.Array:
        """Reports with evenly spread payments, `[opponents, rays, entries]`, found by bisection.

        Where the allocation climbs steeply, few sampled types land, yet those reports offer
        lotteries at every price to the bidders whose budgets bind.
        """
        axes, shape = setting.axes(bidder), (len(opponents), _RAYS)
        level_key, price_key = jax.random.split(key)
        levels = jax.random.uniform(level_key, (*shape, len(axes)))
        slopes, budget_levels = levels[..., :-1] + 1e-9, levels[..., -1:]
        slopes /= slopes.max(-1, keepdims=True)

        def along(distance: jax.Array) -> jax.Array:
            return quantiles(
                axes, jnp.concatenate([distance[..., None] * slopes, budget_levels], -1)
            )

        def payments(distance: jax.Array) -> jax.Array:
            return play(params, bidder, along(distance), opponents)[0].payments

        target = jax.random.uniform(price_key, shape) * payments(jnp.ones(shape))

        def halve(step: int, distance: jax.Array) -> jax.Array:
            return distance + jnp.where(payments(distance) < target, 0.25, -0.25) * 0.5**step

        return along(jax.lax.fori_loop(0, _BISECTIONS, halve, jnp.full(shape, 0.5)))

    def play(
        params: Any, bidder: int, reports: jax.Array, opponents: jax.Array
    ) -> tuple[Outcome, Saturation]:
        profiles = face(reports, opponents, bidder)
        everyone, saturation = apply(params, profiles.reshape(-1, *profiles.shape[2:]))
        return outcome_of(bidder, everyone, profiles.shape[:2]), saturation

    def apply(params: Any, profiles: jax.Array) -> Any:
        return network.apply(params, profiles)

    def loss(params: Any, progress: jax.Array, key: jax.Array) -> tuple[jax.Array, Metrics]:
        if method.ascent_steps:
            each = [measure_by_ascent(params, key)]
        else:
            each = [measure(params, bidder, jax.random.fold_in(key, bidder)) for bidder in bidders]
        metrics, saturation = jax.tree.map(lambda *parts: sum(parts) / len(parts), *each)
        penalty, barrier = (a * (b / a) ** progress for a, b in (penalties, _BARRIER))
        cost = penalty * (metrics.regret + metrics.ir_violation) - metrics.revenue / setting.bidders
        # The divisor keeps the gradient's size steady as the penalty rises.
        return (cost / setting.scale + barrier * saturation) / jnp.sqrt(penalty), metrics

    def init(key: jax.Array) -> State:
        params = network.init(key, jnp.ones((1, setting.bidders, setting.items + 1)))
        return State(params, optimizer.init(params))

    def update(state: State, step: jax.Array, key: jax.Array) -> tuple[State, Metrics]:
        gradients, metrics = jax.grad(loss, has_aux=True)(state.params, step / steps, key)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer)
        return State(optax.apply_updates(state.params, updates), optimizer_state), metrics

    def rule(params: Any, profiles: jax.Array) -> Outcome:
        return apply(params, profiles)[0]

    # A host may turn these emitters off to compile sooner. They compare types twice as fast.
    options = () if method.ascent_steps else (*LEAN, ("xla_cpu_use_fusion_emitters", True))
    return Trainer(steps, init, update, rule, compiler_options=options)


def _affordable_utility(types: jax.Array, offer: Outcome, *, budgeted: bool) -> jax.Array:
    if not budgeted:
        return utility(types, offer)
    # An outcome past the budget counts as the share of it that the budget would buy. Masking
    # it out instead would hide from the gradient that a lower price invites more lies.
    price, budget = jnp.maximum(offer.payments, 1e-15), jnp.maximum(types[:, -1], 1e-15)
    return utility(types, offer) * (jnp.minimum(price, budget) / price)


def _best_gain(
    types: jax.Array, offers: Outcome, truthful: jax.Array, *, budgeted: bool
) -> jax.Array:
    """What each type gains from her favourite of the `offers`, `[opponents, types]`."""

    def gain(offer: Outcome) -> jax.Array:
        return _affordable_utility(types, offer, budgeted=budgeted) - truthful

    def consider(index: jax.Array, best: jax.Array) -> jax.Array:
        # Floats that are not negative sort as their bits do, so the index can ride in the low bits
        # through a plain maximum. On a CPU that is fifty times as fast as an argmax.
        gains = jax.lax.stop_gradient(gain(Outcome(*(part[:, index, None] for part in offers))))
        bits = jax.lax.bitcast_convert_type(gains, jnp.int32) & ~_INDEX_MASK
        return jnp.maximum(best, bits | index)

    # Each type starts with her own outcome, which gains nothing.
    own = jnp.broadcast_to(jnp.arange(len(types)), truthful.shape)
    envied = jax.lax.fori_loop(0, offers.payments.shape[1], consider, own, unroll=4) & _INDEX_MASK
    rows = jnp.arange(len(envied))[:, None]
    return gain(Outcome(*(part[rows, envied] for part in offers)))


def _check_size(types: int, opponents: int) -> None:
    if types > _MAX_TYPES or opponents * types**2 > _MAX_PAIRS:
        raise RegretNetError(
            f"A step would compare {types:,} types against each of {opponents:,} opposing "
            f"profiles, past the limit of {_MAX_TYPES:,} types or {_MAX_PAIRS:,} pairs: "
            "lower value_samples, budget_samples or opponents."
        )
