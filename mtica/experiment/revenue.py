"""One revenue run: trains an auction, audits it beside the baselines, and draws it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

import regretnet
from regretnet.auditing.audit import check_effort
from regretnet.auditing.searches import ascend

_LOGGED = ("revenue", "regret", "ir_violation", "budget_violation")
_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
# Baselines and menus are audited on the same revenue profiles, and with a lighter search for lies.
_LIGHT_AUDIT: dict[str, Any] = {
    "types": 128,
    "min_rounds": 2,
    "max_rounds": 3,
    "searches": [search for search in regretnet.SEARCHES if search is not ascend],
}


def run(
    setting: regretnet.Setting,
    method: regretnet.Method,
    *,
    seed: int,
    output_dir: Path,
    log: Callable[[dict[str, float]], None],
    progress: bool,
    baselines: bool = True,
    searches: Sequence[regretnet.LieSearch] = (),
    types: int = 2048,
    min_rounds: int = 3,
    max_rounds: int = 5,
) -> dict[str, Any]:
    """Returns the revenue fields of result.json. Training resumes from a checkpoint, if any.

    The `searches` are added to the audit's own, and the arguments after them are the audit's.
    """
    min_rounds = min(min_rounds, max_rounds)
    check_effort(types, min_rounds, max_rounds)

    def bar(task: str, total: int = 1) -> tqdm:
        return tqdm(total=total, desc=task, bar_format=_LAYOUT, disable=not progress)

    def learn(task: str, method: regretnet.Method, folder: Path, log: Any) -> regretnet.Trained:
        with bar(task) as shown:

            def report(row: dict[str, float]) -> None:
                log({name: row[name] for name in ("step", *_LOGGED)})
                shown.n = row["progress"]
                shown.set_postfix_str(f"revenue {row['revenue']:.4f}, regret {row['regret']:.1e}")

            return regretnet.train(setting, method, seed=seed, output_dir=folder, log=report)

    def audited(auction: regretnet.Auction, proved: bool = False, **effort: Any) -> dict[str, Any]:
        # What is strategy-proof is judged as such, which is stricter than BIC and far quicker.
        judged = replace(setting, incentives="dsic") if proved else setting
        return _fields(regretnet.audit(auction, judged, seed=seed, **(effort or _LIGHT_AUDIT)))

    trained = learn("Training", method, output_dir, log)
    with bar("Auditing") as shown:

        def advance(share: float) -> None:
            shown.n = share
            shown.refresh()

        if proved := trained.construction is not None:
            # The audit then only checks a proof, and such rules are dear to evaluate.
            types, min_rounds = max(64, types // 16), max(2, min_rounds - 1)
        effort = {"types": types, "min_rounds": min_rounds, "max_rounds": max_rounds}
        every = (*regretnet.SEARCHES, *searches)
        result = audited(trained.auction, proved, **effort, searches=every, progress=advance)

    result["baselines"], result["menu"] = {}, None
    if baselines:
        others = regretnet.baselines(setting)
        if not isinstance(method, regretnet.Truthful):
            task, folder = "Truthful baseline", output_dir / "truthful"
            others["truthful"] = learn(task, regretnet.Truthful(), folder, lambda row: None).auction
        with bar("Auditing baselines", len(others)) as shown:
            for name, auction in others.items():
                result["baselines"][name] = audited(auction, name == "truthful")
                shown.update()
    if setting.bidders == 1:
        menu = regretnet.as_menu(trained.auction, setting, seed=seed)
        menu.save(output_dir)
        result["menu"] = audited(menu) | {"options": len(menu.prices)}

    optimum = regretnet.known_optimum(setting)
    _draw(trained, optimum, setting, output_dir)
    held_out = setting.rows.held_out if setting.rows else None
    return result | {
        "optimal_revenue": optimum.revenue if optimum else None,
        "construction": trained.construction,
        "held_out": None if held_out is None else len(held_out),
        "constraints": _constraints(setting),
    }


def _draw(
    trained: regretnet.Trained,
    optimum: regretnet.Optimum | None,
    setting: regretnet.Setting,
    output_dir: Path,
) -> None:
    from regretnet import figures

    curves = figures.training_curves(trained.history, optimum.revenue if optimum else None)
    figures.save(curves, output_dir / "training.png")
    shown = {"learnt": trained.auction} | ({"optimal": optimum.auction} if optimum else {})
    figures.save(figures.rules(shown, setting), output_dir / "rules.png")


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
