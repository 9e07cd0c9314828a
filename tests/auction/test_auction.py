"""Whole auctions, for every mechanism."""

from dataclasses import dataclass, field, replace

import chex
import jax
import numpy as np
import pytest
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

from mtica.allocation.solver import Solver
from mtica.auction import (
    PRESETS,
    Information,
    InformedQueries,
    Mechanism,
    Opening,
    Phases,
    PredictedAllocation,
    QueryBudget,
    ask,
    fit,
    settle,
    start,
    tell,
    volunteer,
)
from mtica.auction.economies import MAIN, draw_economies
from mtica.errors import InputError
from mtica.learning import MVNN, HierarchicalLearner, MrvmNetwork, NetworkLearner
from mtica.market import Catalogue, History, Limits, Market
from mtica.simulation import Gsvm, Mrvm, learn_prior, simulate, true_welfare
from mtica.simulation.prior import FIRST_SEED

# Twelve bidders, so that any sorting of their numbers as text would show.
SETTING = Mrvm(4, 5, 3)
COUPLED = replace(
    PRESETS["mlca"], learner=NetworkLearner(MVNN(id_injection="additive"), "all", sharing=1e-2)
)
LEARNING = pytest.mark.parametrize("mechanism", [COUPLED, PRESETS["mtica"]], ids=["paper", "mtica"])
# Without the nested network, which would be compiled anew. Its searches have tests of their own.
QUICK = replace(PRESETS["mtica"], learner=HierarchicalLearner())
MARGINAL = QueryBudget(2, 2, 10)


@dataclass
class Bidders:
    """Shows a value model only through queries, and keeps a record of them."""

    market: Market
    answer: object
    log: list = field(default_factory=list)

    def values(self, indicators):
        self.log.append(indicators)
        return self.answer(indicators)


def play(mechanism, model, budget=QueryBudget(), seed=1):
    state = start(mechanism, model.market, budget, seed=seed)
    return list(simulate(state, model, measure=False))[-1].state


def efficiency(state, model):
    welfare = true_welfare(model, state, settle(state, payments=False).allocation)
    return welfare / model.optimum(Solver()).welfare


@pytest.mark.parametrize("name", PRESETS)
def test_presets_equal_their_configs(name, pytestconfig):
    with initialize_config_dir(str(pytestconfig.rootpath / "conf/mechanism"), version_base=None):
        assert instantiate(compose(name), _convert_="all") == PRESETS[name]


@pytest.mark.parametrize("budget", [QueryBudget(), MARGINAL], ids=["main", "marginal"])
@pytest.mark.parametrize("name", ["mtica", "mt_mlca_f", "random_queries", "random_partitions"])
def test_values_are_reached_only_through_counted_new_queries(name, budget):
    model = SETTING(101)
    bidders = Bidders(model.market, model.values)
    state = play(PRESETS[name], bidders, budget)
    asked = np.hstack(bidders.log)
    chex.assert_shape(asked, (12, 10, 98))
    assert all(len(np.unique(own, axis=0)) == 10 and own.any(axis=1).all() for own in asked)
    chex.assert_trees_all_equal(state.reports.values, model.values(asked))

    # The answers alone, with no value model anywhere, lead to the same queries.
    replay = start(PRESETS[name], model.market, budget)
    for items in bidders.log:
        queries = ask(replay)
        np.testing.assert_array_equal(replay.market.catalogue.indicate(queries), items)
        replay = tell(replay, queries, model.values(items))

    outcome = settle(state)
    assert state.market.is_feasible(outcome.allocation)
    won = state.market.catalogue.deal(outcome.allocation)
    chex.assert_trees_all_close(outcome.values, model.values(won[:, None])[:, 0])


@pytest.mark.parametrize(
    ("mechanism", "market"),
    [
        (PRESETS["mt_mlca_f"], Market.open(Catalogue.of_goods([1] * 14), 12)),
        (QUICK, SETTING(1).market),
    ],
    ids=["paper", "mtica"],
)
def test_bundles_reach_the_bidder_that_wants_them(mechanism, market):
    wanted = np.random.default_rng(0).permutation(14)[:12]
    mine = np.arange(market.catalogue.items) % 14 == wanted[:, None]
    bidders = Bidders(market, lambda items: (items * mine[:, None]).sum(axis=-1) * 1.0)
    state = play(mechanism, bidders)
    won = state.market.catalogue.deal(settle(state).allocation)
    # Numbers sorted as text would leave only bidders 0 and 1 in place.
    assert (won & mine).any(axis=1).sum() >= 9


@LEARNING
def test_the_unit_of_money_does_not_matter(mechanism):
    model = SETTING(102)
    outcomes = [
        settle(play(mechanism, Bidders(model.market, lambda x, u=unit: u * model.values(x) / 1e9)))
        for unit in (1e-3, 1e10)
    ]
    chex.assert_trees_all_equal(*(outcome.allocation for outcome in outcomes))
    chex.assert_trees_all_close(outcomes[0].payments * 1e13, outcomes[1].payments, rtol=1e-6)


@LEARNING
@pytest.mark.parametrize("rounds_before", [1, 4], ids=["early", "last"])
def test_a_bidder_cannot_change_the_queries_of_the_economy_without_it(mechanism, rounds_before):
    model = SETTING(103)
    rounds = simulate(start(mechanism, model.market, MARGINAL), model, measure=False)
    state = [next(rounds) for _ in range(rounds_before)][-1].state
    economies = draw_economies(state)
    liar = np.bincount(economies[:, 0]).argmax()
    values, bundles = state.reports.values.copy(), state.reports.bundles.copy()
    values[liar] *= 1e3 * np.arange(values.shape[1], 0, -1)
    bundles[liar] = np.roll(bundles[liar], 1, axis=-1).clip(0, 1)
    reports = replace(state.reports, values=values, bundles=bundles)
    honest, lied = ask(state), ask(replace(state, history=History.of(reports)))
    np.testing.assert_array_equal(honest[economies == liar], lied[economies == liar])
    assert (honest[economies == MAIN] != lied[economies == MAIN]).any()


def test_volunteered_bundles_do_not_reach_the_economy_without_their_bidder():
    model = SETTING(103)
    state = next(simulate(start(PRESETS["mtica"], model.market, MARGINAL), model)).state
    absent = np.bincount(draw_economies(state)[:, 0]).argmax()
    bundles = np.zeros((12, 15, state.market.catalogue.goods), np.int32)
    bundles[absent] = np.eye(*bundles.shape[1:])
    talkative = volunteer(state, bundles, np.ones((12, 15)))
    shapes = []

    def rule(economy, estimate, rng):
        if not economy.present[absent]:
            shapes.append((economy.asked.shape, economy.reports.bundles.shape))
        return PRESETS["random_queries"].rule(economy, estimate, rng)

    for each in (state, talkative):
        ask(replace(each, mechanism=Mechanism(rule)))
    assert shapes[0] == shapes[1]
    probes = np.tile(bundles[absent], (12, 1, 1))
    np.testing.assert_array_equal(*(fit(s, absent).predict(probes) for s in (state, talkative)))


@pytest.mark.parametrize("mechanism", [COUPLED, QUICK], ids=["paper", "mtica"])
def test_nothing_is_traced_again_between_rounds(mechanism, caplog):
    model = SETTING(104)
    rounds = simulate(start(mechanism, model.market), model)
    next(rounds), next(rounds)
    with jax.log_compiles():
        assert len(list(rounds)) == 8
        assert not caplog.records
        jax.jit(lambda x: x + 1)(1)
        assert caplog.records


@pytest.mark.parametrize("draws", ["independent", "common"])
def test_marginal_economies_are_drawn_uniformly_without_replacement(draws):
    mechanism = replace(PRESETS["random_queries"], marginal_economies=draws)
    state = start(mechanism, Market.open(Catalogue.of_goods([1]), 5), QueryBudget(1, 3, 10))
    drawn = np.array([draw_economies(replace(state, round=1, seed=s)) for s in range(1000)])
    assert (drawn[..., 2] == MAIN).all() and (drawn[..., 0] != drawn[..., 1]).all()
    frequency = (drawn[..., :2, None] == np.arange(5)).sum(axis=2).mean(axis=0)
    chex.assert_trees_all_close(frequency, (1 - np.eye(5)) / 2, atol=0.06)


def test_efficiency_is_high_and_relabelling_the_groups_does_not_hurt():
    order = np.random.default_rng(0).permutation(14)
    moved = (np.arange(98) // 14) * 14 + order[np.arange(98) % 14]
    plain, relabelled = [], []
    for model in map(SETTING, range(101, 104)):
        plain.append(efficiency(play(PRESETS["mtica"], model), model))
        bidders = Bidders(model.market, lambda x, model=model: model.values(x[..., moved]))
        bidders.optimum = model.optimum
        relabelled.append(efficiency(play(PRESETS["mtica"], bidders), bidders))
    assert np.mean(plain) > 0.96
    assert np.mean(relabelled) > np.mean(plain) - 0.015


def test_the_papers_auction_beats_dealing_at_random():
    model = SETTING(101)
    paper, dealt = (
        efficiency(play(PRESETS[n], model), model) for n in ("mt_mlca_f", "random_partitions")
    )
    assert paper > dealt + 0.15


@pytest.mark.parametrize(
    "mechanism",
    [QUICK, PRESETS["mlca"], PRESETS["random_partitions"]],
    ids=["mtica", "mlca", "dealt"],
)
def test_limits_blocks_and_reserves_hold_in_every_query_and_the_outcome(mechanism):
    model = SETTING(101)
    kind = np.array(model.market.catalogue.kind_of_good)
    market = replace(
        model.market,
        limits=Limits([np.where(kind == 0, 2, 1)], np.full((12, 1), 30), ("the spectrum cap",)),
        minimum=np.where(kind == 1, 2, 1),
        reserve=np.full(len(kind), 1e6),
    )
    state = play(mechanism, Bidders(market, model.values), QueryBudget(6, 2, 10))
    asked = market.catalogue.count(state.market.catalogue.indicate(state.reports.bundles))
    assert state.reports.mask.all() and market.permits(asked.swapaxes(0, 1)).all()
    outcome = settle(state)
    assert outcome.allocation.any()
    assert (outcome.payments >= outcome.allocation @ state.market.reserve).all()


def test_parts_that_cannot_work_together_are_refused_before_anyone_is_asked():
    with pytest.raises(InputError, match="Information cannot work with NetworkLearner"):
        Mechanism(InformedQueries(), NetworkLearner())
    with pytest.raises(InputError, match="Information needs a learner"):
        start(Mechanism(Phases((Opening(), Information()))), SETTING(1).market)
    with pytest.raises(InputError, match="MrvmNetwork does not suit"):
        start(
            Mechanism(InformedQueries(), HierarchicalLearner(family=MrvmNetwork)), Gsvm()(1).market
        )


def test_capped_bidders_share_identical_lots_when_these_are_treated_as_distinct():
    market = Market.open(Catalogue.of_goods([2]), 2, caps=[[1], [1]])
    state = start(PRESETS["mlca"], market, QueryBudget(2, 1, 2))
    state = tell(state, queries := ask(state), 10 * queries.sum(axis=-1))
    assert settle(state).values.sum() == 20


@pytest.mark.parametrize(
    "mechanism",
    [
        Mechanism(InformedQueries(allocation_rounds=1, method="milp"), HierarchicalLearner()),
        Mechanism(PredictedAllocation(method="milp"), NetworkLearner(MVNN((3,)))),
    ],
    ids=["mtica", "paper"],
)
def test_a_market_with_fewer_bundles_than_queries_ends_with_full_information(mechanism):
    worth = np.array([[3.0, 3, 1], [1, 1, 4]])
    market = Market.open(Catalogue.of_goods([2, 1]), 2)
    state = play(
        mechanism, Bidders(market, lambda x: (x * worth[:, None]).sum(-1)), QueryBudget(1, 3)
    )
    outcome = settle(state)
    assert state.reports.mask.sum(axis=1).tolist() == [5, 5]
    assert outcome.allocation.tolist() == [[2, 0], [0, 1]]
    assert outcome.payments.tolist() == [2, 1]


def test_a_prior_is_learnt_from_other_seeds_cached_and_survives_being_wrong(monkeypatch):
    seeds = []

    def simulator(seed):
        seeds.append(seed)
        model = Mrvm(12, 0, 0)(seed)
        return Bidders(model.market, model.values)

    prior = learn_prior(simulator, bidders=60, queries=10, classes=2)
    assert seeds == list(range(FIRST_SEED, FIRST_SEED + 5))
    monkeypatch.setattr("mtica.simulation.prior._fit", None)
    chex.assert_trees_all_equal(
        learn_prior(simulator, bidders=60, queries=10, classes=2).mean, prior.mean
    )

    mechanism, model = (
        replace(PRESETS["mtica"], learner=HierarchicalLearner(prior=prior)),
        SETTING(101),
    )
    assert np.mean([efficiency(play(mechanism, model, seed=s), model) for s in (1, 2, 3)]) > 0.95
    with pytest.raises(InputError, match="another catalogue"):
        play(mechanism, Gsvm()(1))
