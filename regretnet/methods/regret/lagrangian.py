"""The talk's method: an augmented Lagrangian over regret, IR and budgets, on a fixed sample."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from regretnet.errors import RegretNetError
from regretnet.methods.base import Metrics, Outcome, Trainer, face, outcome_of, utility
from regretnet.methods.regret.networks import PaperNetwork
from regretnet.problem.distributions import Axis, Discrete, Uniform
from regretnet.problem.sampling import Axes, quantiles, spread, training_profiles
from regretnet.problem.setting import Setting

if TYPE_CHECKING:
    from regretnet.methods.regret.settings import PaperRegretNet

_MAX_PROFILES_PER_STEP = 2**20


class Multipliers(NamedTuple):
    """Lagrange multipliers `[constraints, bidders]`, and the violations since their last update."""

    weights: jax.Array
    violation_sum: jax.Array


class State(NamedTuple):
    params: Any
    optimizer: Any
    multipliers: Multipliers
    sample_seed: jax.Array


def augmented_penalty(multipliers: Multipliers, violations: jax.Array, rho: float) -> jax.Array:
    """The sum over constraints of lambda * violation + rho / 2 * violation^2."""
    return (multipliers.weights * violations + rho / 2 * violations**2).sum()


def update_multipliers(
    multipliers: Multipliers, violations: jax.Array, step: jax.Array, *, rho: float, every: int
) -> Multipliers:
    """After each run of `every` steps, raises each multiplier by rho times its mean violation."""
    total = multipliers.violation_sum + violations
    due = (step + 1) % every == 0
    return Multipliers(multipliers.weights + due * rho * total / every, total * ~due)


def lagrangian_trainer(setting: Setting, method: "PaperRegretNet") -> Trainer:
    """Each step takes a batch of the fixed profiles, each with its own fixed misreports.

    Under BIC the batch shares one set of misreports, as each costs an average over opponents.
    """
    size = (method.batch + method.misreports) * method.opponents
    if (size if setting.interim else method.batch * method.misreports) > _MAX_PROFILES_PER_STEP:
        raise RegretNetError(
            f"A step would evaluate over {_MAX_PROFILES_PER_STEP:,} profiles per bidder: "
            "lower batch, misreports or opponents."
        )
    network = PaperNetwork(setting, method.width, method.depth)
    optimizer = optax.adam(method.learning_rate)
    entries = setting.items + 1
    # Lies are uniform over the types, whatever their probabilities.
    lie_axes = [[_even(axis) for axis in setting.axes(bidder)] for bidder in range(setting.bidders)]

    def rule(params: Any, profiles: jax.Array) -> Any:
        return network.apply(params, profiles)

    def play(params: Any, bidder: int, reports: jax.Array, opponents: jax.Array) -> Outcome:
        profiles = face(reports, opponents, bidder)
        everyone = rule(params, profiles.reshape(-1, setting.bidders, entries))
        return outcome_of(bidder, everyone, profiles.shape[:-2])

    def ex_post(
        params: Any, bidder: int, profiles: jax.Array, keys: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The utilities of the truth and of the best sampled lie, `[batch]`."""
        types, opponents = profiles[:, bidder], jnp.delete(profiles, bidder, axis=1)
        lies = jax.vmap(lambda key: _draw(key, lie_axes[bidder], method.misreports))(keys)
        # Only the best lie carries a gradient, so the others are evaluated without one.
        tried = play(jax.lax.stop_gradient(params), bidder, lies, opponents[:, None])
        best = lies[jnp.arange(len(lies)), _if_affordable(types[:, None], tried).argmax(1)]
        return (
            utility(types, play(params, bidder, types, opponents)),
            _if_affordable(types, play(params, bidder, best, opponents)),
        )

    def interim(
        params: Any, bidder: int, profiles: jax.Array, keys: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The same, on average over opponents."""
        lie_key, opposing_key = jax.random.split(keys[0])
        types, lies = profiles[:, bidder], _draw(lie_key, lie_axes[bidder], method.misreports)
        opponents, odds = spread(opposing_key, setting.opposing_axes(bidder), method.opponents)

        def average(reports: jax.Array) -> Outcome:
            each = play(params, bidder, reports, opponents.reshape(len(odds), 1, -1, entries))
            return Outcome(*(jnp.tensordot(odds, part, 1) for part in each))

        return utility(types, average(types)), _if_affordable(types[:, None], average(lies)).max(1)

    def draw_profile(key: jax.Array) -> jax.Array:
        if setting.independent:
            return _draw(key, setting.profile_axes, 1)
        return training_profiles(key, setting, 1).points

    def loss(params: Any, multipliers: Multipliers, keys: jax.Array) -> tuple[jax.Array, Any]:
        profiles = jax.vmap(draw_profile)(keys[:, -1])
        profiles = profiles.reshape(-1, setting.bidders, entries)
        payments = rule(params, profiles).payments
        columns = []
        for bidder in range(setting.bidders):
            judge = interim if setting.interim else ex_post
            truthful, lying = judge(params, bidder, profiles, keys[:, bidder])
            excess = [lying - truthful, -truthful, payments[:, bidder] - profiles[:, bidder, -1]]
            columns.append(jax.nn.relu(jnp.stack(excess)).mean(1))
        revenue, violations = payments.sum(1).mean(), jnp.stack(columns, axis=1)
        scaled = violations / setting.scale
        cost = augmented_penalty(multipliers, scaled, method.rho) - revenue / setting.scale
        return cost, (scaled, Metrics(revenue, *violations.mean(1)))

    def init(key: jax.Array) -> State:
        network_key, sample_key = jax.random.split(key)
        params = network.init(network_key, jnp.ones((1, setting.bidders, entries)))
        zeros = jnp.zeros((3, setting.bidders))
        multipliers = Multipliers(zeros + method.first_multiplier, zeros)
        return State(params, optimizer.init(params), multipliers, jax.random.bits(sample_key))

    def update(state: State, step: jax.Array, key: jax.Array) -> tuple[State, Metrics]:
        # The sample is never stored: a profile and its misreports are redrawn from its number.
        sample_key = jax.random.key(state.sample_seed)
        keys = jax.vmap(
            lambda number: jax.random.split(
                jax.random.fold_in(sample_key, number), setting.bidders + 1
            )
        )(jax.random.randint(key, (method.batch,), 0, method.profiles))
        gradients, (violations, metrics) = jax.grad(loss, has_aux=True)(
            state.params, state.multipliers, keys
        )
        updates, optimizer_state = optimizer.update(gradients, state.optimizer)
        return state._replace(
            params=optax.apply_updates(state.params, updates),
            optimizer=optimizer_state,
            multipliers=update_multipliers(
                state.multipliers, violations, step, rho=method.rho, every=method.inner_steps
            ),
        ), metrics

    return Trainer(method.steps, init, update, rule)


def _even(axis: Axis) -> Axis:
    return Discrete(axis.points) if isinstance(axis, Discrete) else Uniform(axis.low, axis.high)


def _draw(key: jax.Array, axes: Axes, count: int) -> jax.Array:
    return quantiles(axes, jax.random.uniform(key, (count, len(axes))))


def _if_affordable(types: jax.Array, outcome: Outcome) -> jax.Array:
    return jnp.where(outcome.payments <= types[..., -1], utility(types, outcome), -jnp.inf)
