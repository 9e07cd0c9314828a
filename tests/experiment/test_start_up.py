import json
import os
import subprocess
import sys

import chex
import jax
import jax.extend.backend
import numpy as np
import pytest

from mtica import compilation, programs
from mtica.allocation import compiled
from mtica.cache import ProgramStore

COMMAND = """
import atexit, json, sys
from mtica.experiment.cli import main
atexit.register(lambda: print(json.dumps(list(sys.modules))))
main()
"""
FACTORISE = """
import sys, jax, numpy
from mtica import compilation, programs
from mtica.allocation.compiled import compiled
compilation.enable_cache()
root = compiled(0)(lambda key, matrix: print("traced") or jax.numpy.linalg.cholesky(matrix))
with programs.stored():
    print(numpy.asarray(root(sys.argv[1], 9 * numpy.eye(2)))[0, 0])
"""


def loaded_by(*arguments):
    """The modules that the train command has loaded when it ends."""
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *arguments],
        capture_output=True,
        text=True,
    )
    return done, set(json.loads(done.stdout.splitlines()[-1]))


@pytest.mark.parametrize("argument", ["--help", "solver=gurobi"])
def test_help_and_a_bad_setting_load_nothing_heavy(workplace, argument):
    done, modules = loaded_by(argument)
    assert "mrvm_10" in done.stdout or "'cbc' or 'highs'" in done.stderr
    assert not modules & {"jax", "numpy", "wandb", "matplotlib"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("mechanism=mtica_bids bidders=bluff bidders.until=2", "bidders: until=2"),
        # Each of these is checked last, after the auction, the sale's rules and the query rule.
        ("mechanism=mtica_bids mechanism.learner.steps=0", "mechanism.learner: steps=0"),
        ("mechanism=mlca mechanism.learner.steps=0", "mechanism.learner: steps=0"),
        ("mechanism=mlhca mechanism.learner.network.hidden=[0]", "learner.network: hidden"),
        ("mechanism=cca mechanism.clock_bids=3", "mechanism: clock_bids=3"),
        ("auction=budget_single mechanism.width=0", "width must be positive"),
    ],
)
def test_a_bad_setting_is_refused_without_jax(workplace, settings, message):
    done, modules = loaded_by(*settings.split())
    assert message in done.stderr
    assert not modules & {"jax", "scipy.optimize", "wandb"}


def test_a_spectrum_run_loads_only_its_own_and_keeps_what_it_compiles(workplace):
    os.environ["MTICA_CACHE_DIR"] = "cache"
    settings = "auction=gsvm mechanism=mlca mechanism.learner.steps=2 queries.max=1"
    done, modules = loaded_by(*settings.split(), "wandb.mode=disabled")
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert not modules & {"scipy.stats", "matplotlib", "regretnet", "wandb"}
    assert list(workplace.glob("cache/compiled/[0-9][0-9]/*"))


def test_xla_gets_only_options_that_it_knows(monkeypatch):
    known = compiled._options()
    monkeypatch.setattr(compiled, "_CPU_OPTIONS", {**known, "xla_no_such_option": 1})
    assert "xla_backend_optimization_level" in known
    assert compiled._options.__wrapped__() == known


@pytest.fixture
def traced(tmp_path, monkeypatch):
    """Calls a compiled function as a new process would, and says whether that traced it."""
    monkeypatch.setenv("MTICA_CACHE_DIR", str(tmp_path))
    (source := tmp_path / "source.py").write_text("first")
    os.utime(source, (0, 0))
    monkeypatch.setattr(programs, "_PACKAGE", tmp_path)

    def call(power=2, size=3.0):
        traces, numbers = [], np.arange(size)
        function = compiled.compiled(0)(lambda n, x: traces.append(x) or {"result": x ** int(n)})
        programs._source.cache_clear()
        with programs.stored():
            chex.assert_trees_all_close(function(power, numbers)["result"], numbers ** int(power))
        return bool(traces)

    yield call
    programs._source.cache_clear()


def test_a_stored_program_serves_only_the_same_call(traced, monkeypatch):
    assert [traced(), traced()] == [True, False]
    assert traced(power=3)
    assert traced(size=4.0)
    assert traced(size=3)
    with jax.enable_x64(True):
        assert traced()
    with jax.default_matmul_precision("bfloat16"):
        assert traced()
    nameless = type("Nameless", (), {"__int__": lambda self: 2})()
    assert [traced(nameless), traced(nameless), traced()] == [True, True, False]
    rounded = type("Rounded", (type(nameless),), {"__repr__": lambda self: repr(np.ones(2))})()
    assert [traced(rounded), traced(rounded)] == [True, True]
    monkeypatch.setattr(programs, "_processor", lambda: 7)
    assert traced()


def test_stored_code_is_told_apart_by_its_constants(tmp_path, monkeypatch):
    monkeypatch.setenv("MTICA_CACHE_DIR", str(tmp_path))
    pick = compiled.compiled(0)(lambda place, x: x * (np.arange(5000) == place))
    with programs.stored():
        assert [pick(place, 1.0).argmax() for place in (2000, 3000)] == [2000, 3000]


def test_a_stored_program_does_not_outlive_an_edit(traced, tmp_path):
    traced()
    (tmp_path / "source.py").write_text("second")
    assert [traced(), traced()] == [True, True], "this process may be running the old source"
    os.utime(tmp_path / "source.py", (0, 0))
    assert [traced(), traced()] == [True, False]


def test_a_stored_factorisation_runs_in_a_new_process(workplace):
    os.environ["MTICA_CACHE_DIR"] = "cache"
    # The second run traces the same program under another key, and finds its code.
    for key, traces in ("old", 1), ("new", 1), ("new", 0):
        output = subprocess.check_output([sys.executable, "-c", FACTORISE, key], text=True)
        assert output.split() == ["traced"] * traces + ["3.0"]
    assert len(list(workplace.glob("cache/compiled/*/code-*"))) == 1


@pytest.mark.parametrize("kept", [0, 3, 4, 9])
def test_a_cut_entry_is_a_miss_and_is_repaired(tmp_path, kept):
    store = ProgramStore(tmp_path)
    store.put("key", b"a program")
    (entry,) = tmp_path.glob("*/key")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert store.get("key") is None
    store.put("key", b"a program")
    assert store.get("key") == b"a program"


def test_the_store_stays_bounded_and_keeps_what_is_in_use(tmp_path):
    store = ProgramStore(tmp_path, max_bytes=64 * 350)
    store.put("in use", bytes(96))
    for number in range(600):
        store.put(str(number), bytes(96))
        # Dated in the past, as a file system's clock ticks too slowly to order these.
        os.utime(next(tmp_path.glob(f"*/{number}"), tmp_path), (number, number))
        assert store.get("in use")
    sizes = [entry.stat().st_size for entry in tmp_path.glob("*/*")]
    assert 64 * 250 < sum(sizes) <= 64 * 350


def test_compiled_code_stays_in_memory_up_to_a_bound(monkeypatch):
    traces = []
    double = jax.jit(lambda x: traces.append(x) or 2 * x)
    double(1.0)
    live = len(jax.extend.backend.get_backend().live_executables())
    monkeypatch.setattr(compilation, "_MAX_PROGRAMS_IN_MEMORY", live)
    compilation.trim_memory()
    double(1.0)
    assert len(traces) == 1

    monkeypatch.setattr(compilation, "_MAX_PROGRAMS_IN_MEMORY", 0)
    compilation.trim_memory()
    assert len(jax.extend.backend.get_backend().live_executables()) < live
