"""What the board looks at: one open view of the store, and the runs that are still in journals."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar

from benchlog.errors import BenchlogError
from benchlog.judging import commit_check, comparison, explainer, lasting_changes, lineage, suite_scores, tails
from benchlog.judging.sources import Sources
from benchlog.model.explanations import Explanation
from benchlog.model.kernels import Inspection
from benchlog.model.outlines import LiveRun, Outline, TrackKey, as_track, key_of
from benchlog.model.profiles import Profile
from benchlog.model.runs import Curve, Run
from benchlog.model.series import ChartPoint, CommitOrder, SeriesKey
from benchlog.model.suites import Score, SpeedUp
from benchlog.model.verdicts import Change, Check, CommitChanges, Comparison, TrackedChange
from benchlog.store import database, listings, run_reader, series_history
from benchlog.store.run_reader import Selection
from benchlog.store.run_search import FIELDS as FIELDS
from benchlog.store.run_search import NAME_COLUMNS as NAME_COLUMNS
from benchlog.store.run_search import Finder
from benchlog.store.tables import curve_chunks, detail_places
from benchlog.workspace import Workspace

T = TypeVar("T")
_MOST_ANSWERS = 2000


class Memo:
    """Keeps what has been worked out of one state of the store. One thread works an answer out, and the others wait."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        if len(self._locks) > _MOST_ANSWERS:
            self._answers, self._locks = {}, {}
        answers = self._answers
        with self._locks.setdefault(key, threading.Lock()):
            if key not in answers:
                answers[key] = work()
            answer: T = answers[key]
        return answer


class Browser:
    """Answers the board's questions, for as long as its store is open."""

    def __init__(self, sources: Sources, live: Mapping[str, LiveRun] | None = None, memo: Memo | None = None) -> None:
        self.live = live or {}
        """Each run that is still in journals, here or on another machine, by its id."""
        self.lacking: set[tuple[str, TrackKey | None]] = set()
        """Gathers the runs whose details, or whose whole track, were asked for and are only on the server."""
        self.memo = memo or Memo()
        # A site asks git the same few questions for each of its comparisons, and a server for each request.
        git = self.memo.get("git", lambda: sources.git)
        self._sources = replace(
            sources, git=git, answers=self.memo.get("answers", dict), explained=self.memo.get("explained", set)
        )
        self._store, self.config = sources.store, sources.config
        self.finder = Finder(self._store, self.config, self.names)

    @contextmanager
    def in_forked_process(self) -> Iterator["Browser"]:
        """Open the same view in a forked process.

        A connection to a file may not cross a fork. One to a copy in memory may.
        """
        path = database.path_of(self._store)
        with database.read_only(path.parent) if path else nullcontext(self._store) as store:
            yield Browser(replace(self._sources, store=store), self.live, self.memo)

    def main_ref(self) -> str:
        return lineage.main_ref(self._sources)

    def has_ref(self, ref: str) -> bool:
        return lineage.has_runs(self._sources, ref)

    def refs(self, most: int) -> list[str]:
        """List the refs that have runs, the most recently committed to first."""
        return listings.refs(self._store, most)

    def order(self, ref: str) -> CommitOrder:
        return lineage.whole_ref(self._sources, ref).order

    def commits(self, ref: str, most: int) -> list[str]:
        """List the last commits that have results, oldest first."""
        return series_history.recent_commits(self._store, lineage.whole_ref(self._sources, ref), most)

    def main_line(self, most: int) -> list[str]:
        """List the main ref's last commits, less those of the branches that it has merged."""
        span = lineage.whole_ref(self._sources, self.main_ref())
        return [commit for commit in self.commits(self.main_ref(), most) if commit not in span.parallel]

    def named_commits(self, refs: Iterable[str]) -> dict[str, str]:
        """Return the commit that a comparison takes for each of these refs, and for each tag that has runs."""
        all_tags = self._sources.git.tags()
        tags = {name: commit for name, commit in all_tags.items() if series_history.place_of(self._store, commit)}
        return tags | {ref: own for ref in refs if ref and (own := lineage.find_commit(self._sources, ref))}

    def run_numbers(self, commit: str) -> list[str]:
        """List the CI run numbers of a commit's runs, oldest first. That of a run outside CI is empty."""
        return list(dict.fromkeys(run.run for run in series_history.runs_of(self._store, commit)))

    def names(self, column: str) -> list[str]:
        """Return the values of `benchmark`, `device`, `machine`, `ref` or `status` in all the store's runs."""
        return self.memo.get(("names", column), lambda: listings.names(self._store, column))

    def count(self) -> int:
        return self.memo.get("count", lambda: run_reader.count(self._store, Selection()))

    def count_long_curves(self) -> int:
        return curve_chunks.count_long(self._store)

    def benchmarks(self, ref: str) -> list[str]:
        return listings.benchmarks(self._store, lineage.whole_ref(self._sources, ref))

    def places(self, ref: str, benchmark: str) -> list[tuple[str, str]]:
        """Return each device and machine that a benchmark has run on."""
        return listings.places(self._store, benchmark, lineage.whole_ref(self._sources, ref))

    def metrics(self, ref: str, benchmark: str, runs: int) -> list[str]:
        """List the metrics of a benchmark's last `runs`, the main one first."""
        span = lineage.whole_ref(self._sources, ref)
        return listings.metrics(self._store, benchmark, span, self.config.about(benchmark).metric, runs)

    def series(self, ref: str, key: SeriesKey, most: int) -> list[ChartPoint]:
        return listings.series(self._store, key, lineage.whole_ref(self._sources, ref), most)

    def last_started(self) -> Run | None:
        return series_history.last_started(self._store)

    def newest(self, ref: str) -> Run | None:
        """Return the last run of the ref's last commit."""
        return series_history.newest(self._store, lineage.whole_ref(self._sources, ref))

    def knows_commit(self, commit: str) -> bool:
        return bool(self._sources.git.commit(commit))

    def run(self, id: str) -> tuple[Run, list[Outline]]:
        """Return a run with its attachments, and the outlines of its tracks. The id may be cut short."""
        if len(ids := series_history.beginning_with(self._store, "id", id)) != 1:
            raise BenchlogError(f'no one run has the id "{id}"; it may have been pruned, or be in another store.')
        run, key = self.bare_run(ids[0]), run_reader.key_of(self._store, ids[0]) or 0
        self.lacking.update((id, None) for id in detail_places.unfetched(self._store, ids))
        inspections = run_reader.attached(self._store, key, Inspection)
        profiles = run_reader.attached(self._store, key, Profile)
        return replace(run, inspections=inspections, profiles=profiles), curve_chunks.outlines(self._store, key)

    def track(self, id: str, key: TrackKey) -> Curve | None:
        """Return all points of a curve or of a metric, or None if they are not here."""
        if live := self.live.get(id):
            tracks = (*live.run.curves, *map(as_track, live.run.metrics))
            return next((track for track in tracks if key_of(track) == key), None)
        if (found := curve_chunks.track(self._store, run_reader.key_of(self._store, id) or 0, key)) is None:
            self.lacking.add((id, key))
        return found

    def unfetched_of_explained(self) -> list[str]:
        """Return the ids of the runs that explanations have rested on, and of which the server has more."""
        explained = self._sources.explained.copy()
        if not explained:
            return []
        commits = [commit for _, commit in explained if commit]
        if not (ids := detail_places.unfetched(self._store, [id for id, _ in explained], commits)):
            self._sources.explained.difference_update(explained)
        return ids

    def previous(self, run: Run) -> str | None:
        """Return the id of the `ok` run before this one in its series."""
        place, span = (run.device, run.machine), lineage.whole_ref(self._sources, run.ref)

        def previous_ids() -> dict[str, str]:
            ids = listings.ok_ids(self._store, run.benchmark, place, span)
            return {later: earlier for earlier, later in pairwise(ids)}

        return self.memo.get(("previous", run.benchmark, place, run.ref), previous_ids).get(run.id)

    def check(self, commit: str) -> Check | None:
        """Judge a commit as `benchlog check --commit` does. None if its runs have curves and no metrics."""

        def judged() -> Check | None:
            try:
                return commit_check.check(self._sources, commit, Selection())
            except commit_check.NoRunsError:
                return None

        return self.memo.get(("check", commit), judged)

    def last_check(self, ref: str) -> Check | None:
        """Judge the ref's last commit."""
        newest = self.memo.get(("newest", ref), lambda: self.newest(ref))
        return self.check(newest.commit) if newest else None

    def changes(self, ref: str, benchmark: str) -> list[TrackedChange]:
        """List the changes of level in all of a benchmark's series."""

        def tracked() -> list[TrackedChange]:
            alike = series_history.keys(self._store, Selection(benchmark), lineage.whole_ref(self._sources, ref))
            keys = (key for key in alike if key.benchmark == benchmark)
            return [change for key in keys for change in lasting_changes.with_states(self._sources, ref, key)]

        return self.memo.get(("changes", ref, benchmark), tracked)

    def by_commit(self, ref: str, changes: Iterable[TrackedChange]) -> list[CommitChanges]:
        """Group the changes by commit, oldest first."""
        return lasting_changes.by_commit(self._sources, ref, changes)

    def explain(self, change: Change) -> Explanation | None:
        return explainer.explain_change(self._sources, change)

    def bare_run(self, id: str) -> Run:
        """Return a stored run without its samples."""
        if (run := next(run_reader.with_ids(self._store, [id]), None)) is None:
            raise BenchlogError(f'no run has the id "{id}"; it may have been pruned, or be in another store.')
        return run

    def samples_of_both(
        self, runs: Sequence[Run], metric: str, *, only_if_tails_differ: bool
    ) -> tuple[str, list[Sequence[float]]]:
        return tails.samples_of_both(self._sources, runs, metric, only_if_tails_differ=only_if_tails_differ)

    def side(self, name: str) -> list[Run]:
        """Return the runs that a comparison takes for a commit, a ref or a run's id."""
        return comparison.side(self._sources, name, Selection())

    def compare(self, before: str, after: str) -> Comparison:
        return comparison.compare(self._sources, before, after, Selection())

    def scores(self, ref: str) -> tuple[dict[str, list[Score]], list[SpeedUp]]:
        """Return each machine's scores, and each variant's speed against its baseline."""
        return suite_scores.scores_and_speed_ups(self._sources, ref, suite_scores.main_series(self._sources, ref))


@contextmanager
def browse(workspace: Workspace) -> Iterator[Browser]:
    """Give the store as it is once the waiting journals have been taken in."""
    with workspace.reading() as store:
        yield Browser(workspace.sources(store))
