"""Judges one set of runs against another, series by series."""

import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean, median
from typing import Any

from benchlog.analysis.differences import differences
from benchlog.analysis.scale import middle
from benchlog.analysis.verdict import ratio_interval
from benchlog.errors import BenchlogError
from benchlog.judging import jobs, lineage, pipeline, proving, selecting, testing
from benchlog.judging.selecting import Case, Measurement, values_of
from benchlog.judging.sources import Sources
from benchlog.model import units
from benchlog.model.figures import amount
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, by_commit, values
from benchlog.model.text import counted
from benchlog.model.verdicts import ComparedSeries, Comparison, Direction, Result
from benchlog.store import history, reading
from benchlog.store.history import HistoryRange
from benchlog.store.reading import Selection

_RUN_NUMBER = re.compile(r"(#|run )?([0-9]+)", re.I)
_SHORTEST_HASH = 4  # As for git.
_DIRECTIONS: dict[str, Direction] = {"regressed": "worse", "improved": "better", "unchanged": "same"}


def compare(sources: Sources, before_name: str, after_name: str, selection: Selection) -> Comparison:
    """Each name is a commit, a ref, a CI run's number or a run's id."""
    before, after = (side(sources, name, selection) for name in (before_name, after_name))
    old, new = (selecting.by_series(runs, any_status=True) for runs in (before, after))
    matched = [
        (old_key, new_key)
        for old_key, new_key in _matches(old, new, any_name=len(before) == len(after) == 1)
        if units.factor(old[old_key][-1][1].unit, new[new_key][-1][1].unit)
    ]
    if not matched:
        raise BenchlogError(
            f'"{before_name}" and "{after_name}" have no series in common; "benchlog show" lists the runs.'
        )

    before_ids, after_ids = {run.id for run in before}, {run.id for run in after}
    leading_up, main = _leading_up_to(sources, before[-1]), lineage.whole_ref(sources, lineage.main_ref(sources))
    cases: list[tuple[Case, list[Point]]] = []
    for old_key, new_key in matched:
        earlier = selecting.history_of(sources, old_key, leading_up, after_ids) if leading_up else []
        noise = selecting.history_of(sources, old_key, main, before_ids | after_ids)
        own, for_noise = (
            selecting.cases_of(sources, new_key, new[new_key], points, old[old_key]) for points in (earlier, noise)
        )
        cases += [(case, other.history) for case, other in zip(own, for_noise, strict=True)]
    others = _other_benchmarks(sources, after_name, new, leading_up) if selection != Selection() else []
    controls = jobs.Controls([*(case for case, _ in cases), *others])
    results = [_compared(sources, case, len(cases), noise, controls) for case, noise in cases]

    last_runs = {(old[a][-1][0].id, new[b][-1][0].id): (old[a][-1][0], new[b][-1][0]) for a, b in matched}
    phases = [result.why for result, (case, _) in zip(results, cases, strict=True) if _is_phase(case) and result.why]
    return Comparison(
        before=before[0].commit,
        after=after[0].commit,
        results=sorted(results, key=lambda result: (result.outcome != "worse", -(result.cost or 1), result.key)),
        geometric_mean=_mean_cost(
            result
            for result, (case, _) in zip(results, cases, strict=True)
            if not (case.is_warmup_cost or case.is_total)
        ),
        differences=list(dict.fromkeys(item for runs in last_runs.values() for item in differences(*runs))),
        why=sorted(phases, key=lambda why: (not why.causes, -abs(why.size))),
        only_before=sorted(set(old) - {key for key, _ in matched}),
        only_after=sorted(set(new) - {key for _, key in matched}),
        dirty=(any(run.dirty for run in before), any(run.dirty for run in after)),
    )


def side(sources: Sources, name: str, selection: Selection) -> list[Run]:
    """The `ok` runs of a commit, a ref, a CI run or a run id. For a benchmark with none, what its others recorded."""
    ids = history.beginning_with(sources.store, "id", name) if name else []
    commit, number = _numbered(sources, name) if ids != [name] else (None, "")
    if commit is None and name and ids != [name]:
        commit = lineage.find_commit(sources, name)
    if commit is not None:
        stored = history.runs_of(sources.store, commit, selection)
        named = (run for run in stored if (run.run == number if number else commit or run.ref == name))
        runs, _ = selecting.latest_work(named, sources.working_tree)
    elif len(ids) == 1:
        runs = [reading.by_id(sources.store, ids[0])]
    else:
        problem = "more than one run's id begins with" if ids else "no commit, ref or run id is"
        raise BenchlogError(f'{problem} "{name}"; "benchlog show" lists the runs, and "benchlog pull" fetches more.')
    bad = {run.id for run in selecting.ended_badly(runs) if run.metrics}
    if not (usable := [run for run in runs if run.status == "ok" or run.id in bad]):
        raise BenchlogError(f'"{name}" has no run with figures to compare; "benchlog show" lists the runs.')
    return usable


def _numbered(sources: Sources, name: str) -> tuple[str | None, str]:
    """The commit and the number of the CI run that a name such as 119 or #119 stands for, if it does."""
    match = _RUN_NUMBER.fullmatch(name)
    if (
        not match
        or history.has_ref(sources.store, name)
        or not (commits := history.commits_of_run(sources.store, match[2]))
    ):
        return None, ""
    if len(commits) > 1:
        raise BenchlogError(f"the runs numbered {match[2]} are of several commits; name a commit or a run's id.")
    is_also_hash = not match[1] and len(name) >= _SHORTEST_HASH
    if is_also_hash and history.beginning_with(sources.store, "commit", name) not in ([], commits):
        raise BenchlogError(
            f'"{name}" is a run\'s number and the start of a commit; write #{name}, or more of the commit.'
        )
    return commits[0], match[2]


def _leading_up_to(sources: Sources, run: Run) -> HistoryRange | None:
    """The history that `check --base` would take for the run's commit."""
    if run.dirty:
        return None
    return (
        lineage.up_to(sources, run.ref, run.commit)
        if run.commit
        else HistoryRange(run.ref, (run.commit_time, run.time))
    )


def _other_benchmarks(
    sources: Sources, name: str, compared: Container[SeriesKey], span: HistoryRange | None
) -> list[Case]:
    """The cases of a side that were not asked for, which still serve as controls."""
    runs = side(sources, name, Selection())
    ids = {run.id for run in runs}
    return [
        case
        for key, own in selecting.by_series(runs).items()
        if span and key not in compared
        for case in selecting.cases_of(sources, key, own, selecting.history_of(sources, key, span, ids))
    ]


def _compared(
    sources: Sources, case: Case, series: int, noise: Sequence[Point], controls: jobs.Controls
) -> ComparedSeries:
    tested = testing.between_sides(case, series, noise, controls)
    if base := case.before[-1][0].commit:
        tested = proving.weigh_stored(case, tested, base)
    result = pipeline.judge(sources, case, tested, always_explain=_is_phase(case))
    old, new = values_of(case.before), values_of(case.measurements)
    before, after = middle(old), middle(new)
    ratio = after / before if min(before, after) > 0 and 1e-100 < after / before < 1e100 else None
    commits = values(by_commit(noise)[-testing.MOST_HISTORY :])
    fields: dict[str, Any] = vars(_with_notes(result, case, before)) | {"runs": (len(old), len(new))}
    return ComparedSeries(
        **fields,
        before=before,
        after=after,
        ratio=ratio,
        interval=None if ratio is None else ratio_interval(old, new, commits),
        outcome=_DIRECTIONS.get(result.verdict, "same" if before == after else "unknown"),
        warmup_costs=(_warmup_cost(case.before), _warmup_cost(case.measurements)),
    )


def _with_notes(result: Result, case: Case, before: float) -> Result:
    """Only the notes on how the two sides differ from what the ratio suggests."""
    notes = [f"the run before is marked {status}"] if (status := case.before[-1][0].status) != "ok" else []
    if (method := case.before[-1][1].method) != case.metric.method:
        notes.append(f"computed as {method} before and as {case.metric.method} after")
    if result.baseline and not math.isclose(
        result.baseline, before, rel_tol=result.detectable / 4 if result.detectable else 1e-9
    ):
        level = amount(result.baseline, result.unit)
        notes.append(f"judged against {level}, the level of {counted(result.history, 'commit')} up to before")
    return replace(result, notes=(*notes, *result.notes))


def _is_phase(case: Case) -> bool:
    """Whether the series is the cost of an event: its count, its wall time, or its kernel time if it has no other."""
    if case.is_count:
        return True
    kinds = {metric.kind for metric in case.run.metrics if metric.event == case.metric.event}
    return not case.is_warmup_cost and case.metric.kind == ("wall" if "wall" in kinds else "kernel")


def _matches(
    old: Iterable[SeriesKey], new: Iterable[SeriesKey], any_name: bool
) -> Iterator[tuple[SeriesKey, SeriesKey]]:
    """Pairs each series with itself. Of those that are left, it pairs two that differ only in the machine, then in
    the device too, and with `any_name` in the benchmark too, wherever there is just one such on each side.
    """
    shared_parts = [
        ("benchmark", "metric", "device", "machine"),
        ("benchmark", "metric", "device"),
        ("benchmark", "metric"),
    ]
    unmatched = [set(old), set(new)]
    for parts in [*shared_parts, ("metric",)] if any_name else shared_parts:
        groups: dict[tuple[str, ...], tuple[list[SeriesKey], list[SeriesKey]]] = {}
        for index, keys in enumerate(unmatched):
            for key in sorted(keys):
                groups.setdefault(tuple(getattr(key, part) for part in parts), ([], []))[index].append(key)
        for olds, news in groups.values():
            if len(olds) == len(news) == 1:
                unmatched[0].remove(olds[0])
                unmatched[1].remove(news[0])
                yield olds[0], news[0]


def _mean_cost(results: Iterable[ComparedSeries]) -> float | None:
    costs: dict[str, list[float]] = {}
    for result in results:
        if result.cost is not None:
            costs.setdefault(result.benchmark, []).append(result.cost)
    return geometric_mean(map(geometric_mean, costs.values())) if costs else None


def _warmup_cost(measurements: Sequence[Measurement]) -> float | None:
    costs = [metric.warmup_cost for _, metric in measurements if metric.warmup_cost is not None]
    return median(costs) if costs else None


def thresholds(sources: Sources, keys: Sequence[SeriesKey], series: int) -> Iterator[tuple[SeriesKey, float]]:
    """For each series with enough history: the share by which two single runs must differ not to be the same.

    `series` is how many a comparison has. A static site ships these for the pairs that it has not judged in full.
    """
    main = lineage.whole_ref(sources, lineage.main_ref(sources))
    for key in keys:
        points = selecting.history_of(sources, key, main)
        if threshold := testing.threshold_between_runs(key, points, sources.config.rule(*key), series):
            yield key, threshold
