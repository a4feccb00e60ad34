"""Takes journals into the store, each sample once, and removes those that no process can add to."""

import fcntl
import math
import mmap
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.model.runs import Status
from benchlog.model.text import counted
from benchlog.store import journal_reader, outbox, recorded_runs
from benchlog.store.database import Store, transaction
from benchlog.store.tables import curve_chunks, detail_places, variants

SMALL_BACKLOG_BYTES = 2 << 20
"""Journals of this size in all are taken in within about a quarter of a second."""
_PIECE_BYTES = 8 << 20  # Half a million samples.
_BACKUP_SECONDS_WITHOUT_SERVER = 7 * 86400
_WORST_FIRST: tuple[Status | None, ...] = ("running", "failed", None, "interrupted", "ok")


@dataclass(frozen=True)
class _JournalFile:
    name: str
    path: Path | None
    reader: journal_reader.Reader
    is_locked: bool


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
    sources = _open(paths, own_unsaved or {}, problems)
    # A journal that came without a file is from a write_events() of the live process that sent it.
    status = tree_status([(source.reader.notes_only, source.is_locked or source.path is None) for source in sources])
    # A step's sample is known only once every rank has given its own.
    if status == "running" and (own_unsaved is None or _has_ranks(sources)):
        return []
    intake = _Intake(store, sources, status or "interrupted", config)
    for _ in intake.transactions(is_large=size_of(paths) > _PIECE_BYTES):
        if time.monotonic() > until:
            if own_unsaved is not None:
                problems.append('the run is too large to store before the deadline. It is kept; run "benchlog push".')
            # Whoever goes on from here does not read these pieces again.
            problems += [f"the journal {name} is corrupt; its sound samples are kept." for name in intake.damaged]
            return intake.ids
    for source in sources:
        if not borrow and status != "running" and not source.is_locked:
            problems += _retire(source, source.name in intake.damaged, intake.sound_samples[source.name])
    return intake.ids


class _Intake:
    """Stores one process tree's journals in short transactions. It can be stopped after any, and begun anew."""

    def __init__(self, store: Store, sources: list[_JournalFile], status: Status, config: Config) -> None:
        self._store, self._sources, self._status, self._config = store, sources, status, config
        self.ids: list[str] = []
        self.damaged: set[str] = set()
        self.sound_samples: Counter[str] = Counter()

    def transactions(self, is_large: bool) -> Iterator[None]:
        """Do the work, and yield between two transactions. A small tree needs only one."""
        store = self._store
        if is_large:
            store.execute("PRAGMA cache_spill = OFF")  # Readers are then shut out only during a commit.
        while True:
            # A piece is read with no lock held, which is when others can write.
            pieces = self._read(starts := self._taken_to())
            with transaction(store):
                if starts != self._taken_to():  # Another process is taking the same journals in.
                    pieces = self._read(self._taken_to())
                has_more = self._put(pieces)
                outdated = [] if has_more else curve_chunks.with_outdated_outline(store, self.ids)
                while outdated and not is_large:
                    curve = outdated.pop()
                    curve_chunks.put_outline(store, curve[0], *curve_chunks.present_outline(store, *curve))
            if not has_more:
                break
            yield
        for run, title, series in outdated:
            yield
            outline, last_ns = curve_chunks.present_outline(store, run, title, series)
            with transaction(store):
                # Meanwhile another process may have added to the curve, or removed it.
                if curve_chunks.length(store, run, title, series) == outline.count > 0:
                    curve_chunks.put_outline(store, run, outline, last_ns)
                    detail_places.queue(store, run)

    def _taken_to(self) -> list[int]:
        query = "SELECT coalesce(max(taken_to), 0) FROM journals WHERE name = ?"
        return [self._store.execute(query, (source.name,)).fetchone()[0] for source in self._sources]

    def _read(self, starts: list[int]) -> dict[str, journal_reader.Contents]:
        """Return the next piece of each journal, by the journal's name."""
        # Ranks are merged sample by sample, so they do not go by pieces.
        share = math.inf if _has_ranks(self._sources) else _PIECE_BYTES / max(len(starts), 1)
        return {
            source.name: source.reader.read(start, share if source.path else math.inf)
            for source, start in zip(self._sources, starts, strict=True)
        }

    def _put(self, pieces: dict[str, journal_reader.Contents]) -> bool:
        """Store the pieces, and say whether more follows."""
        for name, piece in pieces.items():
            self.sound_samples[name] += sum(len(track.times) for track in piece.tracks.values())
            if piece.is_damaged:
                self.damaged.add(name)
        has_more = any(piece.has_more for piece in pieces.values())
        status = "running" if has_more else self._status
        self.ids = recorded_runs.store_runs(self._store, list(pieces.values()), status, self._config, has_more)
        marks = [(name, piece.read_to) for name, piece in pieces.items()]
        self._store.executemany("INSERT OR REPLACE INTO journals VALUES (?, ?)", marks)
        return has_more


def _has_ranks(sources: list[_JournalFile]) -> bool:
    return any("rank" in note for source in sources for note in source.reader.notes_only.notes)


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


def _open(paths: list[Path], unsaved: Mapping[str, bytes], problems: list[str]) -> list[_JournalFile]:
    sources = []
    for name, path in ({path.name: path for path in paths} | dict.fromkeys(unsaved)).items():
        locked = path is not None and is_locked(path)
        try:
            data = unsaved[name] if path is None else _mapped(path)
            sources.append(_JournalFile(name, path, journal_reader.Reader(data, to_checkpoint=locked), locked))
        except FileNotFoundError:
            continue  # Another process has just taken it in.
        except OSError as error:
            problems.append(f"cannot read the journal {path} ({error.strerror}). It is kept; check its permissions.")
        except BenchlogError as error:
            problems.append(f"the journal {path} {error}. It is kept.")
    return sources


def _mapped(path: Path) -> journal_reader.Data:
    with path.open("rb") as file:
        is_large = os.fstat(file.fileno()).st_size > SMALL_BACKLOG_BYTES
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


def _retire(source: _JournalFile, is_damaged: bool, sound_samples: int) -> list[str]:
    """Remove a journal that the store now holds. Its row stays, so a restored copy is not read twice."""
    if source.path is None:
        return []
    aside = source.path.with_suffix(".damaged")
    try:
        if not is_damaged:
            source.path.unlink()
            return []
        source.path.rename(aside)
    except OSError:
        return []  # Another process was first.
    kept = counted(sound_samples, "sound sample")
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
    return store.execute("SELECT 1 FROM journals WHERE name = ?", (backup.name,)).fetchone() is not None
