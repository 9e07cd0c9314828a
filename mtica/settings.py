"""The decorator behind every group of user settings."""

from typing import TypeVar, cast, dataclass_transform

import pydantic

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
    """Makes a frozen, hashable dataclass that checks its values and refuses unknown names."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, config=config))
