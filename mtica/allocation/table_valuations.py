"""`Valuations` that are a discounted sum of one table per group of goods."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from mtica.allocation import tables
from mtica.allocation.compiled import compiled
from mtica.allocation.search import SurfaceValuations
from mtica.allocation.solver import Solver
from mtica.allocation.surface import Surface
from mtica.allocation.table_prices import shortlisted_dual
from mtica.allocation.valuations import DEFAULT_EFFORT, Effort
from mtica.market import Catalogue, Counts, Floats, Ints, Limits, Market, Mask

_WORK: dict[str, Any] = {"max_nodes": 20, "max_columns": 600, "shortlist": True}
_FORBIDDEN = 1e9


class Grid(NamedTuple):
    """A catalogue in which group and kind identify each good, laid out for tables.

    Attributes:
        goods: [groups, kinds], with -1 where a group lacks a kind.
        supply: [groups, kinds].
    """

    goods: Ints
    supply: Ints

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        goods = np.full((catalogue.groups, catalogue.kinds), -1)
        goods[catalogue.group_of_good, catalogue.kind_of_good] = np.arange(catalogue.goods)
        return cls(goods, np.where(goods < 0, 0, catalogue.supply[goods].astype(int)))

    @property
    def sizes(self) -> Ints:
        """How many counts of each kind there are to choose from, [kinds]."""
        return self.supply.max(axis=0) + 1

    @property
    def options(self) -> Ints:
        """Every choice of lots within a group, [options, kinds], the empty one first."""
        return np.indices(self.sizes.tolist()).reshape(len(self.sizes), -1).T

    def spread(self, by_good: np.ndarray) -> np.ndarray:
        """[..., goods] to [..., groups, kinds], with 0 where there is no good."""
        return np.where(self.goods < 0, 0, by_good[..., self.goods])

    def choice(self, bundles: Ints) -> Ints:
        """The options [..., groups] that make up bundles [..., goods]."""
        lots = np.moveaxis(bundles, -1, 0)[self.goods.T]
        lots[self.goods.T < 0] = 0
        return np.moveaxis(np.ravel_multi_index(tuple(lots), self.sizes), 0, -1)

    def bundles(self, choice: Ints) -> Counts:
        """The bundles [..., goods] that options [..., groups] make up."""
        return self.gather(self.options[choice])

    def gather(self, lots: Ints) -> Counts:
        """[..., groups, kinds] to [..., goods]."""
        groups, kinds = np.nonzero(self.goods >= 0)
        order = np.argsort(self.goods[groups, kinds])
        return lots[..., groups[order], kinds[order]].astype(np.int32)

    def permitted(self, market: Market) -> Mask:
        """The options that each bidder may win on their own, [bidders, groups, options]."""
        reach, minimum = (
            self.spread(market.reach)[..., None],
            self.spread(market.minimum)[..., None],
        )
        permitted = np.ones((*reach.shape[:2], 1), bool)
        for kind, size in reversed(list(enumerate(self.sizes))):
            lots = np.arange(size)
            fits = (lots <= reach[:, :, kind]) & ((lots == 0) | (lots >= minimum[:, kind]))
            permitted = (fits[..., None] & permitted[:, :, None]).reshape(*reach.shape[:2], -1)
        for weights, most in zip(market.rows.weights, market.rows.ceiling.T, strict=True):
            permitted &= self.spread(weights) @ self.options.T <= most[:, None, None]
        return permitted


@struct.dataclass
class TableSurface(Surface):
    """The state is each group's option [groups, bidders], their entries' sum, and groups missed.

    Attributes:
        table: [bidders, groups, options].
        factor: On the sum, when 0, 1 or more groups are missed, [bidders, 3].
        group: Of each good, [goods].
        stride: How far a lot of each good moves its group's option, [goods].
    """

    table: Any
    factor: Any
    group: Any
    stride: Any

    def state(self, bundles: jax.Array) -> Any:
        moves = bundles.T.astype(jnp.int32) * self.stride[:, None]
        choice = jax.ops.segment_sum(moves, self.group, self.table.shape[1])
        total = jnp.take_along_axis(self.table, choice.T[..., None], axis=-1).sum(axis=(1, 2))
        return choice, total, (choice == 0).sum(axis=0)

    def shift(self, state: Any, good: jax.Array, lots: jax.Array) -> Any:
        (choice, total, missed), group = state, self.group[good]
        old, bidders = choice[group], jnp.arange(len(lots))
        new = old + lots.astype(jnp.int32) * self.stride[good]
        total += self.table[bidders, group, new] - self.table[bidders, group, old]
        return choice.at[group].set(new), total, missed + (new == 0) - (old == 0)

    def value(self, state: Any) -> jax.Array:
        _, total, missed = state
        full, nearly, plain = self.factor.T
        return total * jnp.where(missed == 0, full, jnp.where(missed == 1, nearly, plain))


def best_choice(table: jax.Array, factor: jax.Array, cost: jax.Array) -> jax.Array:
    """One bidder's most profitable options [groups], given its table and `costs_of` its prices."""
    table, cost, missed = table[:, 1:], cost[:, 1:], jnp.arange(3)
    profit = (factor[:, None, None] * table - cost).max(axis=-1)
    # To keep its factor a bidder may skip no group, only the worst one, or any.
    worst = jnp.arange(len(table)) == profit.argmin(axis=1, keepdims=True)
    skipped = (profit <= 0) & (missed[:, None] + worst >= 2)
    level = 2 - jnp.where(skipped, 0, profit).sum(axis=1)[::-1].argmax()
    return jnp.where(skipped[level], 0, 1 + (factor[level] * table - cost).argmax(axis=-1))


def costs_of(grid: Grid, market: Market, prices: Floats) -> Floats:
    """What each option costs, [bidders, groups, options]; prohibitive where it is not permitted."""
    return np.where(grid.permitted(market), grid.spread(prices) @ grid.options.T, _FORBIDDEN)


@compiled()
def _demand(surface: TableSurface, costs: jax.Array) -> jax.Array:
    return jax.vmap(best_choice)(surface.table, surface.factor, costs)


@dataclass(frozen=True, eq=False)
class TableValuations(SurfaceValuations):
    """Tables hold every rule but a limit that spans groups. Where one binds, a search repairs."""

    surface: TableSurface
    grid: Grid

    @classmethod
    def of(cls, catalogue: Catalogue, table: Any, factor: Any, value_scale: float) -> Self:
        grid = Grid.of(catalogue)
        stride = grid.choice(np.eye(catalogue.goods, dtype=np.int32)).sum(axis=1).astype(np.int32)
        group = np.array(catalogue.group_of_good, np.int32)
        return cls(TableSurface(table, factor, group, stride), value_scale, grid)

    def values(self, bundles: Ints) -> Floats:
        """Looked up on the host, which spares a program."""
        chex.assert_rank(bundles, 3)
        table, factor = np.asarray(self.surface.table), np.asarray(self.surface.factor)
        choice = self.grid.choice(np.minimum(bundles, self.grid.gather(self.grid.supply))).mT
        total = np.take_along_axis(table, choice, axis=2).sum(axis=1, dtype=float)
        missed = (choice == 0).sum(axis=1).clip(max=2)
        return self.value_scale * total * np.take_along_axis(factor, missed, axis=1)

    def problem(self, market: Market) -> tables.TableProblem:
        """With reserves, the seller is a last bidder."""
        grid, options = self.grid, self.grid.options
        table, factor = np.asarray(self.surface.table), np.asarray(self.surface.factor)
        if not (permitted := grid.permitted(market)).all():
            table = np.where(permitted, table, -np.inf)
        if market.reserve.any():
            kept = grid.spread(market.reserve / self.value_scale) @ options.T
            table, factor = np.vstack([table, kept[None]]), np.vstack([factor, np.ones(3)])
        by_group = np.broadcast_to(options, (len(grid.goods), *options.shape))
        return tables.TableProblem(table, factor, by_group, grid.goods, market.catalogue.supply)

    def prices(self, market: Market) -> Floats:
        """They take no account of limits that span groups."""
        return np.maximum(self.value_scale * tables.prices(self.problem(market))[0], market.reserve)

    def offers(self, market: Market) -> tuple[Ints, Floats]:
        """The options [groups, k, kinds] that matter at clearing prices, and `costs_of` those."""
        dual = shortlisted_dual(self.problem(market), rough=True)
        options, prices = dual.problem.options, dual.prices
        prices = np.maximum(prices, self.grid.spread(market.reserve / self.value_scale))
        cost = np.einsum("rok,rk->ro", options, prices)
        costs = np.where(dual.problem.allowed[: market.bidders], cost, _FORBIDDEN)
        if options.shape[1] == self.surface.table.shape[-1]:
            return options, costs
        # Each length of a shortlist would be compiled anew.
        more = 2 ** options.shape[1].bit_length() - options.shape[1]
        costs = np.pad(costs, ((0, 0), (0, 0), (0, more)), constant_values=_FORBIDDEN)
        return np.pad(options, ((0, 0), (0, more), (0, 0))), costs

    def regrets(self, market: Market, held: Counts) -> Floats:
        dual = shortlisted_dual(self.problem(market), rough=True)
        cost = (self.grid.spread(held) * dual.prices).sum(axis=(1, 2))
        best = dual.best_utility[: market.bidders]
        return self.value_scale * (best + cost) - self.values(held[:, None])[:, 0]

    def reallocate(self, market: Market, held: Counts, movers: Mask, solver: Solver) -> Counts:
        """Nobody moves if that would break a limit that spans groups."""
        problem, allocation = self.problem(market), held.copy()
        parties = np.r_[np.flatnonzero(movers), market.bidders : len(problem.table)]
        left = problem.supply - held[~movers].sum(axis=0)
        table, factor = problem.table[parties], problem.factor[parties]
        problem = replace(problem, table=table, factor=factor, supply=left)
        allocation[movers] = tables.solve(problem, solver, gap=1.0, **_WORK)[0][: movers.sum()]
        return allocation if market.is_feasible(allocation) else held

    def demand(self, prices: Floats, market: Market) -> Counts:
        with self.precision():
            choice = _demand(self.surface, costs_of(self.grid, market, prices / self.value_scale))
        bundles = self.grid.bundles(np.asarray(choice))
        permitted = market.permits(bundles)[:, None]
        if permitted.all():
            return bundles
        return np.where(permitted, bundles, super().demand(prices, market))

    def allocate(
        self,
        market: Market,
        present: Mask,
        solver: Solver,
        rng: np.random.Generator,
        effort: Effort = DEFAULT_EFFORT,
    ) -> Counts:
        market = market.only(present)
        problem, bidders = self.problem(market), market.bidders
        # One of many searches is not worth a MILP.
        gap = effort.gap if effort.exact or effort.searches == 1 else 1.0
        work = {} if effort.exact else _WORK
        allocation = tables.solve(problem, solver, gap=gap, **work)[0][:bidders]
        if market.is_feasible(allocation):
            return allocation
        allocation = self.search(market, rng, effort, start=market.trim(allocation, rng))
        if not effort.exact:
            return allocation
        parties = len(problem.table)
        start = np.vstack([allocation, market.catalogue.supply - allocation.sum(axis=0)])[:parties]
        most = np.vstack([market.rows.ceiling, np.full(len(market.rows), np.inf)])[:parties]
        limits = Limits(market.rows.weights, most)
        return tables.solve_within(problem, limits, self.grid.choice(start), solver, gap)[:bidders]
