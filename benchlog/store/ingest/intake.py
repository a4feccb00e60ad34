"""Takes journals into the store, each sample once, and removes those that no process can add to."""

import fcntl
import math
import mmap
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.model.measurements.runs import Status
from benchlog.model.words.text import counted
from benchlog.store.database import Store, let_others_in, transaction
from benchlog.store.ingest import journal_reader, recorded_runs

_PIECE_BYTES = 4 << 20  # A quarter of a million samples.
_WORST_FIRST: tuple[Status | None, ...] = ("running", "failed", None, "interrupted", "ok")


@dataclass(frozen=True)
class _JournalFile:
    name: str
    path: Path | None
    contents: journal_reader.Contents
    is_locked: bool


def take_in(
    store: Store,
    folders: Iterable[Path],
    config: Config,
    *,
    own: str = "",
    unsaved: Mapping[str, bytes] | None = None,
    borrow: bool = False,
    until: float = math.inf,
) -> list[str]:
    """Store the runs of every process tree that has ended, and return a line for each problem.

    `own` is the id of the caller's own tree. That tree is taken even while it runs, together with its `unsaved`
    journals, which have no file. `borrow` is for a temporary store: the journal files are then left in place, and
    if `own` is given, no other tree is taken. `until` is the deadline of a program's exit, on the monotonic clock.
    An exit takes only one piece of other programs' large journals.
    """
    problems: list[str] = []
    may_take_large = True
    for tree_id, paths in _journals_by_tree(folders, own).items():
        if tree_id == own:
            _take(store, paths, config, unsaved or {}, problems, borrow, until)
        elif not (borrow and own) and not any(map(is_locked, paths)) and time.monotonic() < until:
            if until == math.inf or _size(paths) <= _PIECE_BYTES:
                _take(store, paths, config, None, problems, borrow, until)
            elif may_take_large:
                may_take_large = False
                _take(store, paths, config, None, problems, borrow, 0)
    return problems


def _size(paths: list[Path]) -> int:
    try:
        return sum(path.stat().st_size for path in paths)
    except OSError:
        return 0  # Another process has just taken them in.


def take_own_tree(
    store: Store, folders: Iterable[Path], config: Config, tree_id: str, unsaved: Mapping[str, bytes]
) -> tuple[list[str], list[str]]:
    """Take in the caller's own process tree alone. Return the ids of its runs, and the problems."""
    problems: list[str] = []
    return _take(store, _journals_by_tree(folders, tree_id)[tree_id], config, unsaved, problems, borrow=False), problems


def _journals_by_tree(folders: Iterable[Path], own: str) -> dict[str, list[Path]]:
    trees: dict[str, list[Path]] = defaultdict(list, {own: []} if own else {})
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
    until: float = math.inf,
) -> list[str]:
    """Take the tree by pieces, each in a transaction of its own, and at least one.

    `own_unsaved` has the unsaved journals of the caller's own process tree, and is None for any other tree.
    """
    while True:
        with transaction(store):
            read_problems: list[str] = []
            sources = _read(store, paths, own_unsaved or {}, read_problems, _PIECE_BYTES)
            has_more = any(source.contents.has_more for source in sources)
            # Ranks are merged sample by sample, and damage is told of once, so neither goes by pieces.
            if has_more and (_has_ranks(sources) or any(source.contents.is_damaged for source in sources)):
                sources, has_more = _read(store, paths, own_unsaved or {}, [], math.inf), False
            # A journal that came without a file is from a write_events() of the live process that sent it.
            status = tree_status([(source.contents, source.is_locked or source.path is None) for source in sources])
            # A step's sample is known only once every rank has given its own.
            if status == "running" and (own_unsaved is None or _has_ranks(sources)):
                problems += read_problems
                return []
            so_far: Status = "running" if has_more else status or "interrupted"
            ids = recorded_runs.store_runs(store, [source.contents for source in sources], so_far, config, has_more)
            marks = [(source.name, source.contents.read_to) for source in sources]
            store.executemany("INSERT OR REPLACE INTO journals VALUES (?, ?)", marks)
        if not has_more:
            break
        if time.monotonic() > until:
            if own_unsaved is not None:
                problems.append('the run is too large to store before the deadline. It is kept; run "benchlog push".')
            return ids
        let_others_in()
    problems += read_problems
    for source in sources:
        if not borrow and status != "running" and not source.is_locked:
            problems += _retire(source)
    return ids


def _has_ranks(sources: list[_JournalFile]) -> bool:
    return any("rank" in note for source in sources for note in source.contents.notes)


def tree_id_of(path: Path) -> str:
    return path.name.partition("-")[0]


def is_locked(path: Path) -> bool:
    """Say whether the process that writes this journal is alive."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _read(
    store: Store, paths: list[Path], unsaved: Mapping[str, bytes], problems: list[str], most_bytes: float
) -> list[_JournalFile]:
    sources = []
    for name, path in ({path.name: path for path in paths} | dict.fromkeys(unsaved)).items():
        taken = store.execute("SELECT taken_to FROM journals WHERE name = ?", (name,)).fetchone()
        locked = path is not None and is_locked(path)
        try:
            data = unsaved[name] if path is None else _mapped(path)
            share = math.inf if path is None else most_bytes / len(paths)
            contents = journal_reader.read(data, taken[0] if taken else 0, to_checkpoint=locked, most_bytes=share)
            sources.append(_JournalFile(name, path, contents, locked))
        except FileNotFoundError:
            continue  # Another process has just taken it in.
        except OSError as error:
            problems.append(f"cannot read the journal {path} ({error.strerror}). It is kept; check its permissions.")
        except BenchlogError as error:
            problems.append(f"the journal {path} {error}. It is kept.")
    return sources


def _mapped(path: Path) -> journal_reader.Data:
    with path.open("rb") as file:
        is_large = os.fstat(file.fileno()).st_size > _PIECE_BYTES
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()


def tree_status(journals: list[tuple[journal_reader.Contents, bool]]) -> Status | None:
    """Return how the tree's root process ended: "running" while it lives, and None if it died before it could say.

    Each journal comes with whether its process is alive.
    """
    if len(by_rank := _journals_by_rank(journals)) > 1:
        statuses = [tree_status(own) for own in by_rank.values()]
        return next(worst for worst in _WORST_FIRST if worst in statuses)
    for contents, _ in journals:
        for note in contents.of_kind("end"):
            status: Status = note["status"]
            return status
    processes = [(is_alive, note) for contents, is_alive in journals for note in contents.of_kind("process")]
    if roots_alive := [is_alive for is_alive, note in processes if note["is_head"]]:
        return "running" if any(roots_alive) else None
    # Only children have recorded, so the root process holds no lock.
    return "running" if any(_is_alive(note["head"], note["host"]) for _, note in processes) else None


def _journals_by_rank(
    journals: list[tuple[journal_reader.Contents, bool]],
) -> dict[int, list[tuple[journal_reader.Contents, bool]]]:
    """Group a launch's journals by rank. Each rank of a launch is a root process. Any other tree has only one."""
    by_root = defaultdict(list)
    for contents, is_alive in journals:
        for note in contents.of_kind("process")[:1]:
            by_root[note["head"]].append((contents, is_alive))
    return by_root


def _is_alive(pid: int, host: str) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return host == os.uname().nodename


def _retire(source: _JournalFile) -> list[str]:
    """Remove a journal that the store now holds. Its row stays, so a restored copy is not read twice."""
    if source.path is None:
        return []
    aside = source.path.with_suffix(".damaged")
    try:
        if not source.contents.is_damaged:
            source.path.unlink()
            return []
        source.path.rename(aside)
    except OSError:
        return []  # Another process was first.
    kept = counted(sum(len(track.times) for track in source.contents.tracks.values()), "sound sample")
    return [f"a journal is torn or corrupt; kept its {kept}. The file is now {aside}; check the disk and delete it."]
