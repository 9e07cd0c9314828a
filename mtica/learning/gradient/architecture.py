"""An MVNN's settings, apart from Flax so that a command can check them at once."""

import math
from dataclasses import dataclass
from typing import Literal

from mtica.errors import InputError

MAX_UNITS = 1_024


@dataclass
class Architecture:
    """The fields of `MVNN`.

    Attributes:
        hidden: The width of each hidden layer.
        cutoff: Where the units saturate.
        id_injection: `padded` is equation 4 of Maruo and Kashima: extra units with zero weights
            and the embedding as their bias. These always output 0. `additive` acts: it adds
            U e to the layer's sums, with U ≥ 0 common to all bidders and e ≤ 0.
        id_size: The length of the embedding e.
        id_layer: The hidden layer that receives it, from 1.
        start: Of the first layer. `dense` units all see every good. `varied` mixes units that see
            a few goods with units that only large bundles turn on.
    """

    hidden: tuple[int, ...] = (21,)
    cutoff: float = 1.0
    id_injection: Literal["none", "padded", "additive"] = "none"
    id_size: int = 4
    id_layer: int = 1
    start: Literal["dense", "varied"] = "dense"

    def __post_init__(self) -> None:
        # Configs give lists, which could not be static arguments of compiled code.
        if not isinstance(self.hidden, list | tuple) or not self.hidden:
            raise InputError("hidden must list the width of each hidden layer, such as [21]")
        self.hidden = tuple(self.hidden)
        if not all(
            isinstance(n, int) and 1 <= n <= MAX_UNITS for n in (*self.hidden, self.id_size)
        ):
            raise InputError(f"hidden and id_size must be whole numbers from 1 to {MAX_UNITS:,}")
        if not isinstance(self.cutoff, int | float) or not 0 < self.cutoff < math.inf:
            raise InputError("cutoff must be a positive number")
        if self.id_injection not in ("none", "padded", "additive"):
            raise InputError(f"id_injection is none, padded or additive, not {self.id_injection}")
        if self.id_layer not in range(1, len(self.hidden) + 1):
            raise InputError(f"id_layer must be a hidden layer, from 1 to {len(self.hidden)}")
        if self.start not in ("dense", "varied"):
            raise InputError(f"a network's start is dense or varied, not {self.start}")
