"""The processes that store and deliver a measured program's journals, so that the program need not.

`record/journal/delivery.py` starts them. InfluxDB's modules are imported only once there is a server, since they would
take a third of the exit's time.
"""

import io
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.model.text import counted
from benchlog.record.journal import folders
from benchlog.store import intake, outbox, run_reader
from benchlog.store.database import Store, is_in_bulk_write, open_store, patience

_SHARE_FOR_STORING = 0.7  # Of the time left, if there is a server to deliver to afterwards.
_SMALL_BACKLOG_POINTS = 50_000  # So many of other programs' samples are delivered in about a quarter of a second.
_LIVE_PERIOD_SECONDS = 2.0
_LONGEST_WAIT_AFTER_END = 600.0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    job, *arguments = sys.argv[1:]
    if job == "exit":
        _at_exit()
    elif job == "live":
        _while_running(*arguments)
    else:
        _store_backlog(*arguments)
    os._exit(0)  # A request that hangs must not keep the process alive.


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


def _at_exit() -> None:
    """Take in a program's journals and deliver them. Each line that this prints is shown to the user."""
    fields = json.loads(sys.stdin.buffer.readline())
    fields["unsaved"] = {name: sys.stdin.buffer.read(size) for name, size in fields["unsaved"].items()}
    order = _Order(**fields)
    config, journals = _config(order.root), _journal_folders(order.folder)
    wait = patience(Path(order.folder), order.seconds_left() / 2)
    try:
        own_folder, backups = Path(folders.prepare(order.folder)), folders.backup_folder(order.folder)
        with open_store(Path(order.folder), wait) as store:
            intake.restore_backups(store, backups, own_folder)
            until = time.monotonic() + order.seconds_left() * (_SHARE_FOR_STORING if _has_server() else 1)
            ids, problems = intake.take_own_tree(store, journals, config, order.family, order.unsaved, until=until)
            problems += intake.take_in(store, journals, config, until=until, most_bytes=intake.SMALL_BACKLOG_BYTES)
            for problem in problems:
                print(problem)
            if _has_server() and _deliver(store, order, ids) and not problems:
                _tell_of_backlog(store, journals)
            intake.release_backups(store, backups, own_folder)
    except (BenchlogError, OSError) as error:
        is_delivered = False
        if _has_server():  # The journals stay for a later command, and InfluxDB need not wait for that.
            with open_store(None) as store:
                ids, _ = intake.take_own_tree(store, journals, config, order.family, order.unsaved, borrow=True)
                is_delivered = _deliver(store, order, ids, is_kept=not order.unsaved)
        if order.unsaved and not is_delivered:
            print("the samples held in memory could be neither stored nor delivered, and are lost; set BENCHLOG_DIR.")
        elif not order.told_of_storage and not is_in_bulk_write(Path(order.folder)):
            cause = f"cannot write to {order.folder} ({error.strerror})." if isinstance(error, OSError) else error
            print(f"{cause} Samples are kept in their journal{' and were delivered' * is_delivered}.")


def _tell_of_backlog(store: Store, journals: list[Path]) -> None:
    """Say if other programs' runs wait that are too large for an exit."""
    trees = intake.waiting(journals).values()
    unstored = sum(intake.size_of(paths) > intake.SMALL_BACKLOG_BYTES for paths in trees)
    if count := unstored or len(outbox.beyond(store, _SMALL_BACKLOG_POINTS, ())):
        runs = counted(count, "earlier run")
        print(f'this run is delivered, but an exit has no time for {runs}. All is kept; run "benchlog push".')


def _deliver(store: Store, order: _Order, own_ids: list[str], is_kept: bool = True) -> bool:
    """Push the program's own runs and a small backlog, and say whether InfluxDB has taken them."""
    from benchlog.influx import push, server_settings
    from benchlog.model.http import Deadline

    outbox.note_server(store)
    try:
        server = server_settings.required(os.environ)
        if order.is_deferred and is_kept:
            return False
        left_out = outbox.beyond(store, _SMALL_BACKLOG_POINTS, own_ids) if server.pushes_samples else set()
        problem = push.push(store, server, Deadline(order.seconds_left()), left_out).problem
    except BenchlogError as error:
        problem = f'{error} The run is kept for "benchlog push".'
    if problem and is_kept:
        print(problem)
    return not problem


def _while_running(tree_id: str, root: str, folder: str) -> None:
    """Follow one process tree's journals for BENCHLOG_LIVE, and send them every few seconds.

    This outlives the program, to deliver a run that was killed or that ended during an outage. Nobody reads what it
    prints: the program's exit reports any problem.
    """
    from benchlog.influx import live_sender, push, server_settings
    from benchlog.model.http import Deadline
    from benchlog.store.live_runs import LiveRuns

    marker, config = Path(folders.live_folder(folder), tree_id), _config(root)
    try:
        server = server_settings.required(os.environ)
        sender = live_sender.Sender(server, marker.with_suffix(".devices"))
        runs = LiveRuns(lambda: _journal_folders(folder), tree_id)
        while marker.exists():
            found = runs.read(config).values()
            with suppress(BenchlogError, OSError):
                sender.send(live for live in found if live.run.status == "running")
            if not runs.is_any_running:
                break
            time.sleep(_LIVE_PERIOD_SECONDS)
        # Do whatever the program's exit has left undone.
        until = time.monotonic() + _LONGEST_WAIT_AFTER_END
        while marker.exists() and time.monotonic() < until:
            with suppress(BenchlogError), open_store(Path(folder)) as store:
                intake.take_in(store, journals := _journal_folders(folder), config)
                if outbox.count_waiting(store):
                    push.push(store, server, Deadline(live_sender.ANSWER_SECONDS, renews=True))
                if not outbox.count_waiting(store) and tree_id not in intake.journals_by_tree(journals):
                    sender.forget_devices(run_reader.with_ids(store, sender.devices))
                    break
            time.sleep(_LIVE_PERIOD_SECONDS)
    finally:
        marker.unlink(missing_ok=True)


def _store_backlog(root: str, folder: str) -> None:
    """Take in every journal that waits, for the board. After Ctrl-C, the next command goes on from the last piece."""
    from benchlog.record.problems import tell
    from benchlog.workspace import Workspace

    try:
        with suppress(KeyboardInterrupt), Workspace.at_root(root, folder).writing():
            pass
    except BenchlogError as error:
        tell(f"{error} The journals are kept.")


def _config(root: str) -> Config:
    try:
        return config_loader.load_for_storing(Path(root), os.environ)
    except BenchlogError as error:
        print(f"{error} The run is kept without the file's settings.")
        return Config()


def _journal_folders(folder: str) -> list[Path]:
    return [Path(own) for own in folders.journal_folders(folder)]


def _has_server() -> bool:
    return bool(os.environ.get("INFLUXDB_HOST", "").strip())
