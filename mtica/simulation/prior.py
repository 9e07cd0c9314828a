"""Learns a prior from simulated bidders, by value queries alone, and keeps it on disk."""

import hashlib
import io
import zipfile
from dataclasses import fields
from itertools import count

import jax
import numpy as np
from filelock import FileLock
from pydantic import PositiveInt, validate_call
from tqdm import tqdm

from mtica.cache import cache_dir
from mtica.errors import InputError
from mtica.files import write_atomically
from mtica.learning.bayes.clustering import cluster
from mtica.learning.bayes.hierarchical import HierarchicalLearner
from mtica.learning.bayes.prior import Prior
from mtica.learning.families import network_for
from mtica.learning.families.base import CatalogueNetwork
from mtica.market import Counts, History, Market, Reports
from mtica.simulation.base import FIRST_SEED, Simulator

# Raise this when the networks or the fit change.
_FORMAT = 3
_ARRAYS = [field.name for field in fields(Prior)][1:]


@validate_call(config={"arbitrary_types_allowed": True})
def learn_prior(
    simulator: Simulator,
    *,
    typical: bool = True,
    bidders: PositiveInt = 2_000,
    queries: PositiveInt = 32,
    classes: PositiveInt = 24,
) -> Prior:
    """The prior for bidders like the simulator's.

    The cache is keyed by the answers themselves, so a changed simulator never gets an old prior.

    Args:
        simulator: Gives an instance per seed, always with the same catalogue.
        typical: Use `simulator.typical()` where it exists. For SATS that is the default mix of
            bidders, so the prior does not know which types take part in the auction.
        bidders: How many to simulate, at least.
        queries: Value queries to each of them.
        classes: The most clusters to sort them into.
    """
    if typical and hasattr(simulator, "typical"):
        simulator = simulator.typical()
    surveys = _survey(simulator, bidders, queries)
    network = network_for(surveys[0][0])
    digest = hashlib.sha256(repr((_FORMAT, classes, type(network), network.catalogue)).encode())
    for _, reports in surveys:
        digest.update(reports.bundles.tobytes() + reports.values.tobytes())
    path = cache_dir() / "priors" / f"{digest.hexdigest()}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                return Prior(network, *(stored[name] for name in _ARRAYS))
        except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            prior, buffer = _fit(network, surveys, classes), io.BytesIO()
            np.savez(buffer, **{name: getattr(prior, name) for name in _ARRAYS})
            write_atomically(path, buffer.getvalue())
            return prior


def _survey(simulator: Simulator, bidders: int, queries: int) -> list[tuple[Market, Reports]]:
    surveys: list[tuple[Market, Reports]] = []
    seeds = count(FIRST_SEED)
    while bidders > 0:
        model = simulator(seed := next(seeds))
        market = model.market
        if surveys and market.catalogue != surveys[0][0].catalogue:
            raise InputError("a prior needs a simulator whose catalogue is the same for every seed")
        bundles = _questions(market, queries, np.random.default_rng(seed))
        values = np.asarray(model.values(market.catalogue.indicate(bundles)), np.float64)
        if values.shape != bundles.shape[:2] or not (np.isfinite(values) & (values >= 0)).all():
            raise InputError("the prior's simulator must give one finite value ≥ 0 per bundle")
        surveys.append((market, Reports(bundles, values, np.ones(values.shape, bool))))
        bidders -= market.bidders
    return surveys


def _questions(market: Market, queries: int, rng: np.random.Generator) -> Counts:
    """Up to half are single groups, or goods; the rest are bundles of every density."""
    catalogue, part = market.catalogue, market.catalogue.part_of_good
    parts, shape = part.max() + 1, (queries, market.bidders)
    on = rng.random((*shape, parts)) < 1.2 * rng.random((*shape, 1))
    fill = (1.3 * rng.random((*shape, catalogue.kinds))).clip(max=1)[..., catalogue.kind_of_good]
    singles = min(parts, queries // 2)
    on[:singles], fill[:singles] = np.eye(parts, dtype=bool)[:singles, None], 1
    bundles = on[..., part] * rng.binomial(market.caps, fill)
    return market.trim(bundles, rng).swapaxes(0, 1)


def _fit(network: CatalogueNetwork, surveys: list[tuple[Market, Reports]], classes: int) -> Prior:
    learner, money = HierarchicalLearner(steps=35), network.layout().money
    centres, weights = [], []
    for market, reports in tqdm(surveys, desc="Learning the prior", unit="auction", leave=False):
        estimate = learner(market, History.of(reports), jax.random.key(0))
        centres.append(estimate.centre)
        weights.append(estimate.weights * np.where(money, estimate.value_scale, 1))
    return cluster(network, np.array(centres), np.vstack(weights), classes, FIRST_SEED)
