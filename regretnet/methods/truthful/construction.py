"""A family of auctions that are all truthful, and the trainer that finds its best member."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from regretnet.methods.base import Metrics, Outcome, State, Trainer
from regretnet.problem.reports import Rule
from regretnet.problem.sampling import training_profiles
from regretnet.problem.setting import Setting

_COMPARED = (16, 4096)  # Batches, and profiles in each, on which the finalists are compared.


class Construction(NamedTuple):
    """Auctions that are truthful, feasible, IR and within budgets for any parameters.

    Attributes:
        init: From a key to parameters.
        rule: From parameters and `profiles[batch, bidders, items + 1]` to the outcome.
        revenue: From parameters, profiles and training's progress (0 to 1) to revenue `[batch]`,
            smoothed so that its gradient sees the sales that a higher price loses.
        steps: Adam's steps.
        batch: Fresh profiles per step.
        learning_rate: Adam's first step size, which decays to nothing.
    """

    name: str
    init: Callable[[jax.Array], Any]
    rule: Callable[[Any, jax.Array], Outcome]
    revenue: Callable[[Any, jax.Array, jax.Array], jax.Array]
    steps: int = 2000
    batch: int = 1024
    learning_rate: float = 1e-2


def revenue_trainer(
    setting: Setting, construction: Construction, fallbacks: dict[str, Rule] | None = None
) -> Trainer:
    """Raises the construction's revenue. At the end, a fallback that earns more takes its place."""
    steps, fallbacks = construction.steps, fallbacks or {}
    rate = optax.warmup_cosine_decay_schedule(
        0, construction.learning_rate, steps // 50, steps, exponent=1.5
    )
    # Rare profiles near a kink carry much of the gradient, so it must not be clipped.
    optimizer = optax.adam(rate)

    def finalists(params: Any) -> list[Rule]:
        def own(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
            return (*construction.rule(params["learnt"], profiles),)

        return [own, *fallbacks.values()]

    def init(key: jax.Array) -> State:
        learnt = construction.init(key)
        return State({"learnt": learnt, "chosen": jnp.int32(0)}, optimizer.init(learnt))

    def update(state: State, step: jax.Array, key: jax.Array) -> tuple[State, Metrics]:
        profiles, weights = training_profiles(key, setting, construction.batch)

        def loss(learnt: Any) -> jax.Array:
            return -construction.revenue(learnt, profiles, step / steps) @ weights / setting.scale

        cost, gradients = jax.value_and_grad(loss)(state.params["learnt"])
        updates, optimizer_state = optimizer.update(gradients, state.optimizer)
        params = state.params | {"learnt": optax.apply_updates(state.params["learnt"], updates)}
        return State(params, optimizer_state), Metrics(-cost * setting.scale, *jnp.zeros(3))

    def finish(state: State, key: jax.Array) -> State:
        def revenues(key: jax.Array) -> jax.Array:
            profiles, weights = training_profiles(key, setting, _COMPARED[1])
            return jnp.stack([weights @ r(profiles)[1].sum(1) for r in finalists(state.params)])

        earned = jax.lax.map(revenues, jax.random.split(key, _COMPARED[0])).sum(0)
        return state._replace(params=state.params | {"chosen": earned.argmax()})

    def rule(params: Any, profiles: jax.Array) -> Outcome:
        # Trained parameters are constants, so only the chosen rule is compiled.
        return Outcome(*finalists(params)[int(params["chosen"])](profiles))

    def name(params: Any) -> str:
        return [construction.name, *fallbacks][int(params["chosen"])]

    last = finish if fallbacks else None
    return Trainer(steps, init, update, rule, finish=last, construction=name)


def anneal(first: float, last: float, progress: jax.Array) -> jax.Array:
    return first * (last / first) ** progress
