"""Checks what the auctioneer starts with: the settings, the items, the bidders and the caps."""

import secrets
from pathlib import Path

from mtica.errors import InputError
from mtica.formats.amounts import Currency
from mtica.formats.sale import read_bidders, read_caps, read_items
from mtica.live.record import Bidder, Record, Settings
from mtica.market import MAX_QUERIES

MAX_SEED = 2**63 - 1
# Without vowels a code is never a word, nor a month that a spreadsheet would turn into a date.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
CODE_LENGTH = 10
# Format version 1 had codes of five letters.
CODE = f"[{_CODE_LETTERS}]{{5,{CODE_LENGTH}}}"


def make_settings(
    *,
    mechanism: str,
    queries: int,
    first_round: int | None,
    per_round: int | None,
    seed: int,
    solver: str,
    payments: str,
) -> Settings:
    """Without `first_round`, that round asks what is left over by full later rounds."""
    if per_round is None:
        # Bids leave few value queries, and takeovers spend them better than marginal economies.
        per_round = 1 if mechanism == "mtica_bids" else 2
    if not 1 <= queries <= MAX_QUERIES:
        raise InputError(f"--queries must be 1 to {MAX_QUERIES}, not {queries}")
    if not 1 <= per_round <= MAX_QUERIES:
        raise InputError(f"--per-round must be 1 to {MAX_QUERIES}, not {per_round}")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"--seed must be 0 to {MAX_SEED}, not {seed}")
    if first_round is None:
        first_round = queries % per_round or per_round
    if not 1 <= first_round <= queries or (queries - first_round) % per_round:
        raise InputError(
            f"a first round of {first_round} and later rounds of {per_round} do not add up to "
            f"{queries} queries; change one of them, or leave out --first-round"
        )
    return Settings(mechanism, queries, first_round, per_round, seed, solver, payments)


def read_setup(
    settings: Settings, items_path: Path, bidders_path: Path, caps_path: Path | None
) -> tuple[Record, list[str]]:
    """An auction in which nothing has been asked, and notes on what the files had besides."""
    currency = Currency()
    items, item_notes = read_items(items_path, currency)
    names, totals, bidder_notes = read_bidders(bidders_path, items)
    caps, cap_notes = read_caps(caps_path, items, names) if caps_path else ([], [])
    codes: set[str] = set()
    while len(codes) < len(names):
        codes.add("".join(secrets.choice(_CODE_LETTERS) for _ in range(CODE_LENGTH)))
    bidders = tuple(map(Bidder, names, codes))
    record = Record(settings, tuple(items), bidders, (*totals, *caps), currency.name)
    if not record.rules.market.reach.any():
        raise InputError("under these caps and minimums, no bidder may win any lot")
    record.rules.market.check_queries(settings.queries)
    return record, item_notes + bidder_notes + cap_notes
