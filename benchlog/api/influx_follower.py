"""Keeps a board up to date from InfluxDB: finished runs go into its store, and live ones stay in memory."""

import math
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from benchlog.errors import BenchlogError
from benchlog.influx import documents, fetch, pull
from benchlog.influx.client import Row, Server, TooWideError
from benchlog.influx.documents import Contents, Record
from benchlog.influx.line_names import UPDATES
from benchlog.influx.server_settings import Settings
from benchlog.model.http import Deadline
from benchlog.model.outlines import SAMPLES, LiveRun, TrackKey
from benchlog.store import database
from benchlog.store.database import Store, transaction
from benchlog.store.live_runs import GrowingTrack, with_tracks
from benchlog.store.tables import detail_places
from benchlog.workspace import Workspace

_POLL_SECONDS, _RETRY_SECONDS, _ANSWER_SECONDS = 0.5, 2.0, 10.0
_OVERLAP_SECONDS = 15.0
"""An update has its time from when its request arrived, and can be read only once all of that has been written."""
_LONGEST_GAP_SECONDS = 120.0
"""After a longer one, the updates are too many to go through one by one."""
_MOST_FETCHED = 200
_POINTS_OVERLAP_NS = 30 * 10**9  # A later point of another process can have an earlier time.
_MOST_POINTS = 20_000
"""Of one track at a time, so that a long run that began before the board did holds up no other."""


@dataclass(frozen=True)
class Freshness:
    seconds: float | None
    """Since InfluxDB last answered, or None if it never has."""
    is_catching_up: bool
    problem: str


@dataclass
class _Followed:
    """A run that another machine is sending live."""

    record: Record
    heard: float
    """When its record last changed, on the monotonic clock."""
    tracks: dict[TrackKey, GrowingTrack] = field(default_factory=lambda: defaultdict(GrowingTrack))
    contents: Contents = field(default_factory=Contents)
    digest: str = ""
    is_behind: bool = True

    def read(self, server: Server) -> LiveRun:
        """Read some of the points that the record says there are, and return the run as far as it is known."""
        record, has_more = self.record, False
        for outline in record.outlines:
            track = self.tracks[outline.key]
            if positions := range(len(track.values), outline.count)[:_MOST_POINTS]:
                since_ns = track.times_ns[-1] - _POINTS_OVERLAP_NS if track.times_ns else None
                added = fetch.points(server, record.run, outline.key, positions, since_ns)
                track.extend(added.times_ns, added.steps, added.values)
                has_more |= bool(added.values) and len(track.values) < outline.count
        if self.digest != record.contents:
            self.contents, self.digest = fetch.contents_of(server, record.run, record.time_ns), record.contents
        self.is_behind = has_more
        # An empty track would be taken for the end of the list by a page that asks for what is new.
        filled = {key: track for key, track in self.tracks.items() if track.values}
        run = replace(record.run, kernel_tables=self.contents.kernel_tables, inspections=self.contents.inspections)
        outlines = tuple(outline for outline in record.outlines if outline.chart != SAMPLES)
        # The order of the tracks is a part of the edition, since a page names them by their numbers.
        edition = f"server {record.edition}, {len(filled)} tracks"
        return LiveRun(with_tracks(run, filled), edition, outlines, record.duration)


class _Thread(Enum):
    LIVE = "asks what is new, and follows live runs"
    PULL = "pulls finished runs, which can take long"


class Following:
    """Owns the two threads."""

    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._settings = workspace, settings
        self._fact = f"followed {settings.url} {settings.database}"
        self._live_server = self._server(is_hurried=True)
        self._followed: dict[str, _Followed] = {}
        self.live: Mapping[str, LiveRun] = {}
        """Any thread may read it, since it is replaced and never changed."""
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
        rows = _updates(self._live_server, '"earliest", "latest", "live"', gap + _OVERLAP_SECONDS)
        updates = [row for row in rows if type(row["earliest"]) is type(row["latest"]) is int]
        if gap > _ANSWER_SECONDS:
            self._reachable_since = time.monotonic()
        live, finished = set(), set()
        for update in updates:
            sightings, times = self._sightings.get(update["time"], 0), (update["earliest"], update["latest"])
            if update["live"] and not sightings:
                live.add(times)
            elif not update["live"] and sightings < 2:
                finished.add(times)
        followed_times = [own.record.time_ns for own in self._followed.values()]
        for first, last in finished:
            self._ranges.put((first, last))
            live |= {(time_ns, time_ns) for time_ns in followed_times if first <= time_ns <= last}
        for first, last in live:
            for page in pull.records(self._live_server, "", first, last + 1):
                for record in page:
                    self._follow(record)
        silent_since = time.monotonic() - documents.SILENT_SECONDS
        for id, followed in list(self._followed.items()):
            if followed.is_behind:
                self.live = {**self.live, id: followed.read(self._live_server)}
            if max(followed.heard, self._reachable_since) < silent_since:
                self._store(followed.record)
        self._sightings = {update["time"]: self._sightings.get(update["time"], 0) + 1 for update in updates}
        self._answered, self._problems[_Thread.LIVE] = now, ""
        time.sleep(max(_POLL_SECONDS - (time.time() - now), 0))

    def _follow(self, record: Record) -> None:
        known = self._followed.get(record.run.id)
        if record.has_ended or not record.is_live:
            if known:
                self._store(record)
        elif not known or known.record.edition != record.edition:
            self._followed[record.run.id] = _Followed(record, time.monotonic())
        elif known.record.digest != record.digest:
            known.record, known.heard, known.is_behind = record, time.monotonic(), True

    def _store(self, record: Record) -> None:
        """Stop following a run. The store gets it before memory loses it, so that a page always finds it."""
        with self._workspace.writing() as store:
            if not record.has_ended:
                with transaction(store):
                    fetch.add_record(store, record.as_interrupted())
            pull.pull_between(store, self._live_server, record.time_ns, record.time_ns)
        del self._followed[record.run.id]
        self.live = {id: live for id, live in self.live.items() if id != record.run.id}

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
            rows = _updates(server, 'min("earliest")', max(time.time() - followed, 0) + _LONGEST_GAP_SECONDS)
        except TooWideError:
            return 0
        if rows and rows[0]["min"] is not None:
            return int(rows[0]["min"])
        return int(followed * 1e9)


def _updates(server: Server, columns: str, seconds: float) -> list[Row]:
    """Ask what has been written in the last seconds. `layout.update_line` describes the rows."""
    return server.query(f'SELECT {columns} FROM "{UPDATES}" WHERE time > now() - {math.ceil(seconds)}s')
