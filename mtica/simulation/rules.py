"""Reserves, caps and minimum blocks, as settings that apply to any simulator's instances."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from mtica.errors import InputError
from mtica.market import Catalogue, Floats, Limits, Market, Mask
from mtica.settings import settings
from mtica.simulation.base import ValueModel


@settings
class Cap:
    """A bidder may win a bundle x only if `weights @ x <= most`.

    Attributes:
        most: 0 sets the goods aside for the other bidders.
        weights: What a lot counts: one number, or one for each good or for each kind.
        bidders: Whom it binds; None is everyone.
        each_group: Whether it holds in every group separately.
    """

    most: NonNegativeFloat
    weights: NonNegativeFloat | tuple[NonNegativeFloat, ...] = 1.0
    bidders: tuple[NonNegativeInt, ...] | None = None
    each_group: bool = False

    def limits(self, market: Market, name: str) -> Limits:
        catalogue, everyone = market.catalogue, np.arange(market.bidders)
        if max(self.bidders or [0]) >= market.bidders:
            raise InputError(f"{name}: bidders are numbered 0 to {market.bidders - 1}")
        weights = _per_good(f"{name}: weights", self.weights, catalogue)[None]
        if self.each_group:
            weights = weights * (np.arange(catalogue.groups)[:, None] == catalogue.group_of_good)
        binds = np.isin(everyone, everyone if self.bidders is None else self.bidders)
        most = np.tile(np.where(binds, self.most, np.inf)[:, None], len(weights))
        return Limits(weights, most, (name,) * len(weights))


@settings
class Rules:
    """Rules on top of a model's own. Amounts are one number, or one for each good or each kind.

    Attributes:
        reserve: The seller's own bid on each lot.
        minimum: A winner takes no lot of a good, or at least so many.
        caps: On weighted sums of lots.
    """

    reserve: NonNegativeFloat | tuple[NonNegativeFloat, ...] = 0.0
    minimum: PositiveInt | tuple[PositiveInt, ...] = 1
    caps: tuple[Cap, ...] = ()

    def impose(self, model: ValueModel) -> ValueModel:
        """The same values under these rules, with a demand and an optimum that keep to them."""
        if self == Rules():
            return model
        market, limits = model.market, model.market.limits
        reserve = _per_good("rules.reserve", self.reserve, market.catalogue)
        minimum = _per_good("rules.minimum", self.minimum, market.catalogue)
        for good in np.flatnonzero(minimum > market.catalogue.supply):
            raise InputError(
                f"rules.minimum: good {good} has {market.catalogue.supply[good]} lots, "
                f"fewer than a block of {minimum[good]}"
            )
        for number, cap in enumerate(self.caps):
            limits += cap.limits(market, f"rules.caps.{number}")
        market = replace(
            market,
            limits=limits,
            minimum=np.maximum(market.minimum, minimum),
            reserve=np.maximum(market.reserve, reserve),
        )
        if hasattr(model, "under"):
            return model.under(market)
        if hasattr(model, "demand") or hasattr(model, "optimum"):
            raise InputError(
                f"the demand and optimum of {type(model).__name__} would ignore the rules; "
                "that needs a model with a method under(market)"
            )
        return _Ruled(market, model.values)


@dataclass(frozen=True, eq=False)
class _Ruled:
    market: Market
    values: Callable[[Mask], Floats]


def _per_good(name: str, amounts: float | tuple[float, ...], catalogue: Catalogue) -> Floats:
    given = np.asarray(amounts)
    if given.shape in ((), (catalogue.goods,)):
        return np.broadcast_to(given, catalogue.goods)
    if len(given) == catalogue.kinds:
        return given[list(catalogue.kind_of_good)]
    raise InputError(
        f"{name} needs one number, or one for each of the {catalogue.goods} goods or "
        f"{catalogue.kinds} kinds, not {len(given)}"
    )
