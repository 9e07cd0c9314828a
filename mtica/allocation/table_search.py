"""Good allocations for a table problem, by dealing one group at a time in the best way."""

import math

import numpy as np

from mtica.allocation.table_prices import Dual
from mtica.market import Floats, Ints, Mask

# Per group: the options tried over all bidders, and the most remainders of the supply tracked.
_CANDIDATES = 400
_MAX_STATES = 2**15
_SWEEPS = 4


def demanded(dual: Dual, plan: Ints) -> Ints:
    """The choice that bidders with these plans, [bidders], would make if supply were no limit."""
    covered = (dual.saving[plan] == 0) & dual.problem.allowed.any(axis=-1)
    return np.where(covered, dual.net[plan].argmax(axis=-1), 0)


def improve(dual: Dual, choice: Ints) -> Ints:
    """A feasible choice, found by dealing each group anew while the others stay as they are."""
    problem, choice = dual.problem, choice.copy()
    entries = problem.entries(choice)
    dearest_first = np.argsort(-(dual.prices * problem.group_supply).sum(axis=1), kind="stable")
    for _ in range(_SWEEPS):
        missed_before = choice == 0
        for group in dearest_first:
            options, supply = problem.options[group], problem.group_supply[group]
            elsewhere = entries.sum(axis=1) - entries[:, group]
            missed = (choice == 0).sum(axis=1) - (choice[:, group] == 0)
            factor = problem.factor_at(missed)
            coverage = (factor - problem.factor_at(missed + 1)) * elsewhere
            added = factor[:, None] * problem.table[:, group].clip(min=0) + coverage[:, None]
            added = np.where(problem.allowed[:, group], added, -np.inf)
            added[:, 0] = 0
            net = added - options @ dual.prices[group]
            if math.prod((supply + 1).tolist()) <= _MAX_STATES:
                choice[:, group] = _deal(added, _promising(net, choice[:, group]), options, supply)
            else:
                choice[:, group] = _deal_greedily(net, options, supply)
            entries[:, group] = problem.table[np.arange(len(choice)), group, choice[:, group]]
        if (missed_before == (choice == 0)).all():
            break
    return choice


def _promising(net: Floats, held: Ints) -> Mask:
    """Marks the options [bidders, options] closest to their bidder's best, and those held."""
    loss = net.max(axis=1, keepdims=True) - net
    loss[:, 0] = np.inf
    count = min(_CANDIDATES, loss.size - 1)
    tried = loss < np.partition(loss.ravel(), count)[count]
    tried[np.arange(len(net)), [held, net.argmax(axis=1)]] = True
    tried[:, 0] = False
    return tried


def _deal(added: Floats, tried: Mask, options: Ints, supply: Ints) -> Ints:
    """The best tried options [bidders] within one group's supply, by dynamic programming.

    The most indifferent bidder may take any option, which costs little and uses up odd lots.
    """
    dealt, stocked = np.zeros(len(added), int), supply > 0
    if not stocked.any():
        return dealt
    shape = tuple(supply[stocked] + 1)
    size, options = math.prod(shape), options[:, stocked]
    taken = np.ravel_multi_index(tuple(options.T), shape, mode="clip")
    flexible = tried.sum(axis=1).argmax()
    tried = tried & (np.arange(len(added)) != flexible)[:, None]
    if len(added) > (lots := supply.sum()):
        # There are no more winners than lots, so an option goes to one of its highest bidders.
        offers = np.where(tried, added, -np.inf)
        tried &= offers >= np.partition(offers, -lots, axis=0)[-lots]
    used = np.append(0, np.flatnonzero(tried.any(axis=0)))
    fits = (options[used, :, None] <= np.indices(shape).reshape(-1, size)).all(axis=1)
    # What is left of each state after each used option; the extra last state means too little.
    left = np.where(fits, np.arange(size) - taken[used, None], size)

    best = np.append(np.zeros(size), -np.inf)
    steps = []
    for bidder in np.flatnonzero(tried.any(axis=1)):
        own = np.append(0, np.flatnonzero(tried[bidder, used]))
        steps.append((bidder, own, best.copy()))
        best[:size] = (best[left[own]] + added[bidder, used[own], None]).max(axis=0)
    dealt[flexible] = (best[size - 1 - taken] + added[flexible]).argmax()
    state = size - 1 - taken[dealt[flexible]]
    for bidder, own, before in reversed(steps):
        pick = own[(before[left[own, state]] + added[bidder, used[own]]).argmax()]
        dealt[bidder], state = used[pick], left[pick, state]
    return dealt


def _deal_greedily(net: Floats, options: Ints, supply: Ints) -> Ints:
    """Lets each bidder in turn, the keenest first, take its best option that is still there."""
    dealt = np.zeros(len(net), int)
    for bidder in np.argsort(-net.max(axis=1), kind="stable"):
        dealt[bidder] = np.where((options <= supply).all(axis=1), net[bidder], -np.inf).argmax()
        supply = supply - options[dealt[bidder]]
    return dealt
