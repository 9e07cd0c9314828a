import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.extend.backend
import joblib
import wandb

from mtica import compilation

TRAIN = Path(__file__).parents[2] / "scripts/train.py"


def test_a_failed_job_spares_the_others_and_only_it_is_repeated(train, results):
    Path("fail-2").touch()
    first = train("seed=1,2,3", "output_dir=b", sweep=True)
    finished = results("b")
    assert first.status == 1
    assert "failed: a bug in the user's model" in first.err
    assert [result["config"]["seed"] for result in finished.values()] == [1, 3]
    (failure,) = Path("b").glob("*/failure.json")
    assert json.loads(failure.read_text())["error"] == "a bug in the user's model"

    Path("fail-2").unlink()
    second = train("seed=1,2,3", "output_dir=b", sweep=True)
    assert second.status == 0
    assert "1 to do, 2 finished" in second.out
    assert finished.items() < results("b").items()
    assert not failure.exists()
    assert sorted(folder.name for folder in Path("b").glob("*/")) == list(results("b"))


def test_one_bad_job_refuses_the_whole_sweep(train):
    done = train("queries.init=1,4", "output_dir=b", sweep=True)
    assert done.err == "error: queries.init (4) is above queries.max (3)\n"
    assert not Path("b").exists()


def test_parallel_workers_share_the_cores_and_a_killed_one_loses_nothing(workplace, results):
    Path("kill-3").touch()
    settings = "auction=toy mechanism=random_partitions queries.max=3 wandb.mode=disabled"
    sweep = "seed=1,2,3 output_dir=b hydra.launcher.n_jobs=2"
    done = subprocess.run(
        [sys.executable, TRAIN, "--config-dir", "conf", "-m", *f"{settings} {sweep}".split()],
        capture_output=True,
        text=True,
        env={k: v for k, v in os.environ.items() if k not in ("OMP_NUM_THREADS", "PJRT_NPROC")},
    )
    assert done.returncode == 1
    assert "a worker was killed" in done.stderr
    assert len(list(Path("b").glob("*/plan.json"))) == 3
    # The third job starts only after one of the first two has finished.
    seeds = {result["config"]["seed"] for result in results("b").values()}
    assert seeds in ({1}, {2}, {1, 2})
    assert Path(f"threads-{min(seeds)}").read_text() == str(max(joblib.cpu_count() // 2, 1))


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


def test_each_job_is_a_wandb_run_of_its_own_in_the_sweeps_group(train, monkeypatch):
    started, init = [], wandb.init

    def spy(**options):
        run = init(**options)
        started.append((run.id, run.group, run.offline))
        return run

    monkeypatch.setattr(wandb, "init", spy)
    train("seed=1,2", "output_dir=b", "wandb.mode=offline", sweep=True)
    ids, groups, offline = zip(*started, strict=True)
    assert len(set(ids)) == 2
    assert groups == ("b", "b")
    assert all(offline)
