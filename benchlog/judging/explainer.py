"""Gathers the runs of both sides, and asks `analysis` why they differ."""

from dataclasses import replace

from benchlog.analysis.causes import phase_causes
from benchlog.analysis.causes.phase_causes import Sides
from benchlog.analysis.causes.run_differences import differences
from benchlog.analysis.scale import middle
from benchlog.judging import profile_causes
from benchlog.judging.profile_causes import Wanted, with_profiles
from benchlog.judging.series_cases import Case, Measurement, sittings, values_of
from benchlog.judging.sources import Sources
from benchlog.model import statistics
from benchlog.model.explanations import Cause, Explanation
from benchlog.model.kernels import with_lines
from benchlog.model.metric_names import BY_RANK
from benchlog.model.runs import Metric, PackageChange, Run
from benchlog.model.series import by_commit
from benchlog.model.verdicts import Change, Result
from benchlog.store import run_reader, series_history
from benchlog.store.database import Store

_BASELINE_COMMITS = 3
_MOST_RUNS = 5  # Of each side, against history. Their median is steady enough, and each has kernel tables to load.


def explain(sources: Sources, case: Case, result: Result, has_moved: bool | None) -> Explanation | None:
    """Say why the series differs. `has_moved` says whether that stands out of its noise, or is None if unknown."""
    proof = case.metric.proof if result.evidence in ("paired", "count") else None
    packages = proof.packages if proof else _moved_packages(sources.store, case)
    explanation = _of_its_phase(sources, case, result, packages, has_moved)
    if explanation is None and packages and has_moved:
        added = (result.value or 0) - (result.baseline or 0) if case.metric.unit == "s" else 0.0
        causes = () if proof else tuple(map(_as_cause, packages))
        explanation = Explanation(
            case.run.benchmark, case.run.device, case.metric.name, added, None, None, causes, added, {}
        )
    if explanation is None or not proof:
        return explanation and replace(explanation, packages=packages)
    # The pairs have shown what differs between the sides. What differs from an earlier run is then beside the point.
    culprit = [package for package in packages if package.name == proof.culprit]
    others = [package for package in packages if package not in culprit]
    causes = tuple(cause for cause in explanation.causes if cause.kind != "version")
    causes = (*map(_as_cause, culprit), *causes) or tuple(map(_as_cause, others))
    return replace(explanation, causes=causes, packages=(*culprit, *others))


def _as_cause(package: PackageChange) -> Cause:
    return Cause("version", name=package.name, before=package.before, after=package.after)


def _moved_packages(store: Store, case: Case) -> tuple[PackageChange, ...]:
    """List what has another version than in the run before, which on a night with no new commit is of this one."""
    earlier = [run for run, _ in case.before[-1:]]
    if not earlier:
        earlier = [sitting[-1][0] for sitting in sittings(case.measurements)[-2:-1]]
        earlier += run_reader.with_ids(store, [point.run_id for point in case.history[-1:]])
    for run in earlier:
        if moved := [found for found in differences(run, case.run) if found.kind == "version"]:
            return tuple(PackageChange(found.name, found.before, found.after) for found in moved)
    return ()


def _of_its_phase(
    sources: Sources, case: Case, result: Result, packages: tuple[PackageChange, ...], has_moved: bool | None
) -> Explanation | None:
    """Explain the block that the series is of. Where that has not moved with it, explain the series by itself."""
    metric = case.metric
    event, wanted = phase_causes.event_of(metric, case.run), profile_causes.wanted_for(metric, case.run)
    if (event is None and wanted is None) or not (sides := _sides(sources.store, case, result)).before:
        return None
    sources.explained.update((run.id, run.commit) for runs in sides for run in runs)
    if case.is_warmup_cost:
        return None if event is None else phase_causes.explain_warmup(event, sides)
    of_block = None
    if event is not None and not statistics.split(metric.name)[1] and not (wanted and wanted.kind == "memory"):
        # That a number of kernels or a size has moved does not make a change of time clear.
        is_clear = has_moved if case.is_count or metric.unit not in ("", "B") else None
        of_block = _of_block(sources, case, event, sides, packages, is_clear)
    if wanted is None or (of_block and (metric.kind or any(cause.kind != "version" for cause in of_block.causes))):
        return of_block
    if result.baseline is None or result.value is None:
        whole = middle(values_of(case.before or case.measurements)), middle(values_of(case.measurements))
    else:
        whole = result.baseline, result.value
    why = None
    if case.is_total:
        why = phase_causes.explain_total(metric.name, sides)
    elif has_moved:
        why = phase_causes.begin(sides, metric.name, whole[1] - whole[0], metric.unit)
    if why is None:
        return of_block
    why = with_profiles(sources, replace(why, packages=packages), wanted, metric.name, whole, sides, has_moved)
    return why if why.causes or event is not None else None


def _of_block(
    sources: Sources, case: Case, event: str, sides: Sides, packages: tuple[PackageChange, ...], is_clear: bool | None
) -> Explanation | None:
    why = phase_causes.explain_count(event, sides) if case.is_count else phase_causes.explain(event, sides, is_clear)
    if why is None or (whole := sides.whole(event)) is None:
        return why
    wanted = Wanted(case.run.benchmark, event, "python")
    why = with_profiles(sources, replace(why, packages=packages), wanted, f"{event}_wall", whole, sides, is_clear)
    if "WORLD_SIZE" in case.run.knobs and is_clear is not False:
        curves = (run_reader.curves_of(sources.store, runs[-1].id, BY_RANK) for runs in sides)
        why = phase_causes.with_straggler(why, event, *curves)
    return why


def explain_change(sources: Sources, change: Change) -> Explanation | None:
    """Explain a change of level: the runs around it say what differs, and the levels say by how much."""
    before: list[Measurement] = []
    after: list[Measurement] = []
    for side, ids, level in zip((before, after), change.nearest_ids, (change.before, change.after), strict=True):
        for run in run_reader.with_ids(sources.store, ids):
            metrics = tuple(replace(m, value=level) if m.name == change.metric else m for m in run.metrics)
            side.extend((replace(run, metrics=metrics), metric) for metric in metrics if metric.name == change.metric)
    if not before or not after:
        return None
    case = Case(change.key, sources.config.rule(*change.key), after, [], before)
    return explain(sources, case, Result(*change.key, "regressed" if change.is_worse else "improved"), True)


def _sides(store: Store, case: Case, result: Result) -> Sides:
    before, after = [run for run, _ in case.before], [run for run, _ in case.measurements]
    if not before:
        at_level = 1 if result.evidence == "count" else min(max(result.history, 1), _BASELINE_COMMITS)
        recent = [point for runs in by_commit(case.history)[-at_level:] for point in runs]
        if result.baseline is not None and result.value is not None and result.verdict in ("regressed", "improved"):
            # A spike, which is nearer to the judged value than to the baseline, would hide what differs between those.
            recent = [p for p in recent if abs(p.value - result.baseline) <= abs(p.value - result.value)] or recent
        ids = [point.run_id for point in recent]
        before, after = list(run_reader.with_ids(store, ids[-_MOST_RUNS:])), after[-_MOST_RUNS:]
    if result.evidence not in ("paired", "count") or case.run.kernel_tables or case.is_warmup_cost:
        return Sides(_with_lines(store, before), _with_lines(store, after))
    proof = case.metric.proof
    if proof and proof.pairs and result.baseline == middle([old for old, _ in proof.pairs]):
        before = [replace(run, commit=proof.base) for run in before or [case.run]]  # The base may have no run.
    # The sides' own medians can come from different spells of a busy machine, so the verdict's figures count.
    before, after = _with_value(before, case.metric, result.baseline), _with_value(after, case.metric, result.value)
    block = next((m for m in case.run.metrics if (m.event, m.kind) == (case.metric.event, "wall")), None)
    if block and case.metric.kind == "throughput" and result.value and result.baseline:
        # A rate is explained by its block, which took as much longer as the rate fell.
        before = _with_value(before, block, block.value * result.value / result.baseline)
        after = _with_value(after, block, block.value)
    return Sides(before, after)


def _with_value(runs: list[Run], metric: Metric, value: float | None) -> list[Run]:
    judged = replace(metric, value=value or 0.0)
    return [replace(run, metrics=(*(m for m in run.metrics if m.name != judged.name), judged)) for run in runs]


def _with_lines(store: Store, runs: list[Run]) -> list[Run]:
    """Give kernels their source lines from any inspection of the same commit, which may be a run of its own."""
    commits = {run.commit for run in runs if run.commit and run.kernel_tables}
    inspections = [inspection for commit in commits for inspection in series_history.inspections_of(store, commit)]
    return [
        replace(run, kernel_tables=tuple(with_lines(table, inspections) for table in run.kernel_tables)) for run in runs
    ]
