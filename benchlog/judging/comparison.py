"""Judges one set of runs against another, series by series."""

import math
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean, median

from benchlog.analysis.baseline import ENOUGH_FOR_NOISE
from benchlog.analysis.causes.run_differences import differences
from benchlog.analysis.history_judgement import Judgement, ratio_interval
from benchlog.analysis.scale import middle
from benchlog.errors import BenchlogError
from benchlog.judging import (
    accepted_steps,
    job_controls,
    lineage,
    pair_evidence,
    renames,
    series_cases,
    significance,
    verdict,
)
from benchlog.judging.series_cases import Case, Measurement, values_of
from benchlog.judging.significance import Tested
from benchlog.judging.sources import Sources, collected_later
from benchlog.judging.verdict import Measured
from benchlog.model import units
from benchlog.model.benchmark_names import present_name
from benchlog.model.notes import Reason
from benchlog.model.runs import Better, Run
from benchlog.model.series import Point, SeriesKey, by_commit, values
from benchlog.model.verdicts import ComparedSeries, Comparison
from benchlog.store import run_reader, series_history
from benchlog.store.run_reader import Selection
from benchlog.store.series_history import HistoryRange
from benchlog.store.tables import variants

_RUN_NUMBER = re.compile(r"(#|run )?([0-9]+)", re.I)
_SHORTEST_HASH = 4  # As for git.


@collected_later()
def compare(sources: Sources, before_name: str, after_name: str, selection: Selection) -> Comparison:
    """Judge one side's runs against the other's. Each name is a commit, a ref, a CI run's number or a run's id."""
    before, after = (side(sources, name, selection) for name in (before_name, after_name))
    old, new = (series_cases.by_series(_renamed(sources, runs), any_status=True) for runs in (before, after))
    separated = variants.separating_knobs(sources.store)
    matched = [
        (old_key, new_key)
        for old_key, new_key in _matches(old, new, separated, any_name=len(before) == len(after) == 1)
        if units.factor(old[old_key][-1][1].unit, new[new_key][-1][1].unit)
    ]
    if not matched:
        raise BenchlogError(
            f'"{before_name}" and "{after_name}" have no series in common; "benchlog show" lists the runs.'
        )

    before_ids, after_ids = {run.id for run in before}, {run.id for run in after}
    leading_up = _leading_up_to(sources, before[-1])
    main = lineage.whole_ref(sources, lineage.main_ref(sources))
    cases: list[tuple[Case, list[Point]]] = []
    for old_key, new_key in matched:
        earlier = series_cases.history_of(sources, old_key, leading_up, after_ids) if leading_up else []
        own = for_noise = list(series_cases.cases_of(sources, new_key, new[new_key], earlier, old[old_key]))
        if len({point.commit for point in earlier if point.run_id not in before_ids}) < ENOUGH_FOR_NOISE:
            on_main = series_cases.history_of(sources, old_key, main, before_ids | after_ids)
            for_noise = list(series_cases.cases_of(sources, new_key, new[new_key], on_main, old[old_key]))
        for case, other in zip(own, for_noise, strict=True):
            cases.append((case, [point for point in other.history if point.run_id not in before_ids]))
    others = _other_benchmarks(sources, after_name, new, leading_up) if selection != Selection() else []
    controls = job_controls.Controls([*(case for case, _ in cases), *others])
    results = [_compared(sources, case, len(cases), noise, controls) for case, noise in cases]

    last_runs = {}
    for old_key, new_key in matched:
        (old_run, _), (new_run, _) = old[old_key][-1], new[new_key][-1]
        last_runs[old_run.id, new_run.id] = old_run, new_run
    phases = []
    costs: dict[str, list[float]] = {}
    for result, (case, _) in zip(results, cases, strict=True):
        if _is_phase(case) and result.why:
            phases.append(result.why)
        is_apart = case.is_warmup_cost or case.is_total or not _ended_well([*case.before, *case.measurements])
        if result.cost is not None and not is_apart:
            costs.setdefault(result.benchmark, []).append(result.cost)
    return Comparison(
        before=before[0].commit,
        after=after[0].commit,
        results=sorted(results, key=lambda result: (result.outcome != "worse", -(result.cost or 1), result.key)),
        geometric_mean=geometric_mean(map(geometric_mean, costs.values())) if costs else None,
        differences=list(dict.fromkeys(item for runs in last_runs.values() for item in differences(*runs))),
        why=sorted(phases, key=lambda why: (not why.causes, -abs(why.size))),
        only_before=sorted(set(old) - {key for key, _ in matched}),
        only_after=sorted(set(new) - {key for _, key in matched}),
        dirty=(any(run.dirty for run in before), any(run.dirty for run in after)),
    )


def _renamed(sources: Sources, runs: Sequence[Run]) -> Iterator[Run]:
    for run in runs:
        name = present_name(run.benchmark, sources.config.renamed)
        yield run if name == run.benchmark else replace(run, benchmark=name)


def side(sources: Sources, name: str, selection: Selection) -> list[Run]:
    """Return the `ok` runs of a commit, a ref, a CI run or a run id, and the others of a benchmark that has none."""
    return sources.once(("side", name, selection), lambda: _read_side(sources, name, selection))


def _read_side(sources: Sources, name: str, selection: Selection) -> list[Run]:
    ids = series_history.beginning_with(sources.store, "id", name) if name else []
    commit, number = None, ""
    if name and ids != [name]:
        commit, number = _numbered(sources, name) or (lineage.find_commit(sources, name), "")
    if commit is not None:
        stored = series_history.runs_of(sources.store, commit, selection)
        named = (run for run in stored if (run.run == number if number else commit or run.ref == name))
        runs, _ = series_cases.latest_work(named, sources.working_tree)
    elif len(ids) == 1:
        runs = [run_reader.by_id(sources.store, ids[0])]
    else:
        problem = "more than one run's id begins with" if ids else "no commit, ref or run id is"
        raise BenchlogError(f'{problem} "{name}"; "benchlog show" lists the runs, and "benchlog pull" fetches more.')
    bad = {run.id for run in series_cases.ended_badly(runs) if run.metrics}
    if not (usable := [run for run in runs if run.status == "ok" or run.id in bad]):
        raise BenchlogError(f'"{name}" has no run with figures to compare; "benchlog show" lists the runs.')
    return usable


def _numbered(sources: Sources, name: str) -> tuple[str, str] | None:
    """Return the commit and the number of the CI run that a name such as 119 or #119 stands for, if it does."""
    match = _RUN_NUMBER.fullmatch(name)
    if not match or series_history.has_ref(sources.store, name):
        return None
    if not (commits := series_history.commits_of_run(sources.store, match[2])):
        return None
    if len(commits) > 1:
        raise BenchlogError(f"the runs numbered {match[2]} are of several commits; name a commit or a run's id.")
    is_also_hash = not match[1] and len(name) >= _SHORTEST_HASH
    if is_also_hash and series_history.beginning_with(sources.store, "commit", name) not in ([], commits):
        raise BenchlogError(
            f'"{name}" is a run\'s number and the start of a commit; write #{name}, or more of the commit.'
        )
    return commits[0], match[2]


def _leading_up_to(sources: Sources, run: Run) -> HistoryRange | None:
    """Return the history that `check --base` would take for the run's commit."""
    if run.dirty:
        return None
    if run.commit:
        return lineage.up_to(sources, run.ref, run.commit)
    return replace(lineage.on_ref(sources, run.ref), until=(run.commit_time, run.time))


def _other_benchmarks(
    sources: Sources, name: str, compared: Container[SeriesKey], span: HistoryRange | None
) -> list[Case]:
    """Return the cases of a side that were not asked for, which still serve as controls."""
    runs = side(sources, name, Selection())
    ids = {run.id for run in runs}
    return [
        case
        for key, own in series_cases.by_series(runs).items()
        if span and key not in compared
        for case in series_cases.cases_of(sources, key, own, series_cases.history_of(sources, key, span, ids))
    ]


def _compared(
    sources: Sources, case: Case, series: int, noise: Sequence[Point], controls: job_controls.Controls
) -> ComparedSeries:
    old, new = values_of(case.before), values_of(case.measurements)
    before, after = middle(old), middle(new)
    evidence = _evidence(sources, case, series, noise, controls)
    result = verdict.judge(sources, evidence, always_explain=_is_phase(case))
    commits = values(by_commit(noise)[-series_cases.MOST_HISTORY :])
    interval = ratio_interval(old, new, commits) if _ratio(after, before) else None
    if result.verdict in ("regressed", "improved") and interval and interval[0] <= 1 <= interval[1]:
        # The verdict rests on more than these runs, so the figures beside it are those that it rests on.
        judgement = evidence.by_numbers.judgement
        if judgement.verdict == result.verdict and judgement.baseline:
            before, after = judgement.baseline, judgement.value
        interval = _interval_of(judgement, case.metric.better) if judgement.verdict == result.verdict else None
    return ComparedSeries(
        **vars(result),
        before=before,
        after=after,
        ratio=_ratio(after, before),
        interval=interval,
        runs_of_sides=(len(old), len(new)),
        warmup_costs=(_warmup_cost(case.before), _warmup_cost(case.measurements)),
    )


def _evidence(
    sources: Sources, case: Case, series: int, noise: Sequence[Point], controls: job_controls.Controls
) -> Measured:
    """Test the side `after`, and note how the two sides differ from what their ratio suggests."""
    before, after = (middle(values_of(side)) for side in (case.before, case.measurements))
    earlier_run, earlier_metric = case.before[-1]
    if [run.id for run, _ in case.before] == [run.id for run, _ in case.measurements]:
        same = Judgement("unchanged", after, before, 0.0)
        return Measured(case, Tested(same, len(case.before)), remarks=(Reason.of("same runs"),))
    if not _ended_well(case.before):  # Only a run that ended well is a baseline.
        status = Reason.of("earlier run status", status=earlier_run.status)
        return Measured(case, Tested(Judgement("new", after), len(case.measurements)), remarks=(status,))
    tested, remarks = significance.between_sides(case, series, noise, controls), []
    proof = pair_evidence.stored_proof(case, earlier_run.commit) if earlier_run.commit else None
    if earlier_metric.method != case.metric.method:
        remarks.append(Reason.of("methods differ", before=earlier_metric.method, after=case.metric.method))
    level, tolerance = tested.judgement.baseline, (tested.judgement.detectable or 4e-9) / 4
    if level and not proof and not math.isclose(level, before, rel_tol=tolerance):
        commits = tested.judgement.history
        remarks.append(Reason.of("judged against level", level=level, unit=case.metric.unit, commits=commits))
    accepted = None
    if case.rule.accept and case.run.commit and tested.judgement.suspect:
        accepted = accepted_steps.between_sides(sources, case, series, noise)
    return Measured(case, tested, proof, remarks=tuple(remarks), accepted_steps=accepted)


def _ended_well(measurements: Sequence[Measurement]) -> bool:
    return all(run.status == "ok" for run, _ in measurements)


def _ratio(after: float, before: float) -> float | None:
    return after / before if min(before, after) > 0 and 1e-100 < after / before < 1e100 else None


def _interval_of(judgement: Judgement, better: Better) -> tuple[float, float] | None:
    """Return the interval around the ratio of a judgement's value to its baseline."""
    low, high = 1 + judgement.at_least, 1 + judgement.at_most
    if not 0 < low <= high < math.inf:
        return None
    return (low, high) if better == "lower" else (1 / high, 1 / low)


def _is_phase(case: Case) -> bool:
    """Say whether the series is an event's cost: its count, its wall time, or its kernel time if it has no other."""
    if case.is_count:
        return True
    kinds = {metric.kind for metric in case.run.metrics if metric.event == case.metric.event}
    return not case.is_warmup_cost and case.metric.kind == ("wall" if "wall" in kinds else "kernel")


def _matches(
    old: Iterable[SeriesKey], new: Iterable[SeriesKey], separated: Collection[str], any_name: bool
) -> Iterator[tuple[SeriesKey, SeriesKey]]:
    """Pair each series with itself.

    Of those that are left, it pairs two that differ only in the machine, then in the device too, then in the
    variant of a `separated` benchmark, and with `any_name` in the benchmark, wherever each side has just one such.
    """
    likenesses: list[Callable[[SeriesKey], tuple[str, ...]]] = [
        lambda key: key,
        lambda key: (key.benchmark, key.metric, key.device),
        lambda key: (key.benchmark, key.metric),
        lambda key: (renames.family_of(key.benchmark, separated), key.metric, key.device),
    ]
    if any_name:
        likenesses.append(lambda key: (key.metric,))
    unmatched = [set(old), set(new)]
    for likeness in likenesses:
        groups: dict[tuple[str, ...], tuple[list[SeriesKey], list[SeriesKey]]] = {}
        for index, keys in enumerate(unmatched):
            for key in sorted(keys):
                groups.setdefault(likeness(key), ([], []))[index].append(key)
        for olds, news in groups.values():
            if len(olds) == len(news) == 1:
                unmatched[0].remove(olds[0])
                unmatched[1].remove(news[0])
                yield olds[0], news[0]


def _warmup_cost(measurements: Sequence[Measurement]) -> float | None:
    costs = [metric.warmup_cost for _, metric in measurements if metric.warmup_cost is not None]
    return median(costs) if costs else None
