import importlib
import json
import re
import sys
from pathlib import Path

import pytest

from mtica.errors import InputError
from mtica.experiment import cli, identity, plan, records
from mtica.experiment.printout import describe
from mtica.experiment.report.cli import write_report
from mtica.experiment.report.runs import read_runs
from mtica.experiment.report.study import arrange

PLUG_IN = """
from toy_parts import Toy

def make(table):
    from lab import first
    return Toy(first.SLACK)
"""


def holds(found, stored):
    """Whether all that was stored is still there."""
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize("family", ["spectrum", "revenue"])
def test_a_released_result_opens_whole(released, family):
    stored = json.loads((released / family / "result.json").read_text())
    record = records.load(released / family)
    del stored["format_version"]
    assert holds(dict(record.header) | dict(record.result), stored)
    assert record.result.revenue == record.result["revenue"] == stored["revenue"]
    assert re.search(rf"Revenue +{stored['revenue']:.4g}"[:-1], describe(record))

    records.write(Path("again.json"), record.header, record.result)
    assert records.load("again.json") == record


def test_released_results_are_reported(released):
    page, problems = write_report(released)
    assert not problems
    assert "<b>0.584</b>" in page.read_text()
    assert "<td>0.3869</td>" in page.read_text()


def test_a_released_result_is_neither_shown_as_ours_nor_overwritten(released, command):
    before = (released / "spectrum/result.json").read_bytes()
    settings = "auction=gsvm auction.regional=3 mechanism=random_partitions queries.max=3"
    done = command(cli.main, *settings.split(), "output_dir=released/spectrum")
    assert (done.status, done.out) == (1, "")
    assert "holds a finished run of mtica 0.2.0, and this is" in done.err
    assert (released / "spectrum/result.json").read_bytes() == before


def test_a_later_format_is_not_called_damaged(workplace):
    Path("result.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="upgrade mtica"):
        records.load(".")


def test_a_sweep_runs_again_beside_its_old_results_once_mtica_changes(train, results, monkeypatch):
    train("output_dir=b", sweep=True)
    before = results("b")
    monkeypatch.setattr(plan, "own_code", lambda: "edited")
    assert "1 to do, 0 finished" in train("output_dir=b", sweep=True).out
    assert before.items() < results("b").items()
    study = arrange(read_runs(Path("b"))[0])
    assert len(study.mechanisms) == 2
    assert any(line.endswith("+edited") for line in study.problems)


@pytest.fixture
def edit(workplace):
    """Sets up a plug-in that reaches a module through another, and gives a way to edit files."""
    Path("lab").mkdir()
    Path("lab/first.py").write_text("from .second import SLACK\n")
    Path("lab/second.py").write_text("SLACK = 0.0\n")
    Path("lab/unused.py").touch()
    Path("values.csv").write_text("1,2\n")
    Path("plug_in.py").write_text(PLUG_IN)
    Path("conf/auction/own.yaml").write_text("_target_: plug_in.make\ntable: values.csv\n")

    def append(name, restart=True):
        Path(name).write_text(Path(name).read_text() + "\n# An edit.\n")
        if restart:
            del sys.modules["plug_in"]
            importlib.invalidate_caches()

    yield append
    sys.modules.pop("lab", None)


@pytest.mark.parametrize(
    ("file", "named"),
    [("plug_in.py", "plug_in"), ("lab/second.py", "lab.second"), ("values.csv", "values.csv")],
)
def test_an_edit_makes_another_run(train, results, edit, file, named):
    train("auction=own", "output_dir=a")
    train("auction=own")
    before = results()
    edit(file)

    refused = train("auction=own", "output_dir=a")
    assert (refused.status, refused.out) == (1, "")
    assert f"from before {named} changed" in refused.err
    assert "Saved" in train("auction=own").out
    assert before.items() < results().items()
    assert len(arrange(read_runs(Path("runs"))[0]).settings) == 2


def test_an_edit_that_cannot_reach_the_run_makes_no_other(train, edit):
    train("auction=own")
    edit("lab/unused.py")
    assert "Already finished" in train("auction=own").out
    # A worker goes on with the module that it has loaded, and must not claim to run the new one.
    edit("plug_in.py", restart=False)
    assert "Already finished" in train("auction=own").out


def test_a_failure_that_an_edit_has_mended_is_not_reported(train, edit):
    Path("fail-1").touch()
    train("auction=own", sweep=True)
    assert "failed" in read_runs(Path("runs"))[1][0]
    Path("fail-1").unlink()
    edit("plug_in.py")
    train("auction=own", sweep=True)
    assert read_runs(Path("runs"))[1] == []


def test_training_is_not_resumed_under_edited_code(released):
    begun = records.load(released / "revenue").header
    begun = begun.model_copy(update={"code": identity.own_code(), "files": {"auction": {"m": "1"}}})
    records.write(Path("revenue/plan.json"), begun)
    Path("revenue/checkpoint.msgpack").touch()
    plan.Plan(begun, in_sweep=False).check_resumable()
    edited = begun.model_copy(update={"files": {"auction": {"m": "2"}}})
    with pytest.raises(InputError, match="training from before m changed"):
        plan.Plan(edited, in_sweep=False).check_resumable()
