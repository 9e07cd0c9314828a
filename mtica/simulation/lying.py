"""What a strategy earns its bidders, against the same auction with the truth."""

from dataclasses import dataclass

import numpy as np

from mtica.auction import AuctionState, settle
from mtica.clearing import Outcome, PaymentRule
from mtica.simulation.base import ValueModel
from mtica.simulation.bidders import Bidders, Strategy, true_values
from mtica.simulation.loop import simulate
from mtica.simulation.measures import true_utilities


@dataclass(frozen=True)
class Gain:
    """Two runs of one auction, with and without a strategy.

    Attributes:
        liars: The bidders that followed it.
        utility: Their true values less their payments, in all.
        truthful_utility: The same when they tell the truth.
        others_value: The true value of what all other bidders won.
        truthful_others_value: The same when the liars tell the truth.
    """

    liars: tuple[int, ...]
    utility: float
    truthful_utility: float
    others_value: float
    truthful_others_value: float

    @property
    def gain(self) -> float:
        return self.utility - self.truthful_utility

    @property
    def relative(self) -> float | None:
        """The gain as a share of the truthful utility. Over several runs, divide the sums."""
        return self.gain / self.truthful_utility if self.truthful_utility > 0 else None


def lying_gain(
    state: AuctionState,
    model: ValueModel,
    strategy: Strategy,
    *,
    noise: float = 0.0,
    rule: str | PaymentRule = "vcg",
    lying: Outcome | None = None,
    truthful: Outcome | None = None,
) -> Gain:
    """Runs the auction to its end twice, with the same seed and the same noise.

    Args:
        state: From `start`.
        model: The true values.
        strategy: The lie, and who tells it.
        noise: As in `simulate`.
        rule: The payment rule.
        lying: The outcome with the strategy, with payments, if that run has been made already.
        truthful: Likewise without it. One truthful run serves any number of strategies.
    """
    liars = Bidders.of(model, state, strategy).chosen

    def measure(outcome: Outcome | None, played: Strategy | None) -> tuple[float, float]:
        if outcome is None:
            *_, last = simulate(state, model, noise=noise, measure=False, strategy=played)
            outcome = settle(last.state, rule=rule)
        values = true_values(model, state, outcome.allocation[:, None])
        return float(true_utilities(model, state, outcome)[liars].sum()), float(
            values[~liars].sum()
        )

    (utility, others), (honest, undisturbed) = measure(lying, strategy), measure(truthful, None)
    return Gain(tuple(np.flatnonzero(liars).tolist()), utility, honest, others, undisturbed)
