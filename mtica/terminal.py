"""What the commands that settle a sale have in common."""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


def seconds(text: str) -> float:
    """Reads `--time-limit`."""
    with suppress(ValueError):
        if 0 < (number := float(text)) < math.inf:
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Callable[[str, int, int | None], None]]:
    """Shows a stage, its steps done and their number, on a terminal only."""
    from tqdm import tqdm

    with tqdm(desc=first_stage, unit=" solves", leave=False, disable=None, miniters=0) as bar:

        def show(stage: str, done: int, steps: int | None) -> None:
            if not bar.disable:
                if bar.desc != stage:
                    bar.desc, bar.total = stage, steps
                    bar.reset()
                bar.update(done - bar.n)

        yield show
