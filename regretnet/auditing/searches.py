"""The audit's own searches for lies. Each is a `LieSearch`."""

import numpy as np

from regretnet.auditing.probe import Best, LieSearch, Probe, covers
from regretnet.problem.distributions import Discrete
from regretnet.problem.sampling import cartesian, quantiles, sobol, support_size

_PROPOSALS = 6
_HALVINGS = 6
_CLIMB_BISECTIONS = 3
_RAY_BISECTIONS = (7, 13)  # For every ray, and then for the most promising.
_ASCENT_STEPS = 16
_DISTANT = 0.1  # Of an entry's span.


def grid(probe: Probe, level: int) -> None:
    """Every discrete report, or a grid that includes the boundary and grows with the level."""
    free, size = np.count_nonzero(probe.span), _grid_size(probe, level)
    if free > 3:
        # So few points would be the same corners in every round. These are fresh, and spread over
        # the inside, the faces and the corners.
        stretch = np.resize([1, 1.5, 3, 1e3], size)[:, None]
        levels = (sobol(len(probe.axes), size, probe.rng) - 0.5) * stretch + 0.5
        reports = quantiles(probe.axes, levels.clip(0, 1))
    else:
        levels = np.linspace(0, 1, _cells(probe, level) + 1)
        reports = cartesian(
            [a.points if isinstance(a, Discrete) else a.quantile(levels) for a in probe.axes]
        )
    if free < 2 or probe.setting.bidders == 1:
        return probe.try_shared(reports[None])
    # A distant peak can be the highest though no point of the grid on it is, so the best such
    # point is climbed from. It overstates no budget, and so counts towards both kinds of regret.
    budget, known = probe.types[..., -1:], probe.best_understating.report
    distant = Best(known, np.full(known.shape[:-1], -np.inf))
    for block in np.array_split(reports, max(16, len(reports) // 64)):
        utilities, payments = probe.try_reports(block[None, None])
        permitted = covers(budget, payments) & (block[:, -1] <= budget)
        peak = Best(known, np.array(-np.inf)).improve(
            block[None, None], np.where(permitted, utilities, -np.inf)
        )
        moved = np.abs(peak.report[..., probe.span > 0] - known[..., probe.span > 0])
        far = (moved > _DISTANT * probe.span[probe.span > 0]).any(-1)
        distant = distant.improve(
            peak.report[:, :, None], np.where(far, peak.utility, -np.inf)[..., None]
        )
    probe.shared = len(reports)
    _climb(probe, distant.report, min(1 / _cells(probe, level), 0.1) / 2, understating=True)


def spend_all(probe: Probe, level: int) -> None:
    """Reports whose payment is just the true budget, along rays of rising values.

    Where a learnt allocation climbs steeply, a sliver of reports far thinner than any grid holds
    lotteries at every price. Most of the regret that grids miss is there.
    """
    if not (probe.span[:-1].any() and np.isfinite(probe.low[-1])):
        return
    budget_axis, own, count = probe.axes[-1], probe.types[..., -1:], 24 * 2**level
    if isinstance(budget_axis, Discrete) and probe.setting.items == 1:
        count = min(count, len(budget_axis.points))
    shape = (*own.shape[:2], count)
    levels = (np.arange(count) + probe.rng.random(shape)) / count
    aims = probe.low[:-1] + probe.rng.random((*shape, probe.setting.items)) * probe.span[:-1]
    aims[:, :, 0] = probe.types[..., :-1]
    if isinstance(budget_axis, Discrete):
        budgets = budget_axis.quantile(levels)
    else:
        # A ray below the true budget never spends it; the best are often just above or on top.
        budgets = own + (budget_axis.high - own) * np.sin(levels * np.pi / 2) ** 2
    _try_rays(probe, aims, budgets, own)
    # A type with money to spare looks instead for her own outcome at a slightly lower price.
    stride = 4 if count > 4 else 1
    bargain = np.minimum(own, probe.truthful_payments[..., None] * (1 - 1e-4))
    _try_rays(probe, aims[:, :, ::stride], budgets[:, :, ::stride], bargain)


def spend_all_nearby(probe: Probe, level: int) -> None:
    """The same, on rays that pass close by the best lie so far."""
    if np.count_nonzero(probe.span) < 2 or not np.isfinite(probe.low[-1]):
        return
    for radius in np.array([0.2, 0.1, 0.05, 0.02]) / 2**level:
        move = radius * probe.span * probe.rng.uniform(-1, 1, probe.types.shape)
        near = probe.best.report[:, :, None] + np.stack([move, -move], axis=2)
        near = near.clip(probe.low, probe.high)
        _try_rays(probe, near[..., :-1], near[..., -1], probe.types[..., -1:])


def lines(probe: Probe, level: int) -> None:
    """Lies about one entry alone, and then the best lies about all entries together."""
    if np.count_nonzero(probe.span) < 2:
        return
    cells = 8 if probe.setting.items > 2 else 16
    start = probe.best.report if level % 2 else probe.types
    base, joined = probe.try_reports(start[:, :, None])[0][..., 0], start.copy()
    for entry in np.flatnonzero(probe.span):
        reports = np.repeat(start[:, :, None], cells, axis=2)
        levels = (np.arange(cells) - 0.5 + probe.rng.random(reports.shape[:-1])) / (cells - 1)
        reports[..., entry] = probe.axes[entry].quantile(levels.clip(0, 1))
        utilities, payments = probe.try_reports(reports)
        utilities = np.where(covers(probe.types[..., -1:], payments), utilities, -np.inf)
        joined[..., entry] = Best(start, base).improve(reports, utilities).report[..., entry]
    probe.try_reports(joined[:, :, None])


def ascend(probe: Probe, level: int) -> None:
    """Gradient ascent, which slides along the edge of what is affordable.

    It starts from the best lie so far, and from the truth or, in later rounds, a random report
    near it. For an auction that JAX cannot trace, gradients are finite differences.
    """
    if not probe.span.any():
        return
    budget = probe.types[:, :, None, -1]
    scatter = (0, 0.1, 0.25)[min(level, 2)] * probe.rng.normal(size=probe.types.shape)
    reports = np.stack([probe.best.report, probe.types + scatter * probe.span], axis=2)
    high, first = np.broadcast_to(probe.high, reports.shape), [0.04 / (1 + level), 0.08]
    if probe.low[-1] < probe.high[-1]:
        # One more climber may not overstate the budget.
        reports = np.concatenate([reports, probe.best_understating.report[:, :, None]], axis=2)
        high, first = np.broadcast_to(probe.high, reports.shape).copy(), [*first, first[0]]
        high[:, :, 2, -1] = budget[..., 0]
    mean, square = np.zeros((2, *reports.shape))
    # In a plane without the edge of a budget, the grid has already come close.
    steps = _ASCENT_STEPS if probe.setting.budgeted or probe.setting.items > 2 else 10
    for step in np.geomspace(np.array(first)[:, None], 5e-4, steps):
        reports = reports.clip(probe.low, high)
        payments, rise, cost = probe.try_with_slopes(reports)
        # Adam's step, so that each item moves at its own pace.
        mean, square = 0.5 * mean + 0.5 * rise, 0.7 * square + 0.3 * rise**2
        pace = step / (np.sqrt(square) + 0.1 * np.sqrt(square.mean(-1, keepdims=True)) + 1e-20)
        pace *= ~(((reports <= probe.low) & (mean < 0)) | ((reports >= high) & (mean > 0)))
        move = pace * mean
        if probe.setting.budgeted:
            # Newton's correction takes a move that would overspend back to just inside the budget.
            margin = 0.03 * (step * np.abs(cost)).sum(-1)
            excess = (payments + (cost * move).sum(-1) + margin - budget).clip(0)
            back = pace * cost * (excess / ((pace * cost**2).sum(-1) + 1e-20))[..., None]
            move = (move - back).clip(-4 * step, 4 * step)
        reports = reports + move * probe.span


def climb(probe: Probe, level: int) -> None:
    """Random moves ever closer around a report, which need no gradient and cross any step."""
    if not probe.span.any():
        return
    radius = min(1 / _cells(probe, level), 0.25 / 2**level)
    _climb(probe, probe.best.report, radius, understating=False)
    if level == 0 and probe.setting.items <= 3:
        # A peak narrower than a cell is most often next to the truth.
        _climb(probe, probe.types, radius, understating=False)
    if probe.low[-1] < probe.high[-1]:
        _climb(probe, probe.best_understating.report, radius, understating=True)


def share(probe: Probe, level: int) -> None:
    """A lie that one type stumbled on often pays for the rest of her group too."""
    if probe.span.any():
        probe.try_shared(probe.best.report)


SEARCHES: tuple[LieSearch, ...] = (grid, spend_all, spend_all_nearby, lines, ascend, climb, share)


def _grid_size(probe: Probe, level: int) -> int:
    # A report costs one outcome for each opposing profile, and a lone bidder has none.
    return 1024 * 4**level if probe.setting.bidders == 1 else 256 * 2**level


def _cells(probe: Probe, level: int) -> int:
    """Cells per continuous axis."""
    discrete = support_size([axis for axis in probe.axes if isinstance(axis, Discrete)])
    free, first = max(1, int(np.count_nonzero(probe.span))), _grid_size(probe, 0)
    points = max(8, first / discrete) * _grid_size(probe, level) / first
    return max(1 + level, round(points ** (1 / free)) - 1)


def _try_rays(probe: Probe, aims: np.ndarray, budgets: np.ndarray, price: np.ndarray) -> None:
    """Seeks `price` on the rays from the lowest values through `aims`, at these budgets."""
    low = probe.low[:-1]
    slopes = (aims - low + 1e-30) / np.maximum(probe.span[:-1], 1e-30) * (probe.span[:-1] > 0)
    ends = low + slopes / slopes.max(-1, keepdims=True) * probe.span[:-1]
    ends = np.where(probe.span[:-1] > 0, ends, probe.types[:, :, None, :-1])
    dear = np.concatenate([ends, budgets[..., None]], axis=-1)
    cheap = dear.copy()
    cheap[..., :-1] = np.where(probe.span[:-1] > 0, low, ends)
    cheap, dear, _, promise = _bisect(probe, cheap, dear, price, _RAY_BISECTIONS[0])
    kept = np.argsort(-promise, axis=-1)[..., : max(1, aims.shape[2] // 8), None]
    cheap, dear = (np.take_along_axis(end, kept, axis=2) for end in (cheap, dear))
    _bisect(probe, cheap, dear, price, _RAY_BISECTIONS[1])


def _climb(probe: Probe, start: np.ndarray, radius: float, *, understating: bool) -> None:
    budget = probe.types[..., -1]
    high = np.broadcast_to(probe.high, start.shape).copy()
    if understating:
        high[..., -1] = budget
    best = Best(start, np.full(budget.shape, -np.inf))
    shape = (*budget.shape, _PROPOSALS, len(probe.span))
    for halving in range(_HALVINGS):
        # Moving only some entries follows ridges that run along an axis.
        moves = probe.rng.uniform(-1, 1, shape) * (probe.rng.random(shape) < 0.75)
        reports = best.report[:, :, None] + 2 * radius * 0.45**halving * probe.span * moves
        if halving == 0:
            reports[:, :, 0] = start
        reports = reports.clip(probe.low, high[:, :, None])
        utilities, payments = probe.try_reports(reports)
        affordable = covers(budget[..., None], payments)
        best = best.improve(reports, np.where(affordable, utilities, -np.inf))
        tempting = best.improve(reports, np.where(affordable, -np.inf, utilities))
        if (tempting.utility > best.utility).any():
            ends = best.report[:, :, None], tempting.report[:, :, None]
            edge, _, found, _ = _bisect(probe, *ends, budget[..., None], _CLIMB_BISECTIONS)
            best = best.improve(edge, found)


def _bisect(
    probe: Probe, cheap: np.ndarray, dear: np.ndarray, price: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Narrows the way from `cheap` to `dear` down to where the payment passes `price`.

    Returns the two ends, the cheap one's utility, and the utility interpolated at the price.
    """
    below, above = np.full((2, 2, *cheap.shape[:-1]), np.nan)
    for _ in range(steps):
        middle = (cheap + dear) / 2
        outcome = np.stack(probe.try_reports(middle))
        affordable = covers(price, outcome[1])
        below, above = np.where(affordable, outcome, below), np.where(affordable, above, outcome)
        cheap = np.where(affordable[..., None], middle, cheap)
        dear = np.where(affordable[..., None], dear, middle)
    found = np.nan_to_num(below[0], nan=-np.inf)
    between = below[0] + (above[0] - below[0]) * (price - below[1]) / (above[1] - below[1])
    return cheap, dear, found, np.fmax(found, between)
