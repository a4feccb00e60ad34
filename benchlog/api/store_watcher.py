"""Follows a store, its journals, its config and InfluxDB as they change, for the board's server."""

import math
import os
import subprocess
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from benchlog.api.influx_follower import Following, Freshness
from benchlog.api.store_view import Browser, Memo
from benchlog.config import config_loader
from benchlog.errors import BenchlogError
from benchlog.influx import server_settings
from benchlog.model.outlines import LiveRun
from benchlog.record.journal import delivery
from benchlog.record.problems import tell
from benchlog.store import database, intake
from benchlog.store.live_runs import LiveRuns
from benchlog.store.tables import variants
from benchlog.workspace import Workspace

T = TypeVar("T")
_GIT_SECONDS = 2  # A live page asks several times a second, and git need not be asked so often.
_MANY_RUNS, _MANY_RUNS_SECONDS = 4, 0.5
"""The journals of so many runs take long to read, so requests within that time share one reading."""


class Watcher:
    """Keeps the board's view of the store up to date.

    It writes to the store only waiting journals, what it pulls, and the statistics that a new rule asks for.
    """

    def __init__(self, workspace: Workspace, pulls: bool) -> None:
        self._backlog = _Backlog(workspace)
        workspace = replace(workspace, most_journal_bytes=intake.SMALL_BACKLOG_BYTES)
        at_first = replace(workspace, most_journal_bytes=0) if self._backlog.being_taken() else workspace
        with at_first.reading():
            pass  # Takes in a small backlog, and fails now if the store cannot be read.
        self._workspace, self._config_stamp = workspace, ""
        self._loading_config = threading.Lock()  # The first load parses source, which two threads cannot do in 3.11.
        self._journals, self._reading = LiveRuns(workspace.journal_folders), threading.Lock()
        self._last_read: tuple[float, dict[str, LiveRun]] = (-math.inf, {})
        self._remembered: tuple[str, Memo] = ("", Memo())
        self._branches = (-math.inf, 0)
        self.server = server_settings.from_environment(os.environ) if pulls else None
        self._following = Following(workspace, self.server) if self.server else None

    def start(self) -> None:
        if self._following:
            self._following.start()

    def freshness(self) -> Freshness | None:
        """Return how up to date it is with InfluxDB, or None if it does not pull."""
        return self._following.freshness() if self._following else None

    def stamp(self) -> str:
        """Return text that changes with each write to the store or the config, and with git's branches."""
        if (now := time.monotonic()) > self._branches[0] + _GIT_SECONDS:
            self._branches = (now, self._branches[1])  # Other requests do not wait for git meanwhile.
            self._branches = (now, zlib.crc32(os.fsencode(self._workspace.git().state_of_refs())))
        return f"{database.stamp(self._workspace.folder)} {self._stamp_of_config()} {self._branches[1]}"

    def answer(self, view: Callable[[Browser], T], with_live: bool) -> T:
        """Return the view's answer. If it lacked something that InfluxDB has, fetch that and ask it again."""
        with self._browse(with_live) as browser:
            answer = view(browser)
            if not (following := self._following):
                return answer
            tracks = [(id, key) for id, key in browser.lacking if key]
            ids = [id for id, key in browser.lacking if not key] if with_live else browser.unfetched_of_explained()
        for id, key in tracks:
            following.fetch_track(id, key)
        if not tracks and not (ids and following.fetch_details(ids)):
            return answer
        with self._browse(with_live) as browser:
            return view(browser)

    @contextmanager
    def _browse(self, with_live: bool) -> Iterator[Browser]:
        with self._loading_config:
            workspace = self._with_present_config()
        # The live runs come first: one that has gone by then is in the store.
        live = self._live(workspace) if with_live else {}
        stamp, remembered = self.stamp(), self._remembered
        if remembered[0] != stamp:
            self._remembered = remembered = (stamp, Memo())
        with ExitStack() as stack:
            try:
                store = stack.enter_context(database.read_only(workspace.folder))
            except BenchlogError:
                # An earlier release's store in a read-only folder can be brought up to date only as a copy.
                store = stack.enter_context(database.open_store(None))
                if not database.copy_into(store, workspace.folder):
                    raise
                variants.bring_up_to_date(store)
            yield Browser(workspace.sources(store), live, remembered[1])

    def _live(self, workspace: Workspace) -> Mapping[str, LiveRun]:
        with self._reading:
            read_at, runs = self._last_read
            if len(runs) < _MANY_RUNS or time.monotonic() > read_at + _MANY_RUNS_SECONDS:
                runs = self._journals.read(workspace.config, self._backlog.being_taken(self._journals.follows))
                self._last_read = (time.monotonic(), runs)
        return {**self._following.live, **runs} if self._following else runs

    def _with_present_config(self) -> Workspace:
        if (stamp := self._stamp_of_config()) != self._config_stamp:
            workspace = replace(self._workspace, config=config_loader.load(self._workspace.root, os.environ))
            if workspace.config.asks_for_statistics and workspace.config.rules != self._workspace.config.rules:
                with workspace.reading():
                    pass  # It works out the statistics that the new rules ask for.
            self._workspace, self._config_stamp = workspace, stamp
        return self._workspace

    def _stamp_of_config(self) -> str:
        with suppress(OSError), self._workspace.config_path.open("rb") as file:
            return str(zlib.crc32(file.read(config_loader.MAX_BYTES + 1)))
        return "none"


class _Backlog:
    """Leaves a large backlog of journals to a process of its own, so that the board answers while it is stored.

    Not safe for several threads.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._process: subprocess.Popen[bytes] | None = None
        self._taking: set[Path] = set()
        self._tried: set[Path] = set()

    def being_taken(self, is_shown: Callable[[Path], bool] = lambda path: False) -> set[Path]:
        """Return the journals that the process is taking in. Start it first, if a large backlog is not shown yet.

        Each journal is tried once. One that stays, as in a read-only folder, is then the caller's to read.
        """
        if self._process is not None and self._process.poll() is None:
            return self._taking
        trees = intake.waiting(self._workspace.journal_folders()).values()
        new = {path for paths in trees if not any(map(is_shown, paths)) for path in paths} - self._tried
        if (size := intake.size_of(new)) <= intake.SMALL_BACKLOG_BYTES:
            return set()
        tell(f"storing {size / 1e6:.0f} MB of waiting journals. Their runs appear on the board as that goes on.")
        self._process = subprocess.Popen(
            delivery.command("backlog", str(self._workspace.root), str(self._workspace.folder)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=delivery.environment(os.environ),
        )
        self._taking = new
        self._tried |= new
        return new
