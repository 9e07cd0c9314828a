"""Menus, and the run that exports one."""

import json

import numpy as np
import pytest

import regretnet
from mtica.experiment import revenue
from regretnet import Discrete, Menu, PaperRegretNet, RegretNetError, Setting


def test_a_bidder_takes_her_favourite_affordable_option_or_nothing():
    menu = Menu(np.array([[0.5], [1.0]]), np.array([0.25, 0.625]))
    values, budgets = np.array([0.4, 0.6, 1.0, 1.0, 1.0]), np.array([9, 9, np.inf, 0.5, 0.1])
    allocation, payments = menu(values[:, None, None], budgets[:, None])
    np.testing.assert_array_equal(allocation[:, 0, 0], [0, 0.5, 1, 0.5, 0])
    np.testing.assert_array_equal(payments[:, 0], [0, 0.25, 0.625, 0.25, 0])


def test_a_run_saves_a_truthful_menu_pictures_and_audited_figures(tmp_path):
    setting = Setting(1, 1, Discrete(tuple(range(1, 11))), Discrete((4,)))
    rows, method = [], PaperRegretNet(steps=1000, batch=32, misreports=8, learning_rate=3e-3)
    result = revenue.run(
        setting, method, seed=101, output_dir=tmp_path, log=rows.append, progress=False
    )
    json.dumps(result, allow_nan=False)
    assert rows[-1].keys() == {"step", "revenue", "regret", "ir_violation", "budget_violation"}
    assert result["optimal_revenue"] == pytest.approx(4 * 0.7)
    assert result["revenue"] == pytest.approx(2.8, rel=0.2)
    assert result["regret"] + result["ir_violation"] + result["budget_violation"] < 0.1
    assert result["menu"]["regret_max"] < 1e-5
    assert 0.8 * 2.8 < result["menu"]["revenue"] <= 2.8
    assert result["baselines"]["posted_price"]["revenue"] == pytest.approx(2.8)
    assert len(regretnet.load_menu(tmp_path).prices) == result["menu"]["options"]
    for picture in ("training.png", "rules.png"):
        assert (tmp_path / picture).read_bytes().startswith(b"\x89PNG")


def test_a_damaged_menu_is_refused(tmp_path):
    (tmp_path / "menu.json").write_text('{"format_version": 1, "prices": [1]}')
    with pytest.raises(RegretNetError, match="damaged"):
        regretnet.load_menu(tmp_path)
