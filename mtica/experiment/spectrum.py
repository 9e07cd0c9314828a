"""Runs one auction on simulated bidders and gathers its result."""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from mtica import clearing, simulation
from mtica.allocation.solver import Solver
from mtica.auction import AuctionState, Mechanism, QueryBudget, certified_efficiency, settle, start
from mtica.clearing import PaymentRule
from mtica.errors import SolverError
from mtica.experiment.config import Tree
from mtica.experiment.results import (
    PROVED_GAP,
    Answers,
    DemandReport,
    Fit,
    Fits,
    Round,
    SpectrumResult,
    Stopped,
    ValueReport,
)
from mtica.learning.base import FitInfo
from mtica.market import Counts, Mask
from mtica.simulation import (
    Bidders,
    Optimum,
    Strategy,
    ValueModel,
    cached_optimum,
    simulate,
    true_welfare,
)
from mtica.simulation.bidders import true_values


def run(
    model: ValueModel,
    mechanism: Mechanism,
    queries: QueryBudget = QueryBudget(),
    *,
    seed: int = 1,
    solver: Solver = Solver(),
    payments: bool = True,
    payment_rule: str | PaymentRule = "vcg",
    strategy: Strategy | None = None,
    vcg_revenue: bool = False,
    noise: float = 0.0,
    measure_rounds: bool = True,
    log: Callable[[Tree], None] = lambda metrics: None,
    progress: bool = False,
) -> SpectrumResult:
    """Runs one auction. `log` is given each round's measurements.

    The other keywords are the config's keys, with `strategy` for `bidders`.

    Raises:
        Stopped: If a solve fails after bidders have answered. It holds their answers.
    """
    started = time.perf_counter()
    rule = clearing.payment_rule(payment_rule)
    state = start(mechanism, model.market, queries, seed=seed, solver=solver)
    liars = Bidders.of(model, state, strategy).chosen
    rounds: list[Round] = []
    with tqdm(
        desc="True optimum", total=queries.max, unit="query", disable=not progress, leave=False
    ) as bar:
        optimum = cached_optimum(model, solver)
        bar.set_description("True VCG")
        true_vcg = simulation.vcg_revenue(model, solver) if vcg_revenue else None
        bar.set_description("Querying")
        try:
            for played in simulate(
                state, model, noise=noise, measure=measure_rounds, strategy=strategy
            ):
                state = played.state
                rounds.append(_measured(played, len(rounds), optimum))
                log(rounds[-1].numbers())
                bar.update(state.spent - bar.n)
            bar.set_description("Settling")
            outcome = settle(state, payments=payments, rule=rule)
        except SolverError as error:
            raise Stopped(str(error), _answers(state, allocation=None)) from error

    values = true_values(model, state, outcome.allocation[:, None])[:, 0]
    welfare = true_welfare(model, state, outcome.allocation)
    answers = _answers(state, outcome.allocation)
    return SpectrumResult(
        efficiency=_efficiency(welfare, optimum),
        welfare=welfare,
        optimal_welfare=optimum.welfare if optimum else None,
        optimum_bound=optimum.bound if optimum else None,
        optimum_gap=optimum.gap if optimum else None,
        certified_efficiency=certified_efficiency(state, outcome),
        mape=rounds[-1].mape,
        mape_left_out=rounds[-1].mape_left_out,
        coverage=rounds[-1].coverage,
        fits=_in_all([played.fit for played in rounds if played.fit]),
        liars=_numbers(liars),
        reserves=outcome.allocation.sum(axis=0) @ state.market.reserve,
        items=state.market.catalogue.items,
        allocation=[_numbers(won) for won in state.market.catalogue.deal(outcome.allocation)],
        tied=bool(outcome.tied),
        reported_values=outcome.values.tolist(),
        true_values=values.tolist(),
        payments=None if outcome.payments is None else outcome.payments.tolist(),
        revenue=None if outcome.payments is None else outcome.payments.sum(),
        vcg_revenue=true_vcg,
        reports=answers.reports,
        demands=answers.demands,
        rounds=rounds,
        seconds=time.perf_counter() - started,
    )


def _measured(played: simulation.Round, number: int, optimum: Optimum | None) -> Round:
    return Round(
        round=number,
        queries=played.state.spent,
        welfare=played.welfare,
        efficiency=_efficiency(played.welfare, optimum),
        mape=played.mape,
        mape_left_out=played.mape_left_out,
        coverage=played.coverage,
        fit=_fit(getattr(played.estimate, "info", None)),
        seconds=played.seconds,
    )


def _fit(info: FitInfo | None) -> Fit | None:
    if info is None:
        return None
    discarded = {name: int(count) for name, count in info.discarded.items()}
    converged, steps = bool(info.converged), int(info.steps)
    return Fit(converged=converged, steps=steps, discarded=discarded, network=info.network)


def _in_all(fits: list[Fit]) -> Fits | None:
    if not fits:
        return None
    discarded: Counter[str] = Counter()
    for fit in fits:
        discarded.update(fit.discarded)
    converged = sum(fit.converged for fit in fits)
    return Fits(count=len(fits), converged=converged, discarded=dict(discarded))


def _efficiency(welfare: float | None, optimum: Optimum | None) -> float | None:
    if welfare is None or optimum is None:
        return None
    best = optimum.welfare if optimum.gap <= PROVED_GAP else optimum.bound
    return welfare / best if best else 1.0


def _answers(state: AuctionState, allocation: Counts | None) -> Answers:
    catalogue = state.market.catalogue
    reports, demands = state.history.reports, state.history.demands
    won = None if allocation is None else catalogue.deal(allocation)

    def items(bidder: int, bundle: Counts) -> list[int]:
        # Identical lots are interchangeable, so a winning bundle names the very lots won.
        if allocation is not None and won is not None and (bundle == allocation[bidder]).all():
            return _numbers(won[bidder])
        return _numbers(catalogue.indicate(bundle))

    return Answers(
        reports=[
            [
                ValueReport(items=items(bidder, bundle), value=value)
                for bundle, value in zip(
                    reports.bundles[bidder, given], reports.values[bidder, given], strict=True
                )
            ]
            for bidder, given in enumerate(reports.mask)
        ],
        demands=[
            [
                DemandReport(prices=prices.tolist(), items=items(bidder, bundle))
                for prices, bundle in zip(
                    demands.prices[bidder, given], demands.bundles[bidder, given], strict=True
                )
            ]
            for bidder, given in enumerate(demands.mask)
        ],
    )


def _numbers(indicator: Mask) -> list[int]:
    return np.flatnonzero(indicator).tolist()
