"""The limits on the numbers in a method."""

import dataclasses
import math
from typing import Any

_LIMITS = {
    "steps": 10**9,
    "width": 1024,
    "depth": 16,
    "value_samples": 2_500,
    "budget_samples": 64,
    "opponents": 1024,
    "ascent_steps": 1000,
    "batch": 4096,
    "misreports": 1024,
    "profiles": 2**20,
}


def check_sizes(method: Any) -> None:
    for name, amount in dataclasses.asdict(method).items():
        if isinstance(amount, int | float):
            if not (0 < amount < math.inf or (name, amount) == ("ascent_steps", 0)):
                raise ValueError(f"{name} must be positive and finite, not {amount}.")
            if amount > _LIMITS.get(name, math.inf):
                raise ValueError(f"{name} must be at most {_LIMITS[name]:,}, not {amount:,}.")
