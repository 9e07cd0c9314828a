import re
from pathlib import Path

import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from mtica.auction import PRESETS, QueryBudget, start
from mtica.simulation import simulate, vcg_revenue

ROOT = Path(__file__).parents[2]


def build(path):
    node = OmegaConf.load(ROOT / path)
    node.pop("defaults", None)
    return instantiate(node, _convert_="all")


@pytest.mark.parametrize("page", ["value-models", "bidders"])
def test_the_first_example_runs(page):
    text, names = (ROOT / f"docs/{page}.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert 0 < vcg_revenue(names["model"]) < np.inf


def test_the_tables_and_configs_show_the_default_sizes():
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("value-models", "held-out"))
    rows = re.findall(r"^\| `(\w+)` \| (`bidders` .*?) \|", text, re.MULTILINE)
    assert len(rows) == 15
    for name, shown in rows:
        simulator = build(f"conf/auction/{name}.yaml")
        assert simulator == type(simulator)()
        sizes = ", ".join(f"`{key}` {size}" for key, size in vars(simulator).items())
        assert shown == sizes.replace("(", "[").replace(")", "]")


def test_a_users_family_and_strategy_plug_in(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    model = build("examples/conf/auction/stalls.yaml")(1)
    state = start(PRESETS["random_partitions"], model.market, QueryBudget(max=2))
    *_, last = simulate(state, model, strategy=build("examples/conf/bidders/round_down.yaml"))
    reports = last.state.reports
    np.testing.assert_array_equal(reports.values, model.bundle_values(reports.bundles) // 10 * 10)
    assert reports.values.any()
