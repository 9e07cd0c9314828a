from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mtica.allocation.solver import Solver
from mtica.cache import cache_dir
from mtica.files import write_atomically
from mtica.simulation import Mrvm, Optimum, Rules, Srvm, cached_optimum, vcg_revenue
from mtica.simulation.srvm import SrvmModel


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MTICA_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def solves(monkeypatch):
    calls, optimum = [], SrvmModel.optimum
    monkeypatch.setattr(SrvmModel, "optimum", lambda *args: calls.append(1) or optimum(*args))
    return calls


def test_parallel_runs_solve_once_and_agree(solves):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(cached_optimum, [Srvm()(1)] * 4, [Solver()] * 4)
    assert len(solves) == 1
    for other in others:
        np.testing.assert_array_equal(other.allocation, first.allocation)
        assert (other.welfare, other.bound) == (first.welfare, first.bound)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:40],
        lambda data: b"\xff\x00\xfe",
        lambda data: b"3",
        lambda data: data.replace(b"[[[", b"[[[1"),
    ],
)
def test_a_damaged_entry_is_recomputed_and_mended(solves, damage):
    expected = cached_optimum(Srvm()(1), Solver())
    (path,) = cache_dir().rglob("*.json")
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert cached_optimum(Srvm()(1), Solver()).welfare == expected.welfare
    assert len(solves) == 2


def test_vcg_is_solved_once_and_again_under_other_rules(monkeypatch):
    calls, contributions = [], SrvmModel.contributions
    monkeypatch.setattr(SrvmModel, "contributions", lambda *a: calls.append(1) or contributions(*a))
    simulator = Srvm(1, 1, 0, 0)
    assert vcg_revenue(simulator(1)) == vcg_revenue(simulator(1))
    assert len(calls) == 1
    assert vcg_revenue(Rules(reserve=5).impose(simulator(1))) > vcg_revenue(simulator(1))
    assert len(calls) == 2


def test_instances_do_not_share_an_entry():
    base = Mrvm(2, 0, 0)
    simulators = base, Mrvm(0, 2, 0), replace(base, items=196), replace(base, synergy=(1,))
    models = [*(each(1) for each in simulators), base(2), replace(base(1), weight=base(1).knee)]
    for model in models:
        assert cached_optimum(model, Solver()).welfare == model.optimum(Solver()).welfare
    assert len(list(cache_dir().rglob("*.json"))) == len(models)


def test_a_users_model_is_never_served_from_the_cache():
    class Doubled(SrvmModel):
        def _values(self, bidders, indicators):
            return 2 * super()._values(bidders, indicators)

    model = Srvm()(1)
    usual = cached_optimum(model, Solver()).welfare
    assert cached_optimum(Doubled(**vars(Srvm()(1))), Solver()).welfare == pytest.approx(2 * usual)
    known = Optimum(np.ones((1, 1), bool), 3.0, 3.0)
    assert cached_optimum(SimpleNamespace(optimum=lambda solver: known), Solver()) is known
    assert cached_optimum(SimpleNamespace(), Solver()) is None


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "new" / "file"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, None)
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]
