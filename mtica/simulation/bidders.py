"""Simulated bidders: they turn queries into answers, truthfully or by a strategy."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt

from mtica.auction import AuctionState, volunteer
from mtica.errors import InputError
from mtica.market import Counts, DemandAnswer, DemandQuery, Floats, Mask
from mtica.settings import settings
from mtica.simulation.base import ValueModel
from mtica.simulation.optimum import cached_optimum

Who = Literal["all", "winner", "largest"] | NonNegativeInt | tuple[NonNegativeInt, ...]
# Keep these draws apart from the auction's and from those of `noise`.
_CHOICE, _STRATEGY = 1_001, 1_002


@dataclass(frozen=True, eq=False)
class Turn:
    """What a strategy may know as it answers one round: everything.

    Attributes:
        model: The true values.
        state: The auction before this round, with everyone's answers so far.
        chosen: The bidders that follow the strategy, [bidders].
        last: Whether no round follows.
        rng: Depends only on the seed and the round.
    """

    model: ValueModel
    state: AuctionState
    chosen: Mask
    last: bool
    rng: np.random.Generator

    def values(self, bundles: Counts) -> Floats:
        """True values [bidders, k] of bundles [bidders, k, goods]."""
        return true_values(self.model, self.state, bundles)

    def demand(self, prices: Floats) -> Counts:
        """True demands [bidders, goods] at prices [bidders, goods]."""
        asked, known = self.state.market.catalogue, self.model.market.catalogue
        translated = np.zeros(self.model.market.caps.shape)
        translated[:, known.good_of_item] = prices[:, asked.good_of_item]
        bundles = np.asarray(self.model.demand(translated))  # type: ignore[attr-defined]
        if bundles.shape != translated.shape or (bundles % 1).any():
            raise InputError(f"the model's demand must give whole counts of shape {prices.shape}")
        if not self.model.market.permits(bundles).all():
            raise InputError("the model's demand gave a bundle that its bidder may not win")
        return asked.count(known.indicate(bundles))


@settings
class Strategy:
    """Tells the truth. A subclass overrides what it does otherwise.

    Every method answers for all bidders, and only the answers of the chosen ones are used.

    Attributes:
        who: A bidder's number or several; `all`; `winner`, one that the seed draws from the
            winners of the efficient allocation; or `largest`, the one that values its share most.
    """

    who: Who = "winner"

    def values(self, turn: Turn, bundles: Counts) -> Floats:
        """Reported values [bidders, k] of bundles [bidders, k, goods]."""
        return turn.values(bundles)

    def demand(self, turn: Turn, prices: Floats) -> Counts:
        """Reported demands [bidders, goods] at prices [bidders, goods]."""
        return turn.demand(prices)

    def answers(self, turn: Turn) -> bool:
        """Whether the chosen bidders answer this round at all."""
        return True

    def volunteers(self, turn: Turn) -> tuple[Counts, Floats] | None:
        """Unasked bundles [bidders, k, goods] and bids on them, once the round's answers are in."""
        return None


@dataclass(frozen=True, eq=False)
class Bidders:
    """All the bidders of one auction.

    Attributes:
        model: Their true values.
        strategy: What the chosen ones do; the rest tell the truth.
        chosen: [bidders].
        noise: Every reported value is multiplied by 1 + noise * N(0, 1), and cut off at 0.
    """

    model: ValueModel
    strategy: Strategy
    chosen: Mask
    noise: float

    @classmethod
    def of(
        cls,
        model: ValueModel,
        state: AuctionState,
        strategy: Strategy | None = None,
        noise: float = 0.0,
    ) -> "Bidders":
        """Chooses who follows the strategy, and checks that the model can answer this auction."""
        if state.mechanism.asks_demands and not hasattr(model, "demand"):
            raise InputError(
                "this mechanism asks demand queries, but the value model has no demand(prices); "
                "add one, or choose a mechanism of value queries such as mtica"
            )
        if state.mechanism.asks_demands and state.market.caps.shape != model.market.caps.shape:
            raise InputError(
                "demand queries price identical lots alike, so they need use_catalogue"
            )
        strategy = Strategy(who=()) if strategy is None else strategy
        if not isinstance(strategy, Strategy):
            raise InputError(f"bidders must be a Strategy, not a {type(strategy).__name__}")
        return cls(model, strategy, _choose(strategy.who, model, state), noise)

    def answer(self, query: Counts | DemandQuery, state: AuctionState) -> Floats | DemandAnswer:
        """What `tell` takes for the query that `ask(state)` gave."""
        cost = query.cost if isinstance(query, DemandQuery) else state.width
        turn = self._turn(state, replace(state, round=state.round + 1, spent=state.spent + cost))
        answered = ~self.chosen | self.strategy.answers(turn)
        if not isinstance(query, DemandQuery):
            return np.where(answered[:, None], self._values(turn, query), np.nan)
        bundles = turn.demand(query.prices)
        if self.chosen.any():
            bundles[self.chosen] = self.strategy.demand(turn, query.prices)[self.chosen]
        values = np.full(len(bundles), np.nan)
        if query.with_value:
            values[answered] = self._values(turn, bundles[:, None])[answered, 0]
        return DemandAnswer(bundles * answered[:, None], values, answered)

    def add_bids(self, state: AuctionState) -> AuctionState:
        """Adds what the chosen bidders volunteer at the end of the round just told."""
        offer = self.strategy.volunteers(self._turn(replace(state, round=state.round - 1), state))
        if offer is None:
            return state
        return volunteer(state, offer[0] * self.chosen[:, None, None], offer[1])

    def _turn(self, state: AuctionState, after: AuctionState) -> Turn:
        rng = np.random.default_rng([state.seed, state.round, _STRATEGY])
        return Turn(self.model, state, self.chosen, after.done, rng)

    def _values(self, turn: Turn, bundles: Counts) -> Floats:
        values = turn.values(bundles)
        if self.chosen.any():
            values = np.where(self.chosen[:, None], self.strategy.values(turn, bundles), values)
        return blur(values, self.noise, np.random.default_rng([turn.state.seed, turn.state.round]))


def blur(amounts: Floats, noise: float, rng: np.random.Generator) -> Floats:
    """Multiplies each amount by 1 + noise * N(0, 1), cut off at 0."""
    return amounts * np.maximum(1 + noise * rng.standard_normal(amounts.shape), 0)


def true_values(model: ValueModel, state: AuctionState, bundles: Counts) -> Floats:
    """The model's values [bidders, k] of the auction's bundles [bidders, k, goods]."""
    import chex  # It loads JAX, which checking a strategy's settings does not need.

    values = np.asarray(model.values(state.market.catalogue.indicate(bundles)), np.float64)
    chex.assert_shape(values, bundles.shape[:2])
    return values


def _choose(who: Who, model: ValueModel, state: AuctionState) -> Mask:
    everyone = np.arange(model.market.bidders)
    if not isinstance(who, str):
        if np.max(who, initial=0) >= len(everyone):
            raise InputError(f"bidders are numbered 0 to {everyone[-1]}, but who is {who}")
        return np.isin(everyone, who)
    if who == "all":
        return np.ones(len(everyone), bool)
    optimum = cached_optimum(model, state.solver)
    if optimum is None:
        raise InputError(f"who={who} needs a model that knows its optimum; give a bidder's number")
    values = model.values(optimum.allocation[:, None])[:, 0]
    if who == "winner":
        values = (values > 0) * np.random.default_rng([state.seed, _CHOICE]).random(len(values))
    return everyone == values.argmax()
