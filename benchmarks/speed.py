"""Time and memory: one joint fit, and whole commands from a cold start.

    python benchmarks/speed.py [fit] [cold] [large]

A cold start has empty caches, and includes the optimum, the measurements and the payments.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

TRAIN = Path(__file__).parents[1] / "scripts" / "train.py"
COMMANDS = {
    "cold": [
        "auction=capacity",
        "auction=mrvm_50_national",
        "auction=mrvm_50_national mechanism=mt_mlca_f",
        "auction=mrvm_50_national auction.items=196",
        "auction=mrvm_50_local auction.items=196",
        "auction=mrvm_50_local auction.items=196 mechanism=mtica_prior",
    ],
    "large": [
        "auction=mrvm_50 auction.local=150 auction.regional=200 auction.national=150",
        "auction=mrvm_50 auction.items=980",
    ],
}


def time_fits() -> None:
    # Imported here, because a command's peak memory starts at that of this process.
    from mtica.auction import PRESETS, fit, start
    from mtica.auction.mechanism import Mechanism
    from mtica.simulation import Mrvm, simulate

    print("| Bidders | Seconds per fit of `mt_mlca_f`, 98 items, 10 reports |\n|---|---|")
    paper = PRESETS["mt_mlca_f"]
    mechanism = Mechanism(PRESETS["random_queries"].rule, paper.learner, use_catalogue=False)
    for bidders in (50, 100, 200, 400):
        model = Mrvm(0, 0, bidders)(1)
        *_, last = simulate(start(mechanism, model.market), model, measure=False)
        times = timeit.repeat(lambda r=last: fit(r.state), number=1)
        print(f"| {bidders} | {min(times):.2f} |", flush=True)


def time_command(arguments: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, TRAIN, *arguments.split(), f"output_dir={folder}/run"]
        environment = os.environ | {"MTICA_CACHE_DIR": folder, "TQDM_DISABLE": "1"}
        started = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - started
        result = json.loads(Path(folder, "run", "result.json").read_text())
    gigabytes = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    figures = f"{seconds:.0f} | {gigabytes:.1f} | {result['efficiency']:.3f}"
    print(f"| `{arguments}` | {figures} | {result['optimum_gap']:.0e} |", flush=True)


if __name__ == "__main__":
    parts = sys.argv[1:] or [*COMMANDS, "fit"]
    for part in [name for name in COMMANDS if name in parts]:
        print("| Arguments | Seconds | GB | Efficiency | Optimum's gap |\n|---|---|---|---|---|")
        for arguments in COMMANDS[part]:
            time_command(arguments)
    if "fit" in parts:
        time_fits()
