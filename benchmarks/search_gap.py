"""The search against the exact MILP, on the networks fitted in an auction's last round.

python benchmarks/search_gap.py
"""

import time

import numpy as np

from mtica.allocation.solver import Solver
from mtica.allocation.valuations import Effort
from mtica.auction import PRESETS, fit, start
from mtica.compilation import enable_cache
from mtica.errors import SolverError
from mtica.simulation import Gsvm, Lsvm, Mrvm, Simulator, simulate

CASES = [
    ("mt_mlca_f", "mrvm_10", Mrvm()),
    ("mt_mlca_f", "mrvm_50", Mrvm(15, 20, 15)),
    ("mtica", "mrvm_50", Mrvm(15, 20, 15)),
    ("mtica", "gsvm", Gsvm()),
    ("mtica", "lsvm", Lsvm()),
]
SEEDS, GAP, SOLVER = (1, 2, 3), 1e-4, Solver(time_limit=10)


def compare(name: str, simulator: Simulator, seed: int) -> tuple[float, float, float]:
    """The search's shortfall, its seconds and the MILP's; NaN where the MILP did not finish."""
    model, mechanism = simulator(seed), PRESETS[name]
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
    (found, search_seconds), (best, milp_seconds) = figures
    return 1 - found / best, search_seconds, milp_seconds


if __name__ == "__main__":
    enable_cache()
    print(
        "| Mechanism | Auction | Default, s | MILP, s | Default's shortfall |\n" + "|---" * 5 + "|"
    )
    for name, auction, simulator in CASES:
        shortfall, search, milp = np.transpose([compare(name, simulator, seed) for seed in SEEDS])
        times = ", ".join(f"{t:.1f}" if t == t else f"over {SOLVER.time_limit:g}" for t in milp)
        gaps = ", ".join(f"{gap:.2%}" if gap == gap else "-" for gap in shortfall)
        print(f"| `{name}` | `{auction}` | {search.mean():.2f} | {times} | {gaps} |", flush=True)
