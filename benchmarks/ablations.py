"""The paper's network under other strengths of sharing and forms of ID injection.

    python benchmarks/ablations.py [runs/ablations]

Every run is saved as it ends, so the command resumes. It prints the table of docs/mlca.md.
"""

import json
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from mtica.auction import PRESETS
from mtica.compilation import enable_cache, trim_memory
from mtica.experiment.spectrum import run
from mtica.files import write_atomically
from mtica.learning import MVNN, NetworkLearner
from mtica.simulation import Mrvm

SETTINGS = {"mrvm_10": Mrvm(), "mrvm_50_local": Mrvm(50, 0, 0), "mrvm_50_national": Mrvm(0, 0, 50)}
SEEDS = range(1, 11)
VARIANTS = [
    *product([1e-10], ["none", "padded", "additive"]),
    *product([1e-5, 1e-3, 1e-1], ["padded"]),
    (1e-3, "additive"),
]


def efficiency(folder: Path, sharing: float, form: str, setting: str, seed: int) -> float:
    path = folder / f"{sharing:g}-{form}-{setting}-{seed}.json"
    if not path.exists():
        learner = NetworkLearner(MVNN(id_injection=form), "front", sharing)
        mechanism, model = replace(PRESETS["mlca"], learner=learner), SETTINGS[setting](seed)
        result = run(model, mechanism, seed=seed, payments=False, measure_rounds=False)
        write_atomically(path, json.dumps(result.efficiency).encode())
        trim_memory()
    return json.loads(path.read_text())


def main(folder: Path) -> None:
    enable_cache()
    print("| Efficiency | " + " | ".join(f"`{setting}`" for setting in SETTINGS) + " |")
    print("|---" * (len(SETTINGS) + 1) + "|")
    for sharing, form in VARIANTS:
        runs = [[efficiency(folder, sharing, form, at, seed) for seed in SEEDS] for at in SETTINGS]
        cells = " | ".join(f"{np.mean(each):.3f} ± {np.std(each, ddof=1):.3f}" for each in runs)
        print(f"| λ = {sharing:g}, ID {form} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "runs/ablations"))
