import itertools
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from mtica.allocation import table_prices, table_search, table_shortlist, tables
from mtica.allocation.solver import Solver
from mtica.errors import InputError

seeds = st.integers(0, 10**6)
levels = st.integers(1, 4)


def random_problem(seed, levels, bidders=3):
    """Irregular groups, options past the supply, forbidden options and uneven bidders."""
    rng = np.random.default_rng(seed)
    goods_of_group = np.array([[3, 0], [1, -1], [4, 2], [-1, 5]])[: rng.integers(3, 5)]
    groups, supply = len(goods_of_group), rng.integers(1, 3, goods_of_group.max() + 1)
    supply[3:] = 1
    steps = rng.random((bidders, groups, 3, 3)) ** 3 * rng.lognormal(size=(bidders, groups, 1, 1))
    steps[..., 0, 0] = 0
    table = steps.cumsum(axis=2).cumsum(axis=3).reshape(bidders, groups, 9)
    table[..., 1:][rng.random((bidders, groups, 8)) < 0.2] = -np.inf
    factor = np.sort(rng.choice([0, 0.3, 0.6, 0.9, 1, 1], (bidders, levels)))[:, ::-1]
    options = np.broadcast_to(np.indices((3, 3)).reshape(2, 9).T, (groups, 9, 2))
    return tables.TableProblem(table, factor, options, goods_of_group, supply)


def value(problem, bidder, bundle):
    counts = np.append(bundle, 0)[problem.goods_of_group]
    total = sum(problem.table[bidder, r, 3 * a + b] for r, (a, b) in enumerate(counts))
    level = min((~counts.any(axis=1)).sum(), problem.factor.shape[1] - 1)
    return total if total == -np.inf else problem.factor[bidder, level] * total


def every_value(problem):
    bundles = np.array(list(itertools.product(*(range(lots + 1) for lots in problem.supply))))
    bidders = range(len(problem.table))
    return bundles, np.array([[value(problem, i, bundle) for bundle in bundles] for i in bidders])


def enumerated_optimum(problem):
    bundles, values = every_value(problem)
    # Bundles are listed in mixed radix, so taking one from another subtracts their positions.
    whole, part = np.nonzero((bundles[:, None] >= bundles).all(axis=-1))
    best = np.zeros(len(bundles))
    for own in values:
        np.maximum.at(best, whole, best[whole - part] + own[part])
    return best[-1]


def assert_sound(problem, allocation, welfare, bound):
    assert (allocation.sum(axis=0) <= problem.supply).all()
    assert welfare == pytest.approx(sum(value(problem, *each) for each in enumerate(allocation)))
    optimum = enumerated_optimum(problem)
    assert welfare <= optimum * (1 + 1e-9)
    assert optimum <= bound * (1 + 1e-9)


@pytest.mark.parametrize("name", ["cbc", "highs"])
@settings(max_examples=40)
@given(seeds, levels, st.sampled_from([0, 1e-4, 0.05]), st.booleans())
def test_proves_its_gap(name, seed, levels, gap, search):
    problem = random_problem(seed, levels)
    with pytest.MonkeyPatch.context() as patch:
        if not search:  # The MILP must then find the allocation alone.
            patch.setattr(tables, "improve", lambda dual, choice: 0 * choice)
        allocation, welfare, bound = tables.solve(problem, Solver(name), gap=gap)
    assert_sound(problem, allocation, welfare, bound)
    assert bound - welfare <= (gap + 1e-9) * bound


@pytest.mark.parametrize("states", [1, 2**15])
@settings(max_examples=15)
@given(seeds, levels, st.sampled_from([0, 5]))
def test_work_limits_leave_a_feasible_allocation_and_a_true_bound(states, seed, levels, columns):
    problem = random_problem(seed, levels, bidders=12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_search, "_MAX_STATES", states)
        result = tables.solve(problem, Solver(), gap=0, max_nodes=0, max_columns=columns)
    assert_sound(problem, *result)
    assert result[1] > 0


@contextmanager
def shortlists(wanted=True):
    with pytest.MonkeyPatch.context() as patch:
        if wanted:
            patch.setattr(table_prices, "_ALL_OPTIONS", 0)
            patch.setattr(table_shortlist, "_RUNNERS_UP", 1)
        yield


@settings(max_examples=15)
@given(seeds, levels, st.sampled_from([0, 1]), st.booleans())
def test_a_shortlist_leaves_a_feasible_allocation_and_a_true_bound(seed, levels, gap, only):
    problem = random_problem(seed, levels)
    with shortlists():
        allocation, welfare, bound = tables.solve(problem, Solver(), gap=gap, shortlist=only)
    assert_sound(problem, allocation, welfare, bound)
    assert only or bound - welfare <= (gap + 1e-9) * bound


@settings(max_examples=25)
@given(seeds, levels, st.booleans())
def test_prices_reach_the_lp_over_all_bundles(seed, levels, shortlist):
    problem = random_problem(seed, levels)
    bundles, values = every_value(problem)
    rows = np.vstack([np.tile(bundles.T, 3), np.repeat(np.eye(3), len(bundles), axis=1)])
    lp = optimize.linprog(-values.clip(min=0).ravel(), rows, np.append(problem.supply, [1, 1, 1]))

    with shortlists(shortlist):
        prices, bound = tables.prices(problem)

    assert (prices >= 0).all()
    at_prices = prices @ problem.supply + (values - bundles @ prices).max(axis=1).sum()
    assert bound == pytest.approx(at_prices)
    assert bound == pytest.approx(-lp.fun, rel=2e-4, abs=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 1e10])
def test_the_currency_changes_nothing(scale):
    problem = random_problem(5, levels=3, bidders=12)
    scaled = replace(problem, table=scale * problem.table)
    usual, other = (tables.solve(each, Solver(), gap=0)[0] for each in (problem, scaled))
    np.testing.assert_array_equal(usual, other)


@pytest.mark.parametrize("entry", [0.0, -np.inf])
def test_nobody_wants_anything(entry):
    problem = random_problem(0, levels=3)
    table = np.zeros_like(problem.table)
    table[..., 1:] = entry
    assert tables.solve(replace(problem, table=table), Solver(), gap=0)[1:] == (0, 0)


def test_bad_problems_are_refused():
    problem = random_problem(0, levels=2)
    with pytest.raises(InputError, match="rise"):
        replace(problem, factor=np.tile([0.5, 1], (3, 1)))
    with pytest.raises(InputError, match="option 0"):
        replace(problem, table=problem.table + 1)
    with pytest.raises(InputError, match="missing"):
        replace(problem, table=np.where(problem.table > 0, np.nan, 0))
