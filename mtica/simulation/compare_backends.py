"""The `mtica-compare-sats` command: checks the native value models against the real SATS."""

import argparse
import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mtica.allocation.solver import Solver
from mtica.errors import MticaError
from mtica.simulation.gsvm import Gsvm
from mtica.simulation.lsvm import Lsvm
from mtica.simulation.mrvm import Mrvm
from mtica.simulation.pysats_backend import PysatsModel
from mtica.simulation.sats import SatsSimulator
from mtica.simulation.srvm import Srvm

SIMULATORS: dict[str, tuple[SatsSimulator, ...]] = {
    "gsvm": (Gsvm(), Gsvm(regional=8, national=2)),
    "lsvm": (Lsvm(), Lsvm(national=2, regional=7)),
    "srvm": (Srvm(), Srvm(small=1, high_frequency=2, secondary=3, primary=4)),
    "mrvm": (Mrvm(), Mrvm(local=2, regional=5, national=4)),
}
TOLERANCES = {"values": 1e-9, "sampler": 1e-9, "optimum": 1.1e-4}
_BUNDLES = 50


def differences(simulator: SatsSimulator, seed: int, *, optimum: bool) -> dict[str, float]:
    """The largest relative difference between the back ends, for each of `TOLERANCES`."""
    native = simulator.native(seed)
    real = PysatsModel.create(simulator.model_name, simulator.counts, seed, native.market)
    bidders, items = native.market.bidders, native.market.catalogue.items
    # Sets of items, not counts of goods, so that the items' numbers are compared too.
    draws = np.random.default_rng(abs(seed)).random((bidders, _BUNDLES, items))
    sets = draws < np.linspace(0.05, 1, _BUNDLES)[:, None]
    sampled = (
        [model.get_uniform_random_bids(bidder, 5, seed) for bidder in range(bidders)]
        for model in (native, real.sats)
    )
    found = {
        "values": _difference(native.values(sets), real.values(sets)),
        "sampler": _difference(*sampled),
    }
    if optimum:
        welfare = native.get_efficient_allocation()[1]
        found["optimum"] = _difference(welfare, real.optimum(Solver()).welfare)
    return found


def _difference(ours: ArrayLike, theirs: ArrayLike) -> float:
    size = np.maximum(np.abs(ours), np.abs(theirs))
    return float((abs(np.subtract(ours, theirs)) / np.where(size > 0, size, 1)).max())


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Compare the native value models with pysats.")
    parser.add_argument("--models", nargs="+", choices=SIMULATORS, default=list(SIMULATORS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--optima", action="store_true", help="compare optima too; needs CPLEX")
    arguments = parser.parse_args(argv)
    failures = 0
    for simulator in (each for name in arguments.models for each in SIMULATORS[name]):
        for seed in arguments.seeds:
            try:
                found = differences(simulator, seed, optimum=arguments.optima)
            except MticaError as error:
                sys.exit(f"error: {error}")
            agrees = all(found[name] <= TOLERANCES[name] for name in found)
            failures += not agrees
            figures = ", ".join(f"{name} {difference:.1e}" for name, difference in found.items())
            instance = f"{simulator.model_name}, {simulator.bidders} bidders, seed {seed}"
            print(f"{instance}: {figures}: {'agree' if agrees else 'DIFFER'}")
    if failures:
        sys.exit(f"error: the back ends differ on {failures} instances")


if __name__ == "__main__":
    main()
