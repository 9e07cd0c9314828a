"""One bidder's true types and the best lies found for them: what a search works on."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from regretnet.auditing.slopes import Slopes
from regretnet.problem.outcomes import evaluate
from regretnet.problem.sampling import round_down
from regretnet.problem.setting import Auction, Setting

_BLOCK = 2**17  # Profiles, or pairs of a type and a report, held in memory at once.


class LieSearch(Protocol):
    """A way to look for profitable misreports. The audit calls it once per bidder and round."""

    def __call__(self, probe: "Probe", level: int) -> None:
        """Gives candidates to `probe.try_reports`, more of them at each level from 0 up."""


class Cases(NamedTuple):
    """True types to examine, in groups that each face the same opponents.

    Attributes:
        types: `[groups, cases, items + 1]`.
        weights: `[groups, cases]`, summing to one.
        opponents: `[groups or 1, nodes, (bidders - 1) * (items + 1)]`. Outcomes are averaged
            over the nodes, of which DSIC has one.
        node_weights: `[nodes]`.
        enumerated: Whether the cases are the whole distribution.
        all_opponents: Whether the average over nodes is exact.
    """

    types: np.ndarray
    weights: np.ndarray
    opponents: np.ndarray
    node_weights: np.ndarray
    enumerated: bool
    all_opponents: bool


class Best(NamedTuple):
    """For each case, the best report so far and its utility."""

    report: np.ndarray
    utility: np.ndarray

    def improve(self, reports: np.ndarray, utilities: np.ndarray) -> "Best":
        """Considers `reports[..., candidates, entries]` with `utilities[..., candidates]`."""
        pick = utilities.argmax(-1)
        utility = np.take_along_axis(utilities, pick[..., None], -1)[..., 0]
        better = np.nonzero(utility > self.utility)
        # Few cases improve, so only their reports are gathered.
        offered = np.broadcast_to(reports, (*utilities.shape, reports.shape[-1]))
        report = self.report.astype(np.result_type(reports, self.report))
        report[better] = offered[*better, pick[better]]
        return Best(report, np.fmax(utility, self.utility))


class Probe:
    """Tries reports for one bidder, and keeps each true type's best lie.

    Attributes:
        types: The true types, `[groups, cases, entries]`. A group faces the same opponents.
        truthful, truthful_payments: Their utility and payment, `[groups, cases]`.
        best, best_understating: Their best lies so far; the second overstate no budget.
        low, high, span: The ends of each entry of a report, and their distance if it is continuous.
        shared: The most reports that were tried on every type at once.
    """

    def __init__(
        self,
        auction: Auction,
        slopes: Callable[[], Slopes | None],
        setting: Setting,
        bidder: int,
        cases: Cases,
        rng: np.random.Generator,
    ) -> None:
        self._auction, self._slopes, self._bidder = auction, slopes, bidder
        self.setting, self.cases, self.types, self.rng = setting, cases, cases.types, rng
        self.axes = setting.axes(bidder)
        self.low = np.array([axis.low for axis in self.axes], np.float32)
        self.high = np.array([axis.high for axis in self.axes], np.float32)
        self.span = np.array([a.high - a.low if a.size == np.inf else 0 for a in self.axes], "f4")
        utilities, payments = self._outcomes(self.types[:, :, None])
        self.truthful, self.truthful_payments = utilities[..., 0], payments[..., 0]
        self.best = self.best_understating = Best(self.types, self.truthful)
        self.shared = 0

    def try_reports(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Tries `reports[groups or 1, cases or 1, candidates, entries]`.

        They are rounded down into the setting. Returns their utilities and payments, whether or
        not the true budget covers them.
        """
        reports = round_down(self.axes, np.asarray(reports))
        utilities, payments = self._outcomes(reports)
        self._record(reports, utilities, payments)
        return utilities, payments

    def try_shared(self, reports: np.ndarray) -> None:
        """Tries `reports[groups or 1, candidates, entries]`, evaluating each once per group."""
        step = max(32, _BLOCK // self.truthful.size)
        for start in range(0, reports.shape[1], step):
            self.try_reports(reports[:, None, start : start + step])
        if len(reports) == 1:
            self.shared = max(self.shared, reports.shape[1])

    def try_with_slopes(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tries `reports[groups, cases, candidates, entries]`.

        Returns their payments, and the gradients of utility and payment, per span of each entry.
        """
        reports = round_down(self.axes, reports)
        if slopes := self._slopes():
            values = np.broadcast_to(self.types[:, :, None], reports.shape)[..., :-1]
            utilities, payments, rise, cost = self._average(
                lambda profiles, own: slopes(self._bidder, profiles, own), reports, values
            )
            self._record(reports, utilities, payments)
            return payments, rise * self.span, cost * self.span
        utilities, payments = self.try_reports(reports)
        rise, cost = np.zeros((2, *reports.shape))
        for entry in np.flatnonzero(self.span):
            inward = np.where(reports[..., entry] < self.low[entry] + self.span[entry] / 2, 1, -1)
            moved = reports.copy()
            moved[..., entry] += 1e-3 * inward * self.span[entry]
            there = self.try_reports(moved)
            rise[..., entry] = (there[0] - utilities) * inward / 1e-3
            cost[..., entry] = (there[1] - payments) * inward / 1e-3
        return payments, rise, cost

    def _record(self, reports: np.ndarray, utilities: np.ndarray, payments: np.ndarray) -> None:
        if not self.setting.budgeted:
            self.best = self.best_understating = self.best.improve(reports, utilities)
            return
        budget = self.types[..., -1:]
        permitted = np.where(covers(budget, payments), utilities, -np.inf)
        self.best = self.best.improve(reports, permitted)
        self.best_understating = self.best_understating.improve(
            reports, np.where(reports[..., -1] <= budget, permitted, -np.inf)
        )

    def _outcomes(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def own(profiles: np.ndarray) -> list[np.ndarray]:
            return [part[:, self._bidder] for part in evaluate(self._auction, profiles)]

        allocation, payments = self._average(own, reports)
        values = self.types[:, :, None, :-1]
        worth = (values[..., k] * allocation[..., k] for k in range(values.shape[-1]))
        return sum(worth, -payments), payments

    def _average(self, function: Any, reports: np.ndarray, *beside: np.ndarray) -> list[np.ndarray]:
        """The function's results at each report's profiles, averaged over the opposing nodes."""
        bidders, entries = self.setting.bidders, reports.shape[-1]
        groups, nodes = self.cases.opponents.shape[:2]
        opponents = self.cases.opponents.reshape(groups, nodes, bidders - 1, entries)
        tables = np.insert(opponents.astype(np.float32), self._bidder, 0, axis=2)
        shape = (max(groups, len(reports)), *reports.shape[1:3])
        flat = np.broadcast_to(reports, (*shape, entries)).reshape(-1, entries)
        faced = np.arange(len(flat)) * groups // len(flat)
        extras = [part.reshape(len(flat), -1) for part in beside]
        step, blocks = max(1, _BLOCK // nodes), []
        for start in range(0, len(flat), step):
            rows = slice(start, start + step)
            profiles = tables.take(faced[rows], axis=0)
            profiles[:, :, self._bidder] = flat[rows, None]
            repeated = (part[rows].repeat(nodes, axis=0) for part in extras)
            parts = function(profiles.reshape(-1, bidders, entries), *repeated)
            if nodes > 1:
                unfolded = (part.reshape(-1, nodes, *part.shape[1:]) for part in parts)
                parts = [np.einsum("rn...,n->r...", p, self.cases.node_weights) for p in unfolded]
            blocks.append(parts)
        joined = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        return [part.reshape(*shape, *part.shape[1:]) for part in joined]


def covers(budgets: np.ndarray, payments: np.ndarray) -> np.ndarray:
    # An average of payments that all equal the budget may exceed it in the last bit.
    return payments <= budgets.astype(np.float64) * (1 + 1e-12)
