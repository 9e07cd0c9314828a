"""Column generation for large tables: at any prices, few of a group's options matter."""

from dataclasses import replace

import numpy as np

from mtica.allocation.table_problem import TableProblem
from mtica.market import Floats

# Beside the best options, so many of the next best join in each group.
_RUNNERS_UP = 24


class Shortlist:
    """The options that were some bidder's best, or nearly, at any of the prices seen so far."""

    def __init__(self, problem: TableProblem) -> None:
        self._problem = problem
        # Only the order of the options is read from it, and that does not need 64 bits.
        self._scale = problem.table.max() or 1.0
        self._table = np.full(problem.table.shape, -np.inf, np.float32)
        np.divide(problem.table, self._scale, out=self._table, where=problem.allowed)
        self._options = problem.options.astype(np.float32, order="C")
        self._listed = np.zeros(problem.options.shape[:2], bool)
        self._listed[:, 0] = True

    def widened(self, prices: Floats) -> TableProblem:
        """The problem of the listed options, which now hold the best at prices [groups, width]."""
        problem, net = self._problem, np.empty_like(self._table[:, 0])
        everyone = np.arange(len(net))
        levels = np.unique(problem.factor.T.astype(np.float32), axis=0)
        for group, listed in enumerate(self._listed):
            cost = self._options[group] @ (prices[group] / self._scale).astype(np.float32)
            closeness = np.full_like(cost, -np.inf)
            for factor in levels:
                np.multiply(self._table[:, group], factor.clip(min=1e-30)[:, None], out=net)
                net -= cost
                listed[best := net.argmax(axis=1)] = True
                net -= np.nan_to_num(net[everyone, best, None], neginf=0)
                np.maximum(closeness, net.max(axis=0), out=closeness)
            count = min(_RUNNERS_UP + int((closeness == 0).sum()), 8 * _RUNNERS_UP, len(cost))
            listed[np.argpartition(closeness, -count)[-count:]] = True

        # Groups with fewer options are padded with the empty one.
        kept = np.zeros((len(self._listed), self._listed.sum(axis=1).max()), int)
        for row, listed in zip(kept, self._listed, strict=True):
            row[: listed.sum()] = np.flatnonzero(listed)
        groups = np.arange(len(kept))[:, None]
        table = np.ascontiguousarray(problem.table[:, groups, kept])
        return replace(problem, table=table, options=problem.options[groups, kept])
