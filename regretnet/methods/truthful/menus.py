"""Rival-dependent menus of lotteries, for a few items, unit demand or one bidder.

An option is a lottery and a price, and a bidder short of money may take a part of it. Bidders come
in turn, in groups of up to three. A bidder's menu depends on the stock that is left and on the
*class* of each later bidder in her group: that rival's favourite item, and ceilings on her best
value and her budget. So the stock that a bidder finds depends on her own class, which her menu must
not. Each of her options is therefore shrunk until every class that could choose it finds room for
what it would take. Beside a lottery, an option holds a chance of "your favourite item", which lets
earlier bidders be steered to the others. No menu reads its own bidder's report.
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
    value: np.ndarray  # [classes]: the ceiling on her best value.
    budget: np.ndarray

    @property
    def traits(self) -> np.ndarray:
        """`[traits, classes]`. Room is of use only if like classes all leave it, so they share."""
        cells = (ceiling == np.unique(ceiling)[:, None] for ceiling in (self.value, self.budget))
        return np.vstack([0.5 * np.eye(len(self.value)), self.favourite, *cells]) / 2

    def of(self, types: jax.Array) -> jax.Array:
        """One-hot `[classes, batch]`, from `types[entries, batch]`."""
        holds = jnp.asarray(self.favourite.T)[:, types[:-1].argmax(0)]
        holds &= (types[:-1].max(0) <= self.value[:, None]) & (types[-1] <= self.budget[:, None])
        return holds.argmax(0) == np.arange(len(holds))[:, None]


def _classes(setting: Setting, bidder: int, place: int, size: int) -> _Classes:
    """The classes of the bidder at this place in a group. Nobody looks at the first one's."""
    items, axes = setting.items, setting.axes(bidder)
    if place == 0:
        return _Classes(np.ones((items, 1), bool), *np.full((2, 1), np.inf, np.float32))
    # Each class multiplies the work of the earlier bidders, so larger problems have fewer.
    small = size == 2 and setting.bidders * items <= 6
    cells, count = (
        (4, 4) if small else (1, 1) if items > 3 else (2, 3) if place == size - 1 else (1, 2)
    )
    level = posted_level(setting, range(setting.bidders))
    reach = 0.35 if setting.discrete else 0.7
    levels = 0.95 * level + (1 - level) * np.linspace(0, reach, cells, endpoint=False)
    weak, *values = np.unique(np.max([axis.quantile(levels) for axis in axes[:-1]], axis=0))
    budgets = np.unique(axes[-1].quantile(np.arange(1, count) / count - 1e-4))
    budgets = budgets[(budgets > 0) & (budgets < axes[-1].high)]
    rest = list(itertools.product(range(items), [*values, np.inf], [*budgets, np.inf]))
    favourite, value, budget = np.array([(-1, weak, np.inf), *rest], np.float32).T
    return _Classes((favourite == np.arange(items)[:, None]) | (favourite < 0), value, budget)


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
        rates = _first_rates(setting, self.bidder)
        options = rates.shape[1]
        logits = self.param("options", _first_options, (items + 2, options, 1, 1))
        counts = [len(rival.value) for rival in self.later]
        cases = np.indices(counts).reshape(len(counts), math.prod(counts))
        for k, rival in enumerate(self.later):
            traits = rival.traits[:, cases[k]]
            table = self.param(
                f"by_class_{k}", nn.initializers.zeros, (*logits.shape[:2], len(traits))
            )
            # She starts by leaving a keen rival about half, or the rival never learns to use it.
            keen = (rival.value > rival.value.min())[cases[k]] * _CAUTION / len(counts)
            caution = np.outer(np.arange(items + 2) <= items, keen)
            logits += (table @ traits - caution[:, None])[..., None]

        # What the strongest class finds of each item: for certain, and if it is her favourite.
        strong = np.isinf(classes.value) & np.isinf(classes.budget)
        certain = stock[:, strong].min(1)
        spare = jnp.stack([stock[j, strong & classes.favourite[j]][0] for j in range(items)])
        if self.bidder:
            seen = jnp.concatenate([certain, spare, stock.mean(1)]) * (4 / setting.units) - 2
            first = self.param("first", nn.initializers.normal(0.4), (_WIDTH, len(seen)))
            hidden = nn.silu(
                jnp.tensordot(first, seen, 1) + np.linspace(-1, 1, _WIDTH)[:, None, None]
            )
            change = self.param("change", nn.initializers.zeros, (items + 2, options, _WIDTH))
            logits += jnp.tensordot(change, hidden, 1) / 4
        most = 1.0 if setting.demand == "unit" else setting.units
        wanted = _clipped(1.1 * nn.sigmoid(3 * logits[:-1]) - 0.05)
        lottery = wanted[:-1] * jnp.minimum(certain, most)[:, None]
        wildcard = wanted[-1] * jnp.minimum(_least(spare[:, None] - lottery), most)
        if setting.demand == "unit":
            excess = jnp.maximum(sum(lottery, wildcard), 1)
            lottery, wildcard = lottery / excess, wildcard / excess
        price = _dot(rates, lottery) + rates.max(0) * wildcard
        price = (
            price * jnp.exp((0.03 if setting.discrete else 0.15) * logits[-1].clip(-40, 40))
            + _TINY * setting.scale
        )
        if not strong.all():
            shrink = _shrinkage(stock[:, ~strong], classes, ~strong, lottery, wildcard, price)
            lottery, wildcard = lottery * shrink, wildcard * shrink

        def choose(types: jax.Array) -> tuple[jax.Array, jax.Array]:
            values, budget = types[:-1], jnp.minimum(types[-1], 1e4 * setting.top_worth)
            part = jnp.minimum(budget / price, 1) if setting.budgeted else jnp.ones_like(price)
            utility = part * (_dot(values, lottery) + values.max(0) * wildcard - price)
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


def _shrinkage(
    stock: jax.Array,
    classes: _Classes,
    which: np.ndarray,
    lottery: jax.Array,
    wildcard: jax.Array,
    price: jax.Array,
) -> jax.Array:
    """The share of each option's goods `[options, cases, batch]` that suits all these classes."""
    value, budget = (ceiling[which, None, None, None] for ceiling in classes[1:])
    favourite = classes.favourite[:, which, None, None, None]
    load = _most(
        (share + likes * wildcard) / (room[:, None] + _TINY)
        for share, likes, room in zip(lottery, favourite, stock, strict=True)
    )
    # A class takes no more than its budget buys, and nothing that costs more than it is worth.
    load *= jnp.minimum(np.minimum(budget, 1e20) / price, 1) if np.isfinite(budget).any() else 1
    tempts = sum(lottery, wildcard) / price * np.minimum(1.0001 * value, 1e20)
    return 1 / jnp.maximum(jnp.minimum(load, tempts).max(0), 1)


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
        ends = (100, 5000) if setting.discrete else (60, 400 if setting.bidders > 1 else 2000)
        sharpness = anneal(*ends, progress)
        return rule(params, profiles, sharpness).payments.sum(1)

    if setting.bidders == 1:
        return Construction("rival_menus", init, rule, revenue, 2000, 1024, 0.02)
    size = setting.bidders * setting.items
    steps, batch = (6000, 192) if size <= 4 else (5000, 128) if size <= 12 else (2000, 128)
    return Construction("rival_menus", init, rule, revenue, steps, batch, 0.015)


@jax.custom_gradient
def _clipped(share: jax.Array) -> tuple[jax.Array, Any]:
    """Cut to [0, 1], with a gradient that can bring a share back and never drives it further out.

    An outward gradient earns nothing, and drags along every share that has weights in common.
    """
    excess = share - share.clip(0, 1)
    return share.clip(0, 1), lambda slope: jnp.where(slope * excess < 0, 0, slope)


def _least(amounts: Any) -> jax.Array:
    return functools.reduce(jnp.minimum, amounts)


def _most(amounts: Any) -> jax.Array:
    return functools.reduce(jnp.maximum, amounts)


def _dot(values: Any, shares: jax.Array) -> jax.Array:
    return sum((value * share for value, share in zip(values, shares, strict=True)), jnp.zeros(()))


def _first_rates(setting: Setting, bidder: int) -> np.ndarray:
    """Each option's first price per unit, `[items, options, 1, 1]`: every kind at every tier.

    A price cannot cross a discrete value by small steps, so those have more tiers to switch to.
    """
    tiers = np.linspace(-0.1, 0.5, 5 if setting.discrete or setting.bidders == 1 else 3)
    level = posted_level(setting, range(setting.bidders))
    levels = (level + (1 - level) * tiers).clip(0).repeat(setting.items + 2)
    levels = np.tile(levels, 2 if setting.bidders == 1 else 1)
    rates = [
        np.maximum(0.985 * axis.quantile(levels), 0.3 * axis.location[0])
        for axis in setting.axes(bidder)[:-1]
    ]
    return np.array(rates, np.float32)[..., None, None]


def _first_options(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """The kinds are the favourite, each item, and all items. The cheap tiers start small."""
    items, options = shape[0] - 2, shape[1]
    kinds = np.vstack([np.eye(items + 1)[::-1], np.append(np.ones(items), 0)])
    tier, kind = np.divmod(np.arange(options), len(kinds))
    sizes = np.where(kinds[kind].T, np.where(tier, 0.7, -0.2), -0.8)
    logits = np.vstack([sizes, np.zeros(options)])[..., None, None]
    return logits + 0.1 * jax.random.normal(key, shape)
