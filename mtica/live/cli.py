"""The `mtica-live` command line."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mtica import programs
from mtica.errors import MticaError, SolverError
from mtica.live import commands
from mtica.live.engine import DEFAULT_MECHANISM
from mtica.live.opening import make_settings
from mtica.live.solving import Solving
from mtica.terminal import seconds


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    # A name that the terminal cannot show must not stop a command half-way.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = vars(_parser().parse_args(argv))
    run, solving = (
        arguments.pop("run"),
        Solving(arguments.pop("solver"), arguments.pop("time_limit")),
    )
    try:
        run(**arguments, solving=solving)
    except SolverError as error:
        advice = "Nobody was charged. Try again with another --solver or a longer --time-limit."
        print(f"Error: {error}. {advice}", file=sys.stderr)
        return 1
    except (MticaError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("Error: out of memory. `mtica-live status` shows what is recorded.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. `mtica-live status` shows what is recorded.", file=sys.stderr)
        return 130
    return 0


def script() -> int:
    """`main` for a process of its own."""
    # Importing JAX makes many objects and no garbage, and none needs collecting at the exit.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    with programs.stored():
        return main()


def _start(
    folder: Path, items: Path, bidders: Path, caps: Path | None, solving: Solving, **choices: Any
) -> None:
    settings = make_settings(**choices, solver=solving.name or "cbc")
    commands.start(folder, items, bidders, caps, settings, solving)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mtica-live",
        description="Run an auction with real bidders, through workbooks or CSV files.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., None]) -> argparse.ArgumentParser:
        summary = command.__doc__
        subparser = subparsers.add_parser(command.__name__, help=summary, description=summary)
        subparser.add_argument("folder", type=Path, metavar="DIR", help="the auction's folder")
        subparser.set_defaults(run=command)
        option = subparser.add_argument_group("solving").add_argument
        default = "cbc" if command is commands.start else "the one given to start"
        option("--solver", choices=["cbc", "highs"], help=f"(default: {default})")
        option("--time-limit", type=seconds, metavar="SECONDS", help="of one solve (default: 600)")
        return subparser

    start = add(commands.start)
    start.set_defaults(run=_start)
    option = start.add_argument
    option(
        "--items",
        type=Path,
        required=True,
        help="item, and maybe supply, reserve, min, group, kind",
    )
    option("--bidders", type=Path, required=True, help="bidder, and maybe a cap on its lots")
    option("--caps", type=Path, help="items (a weighted sum), max, and maybe bidder")
    option("--payments", choices=["vcg", "core", "bid"], default="vcg", help="(default: vcg)")
    option(
        "--queries",
        type=int,
        default=10,
        help="per bidder, in all; a package with its value counts as two (default: %(default)s)",
    )
    option(
        "--per-round",
        type=int,
        help="value queries per bidder in a round; 1 turns marginal economies off "
        "(default: 1 with bids, else 2)",
    )
    option("--first-round", type=int, help="value queries in round 1 (default: so they add up)")
    option(
        "--mechanism", default=DEFAULT_MECHANISM, help="chooses the queries (default: %(default)s)"
    )
    option("--seed", type=int, default=1, help="of the queries and the draw in a tie (default: 1)")

    option = add(commands.submit).add_argument
    option("paths", type=Path, nargs="+", metavar="FILE", help="filled in, or a folder of such")
    option(
        "--correct",
        action="store_true",
        help="replace answers of the open round, and change or withdraw bidders' own bundles",
    )
    add(commands.status)
    add(commands.close).add_argument(
        "--round", type=int, help="close this round only, even if nobody has answered"
    )
    add(commands.settle)
    add(commands.replay)
    return parser
