import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
import wandb
from hydra._internal.core_plugins import basic_launcher

from mtica.experiment import environment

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


def test_a_job_that_starts_elsewhere_uses_the_commands_folders(
    train, workplace, monkeypatch, results
):
    run_job, seen = basic_launcher.run_job, []

    def on_another_node(**job):
        del os.environ["MTICA_CACHE_DIR"]
        os.environ.pop("XLA_PYTHON_CLIENT_PREALLOCATE", None)
        with contextlib.chdir("conf"):
            done = run_job(**job)
        seen.append((os.environ["MTICA_CACHE_DIR"], os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"]))
        return done

    monkeypatch.setattr(basic_launcher, "run_job", on_another_node)
    os.environ["MTICA_CACHE_DIR"] = "shared"
    assert train("seed=1,2", "output_dir=b", sweep=True).status == 0
    assert len(results("b")) == 2
    assert not Path("conf/b").exists()
    assert seen == [(str(workplace / "shared"), "false")] * 2


@pytest.mark.parametrize("name", ["UncompletedJobError", "WorkerCrashedError"])
def test_a_job_that_a_cluster_kills_gets_one_line(train, monkeypatch, name):
    def killed(**job):
        raise type(name, (RuntimeError,), {})("Job 7 has not produced any output\nstderr:\n...")

    monkeypatch.setattr(basic_launcher, "run_job", killed)
    done = train("seed=1,2", sweep=True)
    assert done.status == 1
    assert done.err.startswith("error: a worker was killed")
    assert len(done.err.splitlines()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
@pytest.mark.parametrize(("granted", "threads"), [("2", "2"), ("64", "3")])
def test_a_job_takes_the_cores_that_it_was_granted(workplace, monkeypatch, granted, threads):
    for name in ("OMP_NUM_THREADS", "PJRT_NPROC"):
        os.environ.pop(name, None)
    os.environ["SLURM_CPUS_PER_TASK"] = granted
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 6})
    environment.take_share_of_cores()
    assert os.environ["OMP_NUM_THREADS"] == os.environ["PJRT_NPROC"] == threads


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
