"""Runs one auction on simulated bidders and gathers its result."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from mtica.allocation.solver import Solver
from mtica.auction import AuctionState, settle, start
from mtica.auction.mechanism import Mechanism, QueryBudget
from mtica.errors import SolverError
from mtica.experiment.config import PROVED_GAP, Tree
from mtica.market import Counts
from mtica.simulation import Optimum, ValueModel, cached_optimum, simulate, true_welfare


class Stopped(SolverError):
    """A solve failed after bidders had answered; `reports` holds their answers."""

    def __init__(self, message: str, reports: list[list[Tree]]) -> None:
        super().__init__(message)
        self.reports = reports


def run(
    model: ValueModel,
    mechanism: Mechanism,
    queries: QueryBudget = QueryBudget(),
    *,
    seed: int = 1,
    solver: Solver = Solver(),
    payments: bool = True,
    noise: float = 0.0,
    measure_rounds: bool = True,
    log: Callable[[Tree], None] = lambda metrics: None,
    progress: bool = False,
) -> Tree:
    """The fields of result.json for one auction. `log` is given each round's measurements."""
    state = start(mechanism, model.market, queries, seed=seed, solver=solver)
    rounds: list[Tree] = []
    with tqdm(
        desc="True optimum", total=queries.rounds, unit="round", disable=not progress, leave=False
    ) as bar:
        optimum = cached_optimum(model, solver)
        bar.set_description("Querying")
        try:
            for played in simulate(state, model, noise=noise, measure=measure_rounds):
                state = played.state
                measured = {
                    "round": len(rounds),
                    "queries": queries.init + len(rounds) * queries.round,
                    "welfare": played.welfare,
                    "efficiency": _efficiency(played.welfare, optimum),
                    "mape": played.mape,
                    "mape_left_out": played.mape_left_out,
                    "seconds": played.seconds,
                }
                rounds.append(measured)
                log({name: value for name, value in measured.items() if value is not None})
                bar.update()
            bar.set_description("Settling")
            outcome = settle(state, payments=payments)
        except SolverError as error:
            raise Stopped(str(error), _list_reports(state, allocation=None)) from error

    welfare = true_welfare(model, state, outcome.allocation)
    won = state.market.catalogue.deal(outcome.allocation)
    return {
        "efficiency": _efficiency(welfare, optimum),
        "welfare": welfare,
        "optimal_welfare": optimum and optimum.welfare,
        "optimum_bound": optimum and optimum.bound,
        "optimum_gap": optimum and optimum.gap,
        "mape": rounds[-1]["mape"],
        "mape_left_out": rounds[-1]["mape_left_out"],
        "items": state.market.catalogue.items,
        "allocation": [np.flatnonzero(items).tolist() for items in won],
        "reported_values": outcome.values.tolist(),
        "payments": None if outcome.payments is None else outcome.payments.tolist(),
        "revenue": None if outcome.payments is None else float(outcome.payments.sum()),
        "reports": _list_reports(state, outcome.allocation),
        "rounds": rounds,
    }


def _efficiency(welfare: float | None, optimum: Optimum | None) -> float | None:
    if welfare is None or optimum is None:
        return None
    best = optimum.welfare if optimum.gap <= PROVED_GAP else optimum.bound
    return welfare / best if best else 1.0


def _list_reports(state: AuctionState, allocation: Counts | None) -> list[list[Tree]]:
    catalogue, reports = state.market.catalogue, state.reports
    items = catalogue.indicate(reports.bundles)
    if allocation is not None:
        # Identical lots are interchangeable, so a winning report names the very lots won.
        winning = (reports.bundles == allocation[:, None]).all(axis=-1, keepdims=True)
        items = np.where(winning, catalogue.deal(allocation)[:, None], items)
    return [
        [
            {"items": np.flatnonzero(items[bidder, query]).tolist(), "value": float(values[query])}
            for query in np.flatnonzero(reports.mask[bidder])
        ]
        for bidder, values in enumerate(reports.values)
    ]
