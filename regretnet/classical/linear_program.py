"""The revenue-optimal auction, by linear programming over discrete types."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from regretnet.errors import RegretNetError
from regretnet.problem.distributions import NO_BUDGET, Axis, Discrete, PerItem
from regretnet.problem.reports import on_any_report
from regretnet.problem.sampling import at_levels, cartesian, support, support_size
from regretnet.problem.setting import Auction, Setting

MAX_PROFILES = 50_000


class LpOptimum(NamedTuple):
    """The optimal revenue, and an auction that earns it."""

    revenue: float
    auction: Auction


def discretise(setting: Setting, cells: int) -> Setting:
    """Replaces each continuous distribution by `cells` equally likely points.

    Values sit at the left edges of their cells and budgets in the middle. Values in the middle
    would overstate revenue by about `1 / cells`.
    """

    def points(axis: Axis, offset: float) -> Discrete:
        if isinstance(axis, Discrete):
            return axis
        return at_levels(axis, (np.arange(cells) + offset) / cells)

    axes = [setting.axes(bidder) for bidder in range(setting.bidders)]
    return Setting(
        bidders=setting.bidders,
        items=setting.items,
        values=tuple(PerItem(tuple(points(axis, 0) for axis in own[:-1])) for own in axes),
        budgets=tuple(None if own[-1] == NO_BUDGET else points(own[-1], 0.5) for own in axes),
        units=setting.units,
        demand=setting.demand,
        incentives=setting.incentives,
    )


def solve(setting: Setting) -> LpOptimum:
    """Maximises revenue when bidders can misreport values but only understate budgets.

    That bounds the revenue with all misreports from above, and equals it whenever the solution
    tempts nobody to overstate. Under BIC, bidders pay their interim payment whatever happens.
    """
    from scipy import optimize, sparse

    profiles = support_size(setting.profile_axes)
    if (setting.items > 1 and setting.demand == "unit") or not setting.independent:
        raise RegretNetError("The linear program needs independent types, and additive items.")
    if profiles > MAX_PROFILES:
        raise RegretNetError(
            f"The linear program takes up to {MAX_PROFILES:,} discrete profiles, not {profiles:,}."
        )
    profiles, bidders = int(profiles), setting.bidders
    shares = profiles * setting.items
    masses = [support(setting.axes(bidder))[1] for bidder in range(bidders)]
    blocks = [_bidder_block(setting, bidder, masses) for bidder in range(bidders)]
    supply = sparse.hstack([sparse.eye_array(shares, len(block.upper)) for block in blocks])
    incentives = sparse.block_diag([block.incentives for block in blocks])
    averages = sparse.block_diag([block.averages for block in blocks])
    upper = np.concatenate([block.upper for block in blocks])
    result = optimize.linprog(
        # Unscaled, the probabilities of profiles are close to the solver's tolerances.
        -profiles * np.concatenate([block.revenue for block in blocks]),
        A_ub=sparse.vstack([supply, incentives]),
        b_ub=np.concatenate([np.full(shares, setting.units), np.zeros(incentives.shape[0])]),
        A_eq=averages,
        b_eq=np.zeros(averages.shape[0]),
        bounds=np.column_stack([np.zeros_like(upper), upper]),
        method="highs-ds",  # Up to four times as fast here as the interior-point method.
    )
    if not result.success:
        raise RegretNetError(f"The linear program was not solved: {result.message}")
    ends = np.cumsum([len(block.upper) for block in blocks])
    solutions = np.split(result.x.clip(0, upper), ends[:-1])
    allocation = np.stack([x[:shares].reshape(-1, profiles).T for x in solutions], axis=1)
    payments = np.stack([b.payments @ x for b, x in zip(blocks, solutions, strict=True)], axis=1)
    return LpOptimum(
        float(-result.fun / profiles * setting.top_value),
        _look_up(setting, allocation, payments * setting.top_value),
    )


class _Block(NamedTuple):
    """One bidder's part of the program, in units of the top value.

    Her variables are an allocation per item and profile, then under DSIC a payment per profile,
    and under BIC an interim allocation per item and type and an interim payment per type.
    """

    revenue: np.ndarray
    upper: np.ndarray
    incentives: Any  # Rows that are at most zero.
    averages: Any  # Rows that are zero.
    payments: Any  # From the variables to her payment at each profile.


def _bidder_block(setting: Setting, bidder: int, masses: list[np.ndarray]) -> _Block:
    from scipy import sparse

    axes, items = setting.axes(bidder), setting.items
    points = cartesian([axis.points for axis in axes if isinstance(axis, Discrete)])
    *values, budgets = (points / setting.top_value).T
    types, profiles = len(budgets), math.prod(map(len, masses))
    if items == 1:
        # These lies imply all others: the next value up or down, and the next budget down.
        index = np.arange(types).reshape(int(axes[0].size), -1)
        truths = np.concatenate([index[1:], index[:-1], index[:, 1:]], axis=None)
        lies = np.concatenate([index[:-1], index[1:], index[:, :-1]], axis=None)
    else:
        truths, lies = np.nonzero((budgets[:, None] >= budgets) & ~np.eye(types, dtype=bool))
    # Each row is the outcome of a lie, or of staying away, less that of the truth.
    own = sparse.eye_array(types, format="csr")
    change = sparse.vstack([own[lies] - own[truths], -own])
    gains = [sparse.diags_array(np.append(value[truths], value)) @ change for value in values]

    def lift(matrix: Any, others: list[Any]) -> Any:
        factors = [*others[:bidder], matrix, *others[bidder + 1 :]]
        return functools.reduce(lambda a, b: sparse.kron(a, b, format="csr"), factors)

    average = lift(own, [sparse.csr_array(mass[None]) for mass in masses])
    repeat = lift(own, [sparse.csr_array(np.ones((len(mass), 1))) for mass in masses])
    most = 1 if setting.demand == "unit" else setting.units
    shares = items * profiles
    if not setting.interim:
        each = [sparse.eye_array(len(mass)) for mass in masses]
        return _Block(
            revenue=np.concatenate([np.zeros(shares), masses[bidder] @ average]),
            upper=np.concatenate([np.full(shares, most), repeat @ budgets]),
            incentives=sparse.hstack([lift(rows, each) for rows in (*gains, -change)]),
            averages=sparse.csr_array((0, shares + profiles)),
            payments=sparse.eye_array(profiles, shares + profiles, k=shares),
        )
    interim = items * types
    return _Block(
        revenue=np.concatenate([np.zeros(shares + interim), masses[bidder]]),
        upper=np.concatenate([np.full(shares + interim, most), budgets]),
        incentives=sparse.hstack([sparse.csr_array((change.shape[0], shares)), *gains, -change]),
        averages=sparse.hstack(
            [sparse.block_diag([average] * items), -sparse.eye_array(interim, interim + types)]
        ),
        payments=sparse.hstack([sparse.csr_array((profiles, shares + interim)), repeat]),
    )


def _look_up(setting: Setting, allocation: np.ndarray, payments: np.ndarray) -> Auction:
    ticks = [
        np.array(a.points, np.float32) for a in setting.profile_axes if isinstance(a, Discrete)
    ]

    def rule(profiles: jax.Array) -> tuple[jax.Array, jax.Array]:
        entries = profiles.reshape(-1, len(ticks))
        row = jnp.zeros(len(entries), int)
        for k, points in enumerate(ticks):
            row = row * len(points) + (entries[:, k, None] > points).sum(-1)
        return jnp.asarray(allocation)[row], jnp.asarray(payments)[row]

    return on_any_report(rule, setting)
