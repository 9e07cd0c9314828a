"""An auction between two rounds, as one JSON file. It holds data only, so loading runs no code."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from pydantic import NonNegativeInt

from mtica.auction.mechanism import Mechanism
from mtica.auction.notebook import add_reports
from mtica.auction.presets import PRESETS
from mtica.auction.state import AuctionState, take_demands, volunteer
from mtica.auction.transitions import start
from mtica.clearing import Solver
from mtica.errors import InputError
from mtica.files import write_atomically
from mtica.market import Catalogue, Counts, DemandAnswer, DemandQuery, Limits, Market
from mtica.market.budget import QueryBudget

FORMAT_VERSION = 1
# A bundle is stored as the count of each good that it holds.
_Bundle = dict[NonNegativeInt, NonNegativeInt]


class _Header(pydantic.BaseModel):
    format: Literal["mtica auction"]
    format_version: int


class _Market(pydantic.BaseModel, extra="forbid"):
    """`most` has null where a limit does not bind."""

    catalogue: Catalogue
    caps: list[list[int]]
    max_lots: list[int]
    weights: list[list[float]]
    most: list[list[float | None]]
    names: tuple[str, ...]
    minimum: list[int]
    reserve: list[float]
    pool: list[int]


class _DemandRound(pydantic.BaseModel, extra="forbid"):
    """By bidder; its bundle is null if it did not answer."""

    prices: list[list[float]]
    bundles: list[_Bundle | None]


class _Saved(_Header, extra="forbid"):
    """`mechanism` is a preset's name, or null. `asked` and `reports` are by bidder, in order."""

    mechanism: str | None
    budget: QueryBudget
    seed: NonNegativeInt
    solver: Solver
    round: NonNegativeInt
    spent: NonNegativeInt
    market: _Market
    asked: list[list[_Bundle]]
    reports: list[list[tuple[_Bundle, float]]]
    demands: list[_DemandRound]


def save(state: AuctionState, path: Path | str) -> None:
    """Writes the settings and all answers, for this account alone to read. It replaces the file."""
    market, reports, demands = state.market, state.reports, state.history.demands
    limits = market.limits
    rules = {
        name: getattr(market, name).tolist()
        for name in ("caps", "max_lots", "minimum", "reserve", "pool")
    }
    saved = _Saved(
        format="mtica auction",
        format_version=FORMAT_VERSION,
        mechanism=next((name for name, each in PRESETS.items() if each == state.mechanism), None),
        budget=state.budget,
        seed=state.seed,
        solver=state.solver,
        round=state.round,
        spent=state.spent,
        market=_Market(
            catalogue=market.catalogue,
            weights=limits.weights.tolist(),
            most=limits.most.tolist(),
            names=limits.names,
            **rules,
        ),
        asked=[[_sparse(each) for each in own if each.any()] for own in state.asked.bundles],
        reports=[
            list(zip(map(_sparse, reports.bundles[i, used]), reports.values[i, used], strict=True))
            for i, used in enumerate(reports.mask)
        ],
        demands=[
            _DemandRound(
                prices=demands.prices[:, slot].tolist(),
                bundles=[
                    _sparse(demands.bundles[i, slot]) if did else None
                    for i, did in enumerate(answered)
                ],
            )
            for slot, answered in enumerate(demands.mask.T)
        ],
    )
    write_atomically(Path(path), saved.model_dump_json().encode(), private=True)


def load(path: Path | str, mechanism: Mechanism | None = None) -> AuctionState:
    """The auction that `save` wrote. One with a mechanism of your own needs that given again.

    Raises:
        InputError: If the file is missing, damaged or from a later release.
    """
    try:
        content = Path(path).read_bytes()
        if _Header.model_validate_json(content).format_version > FORMAT_VERSION:
            raise InputError("it was saved by a later release of mtica")
        return _restore(_Saved.model_validate_json(content), mechanism)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise InputError(f"{path} is not a saved auction, or is damaged: {cause}") from None
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror}") from None
    except (InputError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"cannot load {path}: {error}") from None


def _restore(saved: _Saved, mechanism: Mechanism | None) -> AuctionState:
    """The answers pass through the same checks as when they were given."""
    if (mechanism := mechanism or PRESETS.get(saved.mechanism or "")) is None:
        raise InputError("its mechanism is not a preset, so pass that as mechanism=")
    rules = dict(saved.market)
    catalogue, most = rules.pop("catalogue"), np.array(rules.pop("most"), float)
    weights = np.reshape(rules.pop("weights"), (-1, goods := catalogue.goods))
    limits = Limits(weights, np.where(np.isnan(most), np.inf, most), rules.pop("names"))
    market = Market(catalogue, limits=limits, **rules)
    state = start(mechanism, market, saved.budget, seed=saved.seed, solver=saved.solver)
    if state.market.catalogue.goods != goods:
        raise InputError("its answers count identical lots, so the mechanism needs use_catalogue")

    asked = np.zeros((market.bidders, max(map(len, saved.asked)), goods), np.int32)
    for bidder, own in enumerate(saved.asked):
        asked[bidder, : len(own)] = np.reshape([_dense(each, goods) for each in own], (-1, goods))
    state = volunteer(state, asked, np.full(asked.shape[:2], np.nan))
    reports = enumerate(saved.reports)
    state = add_reports(state, ((i, _dense(b, goods), v) for i, own in reports for b, v in own))
    for each in saved.demands:
        bundles = np.array([_dense(bundle or {}, goods) for bundle in each.bundles])
        answered = np.array([bundle is not None for bundle in each.bundles])
        answer = DemandAnswer(bundles, np.full(market.bidders, np.nan), answered)
        state = take_demands(state, DemandQuery(np.array(each.prices)), answer)
    return replace(state, round=saved.round, spent=saved.spent)


def _sparse(bundle: Counts) -> dict[int, int]:
    return {int(good): int(bundle[good]) for good in np.flatnonzero(bundle)}


def _dense(bundle: dict[int, int], goods: int) -> Counts:
    counts = np.zeros(goods, np.int32)
    counts[list(bundle)] = list(bundle.values())
    return counts
