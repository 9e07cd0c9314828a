"""The learner of `mtica` and `mtica_bids`: whichever candidate best forecasts held-out reports."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PositiveFloat

from mtica.errors import InputError
from mtica.learning.base import Learner, Posterior
from mtica.learning.bayes.hierarchical import HierarchicalLearner
from mtica.learning.nested.learner import NestedLearner
from mtica.market import Floats, History, Market, Reports
from mtica.market.contradictions import without_wild
from mtica.settings import settings

# Settings are checked without JAX, so what needs it is imported on first use.
if TYPE_CHECKING:
    import jax

# The numbers of reports per bidder at which the candidates are compared.
_CONTESTS = np.array([4, 5, 7, 12, 20, 33, 54, 88, 143, 232])
# How many of the latest contests count; one report in so many is held out.
_REMEMBERED, _FOLDS = 3, 6
# The quick learner leads if it forecast one of so many latest rounds well.
_FORGIVEN = 4
# A contest is judged on evenly spaced bidders: at least so many, and under twice as many.
_JURY = 60
# The quick learner is no favourite if it misjudged the sum of the second answers by this fraction.
_MOST_BIAS = 1 / 3
# Only the first rival can take over with a relative error above this.
_USELESS = 0.5
# Where nothing suggests that its network has the market's form, its intervals are so much wider.
_DOUBT = 1.45


@settings
class AdaptiveLearner(HierarchicalLearner):
    """The `HierarchicalLearner` with these settings, or a rival that forecasts better.

    Reports that their bidder's other answers rule out by far are not learnt from.

    Attributes:
        rivals: Learners of a `Posterior` that is a dataclass. One with `suits(market)` sits out
            where that is false. None takes part if `share` is false or a `family` is given.
        advantage: A challenger takes over if the leader's errors in the latest contests, multiplied
            together, exceed its own by this factor. The leader chose the queries, and forecasts of
            one's own choices are the hardest.
        tolerance: Relative errors below this over the number of reports are all as good. If the
            leader's is, the others are not even fitted.
    """

    rivals: tuple[Learner, ...] = (NestedLearner(),)
    advantage: PositiveFloat = 1.3
    tolerance: PositiveFloat = 0.8
    widening: PositiveFloat = 1.15

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(each, Hashable) for each in self.rivals):
            raise InputError("a rival must be hashable; decorate its class with @settings")

    def __call__(  # type: ignore[override]
        self, market: Market, history: History, key: "jax.Array"
    ) -> Posterior:
        screened = without_wild(history)
        counts = screened.reports.mask.sum(axis=1)
        reports = int(np.quantile(counts[counts > 0], 0.75)) if counts.any() else 0
        estimate: Any = self._leader(market, screened, reports)(market, screened, key)
        wild = int(history.reports.mask.sum() - counts.sum())
        discarded = {**estimate.info.discarded, "reports": wild}
        return replace(estimate, info=replace(estimate.info, discarded=discarded))

    def _leader(self, market: Market, history: History, reports: int) -> Learner:
        """The candidate to use when most bidders have made so many reports."""
        # Where there are demands, a learner that ignores them has no chance after a few reports.
        contests = _CONTESTS[2:] if history.demands.mask.any() else _CONTESTS
        reached = contests[reports >= contests].tolist()
        candidates = self._candidates(market, history, max(reached, default=0))
        if len(candidates) == 1 or reports < 2:
            return candidates[0]
        quick = type(candidates[0]) is HierarchicalLearner
        leader, scores = int(quick and _is_biased(candidates[0], market, history)), []
        if leader:
            candidates = _doubted(candidates[0]), *candidates[1:]
        if not reached:
            return candidates[leader]

        def error(candidate: Learner, count: int, step: int = 1, spare: bool = False) -> float:
            """Relative to the tolerance, below which all are as good."""
            found = _forecast_error(candidate, market, history, count, step, spare)
            return max(found * max(count, reached[0]) / self.tolerance, 1)

        # Informative queries are those that nobody can forecast, so a few bad rounds say little
        # against the quick learner, and one good round says much for it.
        # No one bidder may unseat it: a bluffer would gain by that.
        latest, spare = range(reports, max(reports - _FORGIVEN, 1), -1), market.bidders > 2
        good = (error(candidates[0], n, spare=spare) <= self.advantage for n in latest)
        if quick and not leader and any(good):
            return candidates[0]
        step, general = max(market.bidders // _JURY, 1), int(quick)
        for count in reached:
            errors = [1.0] * len(candidates)
            if error(candidates[leader], count, step) > 1:
                errors = [error(each, count, step) for each in candidates]
            scores.append(np.log(errors))
            totals = np.sum(scores[-_REMEMBERED:], axis=0)
            totals[leader] -= np.log(self.advantage)
            best = int(totals.argmin())
            # Where most answers are 0, whoever forecasts least wins without having learnt anything.
            useless = errors[best] * self.tolerance > _USELESS * count
            leader = leader if useless and best != general else best
        return candidates[leader]

    def _candidates(self, market: Market, history: History, reports: int) -> tuple[Learner, ...]:
        """The favourite comes first."""
        from mtica.learning.families import UnitNetwork

        own = HierarchicalLearner(**{n: getattr(self, n) for n in _OWN_SETTINGS})
        rivals = tuple(each for each in self.rivals if getattr(each, "suits", bool)(market))
        generic = self.prior is None and isinstance(own.network(market), UnitNetwork)
        own = _doubted(own) if generic or history.demands.mask.any() else own
        if not (rivals and self.share and self.family is None):
            return (own,)
        if generic:
            # It has weights for all pairs of goods, which a few reports cannot set.
            return (*rivals, own) if 2 * reports >= market.catalogue.goods else rivals
        # It cannot learn from demands.
        return (*rivals, own) if history.demands.mask.any() else (own, *rivals)


_OWN_SETTINGS = tuple(vars(HierarchicalLearner()))


def _doubted(learner: Any) -> Any:
    return replace(learner, widening=_DOUBT * learner.widening)


@dataclass(frozen=True)
class _Contest:
    """Equal for equal answers, so that the rounds between two contests reuse the result."""

    digest: bytes
    market: Market = field(compare=False)
    seen: History = field(compare=False)
    held_out: Reports = field(compare=False)

    @classmethod
    def of(cls, market: Market, history: History, reports: int) -> Self:
        """Holds out the latest of each bidder's first so many reports, but never its first."""
        every, slot = history.reports, np.arange(history.reports.mask.shape[1])
        end = every.mask.sum(axis=1, keepdims=True).clip(max=reports)
        held = slot >= (end - max(reports // _FOLDS, 1)).clip(min=1)
        bidders, slots, goods = every.bundles.shape
        seen, held_out = (
            Reports.empty(bidders, size, goods).add(every.bundles, every.values, every.mask & kept)
            for size, kept in ((slots, ~held & (slot < reports)), (0, held & (slot < reports)))
        )
        digest = hashlib.sha256(repr(market.catalogue).encode())
        rules: list[Any] = [market.reach, market.minimum, market.rows.weights, market.rows.most]
        for part in (seen, held_out, history.demands):
            rules += vars(part).values()
        for array in rules:
            digest.update(repr(array.shape).encode() + array.tobytes())
        return cls(digest.digest(), market, History(seen, history.demands), held_out)


def _forecast_error(
    candidate: Any, market: Market, history: History, reports: int, step: int, spare: bool
) -> float:
    """Every `step`-th bidder's absolute errors over the values, so large bidders count for most.

    With `spare`, the bidder with the largest error is left out.
    """
    # The quick learner is compiled for all bidders, and has often made this very fit already.
    if step > 1 and type(candidate) is not HierarchicalLearner:
        market, history, step = *_thinned(market, history, step), 1
    contest = _Contest.of(market, history, reports)
    missed, values = abs(_misses(candidate, contest)[::step]), contest.held_out.values[::step]
    kept = np.sort(missed.sum(axis=1).argsort()[: -1 if spare else None])
    return float(np.nan_to_num(missed[kept].sum() / (values[kept].sum() or 1), nan=np.inf))


def _is_biased(candidate: Any, market: Market, history: History) -> bool:
    """Whether the second answers belie the shape that its network starts from.

    No contest can tell so early, as no candidate knows any tastes yet. But errors about tastes
    cancel in the sum over the bidders, and errors about the shape do not.
    """
    contest = _Contest.of(market, history, 2)
    return bool(abs(_misses(candidate, contest).sum()) > _MOST_BIAS * contest.held_out.values.sum())


@lru_cache(maxsize=32)
def _misses(candidate: Any, contest: _Contest) -> Floats:
    import jax

    held_out = contest.held_out
    forecast = candidate(contest.market, contest.seen, jax.random.key(0)).predict(held_out.bundles)
    return forecast - held_out.values


def _thinned(market: Market, history: History, step: int) -> tuple[Market, History]:
    """Both with only every `step`-th bidder."""
    limits = replace(market.limits, most=market.limits.most[::step])
    market = replace(
        market, caps=market.caps[::step], max_lots=market.max_lots[::step], limits=limits
    )
    parts = vars(history).values()
    return market, History(
        *(type(part)(*(x[::step] for x in vars(part).values())) for part in parts)
    )
