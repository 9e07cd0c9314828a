"""The auctioneer's commands.

Each holds the folder's lock, changes the record in whole transactions, and then brings the files
up to date with it. So whatever a killed command left undone, the next one finishes. `engine` is
imported only where it is used, which spares most commands and all refusals the wait for JAX.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import filelock

from mtica.errors import InputError, MticaError
from mtica.live import printout, sheets, store
from mtica.live.opening import read_setup
from mtica.live.record import Record, Settings
from mtica.live.submission import read_submission


def start(folder: Path, items: Path, bidders: Path, settings: Settings) -> None:
    """Open an auction in a folder, and write the first queries."""
    _check_unused(folder)
    record, notes = read_setup(settings, items, bidders)
    from mtica.live import engine

    record = replace(record, queries=tuple(engine.next_queries(record)))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _lock(folder):
        _check_unused(folder)
        store.create(folder, record)
        print(*notes, printout.opening(record), sep="\n")
        _go_on(folder, record)


def submit(folder: Path, files: Sequence[Path], correct: bool) -> None:
    """Record the answers in filled-in files: all of them, or none if one is bad."""
    with _opened(folder) as record:
        queries, answers = read_submission(record, files, correct=correct)
        record = store.append(folder, record, queries=queries, answers=answers)
        print(*printout.receipt(record, answers), sep="\n")
        _go_on(folder, record)


def status(folder: Path) -> None:
    """Say who still owes what, and write any file that is missing."""
    with _opened(folder) as record:
        for path in sheets.unsubmitted(folder, _go_on(folder, record)):
            print(f"{path} has changes that are not submitted.")


def close(folder: Path, round: int | None) -> None:
    """Close the open round without the answers that are still owed."""
    with _opened(folder) as record:
        if round is not None and not 1 <= round <= record.round:
            raise InputError(f"there is no round {round}; the latest is round {record.round}")
        if record.owed and round in (None, record.round):
            _check_all_submitted(folder, record)
            # Otherwise a command that is run twice would throw a whole round away.
            if round is None and len(record.owed) == len(record.open_queries):
                raise InputError(
                    f"nobody has answered in round {record.round}; "
                    f"to close it all the same, add --round {record.round}"
                )
            closed, record = record, _end_round(folder, record)
            late = dict.fromkeys(record.bidders[query.bidder].name for query in closed.owed)
            print(f"Closed round {closed.round} with answers missing from {', '.join(late)}.")
        _go_on(folder, record)


def settle(folder: Path) -> None:
    """End the auction now, on the answers so far. This can be much less efficient."""
    with _opened(folder) as record:
        if not record.outcome:
            _check_all_submitted(folder, record)
            from mtica.live import engine

            record = store.append(folder, record, outcome=engine.awards(record))
        _go_on(folder, record)


def replay(folder: Path) -> None:
    """Work the outcome out again from the stored answers, and compare it with the stored one."""
    with _opened(folder) as record:
        if not record.outcome:
            raise InputError("the auction is not settled, so it has no outcome to compare")
    from mtica.live import engine

    pairs = zip(record.bidders, record.outcome, engine.awards(record), strict=True)
    if names := [bidder.name for bidder, stored, again in pairs if stored != again]:
        raise MticaError(f"the answers give another outcome for {', '.join(names)}")
    print("The stored answers give the stored outcome.")


def _go_on(folder: Path, record: Record) -> Record:
    """Ends the round if it is complete, writes the files and says how things stand."""
    if not record.outcome and not record.owed:
        try:
            record = _end_round(folder, record)
        except MticaError as error:
            raise MticaError(
                f"the answers are recorded, but round {record.round} could not be ended: {error}. "
                "`mtica-live status` tries again"
            ) from error
    for copy in sheets.publish(folder, record):
        print(f"An edited file was replaced; its copy is {copy}.")
    print(*printout.standing(folder, record), sep="\n")
    return record


def _end_round(folder: Path, record: Record) -> Record:
    from mtica.live import engine

    if record.round < record.settings.rounds and (queries := engine.next_queries(record)):
        return store.append(folder, record, queries=queries)
    return store.append(folder, record, outcome=engine.awards(record))


def _check_unused(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the auction")
    if store.exists(folder):
        raise InputError(
            f"{folder} already holds an auction; go on with `mtica-live status`, "
            "or name another folder"
        )
    for path in (folder / sheets.QUERIES, folder / sheets.OUTCOME, sheets.round_folder(folder, 1)):
        if path.exists():
            raise InputError(f"{path} already exists; move it, or name another folder")


def _check_all_submitted(folder: Path, record: Record) -> None:
    if paths := sheets.unsubmitted(folder, record):
        raise InputError(
            f"there are changes that are not submitted in {', '.join(map(str, paths))}; "
            "submit them, or move the file away to go on without them"
        )


@contextmanager
def _opened(folder: Path) -> Iterator[Record]:
    if not store.exists(folder):
        raise InputError(f"{folder} holds no auction; `mtica-live start` opens one")
    with _lock(folder):
        yield store.load(folder)


def _lock(folder: Path) -> filelock.AcquireReturnProxy:
    lock = filelock.FileLock(folder / ".lock")
    try:
        return lock.acquire(timeout=1)
    except filelock.Timeout:
        print("Waiting for another command on this auction to finish.", file=sys.stderr)
        return lock.acquire()
