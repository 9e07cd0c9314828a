"""CPU time of each value model's demand, optimum and true VCG: the tables of docs/optima.md.

    python benchmarks/value_models.py [default] [large] [lp]

Nothing is taken from the cache. Solver processes are included, so it needs Linux or macOS.
"""

import sys
from dataclasses import replace

import numpy as np
from timing import header, row, timed

from mtica import simulation as sim
from mtica.allocation.solver import Solver
from mtica.simulation.forms.relaxation import Relaxation

# Each family, and the settings that give it about ten times the items.
FAMILIES = {
    "capacity": (sim.Capacity(), {"sites": 80}),
    "blocks": (sim.Blocks(), {"regions": 100}),
    "slots": (sim.Slots(), {"airports": 60}),
    "parcels": (sim.Parcels(), {"rows": 18, "columns": 20}),
    "houses": (sim.Houses(), {"houses": 300}),
    "bands": (sim.Bands(), {"lots": (60, 40, 140, 90, 80)}),
    "adverts": (sim.Adverts(), {"spots": 320}),
    "charters": (sim.Charters(), {"ports": 70}),
    "compute": (sim.Compute(), {"zones": 40}),
    "freight": (sim.Freight(), {"cities": 100}),
    "timber": (sim.Timber(), {"stands": 180}),
    "buses": (sim.Buses(), {"districts": 100}),
    "permits": (sim.Permits(), None),  # Its bidders would have too many bundles to list.
    "pipelines": (sim.Pipelines(), {"columns": 40}),
    "power": (sim.Power(), None),  # It takes at most 96 periods.
}
SATS = {
    "gsvm": sim.Gsvm(),
    "lsvm": sim.Lsvm(),
    "srvm": sim.Srvm(),
    "mrvm_10": sim.Mrvm(),
    "mrvm_50": sim.Mrvm(15, 20, 15),
    "mrvm_50_local": sim.Mrvm(50, 0, 0),
    "mrvm_50_regional": sim.Mrvm(0, 50, 0),
    "mrvm_50_national": sim.Mrvm(0, 0, 50),
}
SEEDS = range(1, 4)


def measure(model: sim.ValueModel) -> tuple[float, float, float, float]:
    """Milliseconds of a demand, seconds of the optimum, its gap, and seconds of VCG or NaN."""
    solving, optimum = timed(model.optimum, Solver())
    charging, lost = timed(model.contributions, optimum, Solver())
    shape = 10, *model.market.caps.shape
    lot = optimum.welfare / optimum.allocation.sum()
    prices = 0.6 * lot * np.random.default_rng(0).lognormal(0, 0.3, shape)
    asking, _ = timed(list, map(model.demand, prices))
    return 1e3 * asking / len(prices), solving, optimum.gap, np.nan if lost is None else charging


def time_default() -> None:
    header("Auction", "Demand, ms", "Optimum, s", "Gap", "VCG, s")
    for name, simulator in ({name: each[0] for name, each in FAMILIES.items()} | SATS).items():
        demand, solving, gap, charging = np.max([measure(simulator(s)) for s in SEEDS], axis=0)
        row(f"`{name}`", demand, solving, f"{gap:.0e}" if gap > 1e-9 else "0", charging)


def time_large() -> None:
    header("Auction", "Ten times the", "Demand, ms", "Optimum, s", "Gap", "VCG, s")
    for name, (simulator, items) in FAMILIES.items():
        for what, change in {
            "bidders": {"bidders": 10 * simulator.bidders},
            "items": items,
        }.items():
            if change is None:
                continue
            demand, solving, gap, charging = measure(replace(simulator, **change)(1))
            row(f"`{name}`", what, demand, solving, f"{gap:.0e}" if gap > 1e-9 else "0", charging)


def compare_lps() -> None:
    """The revenue of `capacity` from its LP over lots, and from the tighter one over bundles."""
    header("Seed", "Over lots", "Over bundles")
    model = sim.Capacity()(1)
    optimum, everyone = model.optimum(Solver()), np.arange(model.market.bidders)
    relaxation = Relaxation(model.market, model.bid, tolerance=5e-5)
    welfare = relaxation.solve(everyone >= 0).value
    lost = sum(welfare - relaxation.solve(everyone != bidder).value for bidder in everyone)
    estimates = model.contributions(optimum, Solver()).sum(), lost
    row(1, *(f"{optimum.welfare - each:.1f}" for each in estimates))


if __name__ == "__main__":
    parts = {"default": time_default, "large": time_large, "lp": compare_lps}
    for part in sys.argv[1:] or parts:
        parts[part]()
