"""A day's electricity: some buyers take each hour on its own, and others need unbroken runs."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from mtica.market import Catalogue, Counts, Floats, Ints, Market
from mtica.settings import settings
from mtica.simulation.forms.term_model import TermModel
from mtica.simulation.forms.terms import Term

# Periods, the lots of them that each option takes [options, periods], and what each is worth.
Menu = tuple[Ints, Ints, Floats]


@settings
class Power:
    """Retailers, batch plants and continuous plants, in turn. Groups are periods of the day."""

    bidders: PositiveInt = 18
    periods: Annotated[int, Field(ge=4, le=96)] = 24
    lots: Annotated[int, Field(ge=2)] = 5

    def __post_init__(self) -> None:
        Market.check_size(self.bidders, self.periods * self.lots)

    def __call__(self, seed: int) -> TermModel:
        rng, trades = np.random.default_rng(seed), (_retailer, _batch_plant, _continuous_plant)
        day = np.arange(self.periods)
        menus = [trades[i % 3](rng, day, 10 * rng.lognormal(0, 0.25)) for i in range(self.bidders)]
        catalogue = Catalogue.of_goods([self.lots] * self.periods, day.tolist())
        terms = [[_term(*menu) for menu in own] for own in menus]
        return TermModel.of(catalogue, terms, partial(_demand, menus))


def _retailer(rng: np.random.Generator, day: Ints, level: float) -> list[Menu]:
    """One or two lots in each period, worth most at its customers' peak."""
    load = 1 + 0.5 * np.cos(2 * np.pi * (day / len(day) - rng.uniform(0.5, 0.8)))
    first = level * load * rng.lognormal(0, 0.1, len(day))
    both = np.array([1, 1 + rng.uniform(0.4, 0.8)])
    return [(day[[period]], np.array([[1], [2]]), first[period] * both) for period in day]


def _batch_plant(rng: np.random.Generator, day: Ints, level: float) -> list[Menu]:
    """One run at a fixed load, which loses by starting early or late."""
    length, load = max(2, round(len(day) * rng.uniform(1 / 8, 1 / 3))), rng.integers(1, 3)
    starts = day[: len(day) - length + 1]
    runs = (starts[:, None] <= day) & (day < starts[:, None] + length)
    kept = np.exp(-rng.uniform(0.5, 2) * abs(starts - rng.choice(starts)) / len(day))
    return [(day, load * runs, 1.4 * level * load * length * kept)]


def _continuous_plant(rng: np.random.Generator, day: Ints, level: float) -> list[Menu]:
    """One or two lots throughout its day shift, or round the clock."""
    opens = round(len(day) * rng.uniform(0.2, 0.4))
    hours = np.array([(opens <= day) & (day < opens + len(day) // 2), day >= 0])
    output = level * hours.sum(axis=1) * [1.15, 1]
    return [(day, np.r_[hours, 2 * hours], np.r_[output, rng.uniform(1.6, 2) * output])]


def _term(periods: Ints, options: Ints, worth: Floats) -> Term:
    each = sparse.eye_array(len(periods), format="coo")
    return Term(periods, each, sparse.coo_array(options), worth)


def _demand(menus: list[list[Menu]], prices: Floats) -> Counts:
    """A bidder's menus share no period, so it chooses from each on its own."""
    bundles = np.zeros(prices.shape, np.int32)
    for bundle, price, own in zip(bundles, prices, menus, strict=True):
        for periods, options, worth in own:
            profit = worth - options @ price[periods]
            if profit[best := profit.argmax()] > 0:
                bundle[periods] = options[best]
    return bundles
