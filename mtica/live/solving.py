"""One command's choice of solver."""

from typing import TYPE_CHECKING, Any, NamedTuple

from mtica.live.record import Settings

if TYPE_CHECKING:
    from mtica.clearing import Solver


class Solving(NamedTuple):
    """Without a name, the solver is the auction's own; without seconds, so is the default limit."""

    name: str | None = None
    seconds: float | None = None

    def solver(self, settings: Settings) -> "Solver":
        # Most commands solve nothing, and need not wait for the solvers' imports.
        from mtica.clearing import Solver

        options: dict[str, Any] = {"name": self.name or settings.solver}
        if self.seconds:
            options["time_limit"] = self.seconds
        return Solver(**options)
