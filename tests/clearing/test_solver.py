import itertools
import os
import sys
import tempfile
import threading
from types import SimpleNamespace

import highspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mtica.allocation import solver as adapter
from mtica.allocation.solver import Milp, Solver
from mtica.errors import SolverError

both = pytest.mark.parametrize("name", ["cbc", "highs"])
posix = pytest.mark.skipif(sys.platform == "win32", reason="stands a shell script in for CBC")
KNAPSACK = Milp(np.array([6.0, 5.0, 4.0]), sparse.csr_array([[4.0, 3.0, 2.0]]), row_upper=5.0)
OPTIMAL = "echo 'Optimal - objective value 0' > answer.txt"


def hard_knapsack(variables=60, constraints=10):
    weights = np.random.default_rng(0).integers(1, 1000, (constraints, variables))
    profit = weights.mean(axis=0) + np.random.default_rng(1).uniform(0, 50, variables)
    return Milp(profit, sparse.csr_array(weights), row_upper=weights.sum(axis=1) / 2)


def fake_cbc(monkeypatch, folder, script):
    path = folder / "cbc"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    monkeypatch.setattr(adapter, "cbc_path", lambda: str(path))


@both
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([1e-9, 1, 1e10]), st.booleans(), st.booleans())
def test_matches_enumeration(name, seed, scale, warm, plain):
    rng = np.random.default_rng(seed)
    points = np.array(list(itertools.product([-1, 0, 1, 2], repeat=5)), float)
    rows, inside = rng.integers(-3, 4, (3, 5)), rng.choice(points)
    lower, upper = rows @ inside - [0, 2, np.inf], rows @ inside + [0, 3, 1]
    objective = scale * rng.normal(size=5)
    milp = Milp(objective, sparse.csr_array(rows), lower, upper, lower=-1.0, upper=2.0)
    feasible = ((lower <= points @ rows.T) & (points @ rows.T <= upper)).all(axis=1)

    solution = Solver(name).maximise(milp, start=inside if warm else None, plain=plain)

    assert solution.proved
    assert solution.value == objective @ solution.x
    assert solution.value == pytest.approx((points[feasible] @ objective).max(), abs=1e-9 * scale)
    assert solution.bound == pytest.approx(solution.value, abs=1e-9 * scale)


@both
@pytest.mark.parametrize(("integer", "expected"), [([True, False, True], 3), (False, 3.5)])
def test_continuous_free_and_unused_variables(name, integer, expected):
    rows = sparse.csr_array([[2.0, 0, 0], [-1, 3, 0]])
    limits = np.array([7.0, 1.0]), np.array([0, -np.inf, 0]), np.array([np.inf, np.inf, 1])
    milp = Milp(np.array([1.0, 1, 0]), rows, -np.inf, *limits, np.array(integer))
    solution = Solver(name).maximise(milp)
    np.testing.assert_allclose(solution.x[:2], [expected, (expected + 1) / 3], rtol=1e-7)
    assert solution.bound == pytest.approx(solution.value)


@both
def test_a_node_limit_repeats_and_leaves_a_true_bound(name):
    milp = hard_knapsack(26, 4)
    first, second = (Solver(name).maximise(milp, max_nodes=2) for _ in range(2))
    exact = Solver("cbc").maximise(milp, plain=True)
    assert not first.proved
    np.testing.assert_array_equal(first.x, second.x)
    assert first.value <= exact.value <= first.bound < 1.1 * exact.value


@both
def test_a_gap_leaves_a_true_bound(name):
    milp = hard_knapsack(26, 4)
    rough = Solver(name).maximise(milp, gap=0.05)
    assert rough.proved
    assert 0.95 * rough.bound <= rough.value * (1 + 1e-9)
    assert rough.bound >= Solver("cbc").maximise(milp, plain=True).value


@both
def test_a_problem_that_the_preprocessing_of_cbc_gets_wrong(name):
    rows = sparse.csr_array([[1, 1], [0.45, 1.05]])
    sides = np.array([-np.inf, 0.5]), np.array([6, 1.1])
    solution = Solver(name).maximise(Milp(np.array([-900.0, -40]), rows, *sides, upper=np.inf))
    assert (solution.value, solution.proved) == (-40, True)


@both
@pytest.mark.parametrize(("most", "integer"), [(123456789, True), (1234567891.234, False)])
def test_an_answer_has_more_than_eight_digits(name, most, integer):
    milp = Milp(np.ones(1), sparse.csr_array([[1.0]]), -np.inf, most, 0, np.inf, integer)
    assert Solver(name).maximise(milp).value == pytest.approx(most, rel=1e-15)
    assert integer != milp.admits(np.array([most + 1.0]))


def test_apple_silicon_takes_the_cbc_that_is_built_for_it(monkeypatch, tmp_path):
    (tmp_path / "cbcbox.py").write_text("def cbc_bin_path(): return 'native'")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(adapter, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(adapter.platform, "machine", lambda: "arm64")
    monkeypatch.delitem(sys.modules, "cbcbox", raising=False)
    assert adapter.cbc_path() == "native"
    del sys.modules["cbcbox"]


@both
def test_an_infeasible_start_is_ignored(name):
    assert Solver(name).maximise(KNAPSACK, start=np.ones(3)).x.tolist() == [0, 1, 1]


@both
def test_an_infeasible_problem_is_an_error(name):
    with pytest.raises(SolverError, match="no feasible"):
        Solver(name).maximise(Milp(np.ones(2), sparse.csr_array([[2.0, 2.0]]), 1.0, 1.0))


@both
def test_the_clock_gives_an_error_and_never_an_answer(name):
    with pytest.raises(SolverError, match="stopped after"):
        Solver(name, time_limit=0.2).maximise(hard_knapsack(200, 30), start=np.zeros(200))


def test_a_space_in_the_temporary_folder(monkeypatch, tmp_path):
    folder = tmp_path / "two words"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert Solver().maximise(KNAPSACK, start=np.zeros(3)).value == 9
    assert not list(folder.iterdir())


@posix
def test_a_hanging_cbc_is_ended(monkeypatch, tmp_path):
    fake_cbc(monkeypatch, tmp_path, f"echo $$ > '{tmp_path}/pid'; exec sleep 600")
    with pytest.raises(SolverError, match="stopped after"):
        Solver(time_limit=1).maximise(KNAPSACK)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_a_hanging_highs_does_not_hold_the_caller(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(highspy.Highs, "run", lambda self: release.wait())
    with pytest.raises(SolverError, match="stopped after"):
        Solver("highs", time_limit=0.01).maximise(KNAPSACK)
    release.set()


@posix
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exit 3", "cbc failed"),
        ("true", "cbc failed"),
        (": > answer.txt", "cbc failed"),
        (f"{OPTIMAL}; : > answer.bin", "cbc failed"),
        (f'{OPTIMAL}; cp "$(dirname "$0")/ones" answer.bin', "breaks a constraint"),
    ],
)
def test_a_broken_cbc_is_an_error(monkeypatch, tmp_path, script, message):
    fake_cbc(monkeypatch, tmp_path, script)
    np.ones(10).tofile(tmp_path / "ones")
    with pytest.raises(SolverError, match=message):
        Solver().maximise(KNAPSACK)
