"""The native models against published output of the real SATS, which is not in this repository."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from mtica.allocation.solver import Solver
from mtica.simulation import Gsvm, Lsvm, Mrvm, Srvm

BESIDE_THE_CHECKOUT = Path(__file__).parents[3] / "shared" / "reference" / "sats"
REFERENCE = Path(os.environ.get("MTICA_SATS_REFERENCE", BESIDE_THE_CHECKOUT))
SIMULATORS = {"gsvm": Gsvm(), "lsvm": Lsvm(), "srvm": Srvm(), "mrvm": Mrvm()}

pytestmark = pytest.mark.skipif(not REFERENCE.is_dir(), reason="no published SATS output")


def best_values(model):
    wanted = model.demand(np.zeros(model.market.catalogue.goods))
    return model.bundle_values(wanted[:, None])[:, 0]


@pytest.mark.parametrize("name", SIMULATORS)
def test_best_values(name):
    rows = np.genfromtxt(
        REFERENCE / f"{name}_max_values.csv", delimiter=",", names=True, dtype=None
    )
    best = {seed: best_values(SIMULATORS[name](seed)) for seed in set(rows["seed"].tolist())}
    values = [best[row["seed"]][row["bidder"]] for row in rows]
    assert len(values) == 50 * SIMULATORS[name].bidders
    np.testing.assert_allclose(values, rows["max_value"], rtol=1e-9)


@pytest.mark.parametrize("name", SIMULATORS)
def test_mean_values_of_single_items(name):
    published = json.loads((REFERENCE / "mean_single_item_values.json").read_text())
    seeds = range(published["first_seed"], published["last_seed"] + 1)
    simulator = SIMULATORS[name]
    catalogue = simulator(1).market.catalogue
    singles = np.tile(catalogue.indicate(np.eye(catalogue.goods)), (simulator.bidders, 1, 1))
    mean = np.mean([simulator(seed).values(singles) for seed in seeds], axis=(0, 1))
    (expected,) = (values for key, values in published.items() if key.startswith(name))
    if name == "mrvm":  # The published bands change places from seed to seed.
        mean, expected = np.bincount(catalogue.group_of_good, mean), np.sum(expected, axis=1)
    np.testing.assert_allclose(mean, expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["gsvm", "lsvm", "mrvm"])
def test_efficient_allocations(name):
    published = json.loads((REFERENCE / "efficient_allocations.json").read_text())
    (case,) = (case for case in published["bidder_values"] if case["model"] == name)
    model = SIMULATORS[name](case["seed"])
    values = model.values(model.optimum(Solver()).allocation[:, None])[:, 0]
    np.testing.assert_allclose(values, case["values"], rtol=1e-9, atol=0.02 * (name == "mrvm"))
