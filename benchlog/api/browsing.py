"""What the board looks at: one open view of the store, and the runs that are still in journals."""

import functools
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise

from benchlog.config import loading
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.judging import changes, checking, comparing, lineage, scoring
from benchlog.judging.sources import Sources
from benchlog.model.order import CommitOrder
from benchlog.model.profiles import Profile
from benchlog.model.reports import Score, SpeedUp
from benchlog.model.runs import Run
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.model.verdicts import Change, Check, Comparison
from benchlog.store import browsing, database, history, reading
from benchlog.store.live import LiveRuns
from benchlog.store.reading import Selection
from benchlog.workspace import Workspace


class Browser:
    """Answers for as long as its store is open."""

    def __init__(self, sources: Sources, live: Mapping[str, tuple[Run, str]] | None = None) -> None:
        self.live = live or {}
        """Each run that is still in journals by its id, with an edition that changes if samples are withdrawn."""
        # A site asks git the same few questions for each of its thousands of comparisons.
        self._sources, self._store = replace(sources, git=functools.lru_cache(maxsize=256)(sources.git)), sources.store
        self._previous: dict[tuple[str, ...], dict[str, str]] = {}
        self._changes: dict[tuple[str, SeriesKey], list[Change]] = {}

    @property
    def config(self) -> Config:
        return self._sources.config

    def main_ref(self) -> str:
        return lineage.main_ref(self._sources)

    def has_ref(self, ref: str) -> bool:
        return history.has_ref(self._store, ref)

    def refs(self, most: int) -> list[str]:
        """The most recently committed to first."""
        return browsing.refs(self._store, most)

    def order(self, ref: str) -> CommitOrder:
        return lineage.whole_ref(self._sources, ref).order

    def commits(self, ref: str, most: int) -> list[str]:
        """The last ones that have results, oldest first."""
        return history.recent_commits(self._store, lineage.whole_ref(self._sources, ref), most)

    def benchmarks(self, ref: str) -> list[str]:
        return browsing.benchmarks(self._store, ref)

    def places(self, ref: str, benchmark: str) -> list[tuple[str, str]]:
        """Each device and machine that a benchmark has run on."""
        return browsing.places(self._store, benchmark, ref)

    def metrics(self, ref: str, benchmark: str, runs: int) -> list[str]:
        """Those of its last `runs`, the main one first."""
        return browsing.metrics(self._store, benchmark, ref, self.config.about(benchmark).metric, runs)

    def series(self, ref: str, key: SeriesKey, most: int) -> list[ChartPoint]:
        return browsing.series(self._store, key, lineage.whole_ref(self._sources, ref), most)

    def last_started(self) -> Run | None:
        return history.last_started(self._store)

    def newest(self, ref: str) -> Run | None:
        """The last run of the ref's last commit."""
        return history.newest(self._store, lineage.whole_ref(self._sources, ref))

    def recent_runs(self, most: int) -> list[tuple[Run, bool]]:
        """The runs that began last, bare, each with whether it has curves besides the machine's."""
        return browsing.recent(self._store, most)

    def run(self, id: str) -> Run:
        """With its samples. The id may be cut short."""
        if len(ids := history.beginning_with(self._store, "id", id)) != 1:
            raise BenchlogError(f'no one run has the id "{id}"; it may have been pruned, or be in another store.')
        return reading.by_id(self._store, ids[0], with_samples=True)

    def profiles(self, run: Run) -> tuple[Profile, ...]:
        return reading.profiles_of(self._store, run.id)

    def previous(self, run: Run) -> str | None:
        """The id of the `ok` run before this one in its series."""
        if (series := (run.benchmark, run.device, run.machine, run.ref)) not in self._previous:
            span = lineage.whole_ref(self._sources, run.ref)
            ids = browsing.ok_ids(self._store, run.benchmark, (run.device, run.machine), span)
            self._previous[series] = {later: earlier for earlier, later in pairwise(ids)}
        return self._previous[series].get(run.id)

    def check(self, commit: str) -> Check | None:
        """As `benchlog check --commit` judges it. None if its runs have curves and no metrics."""
        try:
            return checking.check(self._sources, commit, Selection())
        except checking.NoRunsError:
            return None

    def changes(self, ref: str, key: SeriesKey) -> list[Change]:
        if (ref, key) not in self._changes:
            self._changes[ref, key] = changes.of_series(self._sources, ref, key)
        return self._changes[ref, key]

    def side(self, name: str) -> list[Run]:
        """The runs that a comparison takes for a commit, a ref or a run's id."""
        return comparing.side(self._sources, name, Selection())

    def compare(self, before: str, after: str) -> Comparison:
        return comparing.compare(self._sources, before, after, Selection())

    def scores(self, ref: str) -> tuple[dict[str, list[Score]], list[SpeedUp]]:
        """Each machine's scores, and each variant's speed against its baseline."""
        series = scoring.main_series(self._sources, ref)
        return scoring.scores(series, self.order(ref)), scoring.speed_ups(series, self.config)


@contextmanager
def browse(workspace: Workspace) -> Iterator[Browser]:
    """The store as it is once the waiting journals have been taken in."""
    with workspace.reading() as store:
        yield Browser(workspace.sources(store))


class Watcher:
    """For a server: follows a store, its journals and its config as they change, and writes to none of them."""

    def __init__(self, workspace: Workspace) -> None:
        with workspace.reading():
            pass  # Takes in what waits, and fails now if the store cannot be read.
        self._workspace, self._live, self._following = workspace, LiveRuns(workspace.journal_folders), threading.Lock()

    def stamp(self) -> str:
        """Changes with each write to the store."""
        return database.stamp(self._workspace.folder)

    @contextmanager
    def browse(self, with_live: bool) -> Iterator[Browser]:
        workspace = replace(self._workspace, config=loading.load(self._workspace.root, os.environ))
        with ExitStack() as stack:
            live = {}
            if with_live:
                # The journals come first: one that has gone by then is in the store.
                stack.enter_context(self._following)
                live = self._live.read(workspace.config)
            try:
                store = stack.enter_context(database.read_only(workspace.folder))
            except BenchlogError:
                # An earlier release's store in a read-only folder can be brought up to date only as a copy.
                store = stack.enter_context(database.open_store(None))
                if not database.copy_into(store, workspace.folder):
                    raise
            yield Browser(workspace.sources(store), live)
