"""A distribution, a sampler, a method and a search for lies, for the revenue auctions."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

import regretnet


class Triangular:
    def quantile(self, level):
        return np.sqrt(level)


def common_value(rng, count):
    quality = rng.random((count, 1, 2))
    return quality + 0.5 * rng.random((count, 3, 2))  # [count, bidders, items]


@dataclass(frozen=True)
class LearntReserve:
    """A second-price auction of each item, for two or more bidders without budgets."""

    steps: int = 300

    def trainer(self, setting):
        def rule(reserve, profiles, sharpness=None):
            values = profiles[..., :-1]
            top = jax.nn.one_hot(values.argmax(1), setting.bidders, axis=1)
            margin = values - reserve
            wins = top * (margin >= 0 if sharpness is None else jax.nn.sigmoid(sharpness * margin))
            price = jnp.maximum(values.sort(1)[:, -2:-1], reserve)
            return regretnet.Outcome(wins, (wins * price).sum(-1))

        construction = regretnet.Construction(
            name="second_price",
            init=lambda key: jnp.full(setting.items, 0.3 * setting.scale),
            rule=rule,
            revenue=lambda reserve, profiles, progress: rule(reserve, profiles, 100)[1].sum(1),
            steps=self.steps,
        )
        return regretnet.revenue_trainer(setting, construction)


def round_numbers(probe, level):
    """Tries each true type with its values rounded down to a coarser or finer step."""
    steps = 0.5 ** np.arange(1, level + 4)[:, None]
    reports = np.repeat(probe.types[:, :, None], len(steps), axis=2)
    reports[..., :-1] = reports[..., :-1] // steps * steps
    probe.try_reports(reports)
