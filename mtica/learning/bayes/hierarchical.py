"""The Bayesian learner: fit all bidders together, then find each one's posterior."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, InstanceOf, PositiveFloat, PositiveInt

from mtica.errors import InputError
from mtica.learning.bayes.assumptions import (
    CLASSES,
    BidderClass,
    InformationSearch,
    NoisePrior,
    PoolingPrior,
    Propagation,
)
from mtica.learning.bayes.prior import Prior
from mtica.market import Catalogue, History, Market
from mtica.settings import settings

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    import jax

    from mtica.learning.bayes.estimate import HierarchicalEstimate
    from mtica.learning.families import CatalogueNetwork


@settings
class HierarchicalLearner:
    """Monotone networks built from the catalogue, with a posterior for every bidder.

    It learns from values. Of demands it uses only those at prices of 0.

    Attributes:
        steps: The most evaluations of the loss in the joint fit.
        share: If false, each bidder is fitted alone.
        prior: Learnt from simulated bidders on the same catalogue. It brings its own network.
        family: Builds a `CatalogueNetwork` from the catalogue, which by default chooses one.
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
    family: Callable[[Catalogue], Any] | None = None
    noise: NoisePrior = NoisePrior()
    pooling: PoolingPrior = PoolingPrior()
    classes: Annotated[tuple[BidderClass, ...], Field(min_length=1)] = CLASSES
    propagation: Propagation = Propagation()
    information: InformationSearch = InformationSearch()
    widening: PositiveFloat = 1.0

    def __post_init__(self) -> None:
        if self.prior is not None and self.family is not None:
            raise InputError("a prior brings its own network, so give a prior or a family")

    def network(self, market: Market) -> "CatalogueNetwork":
        """The network for this market, or an `InputError` if the settings do not suit it."""
        from mtica.learning.families import network_for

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

    def __call__(
        self, market: Market, history: History, key: "jax.Array"
    ) -> "HierarchicalEstimate":
        from mtica.learning.bayes.fit import fit

        return fit(self, market, history)
