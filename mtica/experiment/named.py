"""One simulated auction in one call, with its parts named as on the command line."""

from pathlib import Path
from typing import Any

import jax
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from mtica.auction import PRESETS, Mechanism, QueryBudget
from mtica.compilation import enable_cache
from mtica.errors import InputError
from mtica.experiment import spectrum
from mtica.experiment.cli import CONF
from mtica.experiment.results import SpectrumResult
from mtica.simulation import Simulator, ValueModel


def run(
    auction: str | Simulator | ValueModel = "mrvm_10",
    mechanism: str | Mechanism | None = None,
    queries: int | QueryBudget = 10,
    *,
    seed: int = 1,
    **options: Any,
) -> SpectrumResult:
    """Runs a combinatorial auction among simulated bidders, and measures it.

    It writes no result file. Compiled code is kept in the cache folder, unless JAX has another.

    Args:
        auction: A name such as `mrvm_10` or `slots`, a simulator, or one of its models.
        mechanism: A key of `PRESETS`, or a mechanism. By default a named auction's own, else
            `mtica`.
        queries: For each bidder, in all.
        seed: Of the instance and of the auction.
        **options: `solver`, `payment_rule`, `strategy` and the other keywords of `spectrum.run`.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None:
        enable_cache()
    if isinstance(mechanism, str) and mechanism not in PRESETS:
        raise InputError(f"no mechanism is named {mechanism!r}; choose from {', '.join(PRESETS)}")
    if isinstance(auction, str):
        config = _config(auction, mechanism if isinstance(mechanism, str) else None)
        auction = instantiate(config.auction, _convert_="all")
        if not isinstance(mechanism, Mechanism):
            mechanism = instantiate(config.mechanism, _convert_="all")
    if not isinstance(mechanism, Mechanism):
        mechanism = PRESETS[mechanism or "mtica"]
    budget = queries if isinstance(queries, QueryBudget) else QueryBudget(max=queries)
    model = auction(seed) if isinstance(auction, Simulator) else auction
    return spectrum.run(model, mechanism, budget, seed=seed, **options)


def _config(name: str, mechanism: str | None) -> DictConfig:
    names = [path.stem for path in sorted((CONF / "auction").glob("*.yaml")) if _stands_alone(path)]
    if name not in names:
        choices = ", ".join(names)
        raise InputError(
            f"no built-in combinatorial auction is named {name!r}; choose from {choices}"
        )
    with initialize_config_dir(str(CONF), version_base="1.3"):
        chosen = [f"mechanism={mechanism}"] if mechanism else []
        return compose("config", [f"auction={name}", *chosen])


def _stands_alone(path: Path) -> bool:
    """Whether the config is of a simulator, and leaves nothing for the user to fill in."""
    config: Any = OmegaConf.load(path)
    return config.get("_target_", "").startswith("mtica.simulation") and not OmegaConf.missing_keys(
        config
    )
