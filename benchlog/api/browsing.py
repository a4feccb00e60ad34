"""What the board looks at: one open view of the store, and the runs that are still in journals."""

import math
import os
import threading
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise

from benchlog.api.finding import Finder
from benchlog.api.memo import Memo
from benchlog.config import loading
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.judging import checking, comparing, explaining, level_tables, lineage, regressions, scoring, tails
from benchlog.judging.sources import Sources
from benchlog.model.explanations import Explanation
from benchlog.model.order import CommitOrder
from benchlog.model.profiles import Profile
from benchlog.model.regressions import CommitChanges, TrackedChange
from benchlog.model.reports import Score, SpeedUp
from benchlog.model.runs import Run
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.model.verdicts import Change, Check, Comparison, LevelTable
from benchlog.store import browsing, catalogue, database, history, reading
from benchlog.store.live import LiveRuns
from benchlog.store.reading import Selection
from benchlog.workspace import Workspace

_GIT_SECONDS = 2  # A live page asks several times a second, and git need not be asked so often.


class Browser:
    """Answers for as long as its store is open."""

    def __init__(
        self, sources: Sources, live: Mapping[str, tuple[Run, str]] | None = None, memo: Memo | None = None
    ) -> None:
        self.live = live or {}
        """Each run that is still in journals by its id, with an edition that changes if samples are withdrawn."""
        self.memo = memo or Memo()
        # A site asks git the same few questions for each of its comparisons, and a server for each request.
        git = self.memo.get("git", lambda: sources.git)
        self._sources = replace(sources, git=git, answers=self.memo.get("answers", dict))
        self._store = sources.store
        self.finder = Finder(self._store, self.config, self.names)

    @contextmanager
    def in_forked_process(self) -> Iterator["Browser"]:
        """A connection to a file may not cross a fork. One to a copy in memory may."""
        path = database.path_of(self._store)
        with database.read_only(path.parent) if path else nullcontext(self._store) as store:
            yield Browser(replace(self._sources, store=store), self.live, self.memo)

    @property
    def config(self) -> Config:
        return self._sources.config

    def main_ref(self) -> str:
        return lineage.main_ref(self._sources)

    def has_ref(self, ref: str) -> bool:
        return lineage.has_runs(self._sources, ref)

    def refs(self, most: int) -> list[str]:
        """The most recently committed to first."""
        return browsing.refs(self._store, most)

    def order(self, ref: str) -> CommitOrder:
        return lineage.whole_ref(self._sources, ref).order

    def commits(self, ref: str, most: int) -> list[str]:
        """The last ones that have results, oldest first."""
        return history.recent_commits(self._store, lineage.whole_ref(self._sources, ref), most)

    def names(self, column: str) -> list[str]:
        """The values of `benchmark`, `device`, `machine`, `ref` or `status` in all the store's runs."""
        return self.memo.get(("names", column), lambda: catalogue.names(self._store, column))

    def count(self) -> int:
        return self.memo.get("count", lambda: reading.count(self._store, Selection()))

    def benchmarks(self, ref: str) -> list[str]:
        return browsing.benchmarks(self._store, lineage.whole_ref(self._sources, ref))

    def places(self, ref: str, benchmark: str) -> list[tuple[str, str]]:
        """Each device and machine that a benchmark has run on."""
        return browsing.places(self._store, benchmark, lineage.whole_ref(self._sources, ref))

    def metrics(self, ref: str, benchmark: str, runs: int) -> list[str]:
        """Those of its last `runs`, the main one first."""
        span = lineage.whole_ref(self._sources, ref)
        return browsing.metrics(self._store, benchmark, span, self.config.about(benchmark).metric, runs)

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
        place, span = (run.device, run.machine), lineage.whole_ref(self._sources, run.ref)

        def previous_ids() -> dict[str, str]:
            ids = browsing.ok_ids(self._store, run.benchmark, place, span)
            return {later: earlier for earlier, later in pairwise(ids)}

        return self.memo.get(("previous", run.benchmark, place, run.ref), previous_ids).get(run.id)

    def check(self, commit: str) -> Check | None:
        """As `benchlog check --commit` judges it. None if its runs have curves and no metrics."""

        def judged() -> Check | None:
            try:
                return checking.check(self._sources, commit, Selection())
            except checking.NoRunsError:
                return None

        return self.memo.get(("check", commit), judged)

    def last_check(self, ref: str) -> Check | None:
        """Of the ref's last commit."""
        newest = self.memo.get(("newest", ref), lambda: self.newest(ref))
        return self.check(newest.commit) if newest else None

    def changes(self, ref: str, benchmark: str) -> list[TrackedChange]:
        """Of all its series."""

        def tracked() -> list[TrackedChange]:
            alike = history.keys(self._store, Selection(benchmark), lineage.whole_ref(self._sources, ref))
            keys = (key for key in alike if key.benchmark == benchmark)
            return [change for key in keys for change in regressions.of_series(self._sources, ref, key)]

        return self.memo.get(("changes", ref, benchmark), tracked)

    def by_commit(self, ref: str, changes: Iterable[TrackedChange]) -> list[CommitChanges]:
        """Oldest first."""
        return regressions.by_commit(self._sources, ref, changes)

    def explain(self, change: Change) -> Explanation | None:
        return explaining.explain_change(self._sources, change)

    def bare_run(self, id: str) -> Run:
        """Without its samples."""
        if (run := next(reading.with_ids(self._store, [id]), None)) is None:
            raise BenchlogError(f'no run has the id "{id}"; it may have been pruned, or be in another store.')
        return run

    def level_table(self, key: SeriesKey, commits: Container[str], series: int) -> LevelTable | None:
        """Return what a comparison of `series` series says of any two of these commits of the main ref."""
        changes = [change for change in self.changes(self.main_ref(), key.benchmark) if change.key == key]
        return level_tables.of_series(self._sources, key, changes, commits, series)

    def samples_of_both(
        self, ids: Sequence[str], metric: str, *, only_if_tails_differ: bool
    ) -> tuple[str, list[Sequence[float]]]:
        return tails.samples_of_both(self._sources, ids, metric, only_if_tails_differ=only_if_tails_differ)

    def side(self, name: str) -> list[Run]:
        """The runs that a comparison takes for a commit, a ref or a run's id."""
        return comparing.side(self._sources, name, Selection())

    def compare(self, before: str, after: str) -> Comparison:
        return comparing.compare(self._sources, before, after, Selection())

    def scores(self, ref: str) -> tuple[dict[str, list[Score]], list[SpeedUp]]:
        """Each machine's scores, and each variant's speed against its baseline."""
        return scoring.scores_and_speed_ups(self._sources, ref, scoring.main_series(self._sources, ref))


@contextmanager
def browse(workspace: Workspace) -> Iterator[Browser]:
    """The store as it is once the waiting journals have been taken in."""
    with workspace.reading() as store:
        yield Browser(workspace.sources(store))


class Watcher:
    """For a server: follows a store, its journals and its config as they change. It writes only for a new rule."""

    def __init__(self, workspace: Workspace) -> None:
        with workspace.reading():
            pass  # Takes in what waits, and fails now if the store cannot be read.
        self._workspace, self._live, self._following = workspace, LiveRuns(workspace.journal_folders), threading.Lock()
        self._remembered: tuple[object, Memo] = (None, Memo())
        self._branches = (-math.inf, "")

    def stamp(self) -> str:
        """Changes with each write to the store."""
        return database.stamp(self._workspace.folder)

    @contextmanager
    def browse(self, with_live: bool) -> Iterator[Browser]:
        workspace = replace(self._workspace, config=loading.load(self._workspace.root, os.environ))
        if workspace.config.asks_for_statistics and workspace.config.rules != self._workspace.config.rules:
            with workspace.reading():  # It works out the statistics that the new rules ask for.
                self._workspace = workspace
        with ExitStack() as stack:
            live = {}
            if with_live:
                # The journals come first: one that has gone by then is in the store.
                stack.enter_context(self._following)
                live = self._live.read(workspace.config)
            memo = self._memo(workspace)
            try:
                store = stack.enter_context(database.read_only(workspace.folder))
            except BenchlogError:
                # An earlier release's store in a read-only folder can be brought up to date only as a copy.
                store = stack.enter_context(database.open_store(None))
                if not database.copy_into(store, workspace.folder):
                    raise
            yield Browser(workspace.sources(store), live, memo)

    def _memo(self, workspace: Workspace) -> Memo:
        """A new one once the store, the config or one of git's branches has changed."""
        now = time.monotonic()
        if now > self._branches[0] + _GIT_SECONDS:
            self._branches = (now, workspace.git().state_of_refs())
        state, remembered = (self.stamp(), workspace.config, self._branches[1]), self._remembered
        if remembered[0] != state:
            self._remembered = remembered = (state, Memo())
        return remembered[1]
