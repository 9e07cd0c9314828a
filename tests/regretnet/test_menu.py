"""Menus, and the run that exports one."""

import json

import numpy as np
import pytest

import regretnet
from mtica.experiment import revenue
from regretnet import Menu, RegretNet, RegretNetError, Setting, Uniform

SINGLE = Setting(1, 1, Uniform(0, 1), Uniform(0, 1))


def test_a_bidder_takes_her_favourite_affordable_option_or_nothing():
    menu = Menu(np.array([[0.5], [1.0]]), np.array([0.25, 0.625]))
    values, budgets = np.array([0.4, 0.6, 1.0, 1.0, 1.0]), np.array([9, 9, np.inf, 0.5, 0.1])
    allocation, payments = menu(values[:, None, None], budgets[:, None])
    np.testing.assert_array_equal(allocation[:, 0, 0], [0, 0.5, 1, 0.5, 0])
    np.testing.assert_array_equal(payments[:, 0], [0, 0.25, 0.625, 0.25, 0])


def test_a_run_saves_a_truthful_menu_pictures_and_audited_figures(tmp_path):
    rows, method = [], RegretNet(steps=2000, value_samples=16, budget_samples=16, last_penalty=200)
    result = revenue.run(
        SINGLE, method, seed=101, output_dir=tmp_path, log=rows.append, progress=False
    )
    json.dumps(result, allow_nan=False)
    assert rows[-1].keys() == {"step", "revenue", "regret", "ir_violation", "budget_violation"}
    assert result["revenue"] == pytest.approx(result["optimal_revenue"], rel=0.06)
    assert rows[-1]["regret"] < result["regret"] < 3e-3
    assert result["menu"]["regret_max"] < 1e-6
    assert 0.95 < result["menu"]["revenue"] / result["optimal_revenue"] < 1.001
    assert result["baselines"]["che_gale"]["regret_max"] < 1e-6
    assert len(regretnet.load_menu(tmp_path).prices) == result["menu"]["options"]
    for picture in ("training.png", "rules.png"):
        assert (tmp_path / picture).read_bytes().startswith(b"\x89PNG")


def test_a_damaged_menu_is_refused(tmp_path):
    (tmp_path / "menu.json").write_text('{"format_version": 1, "prices": [1]}')
    with pytest.raises(RegretNetError, match="damaged"):
        regretnet.load_menu(tmp_path)
