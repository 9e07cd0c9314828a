"""Ways to spend a round of values on both the allocation and the payments."""

from dataclasses import replace

import numpy as np

from mtica.allocation.valuations import Effort, Valuations
from mtica.auction.mechanism import Economy
from mtica.auction.shares import best_shares
from mtica.auction.takeovers import Takeovers, provisional, takeovers
from mtica.market import Counts
from mtica.market.contradictions import without_wild

# So many winners' marginal economies are tried, of those with at least this part of the welfare.
_TRIED, _LARGE = 4, 0.04


def plan(
    economy: Economy,
    allocation: Counts,
    hoped: Valuations,
    cautious: Valuations,
    rng: np.random.Generator,
) -> Takeovers:
    """Asks the allocation's new bundles, expecting the `hoped` values, and the rest a takeover."""
    new, bundles = ~economy.is_known(allocation)[:, None], allocation[:, None]
    expected = without_wild(economy.history).reports.add(bundles, hoped.values(bundles), new)
    rest = takeovers(economy, cautious, expected, economy.wanted & ~new[:, 0], rng)
    return rest._replace(bundles=np.where(new, allocation, rest.bundles))


def marginal_allocations(
    economy: Economy, valuations: Valuations, rng: np.random.Generator
) -> list[Counts]:
    """The best allocation [bidders, goods] without each of the largest winners.

    A large winner's lots are of most use if many others change too, which no takeover finds.
    """
    _, surplus = provisional(economy, without_wild(economy.history).reports)
    largest = np.argsort(-surplus, kind="stable")[:_TRIED]
    return [
        best_shares(
            replace(economy, present=np.arange(len(surplus)) != winner),
            valuations,
            rng,
            Effort(searches=4),
        )
        for winner in largest[surplus[largest] > _LARGE * surplus.sum()]
    ]
