"""Keeps a board up to date from InfluxDB: finished runs go into its store, and live ones stay in memory."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from benchlog.errors import BenchlogError
from benchlog.influx import fetch, pull, updates
from benchlog.influx.client import Deadline, Server, TooWideError
from benchlog.influx.live_receiver import Receiver
from benchlog.influx.server_settings import Settings
from benchlog.model.outlines import LiveRun, TrackKey
from benchlog.store import database
from benchlog.store.database import Store, transaction
from benchlog.store.tables import detail_places
from benchlog.workspace import Workspace

_POLL_SECONDS, _RETRY_SECONDS, _ANSWER_SECONDS = 0.5, 2.0, 10.0
_OVERLAP_SECONDS = 15.0
"""An update has its time from when its request arrived, and can be read only once all of that has been written."""
_LONGEST_GAP_SECONDS = 120.0
"""After a longer one, the updates are too many to go through one by one."""
_MOST_FETCHED = 200


@dataclass(frozen=True)
class Freshness:
    seconds: float | None
    """Since InfluxDB last answered, or None if it never has."""
    is_catching_up: bool
    problem: str


class _Thread(Enum):
    LIVE = "asks what is new, and follows live runs"
    PULL = "pulls finished runs, which can take long"


class Following:
    """Owns the two threads."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._settings = workspace, settings
        self._fact = f"followed {settings.url} {settings.database}"
        self._live_server = self._server(is_hurried=True)
        self._receiver = Receiver(self._live_server)
        self._ranges: queue.SimpleQueue[tuple[int, int] | None] = queue.SimpleQueue()
        """Of timestamps to pull. None stands for all that was written since the store was last up to date."""
        self._ranges.put(None)
        self._answered: float | None = None
        self._reachable_since = time.monotonic()
        self._sightings: dict[int, int] = {}
        self._problems = dict.fromkeys(_Thread, "")
        self._is_catching_up = True
        self._fetching = threading.Lock()

    def start(self) -> None:
        for name, work in ((_Thread.LIVE, self.poll), (_Thread.PULL, self._pull)):
            threading.Thread(target=self._repeat, args=(name, work), daemon=True).start()

    @property
    def live(self) -> Mapping[str, LiveRun]:
        return self._receiver.runs

    def freshness(self) -> Freshness:
        seconds = None if self._answered is None else max(time.time() - self._answered, 0)
        return Freshness(seconds, self._is_catching_up, self._problems[_Thread.LIVE] or self._problems[_Thread.PULL])

    def fetch_details(self, ids: Collection[str]) -> bool:
        """Fetch what the pages of these runs need. Return whether the server could be asked."""
        if self._problems[_Thread.LIVE]:
            return False
        try:
            with self._fetching, self._workspace.writing() as store:
                server = self._server(is_hurried=True)
                for id in detail_places.unfetched(store, ids)[:_MOST_FETCHED]:
                    fetch.for_pages(store, server, id)
        except BenchlogError:
            return False
        return True

    def fetch_track(self, id: str, key: TrackKey) -> None:
        with self._workspace.writing() as store:
            fetch.whole_tracks(store, self._server(is_hurried=True), id, key)

    def _server(self, is_hurried: bool) -> Server:
        seconds = min(self._settings.query_seconds, _ANSWER_SECONDS) if is_hurried else self._settings.query_seconds
        return Server(replace(self._settings, query_seconds=seconds), Deadline(_ANSWER_SECONDS, renews=True))

    def _repeat(self, name: _Thread, work: Callable[[], None]) -> None:
        while True:
            try:
                work()
                self._problems[name] = ""
            except Exception as error:  # The page says so. A thread that ended would leave it stale in silence.
                self._problems[name] = str(error) if isinstance(error, BenchlogError) else f"{error!r}."
                if name is _Thread.LIVE:
                    self._reachable_since = time.monotonic() + _RETRY_SECONDS
                time.sleep(_RETRY_SECONDS)

    def poll(self) -> None:
        """Act on each update that is new. One of a finished run is taken twice, as its rows may have come after it."""
        now = time.time()
        gap = 0.0 if self._answered is None else max(now - self._answered, 0)
        if gap > _LONGEST_GAP_SECONDS:
            gap, self._reachable_since = 0.0, time.monotonic()
            self._ranges.put(None)
        found = updates.of_last(self._live_server, gap + _OVERLAP_SECONDS)
        if gap > _ANSWER_SECONDS:
            self._reachable_since = time.monotonic()
        seen = self._sightings
        ranges = {(own.first, own.last) for own in found if own.is_live and own.time_ns not in seen}
        for first, last in {(own.first, own.last) for own in found if not own.is_live and seen.get(own.time_ns, 0) < 2}:
            self._ranges.put((first, last))
            ranges |= {(time_ns, time_ns) for time_ns in self._receiver.times_between(first, last)}
        ended = [record for first, last in ranges for record in self._receiver.read_records(first, last)]
        self._receiver.read_points()
        for record in ended + self._receiver.silent(self._reachable_since):
            # The store gets the run before memory loses it, so that a page always finds it.
            with self._workspace.writing() as store:
                if not record.has_ended:
                    with transaction(store):
                        fetch.add_record(store, record.as_interrupted())
                pull.pull_between(store, self._live_server, record.time_ns, record.time_ns)
            self._receiver.drop(record.run.id)
        self._sightings = {own.time_ns: seen.get(own.time_ns, 0) + 1 for own in found}
        self._answered, self._problems[_Thread.LIVE] = now, ""
        time.sleep(max(_POLL_SECONDS - (time.time() - now), 0))

    def _pull(self) -> None:
        wanted = self._ranges.get()
        server, began = self._server(is_hurried=False), self._answered or time.time()
        try:
            with self._workspace.writing() as store:
                if wanted is None:
                    self._is_catching_up, began = True, time.time()
                    pull.pull_between(store, server, self._start_of_missed(store, server))
                    self._is_catching_up = False
                is_changed = wanted is None or pull.pull_between(store, server, *wanted).added
                if is_changed and not self._is_catching_up and self._ranges.empty():
                    database.put_fact(store, self._fact, began)
        except BenchlogError:
            self._ranges.put(wanted)
            raise

    def _start_of_missed(self, store: Store, server: Server) -> int:
        """Return the earliest timestamp of the runs that may have been written since the store was up to date."""
        if (followed := database.get_fact(store, self._fact)) is None:
            return 0
        try:
            earliest = updates.earliest_of_last(server, max(time.time() - followed, 0) + _LONGEST_GAP_SECONDS)
        except TooWideError:
            return 0
        return int(followed * 1e9) if earliest is None else earliest
