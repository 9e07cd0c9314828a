"""Runs the commands of docs/live.md as they are printed."""

import csv
import re
import runpy
import shutil
import sys
from pathlib import Path

from mtica.live.cli import main


def test_walkthrough(pytestconfig, tmp_path, monkeypatch, capsys):
    page = (pytestconfig.rootpath / "docs/live.md").read_text(encoding="utf-8")
    shutil.copytree(pytestconfig.rootpath / "examples/live", tmp_path / "examples/live")
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = [
            str(match)
            for word in line.split()
            for match in (sorted(Path().glob(word)) if "*" in word else [word])
        ]
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0])
        else:
            assert (program, main(arguments)) == ("mtica-live", 0), capsys.readouterr().err

    out = capsys.readouterr().out
    for shown in re.findall(r"```text\n(.*?)```", page, re.DOTALL):
        assert shown in out
    rows = list(csv.DictReader(Path("runs/sale/outcome.csv").read_text().splitlines()))
    assert [row["bidder"] for row in rows] == ["Firm A", "Firm B", "Firm C"]
    assert all(0 <= int(row["payment"]) <= int(row["value"]) for row in rows)
    assert any(row["bundle"] for row in rows)
