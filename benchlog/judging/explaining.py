"""Step 4: gathers the runs of both sides, and asks `analysis` why they differ."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from benchlog.analysis import functions, stragglers, why
from benchlog.analysis.differences import differences
from benchlog.analysis.scale import middle
from benchlog.judging import diffs
from benchlog.judging.selecting import Case, by_series, sittings
from benchlog.judging.sources import Sources
from benchlog.model.explanations import Cause, Explanation
from benchlog.model.kernels import KernelTable
from benchlog.model.metrics import COMMAND
from benchlog.model.packages import PackageChange
from benchlog.model.profiles import Profile
from benchlog.model.ranks import BY_RANK
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, by_commit
from benchlog.model.verdicts import Change, Result
from benchlog.store import history, reading
from benchlog.store.database import Store

_BASELINE_COMMITS = 3
_MOST_RUNS = 5  # Of each side, against history. Their median is steady enough, and each has kernel tables to load.


def explain(sources: Sources, case: Case, result: Result, has_moved: bool | None) -> Explanation | None:
    """Say why the series differs. `has_moved` says whether that stands out of its noise, or is None if unknown."""
    explanation = _of_its_phase(sources, case, result, has_moved)
    proof = case.metric.proof if result.evidence in ("paired", "count") else None
    packages = proof.packages if proof else _moved_packages(sources.store, case)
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
    earlier = [run for run, _ in case.before[-1:]] or list(
        reading.with_ids(store, [p.run_id for p in case.history[-1:]])
    )
    if not case.before and len(own := sittings(case.measurements)) > 1:
        earlier.insert(0, own[-2][-1][0])
    for run in earlier:
        if moved := [found for found in differences(run, case.run) if found.kind == "version"]:
            return tuple(PackageChange(found.name, found.before, found.after) for found in moved)
    return ()


def _of_its_phase(sources: Sources, case: Case, result: Result, has_moved: bool | None) -> Explanation | None:
    if (event := why.event_of(case.metric, case.run)) is None and not case.is_total:
        return None
    before, after = _sides(sources.store, case, result)
    if not before:
        return None
    if event is None:
        return why.explain_total(case.metric.name, before, after)
    if case.is_warmup_cost:
        return why.explain_warmup(event, before, after)
    if case.is_count:
        explanation = why.explain_count(event, before, after)
    else:
        # That a number of kernels or a size has moved does not make a change of time clear.
        has_moved = None if case.metric.unit in ("", "B") else has_moved
        explanation = why.explain(event, before, after, has_moved)
    if explanation is None or (whole := why.whole_of(event, before, after)) is None:
        return explanation
    # Python's functions say more than the interpreter's own, so a native profile is the second choice.
    for base, old, new in _profiles(sources.store, event, before, after):
        if not explanation.functions:
            diff = diffs.between(sources, base, case.run)
            explanation = functions.with_functions(explanation, whole, old, new, diff, has_moved)
    if "WORLD_SIZE" in case.run.knobs and has_moved is not False:
        curves = (reading.curves_of(sources.store, runs[-1].id, BY_RANK) for runs in (before, after))
        explanation = stragglers.with_straggler(explanation, event, *curves)
    return explanation


def explain_change(sources: Sources, change: Change) -> Explanation | None:
    """Of the two levels: the runs around the change say what differs, and the levels say by how much."""
    before, after = (
        [
            (_at_level(run, change.metric, level), replace(metric, value=level))
            for run in reading.with_ids(sources.store, ids)
            for metric in run.metrics
            if metric.name == change.metric
        ]
        for ids, level in zip(change.nearest_ids, (change.before, change.after), strict=True)
    )
    if not before or not after:
        return None
    case = Case(change.key, sources.config.rule(*change.key), after, [], before)
    return explain(sources, case, Result(*change.key, "regressed" if change.is_worse else "improved"), True)


def _at_level(run: Run, name: str, level: float) -> Run:
    return replace(run, metrics=tuple(replace(m, value=level) if m.name == name else m for m in run.metrics))


def _sides(store: Store, case: Case, result: Result) -> tuple[list[Run], list[Run]]:
    before, after = [run for run, _ in case.before], [run for run, _ in case.measurements]
    if not before:
        at_level = 1 if result.evidence == "count" else min(max(result.history, 1), _BASELINE_COMMITS)
        recent = [point for runs in by_commit(case.history)[-at_level:] for point in runs]
        ids = [point.run_id for point in _without_spikes(recent, result)]
        before, after = list(reading.with_ids(store, ids[-_MOST_RUNS:])), after[-_MOST_RUNS:]
    if result.evidence not in ("paired", "count") or case.run.kernel_tables or case.is_warmup_cost:
        return _with_lines(store, before), _with_lines(store, after)
    proof = case.metric.proof
    if proof and proof.pairs and result.baseline == middle([old for old, _ in proof.pairs]):
        before = [replace(run, commit=proof.base) for run in before or [case.run]]  # The base may have no run.
    # The sides' own medians can come from different spells of a busy machine, so the verdict's figures count.
    return _with_value(before, case, result.baseline), _with_value(after, case, result.value)


def _without_spikes(points: list[Point], result: Result) -> list[Point]:
    """A run that is nearer to the judged value than to the baseline would hide what differs between those two."""
    if result.baseline is None or result.value is None or result.verdict not in ("regressed", "improved"):
        return points
    return [p for p in points if abs(p.value - result.baseline) <= abs(p.value - result.value)] or points


def _with_value(runs: list[Run], case: Case, value: float | None) -> list[Run]:
    judged = replace(case.metric, value=value or 0.0)
    return [replace(run, metrics=(*(m for m in run.metrics if m.name != judged.name), judged)) for run in runs]


def events_to_profile(regressed: Iterable[SeriesKey], runs: Sequence[Run]) -> list[tuple[str, str]]:
    """The benchmark and event behind each of these series of the runs. A profile says nothing of memory."""
    latest = {key: measurements[-1] for key, measurements in by_series(runs).items()}
    events = []
    for run, metric in (latest[key] for key in regressed if key in latest):
        if metric.unit != "B" and (event := why.event_of(metric, run)):
            events.append((run.benchmark, event))
    # A command is slower whenever one of its blocks is, and that block's profile has less noise.
    return list(dict.fromkeys([pair for pair in events if pair[1] != COMMAND] or events))


def _profiles(store: Store, event: str, before: list[Run], after: list[Run]) -> Iterator[tuple[str, Profile, Profile]]:
    """For each language: the earlier commit, its profile, and the later side's. Those made in turns come first."""

    def newest_first(runs: list[Run]) -> list[tuple[Run, Profile]]:
        profiles = ((run, profile) for run in reversed(runs) for profile in reading.profiles_of(store, run.id))
        return [(run, profile) for run, profile in profiles if profile.event == event]

    if not (later := newest_first(after)):
        return
    after_ids = {run.id for run in after}
    earlier = [(profile.base, profile) for _, profile in later if profile.base and profile.base == before[-1].commit]
    earlier += [(run.commit, old) for run, old in newest_first(before) if not old.base and run.id not in after_ids]
    for language in ("python", "native"):
        news = (profile for _, profile in later if profile.language == language and not profile.base)
        if new := next(news, None):
            alike = ((base, old, new) for base, old in earlier if (old.language, old.unit) == (language, new.unit))
            yield from islice(alike, 1)


def _with_lines(store: Store, runs: list[Run]) -> list[Run]:
    """Give kernels their source lines from any inspection of the same commit, which may be a run of its own."""
    lines = {
        kernel.id: kernel.line
        for commit in {run.commit for run in runs if run.commit and run.kernel_tables}
        for inspection in history.inspections_of(store, commit)
        for kernel in inspection.kernels
    }

    def placed(table: KernelTable) -> KernelTable:
        kernels, graphed = (
            tuple(replace(kernel, line=kernel.line or lines.get(kernel.id, "")) for kernel in rows)
            for rows in (table.kernels, table.graphed)
        )
        return replace(table, kernels=kernels, graphed=graphed)

    return [replace(run, kernel_tables=tuple(map(placed, run.kernel_tables))) for run in runs]
