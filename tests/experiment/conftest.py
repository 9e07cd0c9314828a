import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from mtica.experiment import cli

TOY_MODULE = """
import os
import signal
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from mtica.auction import RandomPartitions
from mtica.errors import SolverError
from mtica.learning.base import FitInfo
from mtica.market import Catalogue, DemandQuery, Market
from mtica.simulation import Optimum


@dataclass
class Additive:
    market: Market
    weights: np.ndarray
    slack: float

    def values(self, indicators):
        return np.einsum("bki,bi->bk", indicators, self.weights)

    def demand(self, prices):
        first_lots = self.weights[:, [0, 4, 7]]
        return (first_lots > prices) * self.market.catalogue.supply

    def contributions(self, optimum, solver):
        second = np.sort(self.weights, axis=0)[-2]
        return ((self.weights - second) * optimum.allocation).sum(axis=1)

    def optimum(self, solver):
        best = self.weights.max(axis=0)
        won = self.weights.argmax(axis=0) == np.arange(len(self.weights))[:, None]
        return Optimum(won, best.sum(), best.sum() * (1 + self.slack))


@dataclass
class Toy:
    slack: float

    def __call__(self, seed):
        if Path(f"fail-{seed}").exists():
            raise RuntimeError("a bug in the user's model")
        if Path(f"kill-{seed}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        Path(f"threads-{seed}").write_text(os.environ.get("PJRT_NPROC", ""))
        catalogue = Catalogue.of_goods([4, 3, 2])
        weights = np.random.default_rng(seed).random((3, 3))[:, catalogue.good_of_item]
        return Additive(Market.open(catalogue, 3), weights, self.slack)


class StuckRule:
    def __call__(self, economy, estimate, rng):
        if economy.round == 2:
            raise SolverError("the solver hung")
        return RandomPartitions()(economy, estimate, rng)


class Shaky:
    # Sure that all values lie between 0 and 2, and reports trouble.

    def __call__(self, market, history, key):
        reports = int(history.reports.mask[0].sum())
        return SimpleNamespace(
            info=FitInfo(converged=reports > 1, steps=7, discarded={"reports": reports}),
            predict=lambda bundles: np.ones(bundles.shape[:2]),
            interval=lambda bundles, level: (0, 2),
        )


class RisingPrices:
    asks_demands = True

    def __call__(self, economy, estimate, rng):
        if economy.may_ask_demand:
            return DemandQuery(np.full((3, 3), 0.3 * economy.round), with_value=True)
        return RandomPartitions()(economy, estimate, rng)


def share_of_bid(award, share=0.5):
    return [share * value for value in award.values]


def slow_rule():
    Path("work-started").touch()
    return RandomPartitions()
"""
SIMPLE_BIDS = "_target_: mtica.auction.Mechanism\nrule: {_target_: toy_parts.RisingPrices}\n"
# Quick settings for a user's tiny auction. A later setting replaces an earlier one.
TOY = ("auction=toy", "mechanism=random_partitions", "queries.max=3", "wandb.mode=disabled")


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A working directory with a user's module and config folder."""
    (tmp_path / "toy_parts.py").write_text(TOY_MODULE)
    (tmp_path / "conf/auction").mkdir(parents=True)
    (tmp_path / "conf/auction/toy.yaml").write_text("_target_: toy_parts.Toy\nslack: 0.0\n")
    (tmp_path / "conf/mechanism").mkdir()
    (tmp_path / "conf/mechanism/simple_bids.yaml").write_text(SIMPLE_BIDS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    variables = dict(os.environ)
    yield tmp_path
    os.environ.clear()
    os.environ.update(variables)
    for name, module in list(sys.modules.items()):
        if (getattr(module, "__dict__", {}).get("__file__") or "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def command(workplace, monkeypatch, capsys):
    """Runs a command's main function in this process, as a shell would see it."""

    def run(main, *arguments):
        monkeypatch.setattr(sys, "argv", ["command", *map(str, arguments)])
        status = None
        try:
            main()
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        if isinstance(status, str):
            status, err = 1, f"{err}{status}\n"
        return SimpleNamespace(status=status or 0, out=out, err=err)

    return run


@pytest.fixture
def train(command):
    def run(*settings, sweep=False):
        flags = ["-m", "hydra/launcher=basic"] if sweep else []
        return command(cli.main, "--config-dir", "conf", *flags, *toy_settings(*settings))

    return run


@pytest.fixture
def results():
    """The results below a folder, by the name of their own folder."""

    def read(folder="."):
        paths = sorted(Path(folder).rglob("result.json"))
        return {path.parent.name: json.loads(path.read_text()) for path in paths}

    return read


@pytest.fixture
def released(workplace):
    """Copies of a result of each family, made by release 0.2.0."""
    return shutil.copytree(Path(__file__).with_name("version_1"), workplace / "released")


def toy_settings(*settings):
    return {setting.partition("=")[0]: setting for setting in (*TOY, *settings)}.values()
