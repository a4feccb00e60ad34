"""Joins recording, the store and InfluxDB: takes in a program's journals and delivers them.

`record/journal/delivery.py` runs this in a process of its own at exit. Each line that it prints is shown to the user.
"""

import io
import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.model.text import counted
from benchlog.record.journal import folders
from benchlog.store import backups, intake, outbox
from benchlog.store.database import Store, is_in_bulk_write, open_store, patience

_SHARE_FOR_STORING = 0.7  # Of the time left, if there is a server to deliver to afterwards.
_SMALL_BACKLOG_POINTS = 50_000  # So many of other programs' samples are delivered in about a quarter of a second.


@dataclass(frozen=True)
class _Order:
    family: str
    root: str
    folder: str
    until: float
    is_deferred: bool
    told_of_storage: bool
    unsaved: dict[str, bytes]

    def seconds_left(self) -> float:
        return max(self.until - time.time(), 0)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    fields = json.loads(sys.stdin.buffer.readline())
    unsaved = {name: sys.stdin.buffer.read(size) for name, size in fields["unsaved"].items()}
    _hand_off(_Order(**fields | {"unsaved": unsaved}))
    os._exit(0)  # A request that hangs must not hold the exit.


def _hand_off(order: _Order) -> None:
    try:
        shared = config_loader.load_for_storing(Path(order.root), os.environ)
    except BenchlogError as error:
        print(f"{error} The run is kept without the file's settings.")
        shared = Config()
    journals = [Path(folder) for folder in folders.journal_folders(order.folder)]
    wait = patience(Path(order.folder), order.seconds_left() / 2)
    try:
        own_folder, kept = Path(folders.prepare(order.folder)), folders.backup_folder(order.folder)
        with open_store(Path(order.folder), wait) as store:
            backups.restore(store, kept, own_folder)
            until = time.monotonic() + order.seconds_left() * (_SHARE_FOR_STORING if _has_server() else 1)
            ids, problems = intake.take_own_tree(store, journals, shared, order.family, order.unsaved, until=until)
            problems += intake.take_in(store, journals, shared, until=until, most_bytes=intake.SMALL_BACKLOG_BYTES)
            for problem in problems:
                print(problem)
            if _deliver(store, order, ids) and not problems:
                _tell_of_backlog(store, journals)
            backups.release(store, kept, own_folder)
    except (BenchlogError, OSError) as error:
        # The journals stay for a later command, and InfluxDB need not wait for that.
        with open_store(None) as store:
            is_delivered = False
            if _has_server():
                ids, _ = intake.take_own_tree(store, journals, shared, order.family, order.unsaved, borrow=True)
                is_delivered = _deliver(store, order, ids, is_kept=not order.unsaved)
        if order.unsaved and not is_delivered:
            print("the samples held in memory could be neither stored nor delivered, and are lost; set BENCHLOG_DIR.")
        elif not order.told_of_storage and not is_in_bulk_write(Path(order.folder)):
            cause = f"cannot write to {order.folder} ({error.strerror})." if isinstance(error, OSError) else error
            print(f"{cause} Samples are kept in their journal{' and were delivered' * is_delivered}.")


def _has_server() -> bool:
    return bool(os.environ.get("INFLUXDB_HOST", "").strip())


def _tell_of_backlog(store: Store, journals: list[Path]) -> None:
    """Say if other programs' runs wait that are too large for an exit."""
    trees = intake.waiting(journals).values()
    unstored = sum(intake.size_of(paths) > intake.SMALL_BACKLOG_BYTES for paths in trees)
    if count := unstored or len(outbox.beyond(store, _SMALL_BACKLOG_POINTS, ())):
        runs = counted(count, "earlier run")
        print(f'this run is delivered, but an exit has no time for {runs}. All is kept; run "benchlog push".')


def _deliver(store: Store, order: _Order, own_ids: list[str], is_kept: bool = True) -> bool:
    """Push the program's own runs and a small backlog, and say whether InfluxDB has taken them."""
    if not _has_server():
        return False
    # These take a third of the exit's time to import, so a program with no server does without them.
    from benchlog.influx import server_settings
    from benchlog.influx.client import Deadline
    from benchlog.influx.push import push

    try:
        server = server_settings.required(os.environ)
        if order.is_deferred and is_kept:
            outbox.note_server(store)
            return False
        left_out = outbox.beyond(store, _SMALL_BACKLOG_POINTS, own_ids) if server.pushes_samples else set()
        problem = push(store, server, Deadline(order.seconds_left()), left_out).problem
    except BenchlogError as error:
        outbox.note_server(store)
        problem = f'{error} The run is kept for "benchlog push".'
    if problem and is_kept:
        print(problem)
    return not problem
