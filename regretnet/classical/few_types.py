"""The linear program's optimum, where types are few and no budget is private."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.classical.optima import lp_grid, lp_optimum
from regretnet.problem.outcomes import evaluate
from regretnet.problem.reports import Rule
from regretnet.problem.sampling import support
from regretnet.problem.setting import Setting


def optimal_rules(setting: Setting) -> dict[str, Rule]:
    """The optimal strategy-proof rule by name, if the program finds it."""
    setting = dataclasses.replace(setting, incentives="dsic")
    public = all(setting.axes(bidder)[-1].size == 1 for bidder in range(setting.bidders))
    if not (public and setting.discrete and lp_grid(setting)):
        return {}
    if setting.items == 1:
        return {"optimal_tariffs": _optimal_tariffs(setting)}
    return {"optimal_table": _optimal_table(setting)}


def _optimal_table(setting: Setting) -> Rule:
    """Rounds reports down, so it is truthful for the setting's own types and not between them."""
    auction = lp_optimum(setting).auction

    def rule(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
        allocation, payments = auction(profiles[..., :-1], profiles[..., -1])
        return allocation, jnp.minimum(payments, (allocation * profiles[..., :-1]).sum(-1))

    return rule


def _optimal_tariffs(setting: Setting) -> Rule:
    """Offers, at each of a bidder's values as a price, what the optimum adds at that value.

    She buys from that tariff, so neither the solver's tolerance nor a report outside the setting
    gives her a reason to lie.
    """
    bidders = range(setting.bidders)
    grids = [support(setting.axes(bidder)[:1])[0][:, 0] for bidder in bidders]
    profiles = support(setting.profile_axes)[0].reshape(-1, setting.bidders, 2)
    solved = evaluate(lp_optimum(setting).auction, profiles)[0]
    shares = solved.reshape(*map(len, grids), setting.bidders)
    # Lowering an amount to the least at any higher value makes it monotone, and keeps it feasible.
    tables = [np.flip(np.minimum.accumulate(np.flip(shares[..., i], i), i), i) for i in bidders]
    excess = max(1, np.sum(tables, axis=0).max() / setting.units)

    def rule(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
        cells = [(profiles[:, i, :1] >= grids[i][1:]).sum(-1) for i in bidders]
        amounts, payments = [], []
        for i, prices in enumerate(grids):
            sizes = np.diff(np.moveaxis(tables[i], i, -1) / excess, prepend=0) * (prices > 0)
            costs = jnp.asarray(sizes * prices)[*cells[:i], *cells[i + 1 :]]
            value, budget = profiles[:, i, :1], profiles[:, i, 1:]
            spent = (value >= prices) * (budget - costs.cumsum(-1) + costs).clip(0, costs)
            amounts.append((spent / np.where(prices > 0, prices, 1)).sum(-1))
            payments.append(jnp.minimum(spent.sum(-1), budget[:, 0]))
        return jnp.stack(amounts, 1)[..., None], jnp.stack(payments, 1)

    return rule
