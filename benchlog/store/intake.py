"""Takes journals into the store, each sample once, and removes those that no process can add to."""

import math
import mmap
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.model.runs import Status
from benchlog.model.text import counted
from benchlog.store import outbox, recorded_runs
from benchlog.store.database import Store, cell, is_locked, transaction
from benchlog.store.journal_reader import Contents, Reader
from benchlog.store.tables import curve_chunks, detail_places, variants

SMALL_BACKLOG_BYTES = 2 << 20
"""Journals of this size in all are taken in within about a quarter of a second."""
_PIECE_BYTES = 8 << 20  # Half a million samples.
_BACKUP_SECONDS_WITHOUT_SERVER = 7 * 86400
_WORST_FIRST: tuple[Status, ...] = ("running", "failed", "interrupted", "ok")


@dataclass
class _Journal:
    name: str
    path: Path | None
    reader: Reader
    is_locked: bool
    is_damaged: bool = False
    sound_samples: int = 0


def take_in(
    store: Store,
    folders: Iterable[Path],
    config: Config,
    *,
    borrow: bool = False,
    until: float = math.inf,
    most_bytes: float = math.inf,
) -> list[str]:
    """Store the runs of every process tree that has ended, and return a line for each problem.

    `borrow` is for a temporary store: the journal files are then left in place. `until` is a deadline on the monotonic
    clock. `most_bytes` limits the journals that are taken, in all. A tree that does not fit is left as it is.
    """
    problems: list[str] = []
    for paths in waiting(folders).values():
        if (size := size_of(paths)) <= most_bytes and time.monotonic() < until:
            most_bytes -= size
            _take(store, paths, config, None, problems, borrow, until)
    variants.bring_up_to_date(store)
    return problems


def waiting(folders: Iterable[Path]) -> dict[str, list[Path]]:
    """Return the journals of each process tree in which no process records any longer, by the tree's id."""
    trees = journals_by_tree(folders)
    return {tree_id: paths for tree_id, paths in trees.items() if not any(map(is_locked, paths))}


def size_of(paths: Iterable[Path]) -> int:
    try:
        return sum(path.stat().st_size for path in paths)
    except OSError:
        return 0  # Another process has just taken them in.


def take_own_tree(
    store: Store,
    folders: Iterable[Path],
    config: Config,
    tree_id: str,
    unsaved: Mapping[str, bytes],
    *,
    borrow: bool = False,
    until: float = math.inf,
) -> tuple[list[str], list[str]]:
    """Take in the caller's own process tree, even while it runs. Return the ids of its runs, and the problems.

    Its `unsaved` journals have no file. The options are those of `take_in`.
    """
    problems: list[str] = []
    return _take(store, journals_by_tree(folders)[tree_id], config, unsaved, problems, borrow, until), problems


def journals_by_tree(folders: Iterable[Path]) -> dict[str, list[Path]]:
    trees: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.glob("*.journal")):
        trees[tree_id_of(path)].append(path)
    return trees


def _take(
    store: Store,
    paths: list[Path],
    config: Config,
    own_unsaved: Mapping[str, bytes] | None,
    problems: list[str],
    borrow: bool,
    until: float,
) -> list[str]:
    """Take the tree by pieces, at least one, and return the ids of its runs.

    `own_unsaved` has the unsaved journals of the caller's own process tree, and is None for any other tree.
    """
    journals = _open(paths, own_unsaved or {}, problems)
    # A journal that came without a file is from a write_events() of the live process that sent it.
    status = tree_status([(journal.reader.notes_only, journal.is_locked or not journal.path) for journal in journals])
    # A step's sample is known only once every rank has given its own.
    if status == "running" and (own_unsaved is None or _has_ranks(journals)):
        return []
    if is_large := size_of(paths) > _PIECE_BYTES:
        store.execute("PRAGMA cache_spill = OFF")  # Readers are then shut out only during a commit.
    ids, has_more = _store_piece(store, journals, status, config, is_large)
    while has_more and time.monotonic() <= until:
        ids, has_more = _store_piece(store, journals, status, config, is_large)
    if has_more or (is_large and not _outline_long_curves(store, ids, until)):
        if own_unsaved is not None:
            problems.append('the run is too large to store before the deadline. It is kept; run "benchlog push".')
        # Whoever goes on from here does not read these pieces again.
        damaged = [journal.name for journal in journals if journal.is_damaged]
        problems += [f"the journal {name} is corrupt; its sound samples are kept." for name in damaged]
    elif not borrow and status != "running":
        for journal in journals:
            problems += _retire(journal)
    return ids


def _store_piece(
    store: Store, journals: list[_Journal], status: Status, config: Config, is_large: bool
) -> tuple[list[str], bool]:
    """Store the next piece of each journal in one short transaction. Return the runs' ids, and whether more follows."""
    # A piece is read with no lock held, which is when others can write.
    pieces = _read(journals, starts := _taken_to(store, journals))
    with transaction(store):
        if starts != _taken_to(store, journals):  # Another process is taking the same journals in.
            pieces = _read(journals, _taken_to(store, journals))
        has_more = any(piece.has_more for piece in pieces)
        ids = recorded_runs.store_runs(store, pieces, "running" if has_more else status, config, has_more)
        for journal, piece in zip(journals, pieces, strict=True):
            journal.sound_samples += sum(len(track.times) for track in piece.tracks.values())
            journal.is_damaged |= piece.is_damaged
            store.execute("INSERT OR REPLACE INTO journals VALUES (?, ?)", (journal.name, piece.read_to))
        if not has_more and not is_large:
            for run, title, series in curve_chunks.with_outdated_outline(store, ids):
                curve_chunks.put_outline(store, run, *curve_chunks.present_outline(store, run, title, series))
    return ids, has_more


def _outline_long_curves(store: Store, ids: list[str], until: float) -> bool:
    """Work out the runs' outlines with no lock held, and say whether there was time for all."""
    for run, title, series in curve_chunks.with_outdated_outline(store, ids):
        if time.monotonic() > until:
            return False
        outline, last_ns = curve_chunks.present_outline(store, run, title, series)
        with transaction(store):
            # Meanwhile another process may have added to the curve, or removed it.
            if curve_chunks.end_of(store, run, title, series)[0] == outline.count > 0:
                curve_chunks.put_outline(store, run, outline, last_ns)
                detail_places.queue(store, run)
    return True


def _taken_to(store: Store, journals: list[_Journal]) -> list[int]:
    return [cell(store, "SELECT taken_to FROM journals WHERE name = ?", journal.name) or 0 for journal in journals]


def _read(journals: list[_Journal], starts: list[int]) -> list[Contents]:
    # Ranks are merged sample by sample, so they do not go by pieces.
    share = math.inf if _has_ranks(journals) else _PIECE_BYTES / max(len(starts), 1)
    pieces = []
    for journal, start in zip(journals, starts, strict=True):
        pieces.append(journal.reader.read(start, share if journal.path else math.inf))
    return pieces


def _has_ranks(journals: list[_Journal]) -> bool:
    return any("rank" in note for journal in journals for note in journal.reader.notes_only.notes)


def tree_id_of(path: Path) -> str:
    return path.name.partition("-")[0]


def _open(paths: list[Path], unsaved: Mapping[str, bytes], problems: list[str]) -> list[_Journal]:
    journals = []
    for name, path in ({path.name: path for path in paths} | dict.fromkeys(unsaved)).items():
        locked = path is not None and is_locked(path)  # Its process holds the lock for as long as it lives.
        try:
            data = unsaved[name] if path is None else _mapped(path)
            journals.append(_Journal(name, path, Reader(data, to_checkpoint=locked), locked))
        except FileNotFoundError:
            continue  # Another process has just taken it in.
        except OSError as error:
            problems.append(f"cannot read the journal {path} ({error.strerror}). It is kept; check its permissions.")
        except BenchlogError as error:
            problems.append(f"the journal {path} {error}. It is kept.")
    return journals


def _mapped(path: Path) -> bytes | mmap.mmap:
    with path.open("rb") as file:
        is_large = os.fstat(file.fileno()).st_size > SMALL_BACKLOG_BYTES
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()


def tree_status(journals: list[tuple[Contents, bool]]) -> Status:
    """Return how a tree ended, or "running" while it lives. Each journal comes with whether its process is alive.

    Each rank of a launch is a root process, and the worst counts. Any other tree has only one.
    """
    by_root = defaultdict(list)
    for contents, is_alive in journals:
        for note in contents.of_kind("process")[:1]:
            by_root[note["head"]].append((contents, is_alive))
    if len(by_root) > 1:
        return min(map(tree_status, by_root.values()), key=_WORST_FIRST.index)
    for contents, _ in journals:
        for note in contents.of_kind("end"):
            status: Status = note["status"]
            return status
    processes = [(is_alive, note) for contents, is_alive in journals for note in contents.of_kind("process")]
    if not (roots_alive := [is_alive for is_alive, note in processes if note["is_head"]]):
        # Only children have recorded, so the root process holds no lock.
        roots_alive = [_is_alive(note["head"], note["host"]) for _, note in processes]
    return "running" if any(roots_alive) else "interrupted"


def _is_alive(pid: int, host: str) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return host == os.uname().nodename


def _retire(journal: _Journal) -> list[str]:
    """Remove a journal that the store now holds. Its row stays, so a restored copy is not read twice."""
    if journal.path is None or journal.is_locked:
        return []
    aside = journal.path.with_suffix(".damaged")
    try:
        if not journal.is_damaged:
            journal.path.unlink()
            return []
        journal.path.rename(aside)
    except OSError:
        return []  # Another process was first.
    kept = counted(journal.sound_samples, "sound sample")
    return [f"a journal is torn or corrupt; kept its {kept}. The file is now {aside}; check the disk and delete it."]


def backups_in(folder: str | None) -> list[Path]:
    return sorted(Path(folder).glob("*.journal")) if folder else []


def restore_backups(store: Store, folder: str | None, journals: Path) -> None:
    """Bring back the journals of runs that were deleted with their store before InfluxDB had taken them."""
    for backup in backups_in(folder):
        if not _is_taken(store, backup):
            with suppress(OSError):  # It is still there, or another process was first.
                os.link(backup, journals / backup.name)


def release_backups(store: Store, folder: str | None, journals: Path) -> None:
    """Remove the backups whose runs the server has. Where there is no server, a week's are kept."""
    if not (backups := backups_in(folder)):
        return
    is_delivered, has_server = outbox.has_delivered_all(store), outbox.has_server(store)
    for backup in backups:
        with suppress(OSError):
            is_old = not has_server and backup.stat().st_mtime < time.time() - _BACKUP_SECONDS_WITHOUT_SERVER
            if (is_delivered or is_old) and _is_taken(store, backup) and not (journals / backup.name).exists():
                backup.unlink()


def _is_taken(store: Store, backup: Path) -> bool:
    return bool(cell(store, "SELECT 1 FROM journals WHERE name = ?", backup.name))
