"""Pictures of training and of an auction's rules."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from regretnet.files import write_atomically
from regretnet.problem.distributions import NO_BUDGET, Axis, Discrete
from regretnet.problem.outcomes import evaluate
from regretnet.problem.sampling import cartesian, dimensions, midpoints, quantiles
from regretnet.problem.setting import Auction, Setting

_SHOWN = 2  # Of bidders, and of items.


def save(figure: Figure, path: Path) -> None:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=90)
    write_atomically(path, image.getvalue())


def training_curves(history: Sequence[Mapping[str, float]], optimum: float | None) -> Figure:
    """Revenue and the three violations, as training measured them."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    earned, broken = figure.subplots(1, 2)
    steps = [row["step"] for row in history]
    earned.plot(steps, [row["revenue"] for row in history], label="learnt")
    if optimum is not None:
        earned.axhline(optimum, color="black", linestyle="--", label="optimal")
    for name in ("regret", "ir_violation", "budget_violation"):
        amounts = np.array([row[name] for row in history])
        label = name.replace("_", " ").replace("ir ", "IR ")
        positive = np.where(amounts > 0, amounts, np.nan)
        broken.plot(steps, positive, label=label if amounts.max() > 0 else f"{label}: always 0")
    if any(row["regret"] > 0 for row in history):
        broken.set_yscale("log")
    for panel, title in ((earned, "Revenue"), (broken, "Violations seen in training, per bidder")):
        panel.set(title=title, xlabel="step")
        panel.legend(frameon=False)
    return figure


def rules(auctions: Mapping[str, Auction], setting: Setting) -> Figure:
    """The allocation and payment rules of named auctions, side by side."""
    if setting.interim or dimensions(setting.profile_axes) < 2:
        return _interim_curves(auctions, setting)
    return _slices(auctions, setting)


def _slices(auctions: Mapping[str, Auction], setting: Setting) -> Figure:
    """Heat maps over the first two reports that vary, with all others at their medians."""
    axes, entries = setting.profile_axes, setting.items + 1
    across, up = [k for k, axis in enumerate(axes) if axis.low < axis.high][:2]
    xs, ys = _ticks(axes[across]), _ticks(axes[up])
    points = np.tile(quantiles(axes, np.full(len(axes), 0.5)), (len(xs) * len(ys), 1))
    points[:, [up, across]] = cartesian([ys, xs])
    bidders = sorted({across // entries, up // entries})
    items = range(min(setting.items, _SHOWN))

    maps: dict[str, list[np.ndarray]] = {}
    for auction in auctions.values():
        allocation, payments = evaluate(auction, points.reshape(-1, setting.bidders, entries))
        for bidder in bidders:
            who = f" {bidder}" if setting.bidders > 1 else ""
            for item in items:
                what = f"item {item}" if setting.items > 1 else "allocation"
                maps.setdefault(f"{what}, bidder{who}", []).append(allocation[:, bidder, item])
            maps.setdefault(f"payment, bidder{who}", []).append(payments[:, bidder])

    figure = Figure(figsize=(3.3 * len(maps), 2.8 * len(auctions) + 0.3), layout="constrained")
    panels = figure.subplots(len(auctions), len(maps), squeeze=False)
    for column, (title, rows) in zip(panels.T, maps.items(), strict=True):
        for panel, name, amounts in zip(column, auctions, rows, strict=True):
            grid = amounts.reshape(len(ys), len(xs))
            mesh = panel.pcolormesh(xs, ys, grid, vmin=0, vmax=np.max(rows), shading="nearest")
            panel.set(
                title=f"{name}: {title.removesuffix(', bidder')}",
                xlabel=_entry_name(across, setting),
                ylabel=_entry_name(up, setting),
            )
        figure.colorbar(mesh, ax=column)
    if dimensions(axes) > 2:
        figure.suptitle("Other reports are at their medians", fontsize="medium")
    return figure


def _interim_curves(auctions: Mapping[str, Auction], setting: Setting) -> Figure:
    """Outcomes against the value of the first item, averaged over opponents, by budget."""
    bidders = range(1 if setting.symmetric else min(setting.bidders, _SHOWN))
    figure = Figure(figsize=(10, 3.2 * len(bidders)), layout="constrained")
    for bidder, panels in enumerate(figure.subplots(len(bidders), 2, squeeze=False)):
        axes = setting.axes(bidder)
        nodes, weights = midpoints(setting.opposing_axes(bidder), 400)
        values = _ticks(axes[0])
        types = np.tile(quantiles(axes, np.full(len(axes), 0.5)), (len(values), 1))
        types[:, 0] = values
        for colour, budget in enumerate(np.unique(axes[-1].quantile(np.array([0.2, 0.5, 0.8])))):
            types[:, -1] = budget
            shape = len(types) * len(nodes), setting.bidders - 1, len(axes)
            opponents = np.tile(nodes, (len(types), 1)).reshape(shape)
            profiles = np.insert(opponents, bidder, types.repeat(len(nodes), axis=0), axis=1)
            suffix = "" if axes[-1] == NO_BUDGET else f", budget {budget:.3g}"
            for index, (name, auction) in enumerate(auctions.items()):
                allocation, payments = evaluate(auction, profiles)
                curves = allocation[:, bidder, 0], payments[:, bidder]
                for panel, curve in zip(panels, curves, strict=True):
                    means = curve.reshape(len(types), -1) @ weights
                    panel.plot(
                        values, means, f"C{colour}{'--' if index else '-'}", label=name + suffix
                    )
        for panel, title in zip(panels, ("Interim allocation", "Interim payment"), strict=True):
            panel.set(title=title, xlabel=_entry_name(bidder * len(axes), setting))
        panels[0].legend(frameon=False)
    return figure


def _ticks(axis: Axis) -> np.ndarray:
    if isinstance(axis, Discrete):
        return np.array([point for point in axis.points if np.isfinite(point)])
    return np.linspace(axis.low, axis.quantile(np.array(0.998)), 101)


def _entry_name(position: int, setting: Setting) -> str:
    bidder, entry = divmod(position, setting.items + 1)
    value = f"value of item {entry}" if setting.items > 1 else "value"
    name = "budget" if entry == setting.items else value
    return f"{name}, bidder {bidder}" if setting.bidders > 1 else name
