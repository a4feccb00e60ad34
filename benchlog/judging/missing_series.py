"""Judges what a commit's job has not delivered: runs that did not end well, and series or statistics with no value."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from benchlog.judging import job_controls, renames, series_cases, significance, verdict
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import Measured, Unmeasured
from benchlog.model import statistics
from benchlog.model.machine_names import hardware_of
from benchlog.model.metric_names import SUMMED
from benchlog.model.notes import Reason
from benchlog.model.pytest_names import CALL_TIME, is_side_figure, is_test
from benchlog.model.runs import COMMAND, Run, Status
from benchlog.model.series import Point, SeriesKey
from benchlog.model.statistics import OF_SINGLE_CALLS, TIME_TO_TARGET, samples_needed
from benchlog.model.verdicts import Result
from benchlog.store import series_history
from benchlog.store.run_reader import Selection
from benchlog.store.series_history import HistoryRange
from benchlog.store.tables import launches

RECENT_COMMITS = 5
"""A choice: enough for a majority that one failed job does not change."""


def absent(recent: Sequence[Collection[SeriesKey]], present: Collection[SeriesKey]) -> list[SeriesKey]:
    """List the series that used to report and are not present.

    `recent` has the series of each of the base's last commits, oldest first.

    A series is expected if it reported for most of them, so a nightly one is not. Hosted runners change their CPU from
    job to job, so another machine stands in for the usual one, unless that other machine always reports too.
    """
    seen = Counter(key for keys in recent for key in keys)
    anywhere = Counter(name for keys in recent for name in {key[:3] for key in keys})
    last_of = {key[:3]: key for keys in recent for key in sorted(keys)}
    reporting: dict[tuple[str, ...], list[SeriesKey]] = {}
    for key in present:
        reporting.setdefault(key[:3], []).append(key)

    def is_usual(count: int) -> bool:
        return 2 * count > len(recent)

    missing = []
    for key, count in seen.items():
        stand_ins = reporting.get(key[:3])
        if stand_ins is None:
            if is_usual(anywhere[key[:3]]) and (is_usual(count) or key == last_of[key[:3]]):
                missing.append(key)
        elif key not in stand_ins and is_usual(count) and all(seen[other] == len(recent) for other in stand_ins):
            missing.append(key)
    return missing


def recent_series(sources: Sources, span: HistoryRange, selection: Selection) -> list[set[SeriesKey]]:
    """Return the series of each of the base's last commits, oldest first."""
    commits = series_history.recent_commits(sources.store, span, RECENT_COMMITS, selection)
    return [series_history.series_of(sources.store, commit, span, selection) for commit in commits]


def judge(
    sources: Sources,
    job: Sequence[Run],
    runs: Sequence[Run],
    judged: Mapping[SeriesKey, Case],
    recent: Sequence[set[SeriesKey]],
    history_of: Callable[[SeriesKey], list[Point]],
    *,
    is_partial: bool,
) -> tuple[list[Result], list[Reason]]:
    """Return a result for each series that has no value from an `ok` run, and what to say of those that get none.

    `runs` are those of the `job` that were asked for, and `judged` the series of those that ended well.
    """
    own_ids = launches.recorded_here(sources.store, [run.id for run in job])
    bad_runs = series_cases.ended_badly(runs, recent)
    # Only a job that has run benchmarks itself can finish before the others. One that collects must have them all.
    unfinished = {run.benchmark for run in bad_runs if own_ids and run.status == "running" and run.id not in own_ids}
    reporting = {hardware_of(run.machine) for run in job}

    results = []
    recorded = series_cases.by_series(bad_runs, any_status=True)
    for key, own in recorded.items():
        case = next(series_cases.cases_of(sources, key, own, history_of(key)))
        tested = significance.against_history(case, len(judged) + len(recorded), job_controls.Controls([]))
        is_waiting = case.run.status == "running" and key.benchmark in unfinished
        results.append(verdict.judge(sources, Measured(case, tested, is_waiting=is_waiting)))

    present, skipped = renames.with_other_names(sources, {*judged, *recorded}, job), 0
    ran = {run.benchmark for run in job}
    explained = _not_finite(sources, runs, present) | _absent_statistics(sources, runs)
    statuses = _statuses(recent, present, bad_runs)
    unsaid: dict[str, tuple[Reason, list[str]]] = {}
    for key, why in explained.items():
        rule, is_expected = sources.config.rule(*key), statuses.pop(key, None) is not None
        if why.kind == "not finite" or is_expected or rule.limit is not None:
            state: verdict.Absence = "not finite" if why.kind == "not finite" else "absent"
            results.append(verdict.decide(Unmeasured(key, why, history_of(key), state=state), rule))
        else:
            unsaid.setdefault(why.kind, (why, []))[1].append(f"{key.benchmark} {key.metric}")
    for key, status in statuses.items():
        if is_side_figure(key.benchmark, key.metric) or _is_no_longer_asked_for(sources, key, recent, judged):
            continue
        if is_partial and key.benchmark not in ran:
            skipped += 1
            continue
        reason, is_waiting = Reason.of("stopped reporting"), False
        if status != "ok":
            reason = Reason.of("run status", status=status)
            is_waiting = status == "running" and key.benchmark in unfinished
        elif own_ids and hardware_of(key.machine) not in reporting:
            reason, is_waiting = Reason.of("not reported yet"), True
        evidence = Unmeasured(key, reason, history_of(key), status, "waiting" if is_waiting else "absent")
        results.append(verdict.decide(evidence, sources.config.rule(*key)))
    reasons = [Reason.of("partial", series=skipped)] if skipped else []
    reasons += [Reason.of("absent statistics", series=names, why=why) for why, names in unsaid.values()]
    return results, reasons


def _not_finite(sources: Sources, runs: Sequence[Run], present: Collection[SeriesKey]) -> dict[SeriesKey, Reason]:
    """Return a reason for each metric that has no finite sample at all, and for its `last` if a rule asks for that."""
    reasons = {}
    for run in runs:
        for metric, what in run.not_finite.items():
            key = SeriesKey(run.benchmark, metric, run.device, run.machine)
            if run.status == "ok" and key not in present:
                reasons[key] = Reason.of("not finite", metric=key.metric, what=str(what))
                if "last" in (sources.config.rule(*key).statistics or ()):
                    reasons[key._replace(metric=f"{key.metric}.last")] = reasons[key]
    return reasons


def _is_no_longer_asked_for(
    sources: Sources, key: SeriesKey, recent: Sequence[set[SeriesKey]], judged: Mapping[SeriesKey, Case]
) -> bool:
    """Say whether the series is a statistic of another one, and its rule is gone."""
    metric, statistic = statistics.split(key.metric)
    if not statistic or not any(key._replace(metric=metric) in keys for keys in recent):
        return False
    rule = sources.config.rule(*key._replace(metric=metric))
    if statistic == TIME_TO_TARGET:
        return rule.target is None
    measured = judged.get(key._replace(metric=metric))
    return statistic not in rule.statistics_for(measured.direction if measured else "unknown")


def _statuses(
    recent: Sequence[set[SeriesKey]], present: Collection[SeriesKey], bad_runs: Sequence[Run]
) -> dict[SeriesKey, Status]:
    """Return the series that should have a value and have none, each with the status of the run to blame, or `ok`."""
    statuses: dict[SeriesKey, Status] = dict.fromkeys(absent(recent, present), "ok")
    for run in bad_runs:
        alike = [key for key in [*statuses, *present] if (key.benchmark, key.device) == (run.benchmark, run.device)]
        own = [key for key in alike if key.machine == run.machine]
        if not own and not any(key in present for key in alike):  # It failed on another machine than the usual one.
            own = [key for key in alike if key.metric]
        if not own:
            statuses[SeriesKey(run.benchmark, "", run.device, run.machine)] = run.status
        statuses |= dict.fromkeys((key for key in own if key not in present), run.status)
    return statuses


def _absent_statistics(sources: Sources, runs: Sequence[Run]) -> dict[SeriesKey, Reason]:
    """Return the reason for each statistic that the rules ask for, and that none of the runs has."""
    if not sources.config.asks_for_statistics:
        return {}
    runs = [run for run in runs if run.status == "ok"]
    present = {(run.benchmark, metric.name, run.device, run.machine) for run in runs for metric in run.metrics}
    reasons = {}
    for run in runs:
        for name, why in _asked(sources, run):
            reasons[SeriesKey(run.benchmark, name, run.device, run.machine)] = why
    return {key: why for key, why in reasons.items() if key not in present}


def _asked(sources: Sources, run: Run) -> Iterator[tuple[str, Reason]]:
    """Yield each statistic that the rules ask of the run, with what would explain its absence."""
    for metric in run.metrics:
        rule = sources.config.rule(run.benchmark, metric.name, run.device, run.machine)
        # A rule for all metrics is not meant for those that only ever have one figure.
        is_single = metric.event == COMMAND or metric.name in SUMMED or (metric.spread is None and metric.n == 1)
        if (is_single or is_side_figure(run.benchmark, metric.name)) and rule.metric != metric.name:
            continue
        for statistic in rule.statistics_for(metric.better):
            why, needed = Reason.of("no samples"), samples_needed(statistic)
            is_of_calls = statistic in OF_SINGLE_CALLS and metric.name == CALL_TIME and is_test(run.benchmark)
            if statistic == "last" and (what := run.not_finite.get(metric.name)) and what.is_last:
                why = Reason.of("not finite", metric=metric.name, what=str(what))
            elif metric.n - metric.warmup < needed and not is_of_calls:
                why = Reason.of("too few samples", samples=metric.n - metric.warmup, needed=needed)
            yield f"{metric.name}.{statistic}", why
        if rule.target is not None:
            yield f"{metric.name}.{TIME_TO_TARGET}", Reason.of("target not reached", target=rule.target)
