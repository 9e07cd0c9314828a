"""One revenue run: trains an auction, audits it beside the baselines, and draws it."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

import regretnet
from regretnet import figures

_LOGGED = ("revenue", "regret", "ir_violation", "budget_violation")
# Baselines and menus are audited on the same revenue profiles, and with a lighter search for lies.
_LIGHT_AUDIT = {"types": 512, "min_rounds": 2}


def run(
    setting: regretnet.Setting,
    method: regretnet.Method,
    *,
    seed: int,
    output_dir: Path,
    log: Callable[[dict[str, float]], None],
    progress: bool,
) -> dict[str, Any]:
    """Returns the revenue fields of result.json. Training resumes from a checkpoint, if any."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1, desc="Training", bar_format=layout, disable=not progress) as bar:

        def report(row: dict[str, float]) -> None:
            log({name: row[name] for name in ("step", *_LOGGED)})
            figures_so_far = f"revenue {row['revenue']:.4f}, regret {row['regret']:.1e}"
            bar.n = row["progress"]
            bar.set_postfix_str(figures_so_far)

        trained = regretnet.train(setting, method, seed=seed, output_dir=output_dir, log=report)

    with tqdm(total=1, desc="Auditing", bar_format=layout, disable=not progress) as bar:
        result = _fields(regretnet.audit(trained.auction, setting, seed=seed))
        baselines = regretnet.baselines(setting)
        bar.total += len(baselines)
        bar.update()

        def audited(auction: regretnet.Auction) -> dict[str, Any]:
            return _fields(regretnet.audit(auction, setting, seed=seed, **_LIGHT_AUDIT))

        result["baselines"] = {}
        for name, baseline in baselines.items():
            result["baselines"][name] = audited(baseline)
            bar.update()
        result["menu"] = None
        if setting.bidders == 1:
            menu = regretnet.as_menu(trained.auction, setting, seed=seed)
            menu.save(output_dir)
            result["menu"] = audited(menu) | {"options": len(menu.prices)}

    optimum = regretnet.known_optimum(setting)
    optimal_revenue = optimum.revenue if optimum else None
    shown = {"learnt": trained.auction} | ({"optimal": optimum.auction} if optimum else {})
    curves = figures.training_curves(trained.history, optimal_revenue)
    figures.save(curves, output_dir / "training.png")
    figures.save(figures.rules(shown, setting), output_dir / "rules.png")
    return result | {"optimal_revenue": optimal_revenue, "constraints": _constraints(setting)}


def _fields(audit: regretnet.Audit) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, found in asdict(audit).items():
        if isinstance(found, dict):
            fields[name] = found["mean"]
            fields[f"{name}_se"], fields[f"{name}_max"] = found["error"], found["largest"]
    return fields | {
        "refinement": [{"grid": size, "regret": regret} for size, regret in audit.refinement],
        "exhaustive": audit.exhaustive,
        "settled": audit.settled,
    }


def _constraints(setting: regretnet.Setting) -> dict[str, str]:
    """The definitions behind the figures, each of which moves the optimal revenue."""
    timing = "interim" if setting.interim else "ex post"
    return {
        "incentives": setting.incentives,
        "misreports": f"any possible type whose {timing} payment the true budget covers",
        "individual_rationality": timing,
        "budget": "at each profile, whatever the lottery's outcome",
    }
