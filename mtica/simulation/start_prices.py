"""Where the published clocks start: at a multiple of each good's mean value on other seeds."""

from collections.abc import Hashable
from functools import cache
from typing import cast

import numpy as np

from mtica.market import Floats
from mtica.simulation.base import FIRST_SEED, Simulator

SEEDS = 100


def start_prices(
    simulator: Simulator | None, multiples: dict[str, float]
) -> tuple[float, ...] | None:
    """Prices per lot of each good; None unless `multiples` names the simulator's SATS model."""
    multiple = multiples.get(getattr(simulator, "model_name", ""))
    if multiple is None:
        return None
    # The SATS simulators are frozen settings.
    return tuple((multiple * _mean_values(cast(Hashable, simulator))).tolist())


@cache
def _mean_values(simulator: Simulator) -> Floats:
    """Of one lot on its own, over all bidders, [goods]."""
    means = []
    for model in map(simulator, range(FIRST_SEED, FIRST_SEED + SEEDS)):
        catalogue, bidders = model.market.catalogue, model.market.bidders
        singles = np.tile(np.eye(catalogue.goods, dtype=int), (bidders, 1, 1))
        means.append(model.values(catalogue.indicate(singles)).mean(axis=0))
    return np.mean(means, axis=0)
