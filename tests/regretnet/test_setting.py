"""Settings, methods, their configs, and sampling."""

from pathlib import Path

import jax
import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from regretnet import Discrete, PaperRegretNet, RegretNet, Setting, Truthful, Uniform
from regretnet.problem.sampling import midpoints, spread, with_boundary

CONF = Path(__file__).parents[2] / "conf"
UNIT = {"low": 0, "high": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bidders": 0}, "bidders must be from 1 to 10"),
        ({"items": 11}, "items must be from 1 to 10"),
        ({"values": {"low": 1, "high": 1}}, "low < high"),
        ({"values": {"points": [2, 1]}}, "strictly increasing"),
        ({"values": {"points": [0]}}, "highest value"),
        ({"values": {"points": [1, 2], "probabilities": [0.5, 0.6]}}, "summing to 1"),
        ({"values": {"points": [1, 2, 3]}, "items": 8}, "6,561 discrete types"),
        ({"budgets": [None]}, "1 distributions for 2 bidders"),
        ({"incentives": "nash"}, "dsic"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_setting_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Setting(**{"bidders": 2, "items": 1, "values": UNIT} | change)


@pytest.mark.parametrize("change", [{"steps": 0}, {"learning_rate": np.nan}, {"width": 10**6}])
@pytest.mark.parametrize("kind", [RegretNet, PaperRegretNet])
def test_a_bad_method_is_refused(kind, change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} must be"):
        kind(**change)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("regretnet", RegretNet), ("regretnet_paper", PaperRegretNet), ("truthful", Truthful)],
)
def test_the_mechanism_configs_hold_the_librarys_defaults(name, kind):
    assert instantiate(OmegaConf.load(CONF / "mechanism" / f"{name}.yaml")) == kind()


def test_the_discrete_config_gives_each_bidder_her_own_budget():
    config = OmegaConf.load(CONF / "auction" / "budget_discrete.yaml")
    del config["defaults"]
    expected = Setting(2, 1, Discrete(tuple(range(1, 11))), (None, Discrete((4,))))
    assert instantiate(config, _convert_="all") == expected


@pytest.mark.parametrize(
    "sample",
    [
        lambda axes: spread(jax.random.key(0), axes, 1000),
        lambda axes: with_boundary(jax.random.key(0), axes, 1000),
        lambda axes: midpoints(axes, 1000),
    ],
)
def test_samples_have_the_moments_of_independent_draws(sample):
    points, weights = map(np.asarray, sample([Uniform(1, 3), Discrete((0, 10), (0.8, 0.2))]))
    assert weights.sum() == pytest.approx(1, rel=1e-5)
    np.testing.assert_allclose(weights @ points, [2, 2], rtol=0.01)
    assert weights @ points.prod(1) == pytest.approx(4, rel=0.02)
