import re
import runpy
import shutil
from pathlib import Path

import pytest

from mtica.experiment import cli

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/extending.md").read_text()


def test_the_pages_show_examples_as_they_are_and_leave_none_out():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    shown = dict(re.findall(r"`(examples/\S+)`\n\n```\w+\n(.*?)```", pages, re.DOTALL))
    files = [*ROOT.glob("examples/*.py"), *ROOT.glob("examples/conf/*/*.yaml")]
    assert shown == {name: (ROOT / name).read_text() for name in shown}
    assert [path.name for path in files if path.stem not in pages] == []


@pytest.mark.parametrize("arguments", re.findall(r"^mtica-train (.*)", PAGE, re.MULTILINE))
def test_the_commands_on_the_page_run(command, results, workplace, arguments):
    shutil.copytree(ROOT / "examples", workplace, dirs_exist_ok=True)
    done = command(cli.main, *arguments.split(), "wandb.mode=disabled")
    assert done.status == 0, done.err
    (result,) = results("runs").values()
    assert result["welfare"] > 0
    assert result["efficiency"] is None
    assert (result["mape"] is None) == ("learner" not in result["config"]["mechanism"])


def test_one_call_and_round_by_round_agree_without_hydra():
    names = runpy.run_path(str(ROOT / "examples/without_hydra.py"))
    assert 0 < names["result"]["efficiency"] <= 1
    assert names["result"]["payments"] == names["outcome"].payments.tolist()
    assert names["result"]["reported_values"] == names["outcome"].values.tolist()
