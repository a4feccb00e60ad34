"""Judges a commit against the history of its base."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from benchlog.analysis import absence
from benchlog.errors import BenchlogError
from benchlog.judging import jobs, lineage, pipeline, proving, selecting, testing
from benchlog.judging.selecting import Case
from benchlog.judging.sources import Sources
from benchlog.judging.testing import Tested
from benchlog.model.figures import percent
from benchlog.model.runs import UNKNOWN, Run, Status
from benchlog.model.series import Point, SeriesKey, relative, slowdown
from benchlog.model.text import counted, sentence, short
from benchlog.model.verdicts import COUNT_CAVEAT, MIN_HISTORY, Base, Check, Result
from benchlog.store import history
from benchlog.store.history import HistoryRange
from benchlog.store.reading import Selection

_STOPPED_REPORTING = "it reported for earlier commits, and not for this one"


@dataclass(frozen=True)
class Examination:
    """A check, with what `check --confirm` needs to take it further."""

    check: Check
    cases: dict[SeriesKey, Case]
    nominated: dict[SeriesKey, Tested]
    """What the history alone says of each case."""
    span: HistoryRange


def check(sources: Sources, commit: str, selection: Selection, base: str = "", as_of: float = math.inf) -> Check:
    """An empty `commit` stands for runs that have none; each benchmark's newest is then judged.

    With `as_of`, the commit's runs that began after that time are left out, as for the report of an earlier night.
    """
    return examine(sources, commit, selection, base, as_of).check


def examine(
    sources: Sources, commit: str, selection: Selection, base: str = "", as_of: float = math.inf
) -> Examination:
    # The benchmarks that were not asked for still serve as controls.
    stored = list(history.runs_of(sources.store, commit, Selection(machine=selection.machine)))
    job, other_edits = selecting.latest_work((run for run in stored if run.time <= as_of), sources.working_tree)
    runs = [run for run in job if selection.has_series(run)]
    base_range = lineage.find_base(sources, commit, runs[-1] if runs else None, base)
    span = base_range.span
    left_out = {run.id for run in job} | {run.id for run in stored if run.time > as_of}
    # Uncommitted work is judged against its own commit too.
    committed = selecting.by_series(run for run in other_edits if commit and not run.dirty and run.ref == span.ref)

    def history_of(key: SeriesKey) -> list[Point]:
        return selecting.history_of(sources, key, span, left_out) + selecting.points_of(committed.get(key, ()))

    of_job = [
        case
        for key, own in selecting.by_series(job).items()
        for case in selecting.cases_of(sources, key, own, history_of(key))
    ]
    cases = {case.key: case for case in of_job if selection.has_series(case.run)}
    is_confirmed = any(case.metric.proof for case in cases.values())
    nominated, notes = _by_history(cases, of_job)
    notes = [] if is_confirmed else notes  # The pairs have told which it was, or each series says why not.
    is_shallow = bool(base_range.assumed) and sources.git("rev-parse", "--is-shallow-repository") == "true"
    if base_range.assumed:
        nominated = {key: _on_guessed_base(cases[key], tested, is_shallow) for key, tested in nominated.items()}
    # A base that the user named sets aside what was proven against another.
    named_base = span.last if base and span.last != commit else ""
    results = [
        pipeline.judge(sources, case, proving.weigh_stored(case, nominated[key], named_base))
        for key, case in cases.items()
    ]
    # What a guessed base reported may have been added after the commit's branch had left it.
    recent = _recent_series(sources, span, selection) if commit and not is_shallow else []
    bad_runs = selecting.ended_badly(runs, recent)
    recorded = selecting.by_series(bad_runs, any_status=True)
    for key, own in recorded.items():
        case = next(selecting.cases_of(sources, key, own, history_of(key)))
        results.append(
            pipeline.of_bad_run(
                sources, case, testing.against_history(case, len(cases) + len(recorded), jobs.Controls([]))
            )
        )
    for key, status in _absences(recent, {*cases, *recorded}, bad_runs).items():
        reason = _STOPPED_REPORTING if status == "ok" else f"its run is marked {status}"
        results.append(pipeline.missing(key, history_of(key), sources.config.rule(*key), reason, status))
    if not results:
        what = f"the commit {short(commit)} has" if commit else "there are"
        raise NoRunsError(f"{what} no runs to check; run the benchmarks with BENCHMARK_LOG set, or give --commit.")

    results.sort(key=Result.rank)
    notes = [*([sentence(base_range.assumed)] if base_range.assumed else []), *notes, *proving.summary(results)]
    if any(result.evidence == "count" and result.verdict != "new" for result in results):
        notes.append(COUNT_CAVEAT)
    if all(result.verdict == "new" for result in results):
        needed = counted(1 if all(case.is_count for case in cases.values()) else MIN_HISTORY, "earlier run")
        is_new_machine = any(key.machine not in {run.machine for run in runs} for keys in recent for key in keys)
        cure = "which INFLUXDB_HOST lets a throwaway runner pull, or else --confirm to run the base"
        if is_confirmed:
            cure = "or else pairs with the base"
        elif is_new_machine:
            cure = (
                "and its runs are of other machines; --confirm, in the job that ran the benchmarks, runs the base here"
            )
        notes.append(
            f"Nothing was judged: a verdict needs {needed} of {span.ref or 'the base'} "
            f"on the same device and machine, {cure}."
        )
    verdicts = Check(results, commit, Base(span.ref, span.last or None), notes, any(run.dirty for run in runs))
    return Examination(verdicts, cases, nominated, span)


def _by_history(cases: dict[SeriesKey, Case], of_job: Sequence[Case]) -> tuple[dict[SeriesKey, Tested], list[str]]:
    """Each case against its history, and a note for each machine on which everything got slower."""
    controls = jobs.Controls(of_job)
    tested = {key: testing.against_history(case, len(cases), controls) for key, case in cases.items()}
    plain = {key: test.uncontrolled for key, test in tested.items() if test.uncontrolled and not cases[key].rule.mute}
    slowdowns = {key: slowdown(judgement.change, cases[key].metric.better) or 0 for key, judgement in plain.items()}
    notes = []
    for shared in jobs.moved_together(slowdowns, {key for key, judgement in plain.items() if judgement.is_unusual}):
        for key in shared.suspects:
            tested[key] = replace(tested[key], judgement=replace(tested[key].judgement, suspect=True))
        where = f" on {shared.machine}" if shared.machine != UNKNOWN else ""
        meaning = (
            "Either the machine was slow or the commit slowed them all"
            if shared.suspects
            else "Earlier jobs have been as slow, but a commit that slowed them all would look the same"
        )
        notes.append(
            f"All {shared.benchmarks:,} benchmarks{where}, or nearly all, moved together by {percent(shared.size)}. "
            f"{meaning}; running the base beside it, as --confirm does, tells which."
        )
    return tested, notes


def _on_guessed_base(case: Case, tested: Tested, is_shallow: bool) -> Tested:
    """The branch may have left the base before a speed-up. Without git, a value past all history is still slower."""
    judgement = tested.judgement
    if judgement.verdict != "regressed":
        return tested
    gaps = (slowdown(relative(judgement.value, point.value), case.metric.better) for point in case.history)
    if not is_shallow and all(gap is None or gap > judgement.min_change for gap in gaps):
        return tested
    notes = (*tested.notes, "its base is a guess; fetch more history")
    return replace(tested, judgement=replace(judgement, verdict="unchanged", suspect=True), notes=notes)


class NoRunsError(BenchlogError):
    """There is nothing to judge, as against a fault in judging it."""


def _recent_series(sources: Sources, span: HistoryRange, selection: Selection) -> list[set[SeriesKey]]:
    commits = history.recent_commits(sources.store, span, absence.RECENT_COMMITS, selection)
    return [history.series_of(sources.store, commit, span.ref, selection) for commit in commits]


def _absences(
    recent: list[set[SeriesKey]], present: Collection[SeriesKey], bad_runs: Sequence[Run]
) -> dict[SeriesKey, Status]:
    """The series that should have a value and have none, each with the status of the run that is to blame, or `ok`."""
    statuses: dict[SeriesKey, Status] = dict.fromkeys(absence.absent(recent, present), "ok")
    for run in bad_runs:
        alike = [key for key in [*statuses, *present] if (key.benchmark, key.device) == (run.benchmark, run.device)]
        own = [key for key in alike if key.machine == run.machine]
        if not own and not any(key in present for key in alike):  # It failed on another machine than the usual one.
            own = [key for key in alike if key.metric]
        blamed = (
            [key for key in own if key not in present]
            if own
            else [SeriesKey(run.benchmark, "", run.device, run.machine)]
        )
        statuses |= dict.fromkeys(blamed, run.status)
    return statuses
