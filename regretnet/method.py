"""How an auction is learnt: the project's method, and the one in the talk."""

import dataclasses
import math

from pydantic.dataclasses import dataclass

from regretnet.distributions import STRICT
from regretnet.sampling import dimensions, support_size
from regretnet.setting import Setting

_LIMITS = {
    "steps": 10**9,
    "width": 1024,
    "depth": 16,
    "value_samples": 1024,
    "budget_samples": 64,
    "opponents": 1024,
    "batch": 4096,
    "misreports": 1024,
    "profiles": 2**20,
}


@dataclass(frozen=True, config=STRICT)
class Method:
    """What the two methods share. Choose `RegretNet` or `PaperRegretNet`.

    Attributes:
        steps: Gradient steps.
        width: Units in each hidden layer.
        depth: Hidden layers.
        learning_rate: The optimiser's largest step size.
    """

    steps: int | None
    width: int
    depth: int
    learning_rate: float

    def __post_init__(self) -> None:
        for name, amount in dataclasses.asdict(self).items():
            if amount is not None and not 0 < amount < math.inf:
                raise ValueError(f"{name} must be positive and finite, not {amount}.")
            if amount is not None and amount > _LIMITS.get(name, math.inf):
                raise ValueError(f"{name} must be at most {_LIMITS[name]:,}, not {amount:,}.")


@dataclass(frozen=True, config=STRICT)
class RegretNet(Method):
    """Rules that keep supply, IR and budgets by construction, trained under a rising penalty.

    Fields left as `None` are chosen to suit the setting; see `suited_to`.

    Attributes:
        value_samples: Value vectors of one bidder per step; discrete ones are enumerated if fewer.
        budget_samples: Likewise for budgets. Each is paired with every value vector.
        opponents: Opposing profiles per step, each of which meets all those types.
        first_penalty: The price of a unit of regret in revenue, at the first step.
        last_penalty: The same at the last step. Raising it trades revenue for lower regret.
    """

    steps: int | None = None
    width: int = 32
    depth: int = 3
    learning_rate: float = 1e-2
    value_samples: int | None = None
    budget_samples: int | None = None
    opponents: int | None = None
    first_penalty: float = 3.0
    last_penalty: float | None = None

    def suited_to(self, setting: Setting) -> "RegretNet":
        """This method with every `None` filled in."""
        own = [setting.axes(bidder) for bidder in range(setting.bidders)]
        values = max(dimensions(axes[:-1]) for axes in own)
        budgets = max(dimensions(axes[-1:]) for axes in own)
        opposing = max(support_size(setting.opposing_axes(k)) for k in range(setting.bidders))
        if setting.discrete and (opposing <= 16 or not setting.interim):
            # Every lie is seen, so a modest penalty is exact.
            chosen = _Choice(40_000, 128, 8, 16 if opposing <= 16 else 4, 30)
        elif setting.interim:
            # Noise in the average over opponents looks like regret, so they are many.
            chosen = _Choice(8_000, 48 if values == 1 else 100, 4, 64, 100)
        elif setting.bidders == 1 and budgets:
            chosen = _Choice(45_000, 32 if values == 1 else 96, 48 if values == 1 else 12, 1, 300)
        elif setting.bidders == 1:
            chosen = _Choice(20_000, 512, 1, 1, 3000)
        elif budgets:
            chosen = _Choice(50_000, 24 if values == 1 else 64, 16 if values == 1 else 8, 4, 60)
        else:
            chosen = _Choice(30_000, 192, 1, 8, 300)
        unset = {k: v for k, v in dataclasses.asdict(chosen).items() if getattr(self, k) is None}
        return dataclasses.replace(self, **unset)


@dataclasses.dataclass(frozen=True)
class _Choice:
    steps: int
    value_samples: int
    budget_samples: int
    opponents: int
    last_penalty: float


@dataclass(frozen=True, config=STRICT)
class PaperRegretNet(Method):
    """The method of Feng, Narasimhan and Parkes. Their talk gives no sizes, so these are ours.

    Attributes:
        profiles: The size of the fixed training sample.
        batch: Profiles per step.
        misreports: Fixed uniform misreports per profile and bidder.
        opponents: Under BIC, the opposing profiles that an interim outcome averages.
        rho: The fixed weight of the quadratic penalty, and the multipliers' step size.
        first_multiplier: Where every Lagrange multiplier starts.
        inner_steps: Gradient steps between updates of the multipliers.
    """

    steps: int = 10_000
    width: int = 32
    depth: int = 2
    learning_rate: float = 1e-3
    profiles: int = 16_384
    batch: int = 64
    misreports: int = 64
    opponents: int = 16
    rho: float = 10.0
    first_multiplier: float = 5.0
    inner_steps: int = 100
