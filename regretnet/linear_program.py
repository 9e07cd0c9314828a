"""The revenue-optimal auction of one kind of item, by linear programming over discrete types."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, sparse

from regretnet.distributions import NO_BUDGET, Discrete, Uniform
from regretnet.errors import RegretNetError
from regretnet.reports import on_any_report
from regretnet.sampling import cartesian, support, support_size
from regretnet.setting import Auction, Setting

MAX_PROFILES = 50_000


class LpOptimum(NamedTuple):
    """The optimal revenue, and an auction that earns it."""

    revenue: float
    auction: Auction


def discretise(setting: Setting, cells: int) -> Setting:
    """Replaces each uniform distribution by `cells` equally likely points.

    Values sit at the left edges of their cells and budgets in the middle. Values in the middle
    would overstate revenue by about `1 / cells`.
    """

    def points(axis: Uniform | Discrete, offset: float) -> Discrete:
        if isinstance(axis, Discrete):
            return axis
        width = (axis.high - axis.low) / cells
        return Discrete(tuple(axis.low + (cell + offset) * width for cell in range(cells)))

    axes = [setting.axes(bidder) for bidder in range(setting.bidders)]
    return Setting(
        bidders=setting.bidders,
        items=setting.items,
        values=tuple(points(own[0], 0) for own in axes),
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
    profiles = support_size(setting.profile_axes)
    if setting.items != 1 or profiles > MAX_PROFILES:
        raise RegretNetError(
            f"The linear program needs one kind of item and at most {MAX_PROFILES:,} discrete "
            f"profiles, not {setting.items} and {profiles:,}."
        )
    profiles, bidders = int(profiles), setting.bidders
    masses = [support(setting.axes(bidder))[1] for bidder in range(bidders)]
    blocks = [_bidder_block(setting, bidder, masses) for bidder in range(bidders)]
    supply = sparse.hstack([sparse.eye_array(profiles, len(block.upper)) for block in blocks])
    incentives = sparse.block_diag([block.incentives for block in blocks])
    averages = sparse.block_diag([block.averages for block in blocks])
    upper = np.concatenate([block.upper for block in blocks])
    result = optimize.linprog(
        # Unscaled, the probabilities of profiles are close to the solver's tolerances.
        -profiles * np.concatenate([block.revenue for block in blocks]),
        A_ub=sparse.vstack([supply, incentives]),
        b_ub=np.concatenate([np.full(profiles, setting.units), np.zeros(incentives.shape[0])]),
        A_eq=averages,
        b_eq=np.zeros(averages.shape[0]),
        bounds=np.column_stack([np.zeros_like(upper), upper]),
        method="highs-ipm",
    )
    if not result.success:
        raise RegretNetError(f"The linear program was not solved: {result.message}")
    ends = np.cumsum([len(block.upper) for block in blocks])
    solutions = np.split(result.x.clip(0, upper), ends[:-1])
    allocation = np.stack([solution[:profiles] for solution in solutions], axis=1)
    payments = np.stack([b.payments @ x for b, x in zip(blocks, solutions, strict=True)], axis=1)
    return LpOptimum(
        float(-result.fun / profiles * setting.top_value),
        _look_up(setting, allocation, payments * setting.top_value),
    )


class _Block(NamedTuple):
    """One bidder's part of the program, in units of the top value.

    Her variables are an allocation per profile, then under DSIC a payment per profile, and under
    BIC an interim allocation and an interim payment per type.
    """

    revenue: np.ndarray
    upper: np.ndarray
    incentives: sparse.sparray  # Rows that are at most zero.
    averages: sparse.sparray  # Rows that are zero.
    payments: sparse.sparray  # From the variables to her payment at each profile.


def _bidder_block(setting: Setting, bidder: int, masses: list[np.ndarray]) -> _Block:
    value_axis, budget_axis = setting.axes(bidder)
    assert isinstance(value_axis, Discrete) and isinstance(budget_axis, Discrete)
    values, budgets = (cartesian([value_axis.points, budget_axis.points]) / setting.top_value).T
    types, profiles = len(values), math.prod(map(len, masses))

    # With one value, these lies imply all others: the next value up or down, and the next budget
    # down. Each row below is the outcome of a lie, or of staying away, less that of the truth.
    index = np.arange(types).reshape(len(value_axis.points), -1)
    truths = np.concatenate([index[1:], index[:-1], index[:, 1:]], axis=None)
    lies = np.concatenate([index[:-1], index[1:], index[:, :-1]], axis=None)
    own = sparse.eye_array(types, format="csr")
    change = sparse.vstack([own[lies] - own[truths], -own])
    gain = sparse.diags_array(np.concatenate([values[truths], values])) @ change

    def lift(matrix: sparse.sparray, others: list[sparse.sparray]) -> sparse.sparray:
        factors = [*others[:bidder], matrix, *others[bidder + 1 :]]
        return functools.reduce(lambda a, b: sparse.kron(a, b, format="csr"), factors)

    average = lift(own, [sparse.csr_array(mass[None]) for mass in masses])
    repeat = lift(own, [sparse.csr_array(np.ones((len(mass), 1))) for mass in masses])
    most = 1 if setting.demand == "unit" else setting.units
    if not setting.interim:
        each = [sparse.eye_array(len(mass)) for mass in masses]
        return _Block(
            revenue=np.concatenate([np.zeros(profiles), masses[bidder] @ average]),
            upper=np.concatenate([np.full(profiles, most), repeat @ budgets]),
            incentives=sparse.hstack([lift(gain, each), -lift(change, each)]),
            averages=sparse.csr_array((0, 2 * profiles)),
            payments=sparse.eye_array(profiles, 2 * profiles, k=profiles),
        )
    return _Block(
        revenue=np.concatenate([np.zeros(profiles + types), masses[bidder]]),
        upper=np.concatenate([np.full(profiles + types, most), budgets]),
        incentives=sparse.hstack([sparse.csr_array((gain.shape[0], profiles)), gain, -change]),
        averages=sparse.hstack([average, -own, sparse.csr_array((types, types))]),
        payments=sparse.hstack([sparse.csr_array((profiles, profiles + types)), repeat]),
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
        return jnp.asarray(allocation)[row, :, None], jnp.asarray(payments)[row]

    return on_any_report(rule, setting)
