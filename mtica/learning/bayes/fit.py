"""One fit of the hierarchical learner: the joint fit, and then each bidder's posterior."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from mtica.learning.base import FitInfo
from mtica.learning.bayes.assumptions import (
    BidderClass,
    NoisePrior,
    PoolingPrior,
    Propagation,
)
from mtica.learning.bayes.belief import Belief, believe
from mtica.learning.bayes.estimate import HierarchicalEstimate
from mtica.learning.bayes.hierarchical import HierarchicalLearner
from mtica.learning.bayes.pooling import Data, pool_largest, sized
from mtica.learning.bayes.prior import Prior
from mtica.learning.families import CatalogueNetwork
from mtica.market import Counts, Floats, History, Market, Reports


def fit(learner: HierarchicalLearner, market: Market, history: History) -> HierarchicalEstimate:
    network, reports = learner.network(market), _with_implied(market, history)
    value_scale = float(reports.values.max()) or 1.0
    choices = _Choices(*(getattr(learner, name) for name in _Choices._fields))
    belief, centre, info = _fit(network, choices, _Evidence.of(reports), value_scale)
    return HierarchicalEstimate(
        network=network,
        belief=belief,
        centre=centre,
        value_scale=value_scale,
        reports=reports,
        noise=learner.noise,
        information=learner.information,
        widening=learner.widening,
        info=info,
    )


class _Choices(NamedTuple):
    """The learner's settings that shape a fit."""

    steps: int
    share: bool
    prior: Prior | None
    noise: NoisePrior
    pooling: PoolingPrior
    classes: tuple[BidderClass, ...]
    propagation: Propagation


@dataclass(frozen=True)
class _Evidence:
    """Equal for equal reports."""

    digest: bytes
    reports: Reports = field(compare=False)

    @classmethod
    def of(cls, reports: Reports) -> Self:
        arrays = (repr(each.shape).encode() + each.tobytes() for each in vars(reports).values())
        return cls(hashlib.sha256(b"".join(arrays)).digest(), reports)


# A forecast of the latest reports needs the very fit of an earlier round.
@lru_cache(maxsize=4)
# Reports pin some directions a million times more tightly than others: too much for float32.
@jax.enable_x64(True)
def _fit(
    network: CatalogueNetwork, choices: _Choices, evidence: _Evidence, value_scale: float
) -> tuple[Belief, Floats, FitInfo]:
    """The belief, the centre of the joint fit, and how both went."""
    steps, share, prior, noise, pooling, classes, propagation = choices
    reports = evidence.reports
    layout = network.layout() if prior is None else prior.layout()
    learnt = None if prior is None else prior.classes(value_scale)
    # Rounding hides the last bits, which depend on the currency and could tip a choice.
    values = (reports.values / value_scale).astype(np.float32).astype(np.float64)
    data = sized(network, network.layout().typical, reports.bundles, values, reports.mask)

    def together(data: Data, bundles: Counts) -> tuple[Belief, Any, FitInfo]:
        population, info = pool_largest(network, noise, pooling, layout, data, bundles, steps)
        fitted = layout, population, data, bundles, learnt
        return believe(network, noise, classes, propagation, *fitted), population.centre, info

    if share:
        fits = [together(data, reports.bundles)]
    else:
        alone = jax.tree.map(lambda leaf: np.asarray(leaf)[:, None], (data, reports.bundles))
        fits = [together(*jax.tree.map(lambda x, i=i: x[i], alone)) for i in range(len(values))]
    beliefs, centres, infos = zip(*fits, strict=True)
    belief = jax.tree.map(lambda *leaves: np.concatenate(leaves), *beliefs)
    return belief, np.mean(centres, axis=0), _summary(infos, belief, type(network).__name__)


def _with_implied(market: Market, history: History) -> Reports:
    """A bidder's best package at prices of 0 is worth as much as all that it may win."""
    reports, demands = history.reports, history.demands
    free = np.where(demands.prices.any(axis=-1), np.inf, history.profits())
    value, everything = free.min(axis=1, initial=np.inf)[:, None], market.reach[:, None]
    implied = np.isfinite(value) & market.permits(market.reach)[:, None]
    return reports.add(everything, value, implied & (reports.find(everything) < 0))


def _summary(joint_fits: tuple[FitInfo, ...], belief: Belief, network: str) -> FitInfo:
    ruled_out = belief.within.ruled_out()
    discarded = {
        "evaluations": sum(each.discarded["evaluations"] for each in joint_fits),
        "linearisations": int(belief.within.undone.sum()),
        "classes": int(ruled_out.sum()),
    }
    converged = all(each.converged for each in joint_fits) and not ruled_out.all(axis=1).any()
    return FitInfo(converged, sum(each.steps for each in joint_fits), discarded, network)
