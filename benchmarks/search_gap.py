"""The search against the exact MILP, on the networks fitted in an auction's last round.

python benchmarks/search_gap.py
"""

import time

import numpy as np

from mtica.allocation.solver import Solver
from mtica.allocation.valuations import Effort
from mtica.auction import PRESETS, InformedQueries, Mechanism, fit, start
from mtica.compilation import enable_cache
from mtica.errors import SolverError
from mtica.learning import HierarchicalLearner
from mtica.simulation import Gsvm, Lsvm, Mrvm, Simulator, simulate

PAPER, BAYES = PRESETS["mt_mlca_f"], Mechanism(InformedQueries(), HierarchicalLearner())
CASES = [
    ("MVNN", PAPER, "mrvm_10", Mrvm()),
    ("MVNN", PAPER, "mrvm_50", Mrvm(15, 20, 15)),
    ("MrvmNetwork", BAYES, "mrvm_50", Mrvm(15, 20, 15)),
    ("UnitNetwork", BAYES, "gsvm", Gsvm()),
    ("UnitNetwork", BAYES, "lsvm", Lsvm()),
]
SEEDS, GAP, SOLVER = (1, 2, 3), 1e-4, Solver(time_limit=10)


def compare(mechanism: Mechanism, simulator: Simulator, seed: int) -> tuple[float, float]:
    """The search's shortfall, NaN where the MILP did not finish, and its seconds."""
    model = simulator(seed)
    *_, played, _ = simulate(start(mechanism, model.market, seed=seed), model, measure=False)
    market, estimate = played.state.market, fit(played.state)
    everyone, figures = np.ones(market.bidders, bool), []
    for effort in (getattr(mechanism.rule, "effort", Effort()), Effort(exact=True, gap=GAP)):
        started = time.perf_counter()
        try:
            rng = np.random.default_rng(seed)
            allocation = estimate.mean().allocate(market, everyone, SOLVER, rng, effort)
            welfare = estimate.predict(allocation[:, None]).sum()
            figures.append((welfare, time.perf_counter() - started))
        except SolverError:
            figures.append((np.nan, np.nan))
    (found, search_seconds), (best, _) = figures
    return 1 - found / best, search_seconds


if __name__ == "__main__":
    enable_cache()
    limit = f"{SOLVER.time_limit:g} s"
    print(f"| Network | Auction | Default, s | MILPs solved in {limit} | Largest shortfall |")
    print("|---" * 5 + "|")
    for network, mechanism, auction, simulator in CASES:
        shortfall, search = np.transpose([compare(mechanism, simulator, s) for s in SEEDS])
        known = shortfall[~np.isnan(shortfall)].clip(0)
        largest = f"{known.max():.2%}" if len(known) else "not known"
        cells = f"{search.mean():.2f} | {len(known)} of {len(SEEDS)} | {largest}"
        print(f"| `{network}` | `{auction}` | {cells} |", flush=True)
