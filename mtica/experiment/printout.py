"""A result as text for the terminal."""

import textwrap
from itertools import groupby

from mtica.experiment.config import PROVED_GAP, Tree

_WIDTH = 100
_AUDITED = {
    "revenue": "Revenue",
    "optimal_revenue": "Optimal revenue",
    "regret": "Regret",
    "ir_violation": "IR violation",
    "budget_violation": "Budget violation",
}


def headline(result: Tree) -> str:
    """The one or two figures by which a sweep reports a run."""
    if result["family"] == "revenue":
        return f"revenue {result['revenue']:.4f}, regret {result['regret']:.1e}"
    if result["efficiency"] is None:
        return f"welfare {amount(result['welfare'])}"
    return f"efficiency {result['efficiency']:.4f}"


def describe(result: Tree) -> str:
    names = result["names"]
    lines = [f"{names['mechanism']} on {names['auction']}, seed {result['config']['seed']}", ""]
    if result["family"] == "spectrum":
        lines += [*_winners(result), ""]
        figures = _figures(result)
    else:
        figures = _audit(result)
    figures["Time"] = f"{result['seconds']:.1f} s"
    width = max(map(len, figures))
    return "\n".join(lines + [f"{label:<{width}}  {text}" for label, text in figures.items()])


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"


def _winners(result: Tree) -> list[str]:
    payments, allocation = result["payments"], result["allocation"]
    rows = [("Bidder", "Reported value", "Payment", "Items won")] + [
        (
            str(bidder),
            amount(result["reported_values"][bidder]),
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
    return [*lines, f"{winners} won {sold} of {result['items']} items."]


def _ranges(items: list[int]) -> str:
    """[1, 2, 3, 7] as "1-3 7"."""
    runs = groupby(enumerate(items), key=lambda pair: pair[1] - pair[0])
    spans = ([item for _, item in run] for _, run in runs)
    return " ".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _audit(result: Tree) -> dict[str, str]:
    figures = {
        label: "not known" if result[name] is None else f"{result[name]:.6g}"
        for name, label in _AUDITED.items()
    }
    if not result["settled"]:
        figures["Regret"] += " or more: the audit's estimate had not settled"
    for name, audit in (result["baselines"] | {"As a menu": result["menu"]}).items():
        if audit:
            figures[name] = f"revenue {audit['revenue']:.6g}, regret {audit['regret']:.1e}"
    return figures


def _figures(result: Tree) -> dict[str, str]:
    if result["efficiency"] is None:
        efficiency = "not known: the value model has no optimum"
    elif result["optimum_gap"] <= PROVED_GAP:
        efficiency = (
            f"{result['efficiency']:.4f} of the optimum {amount(result['optimal_welfare'])}"
        )
    else:
        efficiency = (
            f"at least {result['efficiency']:.4f}, against the bound "
            f"{amount(result['optimum_bound'])} (optimum gap {result['optimum_gap']:.2%})"
        )
    if result["mape"] is None:
        mape = "none: " + ("nothing learnt" if result["config"]["measure_rounds"] else "turned off")
    else:
        mape = f"{result['mape']:.4f}"
    if result["mape_left_out"]:
        mape += f" (leaves out {result['mape_left_out']:,} test values of 0)"
    revenue = "none: payments are off" if result["revenue"] is None else amount(result["revenue"])
    return {
        "Welfare": amount(result["welfare"]),
        "Efficiency": efficiency,
        "Revenue": revenue,
        "MAPE": mape,
    }
