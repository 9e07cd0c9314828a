"""The best allocation for values given by tables: prices, then search, then a MILP."""

import numpy as np
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.allocation.table_prices import Dual, minimise_dual, shortlisted_dual
from mtica.allocation.table_problem import TableProblem
from mtica.allocation.table_search import demanded, improve
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Ints, Limits, Mask

__all__ = ["TableProblem", "prices", "solve", "solve_within"]


def prices(problem: TableProblem) -> tuple[Floats, float]:
    """Nearly market-clearing prices per lot, [goods], and the bound on welfare that they prove."""
    dual = shortlisted_dual(problem)
    padded = np.zeros(len(problem.supply) + 1)
    padded[problem.goods_of_group] = dual.prices
    return padded[:-1], dual.bound


def solve(
    problem: TableProblem,
    solver: Solver,
    *,
    gap: float,
    max_nodes: int | None = None,
    max_columns: int | None = None,
    shortlist: bool = False,
) -> tuple[Counts, float, float]:
    """A feasible allocation [bidders, goods], its value, and a bound on every allocation's value.

    Args:
        problem: The values and the supply.
        solver: For the MILP, which is skipped if the search alone comes within the gap.
        gap: The (bound - value) / bound to reach. It is proved unless a work limit is set.
            At 1, the search's allocation stands.
        max_nodes: A work limit on the MILP's branch and bound.
        max_columns: A work limit on its size: only so many of the most promising options enter.
        shortlist: Of a large table, use only the options that the search for prices has met.
            The bound is then that of the prices alone.
    """
    dual = shortlisted_dual(problem, rough=gap >= 1) if shortlist else minimise_dual(problem)
    whole, problem = dual.problem is problem, dual.problem
    plan = np.lexsort((dual.plan_loss, dual.plans.bidder))[dual.plans.first]
    choice = improve(dual, demanded(dual, plan))
    value, bound = problem.welfare(choice), dual.bound
    gap *= 0.999  # So that rounding cannot leave the result just outside.
    if value < (1 - gap) * bound:
        loss = dual.plan_loss[:, None, None] + dual.option_loss
        usable = problem.allowed[dual.plans.bidder]
        # No allocation with a dropped option can beat the search by more than the gap.
        keep = usable & (loss < bound - value / (1 - gap))
        if max_columns is not None and keep.sum() > max_columns:
            keep &= loss < np.partition(loss[keep], max_columns)[max_columns]
        choice, inside = _solve_columns(dual, keep, choice, solver, gap, max_nodes)
        choice = max(choice, improve(dual, choice), key=problem.welfare)
        value = problem.welfare(choice)
        if whole:
            bound = min(bound, max(inside, bound - loss[usable & ~keep].min(initial=np.inf)))
    return problem.allocation(choice), value, max(value, bound)


def solve_within(
    problem: TableProblem, limits: Limits, start: Ints, solver: Solver, gap: float
) -> Counts:
    """The allocation that is best to within `gap` under limits, from a choice that keeps them."""
    dual = minimise_dual(problem)
    loss = dual.plan_loss[:, None, None] + dual.option_loss
    keep = problem.allowed[dual.plans.bidder] & (loss < dual.bound - problem.welfare(start))
    return problem.allocation(_solve_columns(dual, keep, start, solver, gap, None, limits)[0])


def _solve_columns(
    dual: Dual,
    keep: Mask,
    start: Ints,
    solver: Solver,
    gap: float,
    max_nodes: int | None,
    limits: Limits | None = None,
) -> tuple[Ints, float]:
    """The best choice among the kept options [plans, groups, options], and a bound on them all.

    A binary picks each plan and each of a plan's options. The start's options are added.
    """
    problem, plans = dual.problem, dual.plans
    bidders, groups = start.shape
    honoured = plans.may_miss >= (start == 0).sum(axis=1)[plans.bidder]
    start_plan = np.lexsort((~honoured, plans.bidder))[plans.first]
    held = np.zeros_like(keep)
    held[start_plan[:, None], np.arange(groups), start] = start > 0
    keep = keep | held
    # A plan that is left without options in too many groups cannot be honoured.
    keep &= ((~keep.any(axis=-1)).sum(axis=1) <= plans.may_miss)[:, None, None]
    plan, group, option = np.nonzero(keep)
    live, plan_index = np.unique(plan, return_inverse=True)
    cells, cell_index = np.unique(plan_index * groups + group, return_inverse=True)
    may_miss, cell_plan = plans.may_miss[live], cells // groups
    partial = np.flatnonzero((may_miss > 0) & (may_miss < groups))

    width = problem.options.shape[-1]
    lots = sparse.coo_array(problem.options[group, option])
    use = sparse.coo_array(
        (lots.data, (group[lots.row] * width + lots.col, lots.row)), (groups * width, len(plan))
    )
    cover = sparse.diags_array(groups - may_miss, dtype=float).tocsr()
    # The supply; one plan a bidder; one option a group if the plan is picked; groups covered.
    rows = sparse.block_array(
        [
            [use, None],
            [None, _members(plans.bidder[live], bidders)],
            [_members(cell_index, len(cells)), -_members(cell_plan, len(live)).T],
            [-_members(plan_index, len(live))[partial], cover[partial]],
        ],
        format="csr",
    )
    upper = np.r_[
        problem.group_supply.ravel(), np.ones(bidders), np.zeros(len(cells) + len(partial))
    ]
    if limits is not None:
        weights = np.pad(limits.weights, ((0, 0), (0, 1)))[:, problem.goods_of_group.ravel()]
        owners = _members(plans.bidder[plan], bidders)
        used = sparse.vstack([owners * row for row in weights @ use], format="csr")
        used.resize(used.shape[0], rows.shape[1])
        rows, upper = sparse.vstack([rows, used], format="csr"), np.r_[upper, limits.most.T.ravel()]
    # A plan that may miss nothing takes exactly one option in every group.
    lower = np.full(len(upper), -np.inf)
    lower[groups * width + bidders + np.flatnonzero(may_miss[cell_plan] == 0)] = 0
    milp = Milp(np.r_[plans.worth[keep], np.zeros(len(live))], rows, lower, upper)
    first = np.r_[held[keep], np.isin(live, start_plan)].astype(float)
    solution = solver.maximise(milp, gap=gap, max_nodes=max_nodes, start=first)
    if max_nodes is None and not solution.proved:
        raise SolverError(f"{solver.name} could not prove an allocation within a gap of {gap:g}")
    chosen, choice = solution.x[: len(plan)] > 0, np.zeros_like(start)
    choice[plans.bidder[plan[chosen]], group[chosen]] = option[chosen]
    return choice, solution.bound


def _members(owner: Ints, owners: int) -> sparse.csr_array:
    """The 0/1 matrix [owners, members] of who owns what."""
    members = len(owner)
    return sparse.csr_array((np.ones(members), (owner, np.arange(members))), (owners, members))
