"""Menus of priced lotteries: the exactly truthful auctions for one bidder."""

import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from regretnet.compiling import jit
from regretnet.errors import RegretNetError
from regretnet.files import write_atomically
from regretnet.problem.outcomes import evaluate
from regretnet.problem.reports import checked
from regretnet.problem.sampling import Sample, training_profiles
from regretnet.problem.setting import Auction, Setting

MENU_FILE = "menu.json"
_FORMAT_VERSION = 1
# A discount saves most on dear options, so it sways near-ties in the seller's favour.
_DISCOUNTS = (1e-5, 1e-3, 3e-3, 1e-2, 3e-2)


@dataclasses.dataclass(frozen=True, eq=False)
class Menu:
    """An auction that gives one bidder her favourite affordable option, or nothing.

    Attributes:
        allocations: `[options, items]`, the expected units of each item.
        prices: `[options]`.
    """

    allocations: np.ndarray
    prices: np.ndarray

    def __call__(self, values: ArrayLike, budgets: ArrayLike) -> tuple[jax.Array, jax.Array]:
        reports = checked(values, budgets, 1, self.allocations.shape[1])
        return _choose(self.allocations, self.prices, *reports)

    def save(self, output_dir: str | Path) -> None:
        fields = {
            "format_version": _FORMAT_VERSION,
            "allocations": self.allocations.tolist(),
            "prices": self.prices.tolist(),
        }
        write_atomically(Path(output_dir) / MENU_FILE, json.dumps(fields).encode())


def load_menu(output_dir: str | Path) -> Menu:
    """The menu that a one-bidder run saved."""
    path = Path(output_dir) / MENU_FILE
    if not path.is_file():
        raise RegretNetError(f"There is no {path}; only finished one-bidder runs have a menu.")
    try:
        fields = json.loads(path.read_bytes())
        version = fields["format_version"]
        menu = Menu(*(np.array(fields[name], np.float32) for name in ("allocations", "prices")))
    except (ValueError, KeyError, TypeError) as error:
        raise RegretNetError(f"{path} is damaged.") from error
    if version != _FORMAT_VERSION:
        raise RegretNetError(f"{path} has format version {version}, not {_FORMAT_VERSION}.")
    if menu.allocations.ndim != 2 or menu.allocations.shape[:1] != menu.prices.shape:
        raise RegretNetError(f"{path} is damaged.")
    return menu


def as_menu(auction: Auction, setting: Setting, *, seed: int = 0) -> Menu:
    """Offers a one-bidder auction's outcomes as a menu, which removes all regret.

    The menu keeps the outcomes that sampled types choose, or only the whole bundles among them,
    with a small discount on all prices: whichever earns most.
    """
    if setting.bidders != 1:
        raise RegretNetError(f"A menu serves one bidder, not {setting.bidders}.")

    @jit
    def draw(key: jax.Array) -> list[Sample]:
        keys = zip(jax.random.split(key, 3), (8192, 4096, 16_384), strict=True)
        return [training_profiles(key, setting, count) for key, count in keys]

    (sampled, _), (choosers, _), (buyers, weights) = jax.device_get(draw(jax.random.key(seed)))

    def outcomes(rule: Auction, profiles: np.ndarray) -> Menu:
        allocation, payments = evaluate(rule, profiles)
        options = np.unique(np.hstack([payments, allocation[:, 0]]).astype(np.float32), axis=0)
        return Menu(options[:, 1:], options[:, 0])

    def discounted(menu: Menu, discount: float) -> Menu:
        return Menu(menu.allocations, menu.prices * np.float32(1 - discount))

    def revenue(menu: Menu) -> float:
        return float(evaluate(menu, buyers)[1][:, 0] @ weights)

    offered = outcomes(auction, sampled)
    menus = outcomes(discounted(offered, _DISCOUNTS[0]), choosers), _whole_bundles(offered)
    return max(
        (discounted(menu, share) for menu in menus if len(menu.prices) for share in _DISCOUNTS),
        key=revenue,
    )


def _whole_bundles(menu: Menu) -> Menu:
    """Each bundle that the menu gives almost whole, at its median price.

    Where lotteries only blur the edges between bundles, this earns more than the full menu.
    """
    rounded = menu.allocations.round()
    whole = (np.abs(menu.allocations - rounded) < 0.1).all(1) & rounded.any(1)
    bundles = np.unique(rounded[whole], axis=0)
    prices = [np.median(menu.prices[whole & (rounded == bundle).all(1)]) for bundle in bundles]
    return Menu(bundles, np.array(prices, np.float32))


@jax.jit
def _choose(
    allocations: jax.Array, prices: jax.Array, values: jax.Array, budgets: jax.Array
) -> tuple[jax.Array, jax.Array]:
    # Buying nothing comes last, so that it loses ties.
    allocations, prices = jnp.pad(allocations, ((0, 1), (0, 0))), jnp.pad(prices, (0, 1))

    def consider(option: int, best: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        worth = (values[..., k] * allocations[option, k] for k in range(values.shape[-1]))
        utility = sum(worth, -prices[option])
        better = (prices[option] <= budgets) & (utility > best[0])
        return jnp.where(better, utility, best[0]), jnp.where(better, option, best[1])

    # On a CPU this is twice as fast as an argmax, and it holds no table of buyers by options.
    start = jnp.full(budgets.shape, -jnp.inf), jnp.full(budgets.shape, len(prices) - 1)
    _, choice = jax.lax.fori_loop(0, len(prices), consider, start)
    return allocations[choice], prices[choice]
