"""The learner for valuations of any shape."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat

from mtica.errors import InputError
from mtica.market import History, Market
from mtica.settings import settings

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    import jax

    from mtica.learning.nested.estimate import NestedEstimate
    from mtica.learning.nested.network import NestedNetwork

# Bidders times goods. The time of a fit grows with that, to about a minute here.
MAX_SIZE = 100_000


@settings
class Langevin:
    """The sampler's settings. It has no Metropolis step, so its draws are approximate.

    Attributes:
        chains: The number of draws. By default 16 for a small market with demands, and else 8.
        stages: Of five gradient steps each.
        step: In standard deviations of a parameter given all the others.
        friction: The share of the kinetic energy that is drawn afresh in each stage.
        temperature: Below 1, to make up for the heat that kinks and new rivals put in.
        least_noise: With `most_noise`, the range of the reports' relative error, which is learnt.
        slack: The shortfall at which a rival bundle starts to count against a demand.
        selection: A chain is replaced if its energy is this many deviations above the least.
    """

    chains: Annotated[int, Field(ge=2, le=64)] | None = None
    stages: Annotated[int, Field(ge=4)] = 40
    step: PositiveFloat = 0.25
    friction: Annotated[float, Field(gt=0, le=1)] = 0.5
    temperature: PositiveFloat = 0.5
    least_noise: PositiveFloat = 0.02
    most_noise: PositiveFloat = 0.1
    slack: PositiveFloat = 0.07
    selection: PositiveFloat = 10.0


@settings
class NestedLearner:
    """Learns a `NestedNetwork` for each bidder from values and demands, all bidders together.

    Attributes:
        nest_by: The catalogue's label that gathers goods into nests.
        langevin: The sampler's settings.
    """

    nest_by: Literal["group", "kind"] = "group"
    langevin: Langevin = Langevin()

    def suits(self, market: Market) -> bool:
        return market.bidders * self._network(market).grid().size <= MAX_SIZE

    def check(self, market: Market) -> None:
        if not self.suits(market):
            raise InputError(f"NestedLearner takes at most {MAX_SIZE:,} bidders times goods")

    def __call__(self, market: Market, history: History, key: "jax.Array") -> "NestedEstimate":
        from mtica.learning.nested.fit import fit

        return fit(self._network(market), self.langevin, market, history, key)

    def _network(self, market: Market) -> "NestedNetwork":
        from mtica.learning.nested.network import NestedNetwork

        return NestedNetwork(market.catalogue, self.nest_by)
