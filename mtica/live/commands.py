"""The auctioneer's commands.

Each holds the folder's lock, changes the record in whole transactions, and then brings the files
up to date with it. So whatever a killed command left undone, the next one finishes. `settlement`
is imported only where it is used, which spares most commands the wait for the solvers.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import filelock

from mtica.errors import InputError, MticaError, SolverError
from mtica.live import engine, printout, store
from mtica.live import folder as files
from mtica.live.opening import read_setup
from mtica.live.record import Record, Settings
from mtica.live.slips import slips
from mtica.live.solving import Solving
from mtica.live.submission import with_submission


def start(
    folder: Path,
    items: Path,
    bidders: Path,
    caps: Path | None,
    settings: Settings,
    solving: Solving,
) -> None:
    """Open an auction in a folder, and write the first queries."""
    _check_unused(folder)
    setup, notes = read_setup(settings, items, bidders, caps)
    if (record := engine.with_next_round(setup, solving)) is None:
        raise InputError("the mechanism found nothing to ask")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # An empty folder was made for the auction. One with other files is not ours to close.
    if not any(folder.iterdir()):
        with suppress(OSError):
            folder.chmod(0o700)
    with _lock(folder):
        _check_unused(folder)
        store.create(folder, record)
        print(*notes, printout.opening(record), sep="\n")
        _go_on(folder, record, solving)


def submit(folder: Path, paths: Sequence[Path], correct: bool, solving: Solving) -> None:
    """Record the answers in filled-in files: all of them, or none if one is bad."""
    with _opened(folder) as stored:
        record = with_submission(stored, _expanded(paths), correct=correct)
        answers = record.answers[len(stored.answers) :]
        queries = [record.query_by_id[answer.query] for answer in answers]
        odd = slips(record, {query.id for query in queries})
        # A low value for a bundle that was asked is no mistake, although it cannot win.
        barred = any(any(record.objections(q)) for q in queries if q.own or not q.bundle)
        if (odd or barred) and not record.owed:
            record = replace(record, held=record.round)
        store.save(folder, stored, record)
        print(*printout.receipt(folder, record, answers, odd), sep="\n")
        _go_on(folder, record, solving)


def status(folder: Path, solving: Solving) -> None:
    """Say who still owes what, and write any file that is missing."""
    writable = _is_writable(folder)
    with _opened(folder, writing=writable) as record:
        if writable:
            record = _go_on(folder, record, solving)
        else:
            print(*printout.standing(folder, record), sep="\n")
        if not writable or record.owed:
            _name_unsubmitted(folder, record)


def close(folder: Path, round: int | None, solving: Solving) -> None:
    """End the open round: without the answers still owed, or after it was kept open."""
    with _opened(folder) as record:
        if round is not None and not 1 <= round <= record.round:
            raise InputError(f"there is no round {round}; the latest is round {record.round}")
        if not record.outcome and round in (None, record.round):
            _check_all_submitted(folder, record)
            # Otherwise a command that is run twice would throw a whole round away.
            if round is None and len(record.owed) == len(record.open_queries):
                raise InputError(
                    f"nobody has answered in round {record.round}; "
                    f"to close it all the same, add --round {record.round}"
                )
            closed, record = record, _end_round(folder, record, solving)
            late = dict.fromkeys(record.bidders[query.bidder].name for query in closed.owed)
            missing = f" with answers missing from {', '.join(late)}" if late else ""
            print(f"Closed round {closed.round}{missing}.")
        _go_on(folder, record, solving)


def settle(folder: Path, solving: Solving) -> None:
    """End the auction now, on the answers so far. This can be less efficient."""
    with _opened(folder) as record:
        if not record.outcome:
            _check_all_submitted(folder, record)
            record = _settle(folder, record, solving)
        _go_on(folder, record, solving)


def replay(folder: Path, solving: Solving) -> None:
    """Work the outcome out again from the stored answers, and compare it with the stored one."""
    with _opened(folder, writing=False) as record:
        if not record.outcome:
            raise InputError("the auction is not settled, so it has no outcome to compare")
    from mtica.live import settlement

    if bidders := settlement.disputed(record, record.outcome, settlement.outcome(record, solving)):
        names = ", ".join(record.bidders[bidder].name for bidder in bidders)
        raise MticaError(f"the answers give another outcome for {names}")
    print("The stored answers give the stored outcome.")


def _go_on(folder: Path, record: Record, solving: Solving) -> Record:
    """Ends the round if it is complete and nothing holds it, writes the files and reports."""
    if not record.outcome and not record.owed:
        if _name_unsubmitted(folder, record):
            record = store.save(folder, record, replace(record, held=record.round))
        if record.held != record.round:
            try:
                record = _end_round(folder, record, solving)
            except (MticaError, MemoryError, KeyboardInterrupt) as error:
                # Held, or else `status` would run into the same trouble before it said anything.
                stored = store.load(folder)
                _publish(folder, store.save(folder, stored, replace(stored, held=record.round)))
                if not isinstance(error, MticaError):
                    raise
                # The same kind, since that decides what is advised.
                raise type(error)(
                    f"the answers are recorded, but round {record.round} stays open until "
                    f"`mtica-live close` can end it: {error}"
                ) from error
    _publish(folder, record)
    print(*printout.standing(folder, record), sep="\n")
    return record


def _publish(folder: Path, record: Record) -> None:
    summary = "".join(f"{line}\n" for line in printout.summary(record))
    for copy in files.publish(folder, record, summary):
        print(f"An edited file was replaced; its copy is {copy}.")


def _end_round(folder: Path, record: Record, solving: Solving) -> Record:
    if (longer := engine.with_next_round(record, solving)) is None:
        return _settle(folder, record, solving)
    if record.has_prices:
        from mtica.live import settlement

        # The certificate is news, and no reason to stop.
        with suppress(SolverError):
            latest = longer.rounds[-1]._replace(certified=settlement.certified(record, solving))
            longer = replace(longer, rounds=(*record.rounds, latest))
    return store.save(folder, record, longer)


def _settle(folder: Path, record: Record, solving: Solving) -> Record:
    if not record.answers:
        raise InputError(
            "nobody has answered, so there is nothing to settle; the auction stays open"
        )
    from mtica.live import settlement

    return store.save(folder, record, replace(record, outcome=settlement.outcome(record, solving)))


def _expanded(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its tables. Windows' shells leave a pattern such as *.csv to us."""
    expanded = []
    for path in paths:
        if path.is_dir():
            expanded += files.tables_in(path) or [path]
        elif not path.exists() and "*" in path.name:
            expanded += sorted(path.parent.glob(path.name.replace("**", "*"))) or [path]
        else:
            expanded.append(path)
    return expanded


def _check_unused(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder for the auction")
    if store.exists(folder):
        raise InputError(
            f"{folder} already holds an auction; go on with `mtica-live status`, "
            "or name another folder"
        )
    names = files.QUERIES, files.PRICES, files.OUTCOME, files.SUMMARY, files.NOTICES
    for path in (*(folder / name for name in names), files.round_folder(folder, 1)):
        if path.exists():
            raise InputError(f"{path} already exists; move it, or name another folder")


def _name_unsubmitted(folder: Path, record: Record) -> bool:
    for path in (paths := files.unsubmitted(folder, record)):
        print(f"{path} has changes that are not submitted.")
    return bool(paths)


def _check_all_submitted(folder: Path, record: Record) -> None:
    if paths := files.unsubmitted(folder, record):
        raise InputError(
            f"there are changes that are not submitted in {', '.join(map(str, paths))}; "
            "submit them, or move the file away to go on without them"
        )


def _is_writable(folder: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (folder, folder / store.FILE_NAME))


@contextmanager
def _opened(folder: Path, *, writing: bool = True) -> Iterator[Record]:
    if not store.exists(folder):
        raise InputError(f"{folder} holds no auction; `mtica-live start` opens one")
    if writing and not _is_writable(folder):
        raise InputError(f"{folder} is read-only; only `status` and `replay` work there")
    with _lock(folder) if writing else nullcontext():
        yield store.load(folder)


def _lock(folder: Path) -> filelock.AcquireReturnProxy:
    lock = filelock.FileLock(folder / ".lock")
    try:
        return lock.acquire(timeout=1)
    except filelock.Timeout:
        print("Waiting for another command on this auction to finish.", file=sys.stderr)
        return lock.acquire()
