"""How an auction is learnt: the project's method, and the one in the talk."""

import dataclasses
from typing import TYPE_CHECKING, Literal

from pydantic.dataclasses import dataclass

from regretnet.errors import RegretNetError
from regretnet.methods.sizes import check_sizes
from regretnet.problem.distributions import STRICT, Tabulated
from regretnet.problem.setting import Setting

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    from regretnet.methods.base import Trainer

_MAX_BIC_ITEMS = 2


@dataclass(frozen=True, config=STRICT)
class RegretNet:
    """Rules that keep supply, IR and budgets by construction, trained under a rising penalty.

    Fields left as `None` are chosen to suit the setting; see `suited_to`.

    Attributes:
        steps: Gradient steps.
        width: Units in each hidden layer.
        depth: Hidden layers.
        learning_rate: The optimiser's largest step size.
        value_samples: Value vectors of one bidder per step; discrete ones are enumerated if fewer.
        budget_samples: Likewise for budgets. Each is paired with every value vector.
        opponents: Opposing profiles per step, each of which meets all those types.
        first_penalty: The price of a unit of regret in revenue, at the first step.
        last_penalty: The same at the last step. Raising it trades revenue for lower regret.
        network: `perceptron` reads a whole profile. `equivariant` has half of `width` for each
            bidder and item, and treats all orders of like ones alike.
        ascent_steps: Steps of gradient ascent on each misreport; with 0, lies are only sampled.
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
    network: Literal["perceptron", "equivariant"] | None = None
    ascent_steps: int | None = None

    def __post_init__(self) -> None:
        check_sizes(self)

    def trainer(self, setting: Setting) -> "Trainer":
        from regretnet.methods.regret.penalty import penalty_trainer

        method = self.suited_to(setting)
        return penalty_trainer(setting, method)._replace(method=method)

    def suited_to(self, setting: Setting) -> "RegretNet":
        """This method with every `None` filled in."""
        from regretnet.problem.sampling import dimensions, support_size

        own = [setting.axes(bidder) for bidder in range(setting.bidders)]
        values = max(dimensions(axes[:-1]) for axes in own)
        budgets = max(dimensions(axes[-1:]) for axes in own)
        opposing = max(support_size(setting.opposing_axes(k)) for k in range(setting.bidders))
        types = max(support_size(axes[:-1]) for axes in own)
        large = setting.bidders > 2 or setting.items > 2
        if setting.interim and types > 128 and setting.items > _MAX_BIC_ITEMS:
            raise RegretNetError(
                f"Under bic, RegretNet finds the lies of at most {_MAX_BIC_ITEMS} items, or of "
                "128 discrete vectors of values. Use dsic, or the truthful method."
            )
        uneven = values > 1 and any(isinstance(a, Tabulated) for a in setting.profile_axes)
        sparse = (large or uneven) and not (setting.discrete or setting.interim)
        # With budgets and few items, comparing all types finds more than climbing does.
        sparse = sparse and not (budgets and setting.items <= 2)
        if sparse or not setting.independent:
            # A sample holds no close neighbour of a type with many entries, so lies are climbed to.
            steps = 2_000 if setting.bidders * setting.items > 20 else 3_000
            batch = 128 if setting.bidders * setting.items <= 50 else 64
            chosen = _Choice(
                steps + 1_000 * budgets, batch, 1, 1, 100 + 100 * budgets, 8, "equivariant"
            )
        elif setting.discrete and (types > 128 or large) and not setting.interim:
            chosen = _Choice(6_000, int(types), 8, 1 + 256 // int(types), 100)
        elif setting.discrete and (opposing <= 16 or not setting.interim):
            # Every lie is seen, so a modest penalty is exact.
            chosen = _Choice(40_000, 128, 8, 16 if opposing <= 16 else 4, 30)
        elif setting.interim:
            # Noise in the average over opponents looks like regret, so they are many.
            chosen = _Choice(8_000, 48 if values == 1 else 100, 4, 64, 100)
        elif setting.bidders == 1 and budgets:
            steps, samples = (15_000, (20, 20)) if values == 1 else (26_000, (96, 12))
            chosen = _Choice(steps, *samples, 1, 500)
        elif setting.bidders == 1:
            chosen = _Choice(20_000, 512, 1, 1, 3000)
        elif budgets and large:
            chosen = _Choice(12_000, 24 if values == 1 else 32, 16 if values == 1 else 8, 4, 100)
        elif budgets:
            chosen = _Choice(50_000, 24 if values == 1 else 64, 16 if values == 1 else 8, 4, 60)
        else:
            chosen = _Choice(30_000, 192, 1, 8, 300)
        if large:
            chosen = dataclasses.replace(chosen, network="equivariant")
        unset = {k: v for k, v in dataclasses.asdict(chosen).items() if getattr(self, k) is None}
        method = dataclasses.replace(self, **unset)
        if method.ascent_steps and setting.interim:
            raise RegretNetError("ascent_steps must be 0 under bic.")
        if not (method.ascent_steps or setting.independent):
            raise RegretNetError("ascent_steps must be positive when types are dependent.")
        return method


@dataclasses.dataclass(frozen=True)
class _Choice:
    steps: int
    value_samples: int
    budget_samples: int
    opponents: int
    last_penalty: float
    ascent_steps: int = 0
    network: str = "perceptron"


@dataclass(frozen=True, config=STRICT)
class PaperRegretNet:
    """The method of Feng, Narasimhan and Parkes. Their talk gives no sizes, so these are ours.

    Attributes:
        steps, width, depth, learning_rate: As for `RegretNet`.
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

    def __post_init__(self) -> None:
        check_sizes(self)

    def trainer(self, setting: Setting) -> "Trainer":
        from regretnet.methods.regret.lagrangian import lagrangian_trainer

        return lagrangian_trainer(setting, self)
