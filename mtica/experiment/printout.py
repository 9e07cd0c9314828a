"""A result as text for the terminal."""

import textwrap
from itertools import groupby

from mtica.experiment.config import Config
from mtica.experiment.records import Record
from mtica.experiment.results import PROVED_GAP, Result, RevenueResult, SpectrumResult

_WIDTH = 100
_AUDITED = {
    "revenue": "Revenue",
    "optimal_revenue": "Optimal revenue",
    "regret": "Regret",
    "ir_violation": "IR violation",
    "budget_violation": "Budget violation",
}


def headline(result: Result) -> str:
    """The one or two figures by which a sweep reports a run."""
    if isinstance(result, RevenueResult):
        return f"revenue {result.revenue:.4f}, regret {result.regret:.1e}"
    if result.efficiency is None:
        return f"welfare {amount(result.welfare)}"
    return f"efficiency {result.efficiency:.4f}"


def describe(record: Record) -> str:
    names, config, result = record.header.names, record.header.config, record.result
    bidders = "" if names.bidders == "truthful" else f", bidders={names.bidders}"
    lines = [f"{names.mechanism} on {names.auction}{bidders}, seed {config.seed}", ""]
    if isinstance(result, SpectrumResult):
        lines += [*_winners(result), ""]
        figures = _figures(result, config)
    else:
        figures = _audit(result)
    figures["Time"] = f"{result.seconds:.1f} s"
    width = max(map(len, figures))
    return "\n".join(lines + [f"{label:<{width}}  {text}" for label, text in figures.items()])


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"


def _winners(result: SpectrumResult) -> list[str]:
    payments, allocation = result.payments, result.allocation
    rows = [("Bidder", "Reported value", "Payment", "Items won")] + [
        (
            str(bidder),
            amount(result.reported_values[bidder]),
            "-" if payments is None else amount(payments[bidder]),
            _ranges(items),
        )
        for bidder, items in enumerate(allocation)
        if items
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = []
    for *cells, items in rows:
        start = "".join(f"{cell:>{width}}  " for cell, width in zip(cells, widths, strict=True))
        lines += textwrap.wrap(
            items, _WIDTH, initial_indent=start, subsequent_indent=" " * len(start)
        )
    sold = sum(map(len, allocation))
    winners = f"{len(rows) - 1} of {len(allocation)} bidders"
    tie = " A draw from the seed broke a tie." if result.tied else ""
    return [*lines, f"{winners} won {sold} of {result.items} items.{tie}"]


def _ranges(items: list[int]) -> str:
    """[1, 2, 3, 7] as "1-3 7"."""
    runs = groupby(enumerate(items), key=lambda pair: pair[1] - pair[0])
    spans = ([item for _, item in run] for _, run in runs)
    return " ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _audit(result: RevenueResult) -> dict[str, str]:
    figures = {
        label: "not known" if result[name] is None else f"{result[name]:.6g}"
        for name, label in _AUDITED.items()
    }
    if not result.settled:
        figures["Regret"] += " or more: the audit's estimate had not settled"
    if result.held_out:
        figures["Revenue"] += f" on {result.held_out:,} held-out profiles"
    if result.construction:
        figures["Built as"] = result.construction
    for name, audit in (result.baselines | {"As a menu": result.menu}).items():
        if audit:
            figures[name] = f"revenue {audit.revenue:.6g}, regret {audit.regret:.1e}"
    return figures


def _figures(result: SpectrumResult, config: Config) -> dict[str, str]:
    figures = {"Welfare": amount(result.welfare), "Efficiency": _efficiency(result)}
    if result.certified_efficiency is not None:
        figures["Certified"] = f"at least {result.certified_efficiency:.4f}, by the answers alone"
    figures["Revenue"] = _revenue(result, config)
    if result.liars and result.utilities:
        liars = sum(result.utilities[liar] for liar in result.liars)
        who = f"bidder{'s' * (len(result.liars) > 1)} {_ranges(result.liars)}"
        figures["Strategy"] = f"followed by {who}, for a true utility of {amount(liars)}"
    figures["MAPE"] = _mape(result, config)
    if result.coverage is not None:
        figures["Intervals"] = f"the 90% ones hold {result.coverage:.0%} of true values"
    if fits := result.fits:
        figures["Fits"] = f"{fits.converged} of {fits.count} converged"
        if lost := [f"{count:,} {name}" for name, count in fits.discarded.items() if count]:
            figures["Fits"] += f"; discarded {', '.join(lost)}".replace("_", " ")
    return figures


def _efficiency(result: SpectrumResult) -> str:
    optimum, bound, gap = result.optimal_welfare, result.optimum_bound, result.optimum_gap
    if optimum is None or bound is None or gap is None:
        return "not known: the value model has no optimum"
    if gap <= PROVED_GAP:
        return f"{result.efficiency:.4f} of the optimum {amount(optimum)}"
    return (
        f"at least {result.efficiency:.4f}, against the bound {amount(bound)} "
        f"(optimum gap {gap:.2%})"
    )


def _revenue(result: SpectrumResult, config: Config) -> str:
    if result.revenue is None:
        return "none: payments are off"
    rule = config.payment_rule
    text = f"{amount(result.revenue)} by {rule if isinstance(rule, str) else rule['_target_']}"
    if result.vcg_revenue:
        text += (
            f", {result.revenue / result.vcg_revenue:.1%} of true VCG {amount(result.vcg_revenue)}"
        )
    elif config.vcg_revenue:
        text += f"; true VCG is {'not known for this model' if result.vcg_revenue is None else 0}"
    return text


def _mape(result: SpectrumResult, config: Config) -> str:
    if result.mape is None:
        text = "none: " + ("nothing learnt" if config.measure_rounds else "turned off")
    else:
        text = f"{result.mape:.4f}"
    if result.mape_left_out:
        text += f" (leaves out {result.mape_left_out:,} test values of 0)"
    return text
