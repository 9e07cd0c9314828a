"""Rival-dependent menus of lotteries, for a few items, unit demand or one bidder.

An option is a lottery and a price, and a bidder short of money may take a part of it. Bidders come
in turn, in groups of up to three. A bidder's menu depends on the stock that is left and on the
*class* of each later bidder in her group: that rival's favourite item, and ceilings on her best
value and her budget. So the stock that a bidder finds depends on her own class, which her menu must
not. So her options come in *tiers*. Each adds goods to an option of the tier below, at a price per
unit above a *floor*, and is cut to the room that every class with values above that floor finds.
Beside a lottery, an option holds a chance of "your favourite item", which lets earlier bidders be
steered to the others. No menu reads its own bidder's report.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from regretnet.methods.base import Outcome
from regretnet.methods.truthful.construction import Construction, anneal
from regretnet.methods.truthful.prices import posted_level
from regretnet.problem.setting import Setting

_WIDTH = 16
_BUYERS = 8
_TINY = 1e-9
_CAUTION = 0.6


class _Classes(NamedTuple):
    """A partition of one bidder's types. The first class that holds a type is hers."""

    favourite: np.ndarray  # [items, classes]: whether her favourite may be this item.
    value: np.ndarray  # [classes]: the ceiling on her best value, each divided by its `worth`.
    budget: np.ndarray
    worth: np.ndarray  # [items, 1]: an item's usual price, as a share of the dearest one's.

    @property
    def traits(self) -> np.ndarray:
        """`[traits, classes]`. Room is of use only if like classes all leave it, so they share."""
        cells = (ceiling == np.unique(ceiling)[:, None] for ceiling in (self.value, self.budget))
        return np.vstack([0.5 * np.eye(len(self.value)), self.favourite, *cells]) / 2

    def best(self, values: Any) -> Any:
        return (values * (1 / self.worth)).max(0)

    def of(self, types: jax.Array) -> jax.Array:
        """One-hot `[classes, batch]`, from `types[entries, batch]`."""
        holds = jnp.asarray(self.favourite.T)[:, types[:-1].argmax(0)]
        holds &= self.best(types[:-1]) <= self.value[:, None]
        holds &= types[-1] <= self.budget[:, None]
        return holds.argmax(0) == np.arange(len(holds))[:, None]


def _classes(setting: Setting, bidder: int, place: int, size: int) -> _Classes:
    """The classes of the bidder at this place in a group. Nobody looks at the first one's."""
    items, axes = setting.items, setting.axes(bidder)
    usual = _first_rates(setting, bidder, 1)[1, :, None]
    worth, endless = usual / usual.max(), np.full(1, np.inf, np.float32)
    if place == 0:
        return _Classes(np.ones((items, 1), bool), endless, endless, worth)
    # Each class multiplies the work of the earlier bidders, so larger problems have fewer.
    small = size == 2 and setting.bidders * items <= 6
    if small or items > 3:
        cells = count = 4 if small else 1
    else:
        cells, count = (2, 3) if size == 2 else (3, 3) if place == 2 else (2, 2)
    level = posted_level(setting, range(setting.bidders))
    reach = 0.35 if setting.discrete else 0.7
    levels = 0.95 * level + (1 - level) * np.linspace(0, reach, cells, endpoint=False)
    weak, *values = np.unique(np.min([a.quantile(levels) for a in axes[:-1]] / worth, axis=0))
    budgets = np.unique(axes[-1].quantile(np.arange(1, count) / count - 1e-4))
    budgets = budgets[(budgets > 0) & (budgets < axes[-1].high)]
    rest = list(itertools.product(range(items), [*values, np.inf], [*budgets, np.inf]))
    favourite, value, budget = np.array([(-1, weak, np.inf), *rest], np.float32).T
    likes = (favourite == np.arange(items)[:, None]) | (favourite < 0)
    return _Classes(likes, value, budget, worth)


class _Options(NamedTuple):
    """Each field ends in the axes `[options, cases, batch]`, and `lottery` starts with items."""

    lottery: jax.Array
    wildcard: jax.Array
    price: jax.Array


class _Menu(nn.Module):
    """One bidder's choice for each combination of the later bidders' classes."""

    setting: Setting
    bidder: int
    later: tuple[_Classes, ...]

    @nn.compact
    def __call__(
        self, stock: jax.Array, classes: _Classes, types: jax.Array, sharpness: Any
    ) -> tuple[jax.Array, jax.Array]:
        """Shares `[items, cases, batch]` and payments; stock is `[items, classes, cases, ...]`."""
        setting, items = self.setting, self.setting.items
        ceilings = np.unique(classes.value)
        rates = _first_rates(setting, self.bidder, len(ceilings))
        cheapest = (rates / classes.worth.T).min(1)
        floors = np.where(ceilings < cheapest[:, None], ceilings, -1).max(1)
        kinds = (items + 2) * (2 if setting.bidders == 1 else 1)
        logits = self.param("options", _first_options, (len(rates), items + 2, kinds, 1, 1))
        counts = [len(rival.value) for rival in self.later]
        cases = np.indices(counts).reshape(len(counts), math.prod(counts))
        for k, rival in enumerate(self.later):
            traits = rival.traits[:, cases[k]]
            table = self.param(
                f"by_class_{k}", nn.initializers.zeros, (*logits.shape[:3], len(traits))
            )
            # She starts by leaving a keen rival about half, or the rival never learns to use it.
            keen = (rival.value > rival.value.min())[cases[k]] * _CAUTION / len(counts)
            caution = np.outer(np.arange(items + 2) <= items, keen)
            logits += (table @ traits - caution[:, None])[..., None]

        rooms = _rooms(stock, classes, floors)
        if self.bidder:
            seen = jnp.concatenate([*rooms[-1, -1], stock.mean(1)]) * (4 / setting.units) - 2
            first = self.param("first", nn.initializers.normal(0.4), (_WIDTH, len(seen)))
            hidden = nn.silu(
                jnp.tensordot(first, seen, 1) + np.linspace(-1, 1, _WIDTH)[:, None, None]
            )
            change = self.param("change", nn.initializers.zeros, (*logits.shape[:3], _WIDTH))
            logits += jnp.tensordot(change, hidden, 1) / 4
        options = _tiers(setting, logits, rates, floors / cheapest, rooms, classes.budget)

        def choose(types: jax.Array) -> tuple[jax.Array, jax.Array]:
            lottery, wildcard, price = options
            values, budget = types[:-1], jnp.minimum(types[-1], 1e4 * setting.top_worth)
            part = jnp.minimum(budget / price, 1) if setting.budgeted else jnp.ones_like(price)
            utility = part * (_dot(values, lottery) + values.max(0) * wildcard - price)
            # Under a tier's floor the tier below is at least as good, whatever the rounding.
            beyond = classes.best(values) <= floors.repeat(kinds)[:, None, None]
            utility = jnp.where(beyond, -setting.scale, utility)
            offers = (*lottery, wildcard, price)
            if sharpness is None:
                *taken, wild, payment = _favourite_offer(utility, part, offers)
            else:
                # Buying is smoothed apart from choosing, or many like options would outweigh none.
                chosen = nn.softmax(sharpness / setting.scale * utility, axis=0)
                chosen *= nn.sigmoid(sharpness / setting.scale * utility) * part
                *taken, wild, payment = ((chosen * each).sum(0) for each in offers)
            favourite = (values.argmax(0) == np.arange(items)[:, None])[:, None]
            return jnp.stack(taken) + favourite * wild, payment

        if sharpness is None or self.later or not (setting.independent and self.bidder):
            return choose(types)
        # A last bidder's menu is dear to make and has one case, so it meets several of her types.
        shares, payments = jax.vmap(choose)(
            jnp.stack([jnp.roll(types, s, 1) for s in range(_BUYERS)])
        )
        return shares[0], payments.mean(0)


def _rooms(stock: jax.Array, classes: _Classes, floors: np.ndarray) -> jax.Array:
    """The least stock among the classes that pass a tier's floor and share a ceiling on budgets.

    It is `[tiers, budgets, 2, items, cases, batch]`: for certain, and if the item is her favourite.
    """
    alike = classes.budget == np.unique(classes.budget)[:, None]
    likes = np.stack([np.ones_like(classes.favourite), classes.favourite])
    among = (classes.value > floors[:, None])[:, None, None, None] & alike[:, None, None] & likes
    # Repeats pad each set of classes to one length.
    sets = [np.flatnonzero(each) for each in among.reshape(-1, len(classes.value))]
    members = np.array([np.resize(each, max(map(len, sets))) for each in sets]).T
    return _least(stock[np.arange(len(stock)), k.reshape(among.shape[:-1])] for k in members)


def _tiers(
    setting: Setting,
    logits: jax.Array,
    rates: np.ndarray,
    least_markups: np.ndarray,
    rooms: jax.Array,
    budgets: np.ndarray,
) -> _Options:
    """The options of all tiers, from `logits[tiers, items + 2, kinds, cases, batch]`."""
    pace = 0.03 if setting.discrete else 0.15
    lowest, budgets = np.log(least_markups.clip(1e-3)) / pace, np.unique(budgets)

    def add_tier(below: _Options, tier: Any) -> tuple[_Options, _Options]:
        logits, rates, lowest, rooms = tier
        certain, spare = rooms[-1, :, :, None]
        wanted = _clipped(1.1 * nn.sigmoid(3 * logits[:-1]) - 0.05, 0, 1)
        free = jnp.minimum(certain, spare - below.wildcard) - below.lottery
        more = wanted[:-1] * _capped(free, setting)
        wild = wanted[-1] * _capped(_least(spare - below.lottery - more) - below.wildcard, setting)
        if setting.demand == "unit":
            short = (1 - sum(below.lottery, below.wildcard)).clip(0)
            short /= jnp.maximum(sum(more, wild), 1)
            more, wild = more * short, wild * short
        markup = jnp.exp(pace * _clipped(logits[-1], lowest, 40))
        cost = markup * (_dot(rates, more) + rates.max() * wild)
        lottery, wildcard, price = below.lottery + more, below.wildcard + wild, below.price + cost
        if len(budgets) > 1:
            # A class that can pay for only a part of the option needs room for only that part.
            stretched = (
                room[:, :, None] * jnp.maximum(price / budget, 1)
                for room, budget in zip(rooms[:-1], budgets[:-1], strict=True)
            )
            certain, spare = _least(stretched)
            lottery = jnp.minimum(lottery, certain)
            wildcard = jnp.minimum(wildcard, _least(spare - lottery))
        options = _Options(lottery, wildcard, price)
        return options, options

    zeros = jnp.zeros(logits.shape[1:])
    nothing = _Options(zeros[2:], zeros[0], zeros[0] + _TINY * setting.scale)
    options = jax.lax.scan(add_tier, nothing, (logits, rates, np.float32(lowest), rooms))[1]
    return _Options(*(jnp.concatenate(list(part), -3) for part in options))


def _favourite_offer(utility: jax.Array, part: jax.Array, offers: Any) -> list[jax.Array]:
    """The part taken of the option with the most utility, if that is not negative."""

    def consider(best: list[jax.Array], option: Any) -> tuple[list[jax.Array], None]:
        gain, share, offer = option
        candidate = gain, *(share * each for each in offer)
        return [
            jnp.where(gain >= best[0], *pair) for pair in zip(candidate, best, strict=True)
        ], None

    nothing = [jnp.zeros(utility.shape[1:])] * (1 + len(offers))
    return jax.lax.scan(consider, nothing, (utility, part, offers))[0][1:]


class RivalMenus(nn.Module):
    setting: Setting

    @nn.compact
    def __call__(self, profiles: jax.Array, sharpness: Any = None) -> Outcome:
        """With a `sharpness`, bidders choose by a softmax."""
        setting, items = self.setting, self.setting.items
        types = profiles.transpose(1, 2, 0)
        left = jnp.full((items, 1), float(setting.units))
        allocation, payments = [], []
        averaged = sharpness is not None and setting.independent
        longest = 3 if items <= 2 and setting.bidders == 3 else 2
        for end in range((setting.bidders - 1) % longest + 1, setting.bidders + 1, longest):
            group = range(max(0, end - longest), end)
            classes = [_classes(setting, i, place, len(group)) for place, i in enumerate(group)]
            hers = [each.of(types[i]) for each, i in zip(classes, group, strict=True)]
            stock = left[:, None, None]
            for place, bidder in enumerate(group):
                later = tuple(classes[place + 1 :])
                menu = _Menu(setting, bidder, later)
                shares, payment = menu(stock, classes[place], types[bidder], sharpness)
                stock = ((stock * hers[place][:, None]).sum(1) - shares).clip(0)
                if later:
                    stock = stock.reshape(items, len(later[0].value), -1, len(profiles))
                case = jnp.ones((1, len(profiles)))
                for each in hers[place + 1 :]:
                    case = (case[:, None] * each).reshape(-1, len(profiles))
                # In training, a profile teaches every case that is independent of it.
                odds = case.mean(1, keepdims=True) if averaged else case
                shares, payment = (shares * case).sum(1), (payment * odds).sum(0)
                if sharpness is None:
                    # Only a rounding can pass these limits.
                    shares, own = shares.clip(0, left), types[bidder]
                    payment = jnp.minimum(payment, jnp.minimum(_dot(own[:-1], shares), own[-1]))
                left = (left - shares).clip(0)
                allocation.append(shares.T)
                payments.append(payment)
        return Outcome(jnp.stack(allocation, 1), jnp.stack(payments, 1))


def rival_menus(setting: Setting) -> Construction:
    network = RivalMenus(setting)

    def init(key: jax.Array) -> Any:
        return network.init(key, jnp.ones((1, setting.bidders, setting.items + 1)))

    def rule(params: Any, profiles: jax.Array, sharpness: Any = None) -> Any:
        return network.apply(params, profiles, sharpness)

    def revenue(params: Any, profiles: jax.Array, progress: jax.Array) -> jax.Array:
        ends = (100, 5000) if setting.discrete else (60, 700 if setting.bidders > 1 else 2000)
        sharpness = anneal(*ends, progress)
        return rule(params, profiles, sharpness).payments.sum(1)

    if setting.bidders == 1:
        return Construction("rival_menus", init, rule, revenue, 2000, 1024, 0.02)
    size = setting.bidders * setting.items
    steps, batch = (4000, 192) if size <= 4 else (5000, 128) if size <= 12 else (2000, 128)
    return Construction(
        "rival_menus", init, rule, revenue, steps, batch, 0.01 if size <= 4 else 0.008
    )


def _clipped(amount: jax.Array, low: float, high: float) -> jax.Array:
    """A clip whose gradient can bring an amount back, and never drives it further out.

    An outward gradient earns nothing, and drags along every amount that has weights in common.
    """

    @jax.custom_gradient
    def clip(amount: jax.Array, inside: jax.Array) -> tuple[jax.Array, Any]:
        return inside, lambda slope: (jnp.where(slope * (amount - inside) < 0, 0, slope), 0 * slope)

    return clip(amount, jax.lax.stop_gradient(amount.clip(low, high)))


def _capped(room: jax.Array, setting: Setting) -> jax.Array:
    return room.clip(0, 1 if setting.demand == "unit" else None)


def _least(amounts: Any) -> jax.Array:
    return functools.reduce(jnp.minimum, amounts)


def _dot(values: Any, shares: jax.Array) -> jax.Array:
    return sum((value * share for value, share in zip(values, shares, strict=True)), jnp.zeros(()))


def _first_rates(setting: Setting, bidder: int, cells: int) -> np.ndarray:
    """Each tier's first price per unit, `[tiers, items]`.

    A price cannot cross a discrete value by small steps, so those have more tiers to switch to.
    """
    tiers = np.linspace(-0.1, 0.5, 5 if setting.discrete or setting.bidders == 1 else max(3, cells))
    level = posted_level(setting, range(setting.bidders))
    levels = (level + (1 - level) * tiers).clip(0)
    rates = [
        np.maximum(0.985 * axis.quantile(levels), 0.3 * axis.location[0])
        for axis in setting.axes(bidder)[:-1]
    ]
    return np.array(rates, np.float32).T.clip(1e-6 * setting.scale)


def _first_options(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """The kinds are the favourite, each item, and all items. The cheap tiers start small."""
    tiers, items, kinds = shape[0], shape[1] - 2, shape[2]
    goods = np.vstack([np.eye(items + 1)[::-1], np.append(np.ones(items), 0)])
    first = np.linspace(-0.4, 0.7, tiers)[:, None, None]
    sizes = np.where(goods[np.arange(kinds) % len(goods)].T, first, -1.0)
    logits = np.concatenate([sizes, np.zeros((tiers, 1, kinds))], 1)[..., None, None]
    return logits + 0.1 * jax.random.normal(key, shape)
