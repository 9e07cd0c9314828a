"""The learner for valuations of any shape."""

from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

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
# Bidders times goods, up to which twice the chains take only about a third longer.
_SMALL = 600


class Tuning(NamedTuple):
    """The settings of `Langevin` whose defaults depend on the market and the answers."""

    chains: int
    stages: int
    step: float
    friction: float
    temperature: float
    selection: float


_WITH_DEMANDS = Tuning(chains=8, stages=40, step=0.25, friction=0.5, temperature=0.5, selection=10)
# Values alone make a far smoother energy, and leave much more of it to explore.
_VALUES_ALONE = Tuning(chains=8, stages=40, step=0.5, friction=0.3, temperature=0.35, selection=4)


@settings
class Langevin:
    """The sampler's settings. It has no Metropolis step, so its draws are approximate.

    `tuning` chooses those that are left at None.

    Attributes:
        chains: The number of draws.
        stages: Of five gradient steps each.
        step: In standard deviations of a parameter given all the others.
        friction: The share of the kinetic energy that is drawn afresh in each stage.
        temperature: Below 1, to make up for the heat that kinks and new rivals put in.
        least_noise: With `most_noise`, the range of the reports' relative error, which is learnt.
        slack: The shortfall at which a rival bundle starts to count against a demand.
        selection: A chain is replaced if its energy is this many deviations above the least.
    """

    chains: Annotated[int, Field(ge=2, le=64)] | None = None
    stages: Annotated[int, Field(ge=4)] | None = None
    step: PositiveFloat | None = None
    friction: Annotated[float, Field(gt=0, le=1)] | None = None
    temperature: PositiveFloat | None = None
    least_noise: PositiveFloat = 0.02
    most_noise: PositiveFloat = 0.1
    slack: PositiveFloat = 0.07
    selection: PositiveFloat | None = None

    def tuning(self, market: Market, history: History) -> Tuning:
        demands = history.demands.mask.any()
        usual = _WITH_DEMANDS if demands else _VALUES_ALONE
        if demands and market.caps.size <= _SMALL:
            usual = usual._replace(chains=2 * usual.chains)
        if not demands and market.catalogue.structured:
            usual = usual._replace(stages=2 * usual.stages)
        return Tuning._make(getattr(self, name) or each for name, each in usual._asdict().items())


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
