"""The docs' plug-ins from a user's one file, and tables of observed values."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import regretnet
from mtica.errors import InputError
from mtica.experiment import profiles, revenue

ROOT = Path(__file__).parents[2]
ROWS = np.random.default_rng(0).uniform(1, 9, (60, 3)).round(2)


@pytest.fixture
def mine(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import my_revenue

    return my_revenue


def test_the_docs_show_the_examples_as_they_are():
    page = (ROOT / "docs/regretnet-extending.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) >= 4
    assert all(block in (ROOT / "examples/my_revenue.py").read_text() for block in blocks)


def test_a_method_a_distribution_and_a_search_plug_into_a_run(mine, tmp_path, monkeypatch):
    setting, levels = regretnet.Setting(2, 1, mine.Triangular()), []
    result = revenue.run(
        setting,
        mine.LearntReserve(),
        **{"seed": 101, "output_dir": tmp_path, "log": lambda row: None, "progress": False},
        **{"types": 64, "max_rounds": 2, "baselines": False},
        searches=[mine.round_numbers, lambda probe, level: levels.append(level)],
    )
    json.dumps(result, allow_nan=False)
    # The virtual value is (3v^2 - 1) / 2v, and the higher value has the density 4v^3.
    optimum = 6 / 5 * (1 - 3**-2.5) - 2 / 3 * (1 - 3**-1.5)
    assert result["optimal_revenue"] == pytest.approx(optimum, rel=1e-3)
    assert result["revenue"] == pytest.approx(optimum, rel=2e-3)
    assert result["regret_max"] < 1e-6 and result["construction"] == "second_price"
    assert levels == [0, 0, 1, 1]
    payments = regretnet.load(tmp_path)([[[0.9], [0.1]]], [[np.inf, np.inf]])[1]
    np.testing.assert_allclose(payments, [[3**-0.5, 0]], atol=0.02)
    monkeypatch.delitem(sys.modules, "my_revenue")
    with pytest.raises(regretnet.CheckpointError, match="import my_revenue first"):
        regretnet.load(tmp_path)


def test_a_users_search_alone_finds_lies(mine):
    def pay_as_bid(values, budgets):
        return np.ones_like(values), values.sum(-1)

    setting = regretnet.Setting(1, 1, {"low": 0, "high": 1})
    found = regretnet.audit(pay_as_bid, setting, searches=[mine.round_numbers])
    assert found.regret.mean == pytest.approx(1 / 4, rel=0.01)


def test_a_samplers_run_loads_and_its_checkpoint_holds_no_rows(mine, tmp_path):
    setting = profiles.sampled("my_revenue.common_value")
    trained = regretnet.train(setting, mine.LearntReserve(steps=2), output_dir=tmp_path)
    reports = np.full((1, 3, 2), [[1.2], [0.8], [0.7]]), np.full((1, 3), np.inf)
    np.testing.assert_array_equal(
        regretnet.load(tmp_path)(*reports)[1], trained.auction(*reports)[1]
    )
    assert (tmp_path / "checkpoint.msgpack").stat().st_size < 30_000


def table(tmp_path, header, rows, separator=","):
    path = tmp_path / "values.csv"
    path.write_text("\n".join([header, *(separator.join(map(str, row)) for row in rows)]))
    return str(path)


def test_a_table_of_types_reads_the_same_however_it_is_saved(tmp_path):
    expected = regretnet.observed(ROWS[:, :2], ROWS[:, 2], bidders=2)
    assert profiles.observed(table(tmp_path, "north,south,budget", ROWS), bidders=2) == expected
    german = [
        [k, *(f"{x:.2f} €".replace(".", ",") for x in row), "ok"] for k, row in enumerate(ROWS)
    ]
    path = table(tmp_path, "Survey 2026\n\nID;North;South;Budget;Note", german, ";")
    assert profiles.observed(path, bidders=2) == expected
    assert profiles.observed(path, items=["south"], bidders=2).items == 1


def test_rows_of_one_auction_are_a_profile_in_any_order(tmp_path):
    rows = [[k // 2, "ab"[k % 2], *row] for k, row in enumerate(ROWS)][::-1]
    found = profiles.observed(table(tmp_path, "auction,bidder,x,y,z", rows))
    assert found == regretnet.observed(ROWS.reshape(30, 2, 3))


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("x,y,z", [*ROWS, [1, "n/a", 2]], "row 62: 'y': 'n/a' is not a number"),
        ("x,y,z", [*ROWS, [1, 2, ""]], "row 62: 'z': empty"),
        ("x,y,z", [*ROWS, [-1, 2, 3]], "negative"),
        ("1,2,3", ROWS, "needs a row that names the items"),
        ("x,y,z", [], "needs a row that names the items"),
        ("x,x,z", ROWS, "two columns are named 'x'"),
        ("x,y,z\nEUR,EUR,EUR", ROWS, "row 2: 'x': 'EUR' is not a number"),
        ("no,x", [[k, 2.5] for k in range(60)], "'no' counts the rows"),
        ("auction,x", [[k // 2, 2.5] for k in range(61)], "auction '30' has 1 row"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, header, rows, message):
    with pytest.raises(InputError, match=message):
        profiles.observed(table(tmp_path, header, rows), bidders=2)


def test_the_package_imports_nothing_that_it_does_not_need_yet():
    heavy = "{'mtica', 'matplotlib', 'scipy.stats', 'scipy.optimize', 'scipy.sparse'}"
    code = f"import sys, regretnet; sys.exit(str({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b"set()\n"
