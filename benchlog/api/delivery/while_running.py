"""The process that BENCHLOG_LIVE starts. It follows one process tree's journals, and sends them every few seconds.

It outlives the program, to deliver a run that was killed or that ended during an outage. It prints nothing: the
program's exit reports any problem.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.influx import server_settings
from benchlog.influx.client import Deadline, Server
from benchlog.influx.live_sender import Sender
from benchlog.influx.push import push
from benchlog.record.journal import folders
from benchlog.store import intake, outbox, run_reader
from benchlog.store.database import open_store
from benchlog.store.live_runs import LiveRuns

_PERIOD_SECONDS = 2.0
_ANSWER_SECONDS = 10.0
_LONGEST_WAIT_AFTER_END = 600.0


def main(tree_id: str, root: str, folder: str) -> None:
    marker = Path(folders.live_folder(folder), tree_id)
    try:
        config = config_loader.load_for_storing(Path(root), os.environ)
    except BenchlogError:
        config = Config()
    try:
        server = Server(server_settings.required(os.environ), deadline := Deadline(_ANSWER_SECONDS, renews=True))
        sender = Sender(server, marker.with_suffix(".devices"))
        runs = LiveRuns(lambda: map(Path, folders.journal_folders(folder)), tree_id)
        while marker.exists() and _send(runs, config, sender, deadline):
            time.sleep(_PERIOD_SECONDS)
        until = time.monotonic() + _LONGEST_WAIT_AFTER_END
        while marker.exists() and time.monotonic() < until:
            with suppress(BenchlogError):
                if _deliver(folder, tree_id, config, server, sender):
                    break
            time.sleep(_PERIOD_SECONDS)
    finally:
        marker.unlink(missing_ok=True)
    os._exit(0)  # A request that hangs must not keep it alive.


def _send(runs: LiveRuns, config: Config, sender: Sender, deadline: Deadline) -> bool:
    """Send what is new, and return whether the program is still running."""
    found = runs.read(config)
    deadline.progress()
    with suppress(BenchlogError, OSError):
        sender.send(live for live in found.values() if live.run.status == "running")
    return runs.is_any_running


def _deliver(folder: str, tree_id: str, config: Config, server: Server, sender: Sender) -> bool:
    """Do whatever the program's exit has left undone. Return whether the server now has all."""
    journals = list(map(Path, folders.journal_folders(folder)))
    with open_store(Path(folder)) as store:
        intake.take_in(store, journals, config)
        if outbox.count_waiting(store):
            push(store, server.settings, Deadline(_ANSWER_SECONDS, renews=True))
        if outbox.count_waiting(store) or any(any(own.glob(f"{tree_id}*.journal")) for own in journals):
            return False
        stored = {run.id: run.device for run in run_reader.with_ids(store, sender.devices)}
    if all(device == stored.get(id) for id, own in sender.devices.items() for device, _ in own):
        Path(folders.live_folder(folder), f"{tree_id}.devices").unlink(missing_ok=True)
    return True
