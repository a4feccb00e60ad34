"""Owns the connection to the store: opening, migrating, transactions, and errors that a user can act on."""

import fcntl
import functools
import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model import directions, secrets
from benchlog.store.migrations import MIGRATIONS

Store = sqlite3.Connection
FILE_NAME = "store.sqlite"
AMONG = "IN (SELECT value FROM json_each(?))"
"""SQL that tests a column against any number of values, which are bound as one JSON list."""
WAIT_SECONDS = 60.0
_WAIT_FOR_BULK_WRITE = 1.5  # Longer than one of its transactions. If it has stalled, there are other ways.
_BULK_LOCK = "bulk.lock"
_POLL_SECONDS = 0.002


def open_store(folder: Path | None, wait: float = WAIT_SECONDS) -> AbstractContextManager[Store]:
    """Give the store in `folder`, which must exist, or an empty one in memory.

    It uses SQLite's rollback journal and not WAL, so that it is one file that a CI cache can carry, a network
    share can lock and a read-only folder can serve.
    """
    path = ":memory:" if folder is None else str(folder / FILE_NAME)
    return _connected(path, path, wait)


@contextmanager
def read_only(folder: Path) -> Iterator[Store]:
    """Give the store as it is, or an empty one if there is none yet."""
    path = folder / FILE_NAME
    # Not "mode=ro", which could not undo the transaction of a command that was killed.
    address = f"{path.as_uri()}?mode=rw" if stamp(folder) else ":memory:"
    with _connected(address, str(path), WAIT_SECONDS, is_read_only=bool(stamp(folder))) as store:
        cache_for_reading(store)
        yield store


def cache_for_reading(store: Store) -> None:
    """Keep more of the file in memory. The rows of a series lie apart, among those of the next one to be read."""
    store.execute("PRAGMA cache_size = -24000")  # KiB.


def path_of(store: Store) -> Path | None:
    """Return the store's file, or None for one in memory."""
    name = store.execute("PRAGMA database_list").fetchone()["file"]
    return Path(name) if name else None


def stamp(folder: Path) -> str:
    """Return text that changes with each write to the store. It is empty before the first write."""
    try:
        status = (folder / FILE_NAME).stat()
    except OSError:
        return ""
    return f"{status.st_mtime_ns} {status.st_size}" if status.st_size else ""


@contextmanager
def _connected(address: str, path: str, wait: float, is_read_only: bool = False) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(address, timeout=wait, isolation_level=None, uri=True)) as store:
            store.row_factory = sqlite3.Row
            store.execute("PRAGMA foreign_keys = ON")
            store.execute(f"PRAGMA query_only = {is_read_only}")
            _migrate(store, path)
            yield store
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise BenchlogError(f"cannot use the store {path} ({error}); {_cure(error)}.") from None


def copy_into(store: Store, folder: Path) -> bool:
    """Fill a store in memory from the one in `folder`, if it has one. False if that cannot even be read."""
    path = folder / FILE_NAME
    try:
        if path.exists() and path.stat().st_size:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as original:
                original.execute("BEGIN")
                _version(original, str(path))  # Fails on a lock, where backup() would wait for ever.
                original.backup(store)
            _migrate(store, str(path))
    except (sqlite3.DatabaseError, OSError):
        return False
    return True


@contextmanager
def transaction(store: Store) -> Iterator[None]:
    """Commit all of the block's writes or none. No other connection can write meanwhile."""
    _begin(store)
    try:
        yield
        store.execute("COMMIT")
    finally:
        if store.in_transaction:
            store.execute("ROLLBACK")


def _begin(store: Store) -> None:
    """Begin a transaction, waiting for the lock.

    SQLite's own waiting sleeps for a tenth of a second at a time, and would miss the pauses of a bulk write.
    """
    wait = cell(store, "PRAGMA busy_timeout") / 1000
    until = time.monotonic() + wait
    set_wait(store, 0)
    try:
        while True:
            try:
                store.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > until:
                    raise
                time.sleep(_POLL_SECONDS)
    finally:
        set_wait(store, wait)


def tuples(store: Store, query: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
    """Run a query for many rows: plain tuples are quicker to make and to take apart than rows with names."""
    cursor = store.cursor()
    cursor.row_factory = None
    return cursor.execute(query, values)


def column(store: Store, query: str, *values: object) -> list[Any]:
    """Return the first column of a query's rows."""
    return [row[0] for row in tuples(store, query, values)]


def cell(store: Store, query: str, *values: object) -> Any:
    """Return the first column of a query's first row, or None if it has no rows."""
    row = store.execute(query, values).fetchone()
    return row[0] if row else None


def set_wait(store: Store, seconds: float) -> None:
    store.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")


def let_others_in() -> None:
    """Pause between a bulk write's transactions, so that others can write."""
    time.sleep(5 * _POLL_SECONDS)


@contextmanager
def bulk_write(store: Store) -> Iterator[None]:
    """Mark a long write, which keeps its transactions short and shuts out readers only while each is committed."""
    if (path := path_of(store)) is None:
        yield
        return
    store.execute("PRAGMA cache_spill = OFF")
    with path.with_name(_BULK_LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def is_locked(path: Path, tried_lock: int = fcntl.LOCK_SH) -> bool:
    """Say whether a process holds a lock on the file that rules out this one."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, tried_lock | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def is_in_bulk_write(folder: Path) -> bool:
    return is_locked(folder / _BULK_LOCK, fcntl.LOCK_EX)


def patience(folder: Path, seconds: float) -> float:
    """Return how long to wait for the store's lock, for a caller that can do without it."""
    return min(seconds, _WAIT_FOR_BULK_WRITE) if is_in_bulk_write(folder) else seconds


def _migrate(store: Store, path: str) -> None:
    if _version(store, path) == len(MIGRATIONS):
        return
    store.create_function("direction_of", 2, directions.of, deterministic=True)
    store.create_function("redacted", 1, _redacted, deterministic=True)
    with transaction(store):
        for step in MIGRATIONS[_version(store, path) :]:
            for statement in step:
                store.execute(statement)
        store.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


@functools.lru_cache(maxsize=256)
def _redacted(settings: str) -> str:
    parsed = json.loads(settings)
    hidden = secrets.of_process().value(parsed)
    return settings if hidden == parsed else json.dumps(hidden, sort_keys=True)


def _version(store: Store, path: str) -> int:
    version: int = cell(store, "PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise BenchlogError(f"the store {path} has format {version}, from a newer benchlog; upgrade benchlog.")
    return version


def _cure(error: sqlite3.DatabaseError) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "try again when the other benchlog command has ended"
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return 'move it away, and "benchlog pull" fills a new one'
    return "free some space, make its folder writable or set BENCHLOG_DIR"


def get_fact(store: Store, name: str) -> Any:
    """Return a small value that belongs to the store as a whole, or None if it has never been put."""
    return json.loads(cell(store, "SELECT value FROM facts WHERE name = ?", name) or "null")


def put_fact(store: Store, name: str, value: object) -> None:
    store.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))
