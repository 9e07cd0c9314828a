"""What release 0.2.0 stored opens, and gives the outcomes that it gave then."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import regretnet
from regretnet import Discrete, RegretNet, Setting

RELEASED = Path(__file__).parent / "released"
OUTCOMES = json.loads((RELEASED / "outcomes.json").read_text())


def check(auction, name, tolerance):
    stored = OUTCOMES[name]
    allocation, payments = auction(np.array(stored["values"]), np.array(stored["budgets"]))
    np.testing.assert_allclose(allocation, stored["allocation"], atol=tolerance)
    np.testing.assert_allclose(payments, stored["payments"], atol=tolerance)


@pytest.mark.parametrize("name", ["regretnet", "paper"])
def test_a_finished_checkpoint_gives_the_same_outcomes(name):
    check(regretnet.load(RELEASED / name), name, 1e-5)


def test_a_half_trained_checkpoint_resumes_to_the_same_auction(tmp_path):
    setting = Setting(2, 1, Discrete((1, 2, 3)), (None, Discrete((2,))), incentives="bic")
    folder = shutil.copytree(RELEASED / "half_bic", tmp_path / "run")
    method = RegretNet(steps=200, width=6, depth=1)
    check(regretnet.train(setting, method, seed=101, output_dir=folder).auction, "half_bic", 0.05)


def test_a_menu_opens():
    np.testing.assert_array_equal(regretnet.load_menu(RELEASED / "paper").prices, [0.5, 0.5])
