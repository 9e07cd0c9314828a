"""Checks what the auctioneer starts with: the settings, the items and the bidders."""

import random
from pathlib import Path

from mtica.errors import InputError
from mtica.formats.amounts import Currency
from mtica.formats.sale import read_bidders, read_items
from mtica.live import limits
from mtica.live.record import Bidder, Record, Settings

# Without vowels a code is never a word, nor a month that a spreadsheet would turn into a date.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 5
CODE = f"[{_CODE_LETTERS}]{{{_CODE_LENGTH}}}"


def make_settings(
    *, mechanism: str, queries: int, first_round: int | None, per_round: int, seed: int, solver: str
) -> Settings:
    """Without `first_round`, that round asks what is left over by full later rounds."""
    if not 1 <= queries <= limits.MAX_QUERIES:
        raise InputError(f"--queries must be 1 to {limits.MAX_QUERIES}, not {queries}")
    if not 1 <= per_round <= limits.MAX_QUERIES:
        raise InputError(f"--per-round must be 1 to {limits.MAX_QUERIES}, not {per_round}")
    if not 0 <= seed <= limits.MAX_SEED:
        raise InputError(f"--seed must be 0 to {limits.MAX_SEED}, not {seed}")
    if first_round is None:
        first_round = queries % per_round or per_round
    if not 1 <= first_round <= queries or (queries - first_round) % per_round:
        raise InputError(
            f"a first round of {first_round} and later rounds of {per_round} do not add up to "
            f"{queries} queries; change one of them, or leave out --first-round"
        )
    return Settings(mechanism, queries, first_round, per_round, seed, solver)


def read_setup(
    settings: Settings, items_path: Path, bidders_path: Path
) -> tuple[Record, list[str]]:
    """An auction in which nothing has been asked, and notes on what the files had besides."""
    items, notes = read_items(items_path, Currency())
    names, _, bidder_notes = read_bidders(bidders_path, items)
    # Another auction gets other codes, so its files cannot be submitted here by mistake.
    rng = random.Random(ascii([settings, [(item.name, item.supply) for item in items], names]))
    codes: dict[str, None] = {}
    while len(codes) < len(names):
        codes["".join(rng.choices(_CODE_LETTERS, k=_CODE_LENGTH))] = None
    return Record(settings, tuple(items), tuple(map(Bidder, names, codes))), notes + bidder_notes
