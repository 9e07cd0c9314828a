"""The supplementary round of a clock auction, in which bidders choose what to bid on."""

import numpy as np
from pydantic import NonNegativeInt

from mtica.market import Counts, Floats
from mtica.settings import settings
from mtica.simulation.bidders import Strategy, Turn, Who


@settings
class Supplementary(Strategy):
    """After the last round, bids its true value on every bundle that it demanded: *raised* bids.

    These bids are volunteered, so the budget does not count them.

    Attributes:
        profit_max: It also bids on so many of its most profitable bundles at the last prices.
    """

    who: Who = "all"
    profit_max: NonNegativeInt = 0

    def volunteers(self, turn: Turn) -> tuple[Counts, Floats] | None:
        demands = turn.state.history.demands
        if not turn.last or not demands.mask.any():
            return None
        bundles = demands.bundles
        if self.profit_max:
            best = _most_profitable(turn, bundles, demands.prices[:, -1], self.profit_max)
            bundles = np.hstack([bundles, best])
        # A value that was given, perhaps with noise, stands.
        new = np.isnan(turn.state.reports.value_of(bundles))
        return bundles, np.where(new, turn.values(bundles), np.nan)


def _most_profitable(turn: Turn, starts: Counts, prices: Floats, count: int) -> Counts:
    """[bidders, count, goods], by a beam search over changes to one good, until none helps."""
    market = turn.state.market
    moves = np.eye(market.catalogue.goods, dtype=np.int32)
    moves = np.vstack([moves, moves * market.minimum] if market.has_blocks else [moves])
    moves = np.vstack([moves, -moves])
    profits: list[dict[bytes, float]] = [{} for _ in starts]
    expanded: list[set[bytes]] = [set() for _ in starts]
    best = np.zeros((market.bidders, count, market.catalogue.goods), np.int32)
    fresh = list(starts)
    while width := max(map(len, fresh)):
        tried = np.array([np.pad(own, ((0, width - len(own)), (0, 0))) for own in fresh], np.int32)
        gains = turn.values(tried) - np.einsum("ikg,ig->ik", tried, prices)
        for i, known in enumerate(profits):
            known.update(zip(map(np.ndarray.tobytes, tried[i]), gains[i], strict=True))
            keys = sorted(known, key=known.__getitem__, reverse=True)[:count]
            top = np.frombuffer(b"".join(keys), np.int32).reshape(len(keys), -1)
            best[i, : len(top)] = top
            around = top[[key not in expanded[i] for key in keys], None] + moves
            around = around.reshape(-1, moves.shape[1])
            expanded[i].update(keys)
            unseen = np.array([each.tobytes() not in known for each in around], bool)
            fresh[i] = around[unseen & market.permits(around, i)]
    return best
