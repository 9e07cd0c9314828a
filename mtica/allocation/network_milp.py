"""The exact MILP for the allocation that MVNNs value most.

A unit is z = min(t, max(0, w·x + b)) with w ≥ 0 and b ≤ 0. Everything after it is increasing, so
the maximisation pushes z up and only upper bounds are needed. With one binary y for "on":

    z ≤ w·x + b y,    z ≤ min(t, w·u + b) y,

where u bounds the inputs and follows from the weights, layer by layer. There is no big M.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from mtica.allocation.solver import Milp, Solver
from mtica.errors import SolverError
from mtica.market import Counts, Floats, Ints, Market


class Layers(NamedTuple):
    """One bidder's MVNN over counts: kernels [inputs, width], biases and output [width]."""

    kernels: list[Floats]
    biases: list[Floats]
    output: Floats
    cutoff: float


class _Builder:
    """Collects variables in [0, upper] and rows of the form `terms <= limit`."""

    def __init__(self) -> None:
        self.objective: list[float] = []
        self.upper: list[float] = []
        self.integer: list[bool] = []
        self.entries: list[tuple] = []
        self.limits: list[float] = []

    def variables(self, upper: Sequence[float] | np.ndarray, *, integer: bool) -> Ints:
        first = len(self.upper)
        self.upper += list(upper)
        self.objective += [0.0] * len(upper)
        self.integer += [integer] * len(upper)
        return np.arange(first, len(self.upper))

    def row(self, columns: Sequence[int] | Ints, factors: ArrayLike, limit: float = 0) -> None:
        self.entries += [(len(self.limits), *term) for term in np.broadcast(columns, factors)]
        self.limits.append(limit)

    def milp(self) -> Milp:
        rows, columns, factors = zip(*self.entries, strict=True)
        shape = len(self.limits), len(self.upper)
        return Milp(
            objective=np.array(self.objective),
            rows=sparse.coo_array((factors, (rows, columns)), shape, dtype=float),
            row_upper=np.array(self.limits, float),
            upper=np.array(self.upper, float),
            integer=np.array(self.integer),
        )


def best_allocation(
    networks: Sequence[Layers],
    market: Market,
    reserve: Floats,
    solver: Solver,
    gap: float = 0.0,
    forbidden: tuple[int, Counts] | None = None,
) -> tuple[Counts, float]:
    """The allocation [bidders, goods] that is best to within `gap`, and the MILP's objective.

    Args:
        networks: One per bidder.
        market: The supply and the rules.
        reserve: Per lot, on the networks' scale, [goods].
        solver: Solves the MILP.
        gap: Relative.
        forbidden: A bidder and bundles [k, goods] that it must not get; some must be left.
    """
    builder, caps = _Builder(), market.reach
    counts = np.array([builder.variables(row, integer=True) for row in caps])
    for columns, supply in zip(counts.T, market.catalogue.supply, strict=True):
        builder.row(columns, 1, supply)
    for bidder in np.flatnonzero(caps.any(axis=1)).tolist():
        _add_rules(builder, market, bidder, counts[bidder])
        for column, cost in zip(counts[bidder], reserve, strict=True):
            builder.objective[column] = -cost
        _add_network(builder, networks[bidder], counts[bidder], caps[bidder].astype(float))
    if forbidden is not None:
        bidder, bundles = forbidden
        _forbid(builder, counts[bidder], caps[bidder], bundles)
    solution = solver.maximise(builder.milp(), gap=gap)
    if not solution.proved:
        raise SolverError("the networks' best allocation could not be proved")
    return solution.x[counts].astype(np.int32), solution.value


def _add_rules(builder: _Builder, market: Market, bidder: int, counts: Ints) -> None:
    """The limits, and for each minimum block a binary that says whether the bidder takes any."""
    reach = market.reach[bidder]
    for weights, most in zip(market.rows.weights, market.rows.most[bidder], strict=True):
        if weights @ reach > most:
            builder.row(counts[weights > 0], weights[weights > 0], most)
    for good in np.flatnonzero((market.minimum > 1) & (reach > 0)):
        (taken,) = builder.variables([1], integer=True)
        pooled = counts[market.pool == market.pool[good]]
        builder.row([counts[good], taken], [1, -reach[good]])
        builder.row([taken, *pooled], [market.minimum[good]] + [-1] * len(pooled))


def _add_network(builder: _Builder, network: Layers, inputs: Ints, bounds: Floats) -> None:
    for kernel, biases in zip(network.kernels, network.biases, strict=True):
        peaks = bounds @ kernel + biases
        tops = peaks.clip(0, network.cutoff)
        units = builder.variables(tops, integer=False)
        for unit in np.flatnonzero(tops):
            used = np.flatnonzero(kernel[:, unit] * bounds)
            columns, factors = [units[unit], *inputs[used]], [1, *-kernel[used, unit]]
            if biases[unit] < 0:
                (on,) = builder.variables([1], integer=True)
                builder.row([units[unit], on], [1, -tops[unit]])
                columns, factors = [*columns, on], [*factors, -biases[unit]]
                # A unit that is off without some lot: this makes "both of two goods" tight.
                for needed in used[kernel[used, unit] * bounds[used] >= peaks[unit]]:
                    if builder.integer[inputs[needed]]:
                        builder.row([on, inputs[needed]], [1, -1])
            builder.row(columns, factors)
        inputs, bounds = units, tops
    for column, weight in zip(inputs, network.output, strict=True):
        builder.objective[column] = weight


def _forbid(builder: _Builder, counts: Ints, caps: Counts, bundles: Counts) -> None:
    """Spells the counts out in ordered binaries, and makes each bundle differ in one of them."""
    lots = [builder.variables([1] * cap, integer=True) for cap in caps]
    for count, ones in zip(counts, lots, strict=True):
        for sign in (1, -1):
            builder.row([count, *ones], [sign] + [-sign] * len(ones))
        for pair in zip(ones[1:], ones[:-1], strict=True):
            builder.row(pair, [1, -1])
    for bundle in np.unique(np.vstack([bundles, np.zeros_like(caps)]), axis=0):
        held = np.concatenate([np.arange(cap) < n for cap, n in zip(caps, bundle, strict=True)])
        builder.row(np.concatenate(lots), np.where(held, 1, -1), held.sum() - 1)
