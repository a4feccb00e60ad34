"""Judges a commit against the history of its base."""

import math
from collections.abc import Collection, Sequence

from benchlog.analysis import absence
from benchlog.errors import BenchlogError
from benchlog.judging import lineage, pipeline, selecting, testing
from benchlog.judging.sources import Sources
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey
from benchlog.model.text import sentence, short
from benchlog.model.verdicts import MIN_HISTORY, Base, Check, Result
from benchlog.store import history
from benchlog.store.history import HistoryRange
from benchlog.store.reading import Selection


def check(sources: Sources, commit: str, selection: Selection, base: str = "", as_of: float = math.inf) -> Check:
    """An empty `commit` stands for runs that have none; each benchmark's newest is then judged.

    With `as_of`, the commit's runs that began after that time are left out, as for the report of an earlier night.
    """
    stored = list(history.runs_of(sources.store, commit, selection))
    runs, other_edits = selecting.latest_work((run for run in stored if run.time <= as_of), sources.working_tree)
    base_range = lineage.find_base(sources, commit, runs[-1] if runs else None, base)
    span = base_range.span
    left_out = {run.id for run in runs} | {run.id for run in stored if run.time > as_of}
    # Uncommitted work is judged against its own commit too.
    committed = selecting.by_series(run for run in other_edits if commit and not run.dirty and run.ref == span.ref)

    def history_of(key: SeriesKey) -> list[Point]:
        return selecting.history_of(sources, key, span, left_out) + selecting.points_of(committed.get(key, ()))

    present = selecting.by_series(runs)
    cases = [case for key, own in present.items() for case in selecting.cases_of(sources, key, own, history_of(key))]
    results = [pipeline.judge(sources.store, case, testing.against_history(case, len(cases))) for case in cases]
    recent = _recent_series(sources, span, selection) if commit else []
    for key, reason in _absences(recent, present, runs).items():
        results.append(pipeline.missing(key, history_of(key), sources.config.rule(*key), reason))
    if not results:
        what = f"the commit {short(commit)} has" if commit else "there are"
        raise NoRunsError(f"{what} no runs to check; run the benchmarks with BENCHMARK_LOG set, or give --commit.")

    notes = [sentence(base_range.assumed)] if base_range.assumed else []
    if all(result.verdict == "new" for result in results):
        notes.append(
            f"Nothing was judged: a verdict needs {MIN_HISTORY} earlier runs of {span.ref or 'the base'} "
            "on the same device and machine. On a throwaway runner, set INFLUXDB_HOST so that they can be pulled."
        )
    is_dirty = any(run.dirty for run in runs)
    return Check(sorted(results, key=Result.rank), commit, Base(span.ref, span.last or None), notes, is_dirty)


class NoRunsError(BenchlogError):
    """There is nothing to judge, as against a fault in judging it."""


def _recent_series(sources: Sources, span: HistoryRange, selection: Selection) -> list[set[SeriesKey]]:
    commits = history.recent_commits(sources.store, span, absence.RECENT_COMMITS, selection)
    return [history.series_of(sources.store, commit, span.ref, selection) for commit in commits]


def _absences(
    recent: list[set[SeriesKey]], present: Collection[SeriesKey], runs: Sequence[Run]
) -> dict[SeriesKey, str]:
    """The series that should have a value and have none, each with the reason."""
    reasons = dict.fromkeys(absence.absent(recent, present), "it reported for earlier commits, and not for this one")
    succeeded = {(run.benchmark, run.device) for run in runs if run.status == "ok"}
    for run in runs:
        if (run.benchmark, run.device) not in succeeded:
            usual = [key for key in reasons if (key.benchmark, key.device) == (run.benchmark, run.device)]
            names = [metric.name for metric in run.metrics] or [""]
            own = [SeriesKey(run.benchmark, name, run.device, run.machine) for name in names]
            reasons |= dict.fromkeys(usual or own, f"its run is marked {run.status}")
    return reasons
