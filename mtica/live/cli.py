"""The `mtica-live` command line."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mtica.errors import MticaError
from mtica.live import commands
from mtica.live.opening import make_settings


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    # A name that the terminal cannot show must not stop a command half-way.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = vars(_parser().parse_args(argv))
    try:
        arguments.pop("run")(**arguments)
    except (MticaError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. `mtica-live status` shows what is recorded.", file=sys.stderr)
        return 130
    return 0


def _start(folder: Path, items: Path, bidders: Path, **choices: Any) -> None:
    commands.start(folder, items, bidders, make_settings(**choices))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mtica-live", description="Run an auction with real bidders, through CSV files."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., None]) -> argparse.ArgumentParser:
        summary = command.__doc__
        subparser = subparsers.add_parser(command.__name__, help=summary, description=summary)
        subparser.add_argument("folder", type=Path, metavar="DIR", help="the auction's folder")
        subparser.set_defaults(run=command)
        return subparser

    start = add(commands.start)
    start.set_defaults(run=_start)
    option = start.add_argument
    option("--items", type=Path, required=True, help="CSV: item, and maybe supply, group, kind")
    option("--bidders", type=Path, required=True, help="CSV: bidder")
    option("--queries", type=int, default=10, help="per bidder, in all (default: %(default)s)")
    option(
        "--per-round",
        type=int,
        default=2,
        help="queries per bidder in a round; 1 turns marginal economies off (default: %(default)s)",
    )
    option("--first-round", type=int, help="queries in the first round (default: so they add up)")
    option("--mechanism", default="mtica", help="chooses the queries (default: %(default)s)")
    option("--seed", type=int, default=1, help="of the random choices (default: %(default)s)")
    option("--solver", choices=["cbc", "highs"], default="cbc", help="(default: %(default)s)")

    option = add(commands.submit).add_argument
    option("files", type=Path, nargs="+", metavar="FILE", help="queries with values filled in")
    option("--correct", action="store_true", help="replace earlier answers of the open round")
    add(commands.status)
    add(commands.close).add_argument(
        "--round", type=int, help="close this round only, even if nobody has answered"
    )
    add(commands.settle)
    add(commands.replay)
    return parser
