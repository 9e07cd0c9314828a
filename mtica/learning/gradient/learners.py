"""The learners that train networks by gradient descent."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field, InstanceOf, NonNegativeFloat, PositiveFloat, PositiveInt

from mtica.errors import InputError
from mtica.learning.base import Estimate, FitInfo
from mtica.learning.gradient.architecture import Architecture
from mtica.market import History, Market
from mtica.settings import settings

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    import jax

    from mtica.allocation.search import SurfaceValuations

# Bidders times goods, for `DemandLearner`. A fit and its prices take up to 10 kB for each.
MAX_SIZE = 100_000


def _mvnn(**fields: Any) -> Any:
    from mtica.learning.gradient.mvnn import MVNN

    return MVNN(**fields)


def _module(network: Any) -> Any:
    if not isinstance(network, Architecture):
        from flax.linen import Module

        if not isinstance(network, Module):
            raise ValueError("network must be a Flax module")
    return network


@dataclass(frozen=True, eq=False)
class NetworkEstimate(Estimate):
    """The fitted networks. They say nothing of how sure they are."""

    valuations: "SurfaceValuations"
    info: FitInfo

    def mean(self) -> "SurfaceValuations":
        return self.valuations


@settings
class NetworkLearner:
    """Fits a fresh network per bidder by full-batch Adam on the mean squared error.

    Attributes:
        network: Any Flax module from shares of the supply [goods] to a scalar. If it has
            `project(variables)`, that is applied after every step. If it has `surface`, as `MVNN`
            does, the search uses that in place of forward passes.
        shared_layers: Of the K layers, `front` couples 1 to K // 2 and `rear` K // 2 to K.
        sharing: λ, the weight of the Frobenius penalty on those layers.
        steps: Passes over the reports.
        learning_rate: At the start; it decays along a cosine.
        l2: The weight of the squared norm of the parameters.
        tolerance: The fit counts as converged if no bidder's root mean squared error is above this
            fraction of its largest report.
    """

    network: Annotated[Any, AfterValidator(_module)] = field(default_factory=_mvnn)
    shared_layers: Literal["none", "front", "rear", "all"] = "none"
    sharing: NonNegativeFloat = 1e-10
    steps: PositiveInt = 271
    learning_rate: PositiveFloat = 2.03e-3
    l2: NonNegativeFloat = 4.2e-8
    tolerance: PositiveFloat = 0.05

    def __call__(self, market: Market, history: History, key: "jax.Array") -> NetworkEstimate:
        from mtica.learning.gradient.training import fit

        return fit(self, market, history, key)


@settings
class DemandLearner:
    """Fits fresh networks by full-batch Adam, on the sum of two mean errors.

    That of a value is Huber's. That of a demand x at prices p is the profit that the network
    thinks was given up: v(y) - p·y - v(x) + p·x, where y is the network's own demand.

    Attributes:
        network: Its inputs are shares of each good's supply.
        steps: Passes over the answers.
        learning_rate: How far one step can move a unit's input, so a weight's own rate is this
            over the unit's inputs, whatever the number of goods. It decays along a cosine.
        optimism: A value that is predicted too low weighs 1 + this, and one too high 1 - this.
            A bidder whose large bundles are underrated is never asked one, so that error lasts.
        anchor: The weight of the first layer's squared distance from its start. Without it a
            network learns each valuable bundle by heart, and expects little of any other.
        tolerance: The fit counts as converged if no bidder's error is above this fraction of its
            largest bid.
    """

    network: InstanceOf[Architecture] = field(
        default_factory=lambda: _mvnn(hidden=(128,), start="varied")
    )
    steps: PositiveInt = 100
    learning_rate: PositiveFloat = 0.4
    optimism: Annotated[float, Field(ge=0, lt=1)] = 0.9
    anchor: NonNegativeFloat = 0.002
    tolerance: PositiveFloat = 0.05

    def check(self, market: Market) -> None:
        if market.caps.size > MAX_SIZE:
            raise InputError(
                f"DemandLearner takes at most {MAX_SIZE:,} bidders times goods, "
                f"not {market.caps.size:,}"
            )

    def __call__(self, market: Market, history: History, key: "jax.Array") -> NetworkEstimate:
        from mtica.learning.gradient.demands import fit

        return fit(self, market, history, key)
