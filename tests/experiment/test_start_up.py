import json
import os
import subprocess
import sys
from importlib.metadata import version

import jax
import jax.extend.backend
import pytest

from mtica import compilation
from mtica.compilation import ProgramStore
from mtica.experiment import environment
from mtica.experiment.environment import QUICK_COMPILING

COMMAND = """
import atexit, json, os, sys
from mtica.experiment.cli import main
atexit.register(lambda: print(json.dumps([list(sys.modules), os.environ.get("XLA_FLAGS")])))
main()
"""


def loaded_by(*arguments):
    """The modules that the train command has loaded when it ends, and XLA's flags."""
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *arguments],
        capture_output=True,
        text=True,
        env={name: value for name, value in os.environ.items() if name != "XLA_FLAGS"},
    )
    modules, flags = json.loads(done.stdout.splitlines()[-1])
    return done, set(modules), flags


@pytest.mark.parametrize("argument", ["--help", "solver=gurobi"])
def test_help_and_a_bad_setting_load_nothing_heavy(workplace, argument):
    done, modules, _ = loaded_by(argument)
    assert "mrvm_10" in done.stdout or "'cbc' or 'highs'" in done.stderr
    assert not modules & {"jax", "numpy", "wandb", "matplotlib"}


def test_a_spectrum_run_loads_only_its_own_and_keeps_what_it_compiles(workplace):
    os.environ["MTICA_CACHE_DIR"] = "cache"
    settings = "auction=gsvm mechanism=mlca mechanism.learner.steps=2 queries.max=1"
    done, modules, flags = loaded_by(*settings.split(), "wandb.mode=disabled")
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert not modules & {"scipy.stats", "matplotlib", "regretnet", "wandb"}
    assert flags is not None
    assert list(workplace.glob("cache/compiled/[0-9][0-9]/jit_*"))


def test_xla_gets_only_flags_that_it_is_known_to_have(workplace, monkeypatch):
    monkeypatch.setattr(environment, "QUICK_COMPILING", QUICK_COMPILING)

    def flags(jaxlib, own=None):
        os.environ.pop("XLA_FLAGS", None)
        os.environ |= {"XLA_FLAGS": own} if own else {}
        environment.compile_quickly(jaxlib)
        return os.environ["XLA_FLAGS"]

    assert flags("0.10.2").split() == list(QUICK_COMPILING)
    assert flags("0.99.0.dev1") == ""
    assert flags(version("jaxlib"), "--mine") == "--mine"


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
