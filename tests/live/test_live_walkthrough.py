"""Runs the commands of docs/live.md as they are printed."""

import csv
import re
import runpy
import shutil
import sys
from decimal import Decimal
from pathlib import Path

from mtica.live import store
from mtica.live.cli import main


def lines(script):
    """Follows the page's one loop, which goes on for as long as there is a further round."""
    before, first, folder, body, after = re.fullmatch(
        r"(.*)n=(\d)\nwhile \[ -d (\S+) \]; do\n(.*?) +n=\$\(\(n \+ 1\)\)\ndone\n(.*)", script, re.S
    ).groups()
    yield from before.replace("\\\n", "").splitlines()
    n = int(first)
    while Path(folder.replace("$n", str(n))).is_dir():
        yield from body.replace("$n", str(n)).splitlines()
        n += 1
    yield from after.splitlines()


def test_walkthrough(pytestconfig, tmp_path, monkeypatch, capsys):
    page = (pytestconfig.rootpath / "docs/live.md").read_text(encoding="utf-8")
    shutil.copytree(pytestconfig.rootpath / "examples/live", tmp_path / "examples/live")
    monkeypatch.chdir(tmp_path)
    for line in lines("".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))):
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
    for shown in "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).splitlines():
        assert re.search(".*".join(map(re.escape, shown.split("..."))), out), shown
    rules = store.load(Path("runs/sale")).rules
    rows = csv.DictReader(Path("runs/sale/outcome.csv").read_text().splitlines())
    winners = {bidder: row for bidder, row in enumerate(rows) if row["bundle"]}
    assert winners
    for bidder, row in winners.items():
        bundle, payment = rules.notation.read(row["bundle"]), Decimal(row["payment"])
        assert not any(rules.objections(bidder, bundle, payment))
        assert payment <= Decimal(row["value"])
