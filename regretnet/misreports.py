"""The audit's search for one bidder's most profitable lies."""

from typing import NamedTuple

import numpy as np

from regretnet.distributions import Discrete, Uniform
from regretnet.outcomes import evaluate
from regretnet.sampling import cartesian, support_size
from regretnet.setting import Auction, Setting

_BLOCK = 2**17  # Profiles, or pairs of a type and a report, held in memory at once.
_PROPOSALS = 6
_HALVINGS = 6
_CLIMB_BISECTIONS = 3
_RAY_BISECTIONS = 20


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


class _Best(NamedTuple):
    """For each case, the best report so far and its utility."""

    report: np.ndarray
    utility: np.ndarray

    def improve(self, reports: np.ndarray, utilities: np.ndarray) -> "_Best":
        """Considers `reports[..., candidates, entries]` with `utilities[..., candidates]`."""
        pick = utilities.argmax(-1)[..., None]
        utility = np.take_along_axis(utilities, pick, -1)[..., 0]
        report = np.take_along_axis(reports, pick[..., None], -2)[..., 0, :]
        better = utility > self.utility
        return _Best(
            np.where(better[..., None], report, self.report),
            np.where(better, utility, self.utility),
        )


class Search:
    """Keeps the best lie found for each case, with and without overstated budgets."""

    def __init__(
        self,
        auction: Auction,
        setting: Setting,
        bidder: int,
        cases: Cases,
        rng: np.random.Generator,
    ) -> None:
        self.cases = cases
        self._auction, self._setting, self._bidder, self._rng = auction, setting, bidder, rng
        self._axes = setting.axes(bidder)
        self._continuous = np.array([isinstance(axis, Uniform) for axis in self._axes])
        self._low = np.array([axis.low for axis in self._axes], np.float32)
        self._high = np.array([axis.high for axis in self._axes], np.float32)
        self._span = np.array([a.high - a.low if isinstance(a, Uniform) else 0 for a in self._axes])
        truth = cases.types[:, :, None]
        allocation, self._truthful_payments = self._outcomes(truth)
        self.truthful = self._utility(allocation, self._truthful_payments)[..., 0]
        self._any = self._understating = _Best(cases.types, self.truthful)

    @property
    def regret(self) -> np.ndarray:
        return self._any.utility - self.truthful

    @property
    def conditional_regret(self) -> np.ndarray:
        return self._understating.utility - self.truthful

    def refine(self, level: int) -> int:
        """Searches at one resolution, and returns the number of points in its grid."""
        free = int(self._continuous.sum())
        cells = self._cells(level) if free else 1
        grid = cartesian([self._ticks(axis, cells) for axis in self._axes]).astype(np.float32)
        self._try_shared(grid[None])
        if self._continuous[0] and np.isfinite(self._low[-1]):
            self._try_spending_all(8 * 2**level)
        if free > 1:
            self._try_lines(min(cells, 32))
        if free > 1 or self._continuous[-1]:
            self._climb(self._any.report, 1 / cells, understating=False)
            # A peak narrower than a cell is most often next to the truth.
            self._climb(self.cases.types, 1 / cells, understating=False)
            if self._low[-1] < self._high[-1]:
                self._climb(self._understating.report, 1 / cells, understating=True)
        if free:
            # A lie that one type stumbled on often pays for the rest of her group too.
            self._try_shared(self._any.report)
        return len(grid)

    def _cells(self, level: int) -> int:
        """Cells per continuous axis, for a grid of about 1024 * 4^level points.

        Interim outcomes cost a quadrature each, so their grids are a quarter of that.
        """
        size = 256 if self._setting.interim else 1024
        discrete = support_size([axis for axis in self._axes if isinstance(axis, Discrete)])
        free = self._continuous.sum()
        side = round((max(16, size / discrete) * 4**level) ** (1 / free))
        # An axis has one tick more than it has cells, which matters only in many dimensions.
        return side if free <= 2 else max(1, side - 1)

    @staticmethod
    def _ticks(axis: Uniform | Discrete, cells: int) -> np.ndarray:
        if isinstance(axis, Discrete):
            return np.array(axis.points)
        return np.linspace(axis.low, axis.high, cells + 1)

    def _try_shared(self, reports: np.ndarray) -> None:
        """Tries `reports[groups or 1, candidates, entries]`, evaluating each once per group."""
        step = max(32, _BLOCK // self.truthful.size)
        for start in range(0, reports.shape[1], step):
            self._try(reports[:, None, start : start + step])

    def _try_spending_all(self, count: int) -> None:
        """Tries reports whose payment is just the true budget, along rays of rising values.

        Where a learnt allocation climbs steeply, a sliver of reports far thinner than any grid
        holds lotteries at every price. Most of the regret that grids miss is there.
        """
        budget_axis, own = self._axes[-1], self.cases.types[..., -1:]
        if isinstance(budget_axis, Discrete) and self._setting.items == 1:
            count = min(count, len(budget_axis.points))
        shape = (*own.shape[:2], count)
        levels = (np.arange(count) + self._rng.random(shape)) / count
        aims = self._low[:-1] + self._rng.random((*shape, self._setting.items)) * self._span[:-1]
        aims[:, :, 0] = self.cases.types[..., :-1]
        if isinstance(budget_axis, Discrete):
            budgets = np.asarray(budget_axis.quantile(levels))
        else:
            # A ray below the true budget never spends it; the best are often just above or on top.
            budgets = own + (budget_axis.high - own) * np.sin(levels * np.pi / 2) ** 2
        self._try_rays(aims, budgets, own)
        # A type with money to spare looks instead for her own outcome at a slightly lower price.
        stride = 2 if count > 4 else 1
        bargain = np.minimum(own, self._truthful_payments * (1 - 1e-4))
        self._try_rays(aims[:, :, ::stride], budgets[:, :, ::stride], bargain)
        if self._continuous.sum() > 1:
            for radius in (1 / count, 0.25 / count):
                move = radius * self._span * self._rng.uniform(-1, 1, self._any.report.shape)
                near = self._any.report[:, :, None] + np.stack([move, -move], axis=2)
                near = near.clip(self._low, self._high)
                self._try_rays(near[..., :-1], near[..., -1], own)

    def _try_rays(self, aims: np.ndarray, budgets: np.ndarray, price: np.ndarray) -> None:
        """Seeks `price` on the rays from the lowest values through `aims`, at these budgets."""
        slopes = aims - self._low[:-1] + 1e-30
        ends = self._low[:-1] + slopes / slopes.max(-1, keepdims=True) * self._span[:-1]
        dear = np.concatenate([ends, budgets[..., None]], axis=-1)
        dear = dear.clip(self._low, self._high).astype(np.float32)
        cheap = dear.copy()
        cheap[..., :-1] = self._low[:-1]
        self._bisect(cheap, dear, price, _RAY_BISECTIONS)

    def _try_lines(self, cells: int) -> None:
        """Tries lies about one entry alone, which keep, say, the exact true budget."""
        for entry in np.flatnonzero(self._continuous):
            reports = np.repeat(self.cases.types[:, :, None], cells, axis=2)
            levels = (np.arange(cells) + self._rng.random(reports.shape[:-1])) / cells
            reports[..., entry] = self._low[entry] + levels * self._span[entry]
            self._try(reports)

    def _climb(self, start: np.ndarray, radius: float, *, understating: bool) -> None:
        """Searches ever closer around the best report, and along the edge of what is affordable."""
        budget = self.cases.types[..., -1]
        high = np.broadcast_to(self._high, start.shape).copy()
        if understating:
            high[..., -1] = budget
        best = _Best(start, np.full(budget.shape, -np.inf))
        shape = (*budget.shape, _PROPOSALS, len(self._span))
        for halving in range(_HALVINGS):
            # Moving only some entries follows ridges that run along an axis.
            moves = self._rng.uniform(-1, 1, shape) * (self._rng.random(shape) < 0.75)
            reports = best.report[:, :, None] + 2 * radius * 0.5**halving * self._span * moves
            if halving == 0:
                reports[:, :, 0] = start
            reports = reports.clip(self._low, high[:, :, None]).astype(np.float32)
            utilities, payments = self._try(reports)
            affordable = _covers(budget[..., None], payments)
            best = best.improve(reports, np.where(affordable, utilities, -np.inf))
            tempting = best.improve(reports, np.where(affordable, -np.inf, utilities))
            if (tempting.utility > best.utility).any():
                ends = best.report[:, :, None], tempting.report[:, :, None]
                best = best.improve(*self._bisect(*ends, budget[..., None], _CLIMB_BISECTIONS))

    def _bisect(
        self, cheap: np.ndarray, dear: np.ndarray, price: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last reports from `cheap` to `dear` that cost at most `price`, with utilities."""
        found = np.full(cheap.shape[:-1], -np.inf)
        for _ in range(steps):
            middle = (cheap + dear) / 2
            utilities, payments = self._try(middle)
            affordable = _covers(price, payments)
            found = np.where(affordable, utilities, found)
            cheap = np.where(affordable[..., None], middle, cheap)
            dear = np.where(affordable[..., None], dear, middle)
        return cheap, found

    def _try(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Records `reports[groups or 1, cases or 1, candidates, entries]`.

        Returns their utilities and payments.
        """
        allocation, payments = self._outcomes(reports)
        budget = self.cases.types[..., -1:]
        utilities = self._utility(allocation, payments)
        permitted = np.where(_covers(budget, payments), utilities, -np.inf)
        self._any = self._any.improve(reports, permitted)
        self._understating = self._understating.improve(
            reports, np.where(reports[..., -1] <= budget, permitted, -np.inf)
        )
        return utilities, payments

    def _utility(self, allocation: np.ndarray, payments: np.ndarray) -> np.ndarray:
        values = self.cases.types[:, :, None, :-1]
        return sum(
            (values[..., k] * allocation[..., k] for k in range(values.shape[-1])), -payments
        )

    def _outcomes(self, reports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bidder's allocation and payment for each report, averaged over opposing nodes."""
        bidders, bidder, entries = self._setting.bidders, self._bidder, reports.shape[-1]
        groups, nodes = self.cases.opponents.shape[:2]
        opponents = self.cases.opponents.reshape(groups, nodes, bidders - 1, entries)
        shape = (max(groups, len(reports)), *reports.shape[1:3])
        flat = np.broadcast_to(reports, (*shape, entries)).reshape(-1, entries)
        faced = np.arange(len(flat)) * groups // len(flat)
        allocation, payments = np.empty((len(flat), entries - 1)), np.empty(len(flat))
        step = max(1, _BLOCK // nodes)
        for start in range(0, len(flat), step):
            rows = slice(start, start + step)
            others = opponents[faced[rows]]
            own = np.broadcast_to(flat[rows, None, None], (len(others), nodes, 1, entries))
            profiles = np.concatenate([others[:, :, :bidder], own, others[:, :, bidder:]], axis=2)
            shares, charges = evaluate(self._auction, profiles.reshape(-1, bidders, entries))
            weights = self.cases.node_weights
            allocation[rows] = np.einsum(
                "rni,n->ri", shares[:, bidder].reshape(-1, nodes, entries - 1), weights
            )
            payments[rows] = np.einsum("rn,n->r", charges[:, bidder].reshape(-1, nodes), weights)
        return allocation.reshape(*shape, -1), payments.reshape(shape)


def _covers(budgets: np.ndarray, payments: np.ndarray) -> np.ndarray:
    # An average of payments that all equal the budget may exceed it in the last bit.
    return payments <= budgets.astype(np.float64) * (1 + 1e-12)
