"""The Bayesian learner: fit all bidders together, then find each one's posterior."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

import jax
import numpy as np
from pydantic import Field, InstanceOf, PositiveFloat, PositiveInt

from mtica.errors import InputError
from mtica.learning.base import FitInfo
from mtica.learning.bayes.assumptions import (
    CLASSES,
    BidderClass,
    InformationSearch,
    NoisePrior,
    PoolingPrior,
    Propagation,
)
from mtica.learning.bayes.belief import Belief, believe
from mtica.learning.bayes.estimate import HierarchicalEstimate
from mtica.learning.bayes.pooling import Data, pool_largest, sized
from mtica.learning.bayes.prior import Prior
from mtica.learning.families import CatalogueNetwork, network_for
from mtica.market import Catalogue, Counts, Floats, History, Market, Reports
from mtica.settings import settings


@settings
class HierarchicalLearner:
    """Monotone networks built from the catalogue, with a posterior for every bidder.

    It learns from values. Of demands it uses only those at prices of 0.

    Attributes:
        steps: The most evaluations of the loss in the joint fit.
        share: If false, each bidder is fitted alone.
        prior: Learnt from simulated bidders on the same catalogue. It brings its own network.
        family: Builds the network from the catalogue. By default the catalogue chooses one.
        noise: Of the reports.
        pooling: The joint fit's prior.
        classes: The kinds of bidder that need no `prior`.
        propagation: How a bidder's posterior is approximated.
        information: How informative queries are searched for.
        widening: A factor on the width of intervals, for what the network cannot express.
    """

    steps: PositiveInt = 100
    share: bool = True
    prior: InstanceOf[Prior] | None = None
    family: Callable[[Catalogue], CatalogueNetwork] | None = None
    noise: NoisePrior = NoisePrior()
    pooling: PoolingPrior = PoolingPrior()
    classes: Annotated[tuple[BidderClass, ...], Field(min_length=1)] = CLASSES
    propagation: Propagation = Propagation()
    information: InformationSearch = InformationSearch()
    widening: PositiveFloat = 1.0

    def __post_init__(self) -> None:
        if self.prior is not None and self.family is not None:
            raise InputError("a prior brings its own network, so give a prior or a family")

    def network(self, market: Market) -> CatalogueNetwork:
        """The network for this market, or an `InputError` if the settings do not suit it."""
        if self.prior is not None:
            network = self.prior.network
        else:
            network = network_for(market) if self.family is None else self.family(market.catalogue)
        if network.catalogue != market.catalogue:
            raise InputError("the prior was learnt on another catalogue than this auction's")
        if not network.suits(market.bidders):
            name = type(network).__name__
            raise InputError(f"{name} does not suit this catalogue with {market.bidders} bidders")
        return network

    def check(self, market: Market) -> None:
        self.network(market)

    def __call__(self, market: Market, history: History, key: jax.Array) -> HierarchicalEstimate:
        network, reports = self.network(market), _with_implied(market, history)
        value_scale = float(reports.values.max()) or 1.0
        choices = _Choices(*(getattr(self, name) for name in _Choices._fields))
        belief, centre, info = _fit(network, choices, _Evidence.of(reports), value_scale)
        return HierarchicalEstimate(
            network=network,
            belief=belief,
            centre=centre,
            value_scale=value_scale,
            reports=reports,
            noise=self.noise,
            information=self.information,
            widening=self.widening,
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

    def fit(data: Data, bundles: Counts) -> tuple[Belief, Any, FitInfo]:
        population, info = pool_largest(network, noise, pooling, layout, data, bundles, steps)
        fitted = layout, population, data, bundles, learnt
        return believe(network, noise, classes, propagation, *fitted), population.centre, info

    if share:
        fits = [fit(data, reports.bundles)]
    else:
        alone = jax.tree.map(lambda leaf: np.asarray(leaf)[:, None], (data, reports.bundles))
        fits = [fit(*jax.tree.map(lambda x, i=i: x[i], alone)) for i in range(len(values))]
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
