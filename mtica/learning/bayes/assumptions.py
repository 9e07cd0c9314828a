"""The Bayesian learner's modelling choices. Below, z is a standard normal that the fit chooses."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mtica.settings import settings


@settings
class NoisePrior:
    """A report y differs from its network by a normal error of deviation s √(y² + (c size)²).

    The relative noise is s = floor + median · exp(log_sd · z).

    Attributes:
        small_value: c. A report below this fraction of its bidder's value of all lots counts as
            no more exact than one at it.
    """

    floor: PositiveFloat = 0.002
    median: NonNegativeFloat = 0.018
    log_sd: NonNegativeFloat = 0.5
    small_value: PositiveFloat = 0.05

    def precision(self, values: Any, size: Any, noise: Any) -> Any:
        """One over the deviation of each report, [..., slots], in JAX or NumPy."""
        return (values**2 + (self.small_value * size[..., None]) ** 2) ** -0.5 / noise


@settings
class PoolingPrior:
    """How far the joint fit may move from a network family's own guesses.

    Attributes:
        spread_log_sd: A block's spread between bidders is its guess times exp(this · z).
        looseness_log_sd: One bidder's spread of money weights is multiplied by exp(this · z).
        scale_spread_floor: The deviation of the bidders' log scales is this plus exp(z).
        max_centre_sd: Caps the relative uncertainty of the centre, which widens the spread.
    """

    spread_log_sd: NonNegativeFloat = 0.7
    looseness_log_sd: NonNegativeFloat = 0.5
    scale_spread_floor: PositiveFloat = 0.05
    max_centre_sd: NonNegativeFloat = 0.3


_Normal = tuple[PositiveFloat, NonNegativeFloat, PositiveFloat]
# One way in which a bidder's money weights may vary, as multiples of the centre: three normals
# (share, mean, deviation) cut off at 0, the first of them at or near 0.
BidderClass = tuple[_Normal, _Normal, _Normal]
CLASSES: tuple[BidderClass, ...] = (
    ((0.002, 0, 0.01), (0.978, 1, 0.28), (0.02, 1, 1)),  # Wants what the others want.
    ((0.6, 0, 0.01), (0.37, 2.5, 0.8), (0.03, 2, 2)),  # Wants some things and not others.
    ((0.45, 0, 0.25), (0.4, 0.6, 0.9), (0.15, 2.5, 3)),  # Wants a few things far more.
)


@settings
class Propagation:
    """Expectation propagation for one bidder in one class.

    Attributes:
        linearisations: How often the network is linearised anew, at the latest mean.
        steps: Parallel updates of all sites after each.
        damping: The fraction of an update that is taken.
        weakest_site: A site is at least this precise, relative to its weight's prior.
    """

    linearisations: PositiveInt = 4
    steps: PositiveInt = 4
    damping: Annotated[float, Field(gt=0, le=1)] = 0.6
    weakest_site: PositiveFloat = 0.5


@settings
class InformationSearch:
    """The search for the most informative query.

    Attributes:
        children: Candidates in each generation.
        generations: In all.
        fresh_generations: The first so many are random, not mutations of the best.
        copying: The share of the candidates that take some parts, or all, from a target.
        common_weight: Of learning the weights that bidders have in common, divided among the
            bidders. Each one's targets have 1.
        everything_weight: Of learning the bidder's value of all that it may win.
    """

    children: PositiveInt = 32
    generations: PositiveInt = 12
    fresh_generations: PositiveInt = 3
    copying: Annotated[float, Field(ge=0, le=1)] = 0.5
    common_weight: NonNegativeFloat = 4.0
    everything_weight: NonNegativeFloat = 0.005
