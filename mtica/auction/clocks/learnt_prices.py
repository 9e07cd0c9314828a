"""ML-CCA's query: the prices that come closest to clearing the market of the learnt bidders."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt

from mtica.auction.clocks.clock import Share, demand_at, end_of
from mtica.auction.mechanism import Economy
from mtica.auction.phases import require
from mtica.errors import InputError
from mtica.learning.base import Estimate, Learner
from mtica.market import DemandQuery, Floats
from mtica.settings import settings

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    from mtica.allocation.search import SurfaceValuations

# Every so many steps, so many searches per bidder look for better bundles at the current prices.
_SEARCH_EVERY, _SEARCHES = 10, 8
_MOST_NUDGES = 50


@settings
class LearntPrices:
    """Minimises W(p) = p·supply + Σ_i max_y (v_i(y) - p·y), and prefers p without excess demand.

    This follows Soumalias, Weissteiner, Heiss and Seuken (2024). It needs earlier demands.

    Attributes:
        steps: Of the descent.
        until: The share of the budget after which the next phase takes over.
    """

    steps: PositiveInt = 300
    until: Share = 1.0

    asks_demands = True

    def check(self, learner: Learner | None) -> None:
        require(self, learner, "mean")

    def applies(self, economy: Economy) -> bool:
        return economy.spent < end_of(self.until, economy)

    def __call__(
        self, economy: Economy, estimate: Estimate | None, rng: np.random.Generator
    ) -> DemandQuery:
        from mtica.allocation.search import SurfaceValuations

        asked = economy.history.demands.prices.max(axis=0)
        if estimate is None or not len(asked):
            raise InputError(
                "LearntPrices needs a phase of demand queries before it, such as Clock"
            )
        if not isinstance(mean := estimate.mean(), SurfaceValuations):
            raise InputError("LearntPrices needs a learner of networks, such as DemandLearner")
        prices, near = self._descend(economy, mean, asked, rng), 0.05 * 0.95**economy.round
        # An earlier query's answer is known.
        for nudge in range(1, _MOST_NUDGES):
            if not (abs(prices - asked) <= near * asked).all(axis=1).any():
                break
            prices = prices * np.exp(rng.normal(0, nudge * near, len(prices)))
        return demand_at(prices, economy)

    def _descend(
        self, economy: Economy, mean: "SurfaceValuations", asked: Floats, rng: np.random.Generator
    ) -> Floats:
        from mtica.allocation.climbing import climb
        from mtica.allocation.rules import Rules

        market, bundles = economy.market, economy.history.demands.bundles
        supply, everyone, rules = (
            market.catalogue.supply,
            np.arange(market.bidders),
            Rules.of(market),
        )
        # The bundles among which demands are chosen. Padding keeps the compiled shapes few.
        bundles = np.pad(bundles, ((0, 0), (1, -(len(asked) + 1) % 64), (0, 0)))
        bundles, values = bundles.astype(float), mean.values(bundles)
        profits = (values[..., None] - bundles @ asked.T).max(axis=1).sum(axis=0)
        prices = asked[(profits + (asked - market.reserve) @ supply).argmin()]
        prices = np.maximum(prices, 1e-3 * asked.mean()) * rng.uniform(0.9, 1.1, len(supply))

        path, caution, fitted = [], 2.0, False
        for step in range(self.steps):
            prices = np.maximum(prices, market.reserve)
            if step % _SEARCH_EVERY == 0:
                starts = rng.integers(len(asked) + 1, size=(market.bidders, _SEARCHES))
                starts[:, :4] = (values - bundles @ prices).argmax(axis=1)[:, None]
                begun = bundles[everyone[:, None], starts]
                # Giving up a few lots first lets a bidder at its limit swap them.
                begun[:, 1:4] *= rng.random(begun[:, 1:4].shape) > 0.25
                found, worth = climb(mean.surface, rules, begun, prices / mean.value_scale)
                bundles = np.hstack([bundles, found])
                values = np.hstack([values, mean.value_scale * np.asarray(worth, float)])
            excess = bundles[everyone, (values - bundles @ prices).argmax(axis=1)].sum(0) - supply
            path.append(prices)
            fitted |= (excess <= 0).all()
            caution *= 1 if fitted else 1.01
            rate = 0.01 * 0.995**step
            prices = prices * ((1 + rate * excess) * (1 + caution * rate * excess.clip(0))).clip(
                0.5, 2
            )

        # Bundles that were found late may upset earlier prices, so all are judged at the end.
        tried = np.array(path)
        profits = values[:, None] - tried @ bundles.mT
        over = (bundles[everyone[:, None], profits.argmax(axis=2)].sum(axis=0) > supply).any(axis=1)
        bound = profits.max(axis=2).sum(axis=0) + (tried - market.reserve) @ supply
        return tried[np.lexsort((bound, over))[0]]
