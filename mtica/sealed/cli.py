"""The `mtica-clear` command line."""

import argparse
import io
import os
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from mtica.clearing import Solver, payment_rule
from mtica.errors import InputError, MticaError, SolverError
from mtica.files import write_atomically
from mtica.formats.amounts import CENTS, money, total
from mtica.formats.outcome import outcome_csv
from mtica.formats.table import csv_bytes
from mtica.formats.text import as_text, counted
from mtica.sealed.sale import Result, Sale
from mtica.terminal import progress_bar, seconds

_LINES_SHOWN = 20


def main(argv: Sequence[str] | None = None) -> int:
    """Settles one file of bids and returns the exit status."""
    # A name that the terminal cannot show must not stop the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        _run(arguments)
    except SolverError as error:
        print(f"Error: {error} (--time-limit, --solver). Nobody was charged.", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # The files are written by now, and whoever reads the summary has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MticaError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Nobody was charged.", file=sys.stderr)
        return 130
    return 0


def _run(given: argparse.Namespace) -> None:
    if "." in given.payments:
        # As in a training run, a user's module may lie in the working directory.
        sys.path.append(str(Path.cwd()))
    rule, solver = payment_rule(given.payments), Solver(given.solver, given.time_limit)
    _check_outputs([given.out, given.excluded], [given.bids, given.items, given.caps])
    with progress_bar("reading") as progress:
        sale = Sale.read(given.bids, given.items, given.caps)
        result = sale.settle(rule, solver, given.seed, progress)
    if given.excluded:
        rows = ([str(row), as_text(bidder), why] for row, bidder, why in sale.exclusions())
        write_atomically(given.excluded, csv_bytes(["row", "bidder", "reason"], rows), private=True)
    if given.out:
        write_atomically(given.out, outcome_csv(result.lines, sale.decimals), private=True)
    print(*_summary(sale, result, given), sep="\n", flush=True)


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuses, before any work, a file that cannot be written or must not be replaced."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is no plain file; name a file such as outcome.csv")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path} would hold CSV; give it a name that ends in .csv")
        if any(_is_same(path, other) for other in taken):
            raise InputError(f"{path} is named twice, and writing it would lose its content")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{path} cannot be written, as {folder} is no folder open to you")
        taken.append(path)


def _is_same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def _summary(sale: Sale, result: Result, given: argparse.Namespace) -> Iterator[str]:
    file, decimals = sale.file, sale.decimals
    yield from sale.notes
    lots = counted(sum(item.supply for item in file.items), "lot")
    yield f"{counted(len(file.rows), 'bid')} of {counted(len(file.bidders), 'bidder')} on {lots}."
    if excluded := int((~sale.eligible).sum()):
        yield f"{counted(excluded, 'bid')} cannot win:"
        for row, bidder, why in islice(sale.exclusions(), _LINES_SHOWN):
            yield f"  row {row}, {bidder}: {why}"
        if excluded > _LINES_SHOWN:
            where = f"in {given.excluded}" if given.excluded else "which --excluded FILE lists"
            yield f"  and {excluded - _LINES_SHOWN:,} more, {where}"

    winners = [line for line in result.lines if line.bundle]
    yield f"{counted(len(winners), 'winner')}, with {given.payments} payments" + (
        ":" if winners else "."
    )
    shown = winners[:_LINES_SHOWN] if given.out else winners
    for bidder, bundle, value, payment in shown:
        amounts = f"bid {money(value, decimals)}, pays {money(payment, decimals)}"
        yield f"  {bidder} wins {bundle}, {amounts}"
    if len(shown) < len(winners):
        yield f"  and {len(winners) - len(shown):,} more"
    bid, paid = total(line.value for line in winners), total(line.payment for line in winners)
    yield f"Winning bids: {money(bid, decimals)}. Revenue: {money(paid, decimals)}."
    if result.rounded:
        yield f"Payments are rounded up to {max(decimals, CENTS)} decimal places."
    if result.tied:
        yield f"There was a tie, which the draw with --seed {given.seed} decided."
    if given.out:
        yield f"The outcome is in {given.out}."


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mtica-clear", description="Find the winners of sealed bids, and what they pay."
    )
    option = parser.add_argument
    option(
        "bids",
        type=Path,
        metavar="BIDS",
        help="CSV or workbook: bidder, value, and bundle or a column per item; or a CATS file",
    )
    option(
        "--items",
        type=Path,
        help="item, and maybe supply, reserve, min (default: one lot of each item named)",
    )
    option("--caps", type=Path, help="items, max, and maybe bidder")
    option(
        "--payments",
        default="vcg",
        metavar="RULE",
        help="vcg, core, bid, or your own module.function (default: %(default)s)",
    )
    option("--out", type=Path, help="CSV to write: bidder, bundle, value, payment")
    option("--excluded", type=Path, help="CSV to write: the bids that cannot win, and why")
    option("--seed", type=int, default=1, help="of the draw in a tie (default: %(default)s)")
    option(
        "--solver",
        choices=["cbc", "highs"],
        default="cbc",
        help="for the hardest searches (default: %(default)s)",
    )
    option(
        "--time-limit",
        type=seconds,
        default=Solver().time_limit,
        metavar="SECONDS",
        help="for each solve (default: %(default)g)",
    )
    return parser
