"""Judges a commit against the history of its base, and says which series that leaves in doubt."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from benchlog.errors import BenchlogError
from benchlog.judging import (
    accepted_steps,
    job_controls,
    lineage,
    missing_series,
    pair_evidence,
    renames,
    rule_mistakes,
    series_cases,
    significance,
    tails,
    verdict,
)
from benchlog.judging.lineage import BaseRange
from benchlog.judging.series_cases import Case
from benchlog.judging.significance import Tested
from benchlog.judging.sources import Sources, collected_later
from benchlog.judging.verdict import Measured
from benchlog.model.notes import Reason
from benchlog.model.runs import PARTIAL, Run
from benchlog.model.series import Point, SeriesKey, slowdown
from benchlog.model.text import short
from benchlog.model.verdicts import MIN_HISTORY, Base, Check, Result
from benchlog.store import series_history
from benchlog.store.run_reader import Selection
from benchlog.store.tables import launches, variants

STALE_COMMITS = 5
"""A baseline is said to be stale if this many commits of the base after it have no runs. A choice."""


class NoRunsError(BenchlogError):
    """Raised when there is nothing to judge, as against a fault in judging it."""


@dataclass(frozen=True)
class Examination:
    """A check, with what `check` needs to take it further."""

    check: Check
    cases: dict[SeriesKey, Case]
    nominated: dict[SeriesKey, Tested]
    """What the history alone says of each case."""
    base: BaseRange


def check(sources: Sources, commit: str, selection: Selection, base: str = "", as_of: float = math.inf) -> Check:
    """Judge a commit's runs. An empty `commit` stands for runs that have none; each benchmark's newest is then judged.

    With `as_of`, the commit's runs that began after that time are left out, as for the report of an earlier night.
    """
    return examine(sources, commit, selection, base, as_of).check


@collected_later()
def examine(
    sources: Sources,
    commit: str,
    selection: Selection,
    base: str = "",
    as_of: float = math.inf,
    *,
    is_partial: bool = False,
) -> Examination:
    """Judge as `check` does. With `is_partial`, a benchmark that did not run at all is not missing."""
    # The benchmarks that were not asked for still serve as controls.
    whole_machine = Selection(machine=selection.machine)
    stored = list(series_history.runs_of(sources.store, commit, whole_machine))
    job, other_edits = series_cases.latest_work((run for run in stored if run.time <= as_of), sources.working_tree)
    runs = [run for run in job if selection.has_series(run)]
    base_range = lineage.find_base(sources, commit, runs[-1] if runs else None, base)
    left_out = {run.id for run in job} | {run.id for run in stored if run.time > as_of}
    recent_series = functools.cache(functools.partial(missing_series.recent_series, sources, base_range.span))
    successors = {}  # The variants that took the place of each one whose knob has lately been changed.
    if commit and (separated := variants.separating_knobs(sources.store)):
        reported = [*recent_series(whole_machine), series_cases.by_series(job, any_status=True)]
        successors = renames.successors(reported, separated)
    history_of = _history_reader(sources, base_range, job, other_edits if commit else [], left_out, successors)

    of_job: list[Case] = []
    for key, measurements in series_cases.by_series(job).items():
        of_job += series_cases.cases_of(sources, key, measurements, history_of(key))
    cases = {case.key: case for case in of_job if selection.has_series(case.run)}
    rule_mistakes.refuse_wrong_directions(sources.config, cases.values())
    evidence, reasons = _evidence(sources, commit, cases, of_job, base_range, is_base_named=bool(base))
    results = [verdict.judge(sources, measured) for measured in evidence]
    reasons += _stale_baselines(evidence, results)

    # What a guessed base reported may have been added after the commit's branch had left it.
    knows_base = bool(commit) and not (base_range.assumed and sources.git.is_shallow())
    expected = recent_series(selection) if knows_base else []
    expected = [{key for key in keys if key.benchmark not in successors} for keys in expected]
    is_partial = is_partial or any(run.knobs.get(PARTIAL, "0") != "0" for run in job)
    absent, of_absent = missing_series.judge(sources, job, runs, cases, expected, history_of, is_partial=is_partial)
    results = sorted([*results, *absent], key=Result.rank)
    if not results:
        what = f"the commit {short(commit)} has" if commit else "there are"
        raise NoRunsError(f"{what} no runs to check; run the benchmarks with BENCHMARK_LOG set, or give --commit.")

    keys = [case.key for case in of_job] + [result.key for result in absent]
    reasons += pair_evidence.summary(results)
    if any(result.evidence == "count" and result.verdict != "new" for result in results):
        reasons.append(Reason.of("counts"))
    reasons += [*of_absent, *rule_mistakes.idle_rules(sources, keys)]
    if machines := sorted({result.machine for result in results if result.waiting}):
        reasons.append(Reason.of("waiting", machines=machines))
    if all(result.verdict == "new" or result.waiting for result in results):
        reasons.append(_why_nothing_was_judged(sources, cases, base_range, expected))
    judged_base = Base(base_range.span.ref, base_range.span.last or None)
    is_dirty = any(run.dirty for run in runs)
    whole = Check(results, commit, judged_base, tuple(reasons), is_dirty, renames.likely(results))
    nominated = {measured.case.key: verdict.by_history(measured) for measured in evidence}
    return Examination(whole, cases, nominated, base_range)


def _history_reader(
    sources: Sources,
    base: BaseRange,
    job: Sequence[Run],
    other_edits: Sequence[Run],
    left_out: set[str],
    successors: Mapping[str, Sequence[str]],
) -> Callable[[SeriesKey], list[Point]]:
    """Return a function that gives a series' baseline. Uncommitted work is judged against its own commit too."""
    is_on_base = base.span.last in {run.commit for run in job}
    committed = series_cases.by_series(
        run for run in other_edits if not run.dirty and (is_on_base or run.ref == base.span.ref)
    )
    packages = renames.packages_of(job)
    predecessors = {new[0]: old for old, new in successors.items() if len(new) == 1}

    def history_of(key: SeriesKey) -> list[Point]:
        points = series_cases.history_of(sources, key, base.span, left_out)
        if key.benchmark in predecessors and len({point.commit for point in points}) < MIN_HISTORY:
            points = base.span.order.sorted([*history_of(key._replace(benchmark=predecessors[key.benchmark])), *points])
        if key.benchmark in packages:
            points = renames.with_points_from_before_the_clash(sources, key, packages[key.benchmark], base.span, points)
        return points + series_cases.points_of(committed[key]) if key in committed else points

    return history_of


def _evidence(
    sources: Sources,
    commit: str,
    cases: Mapping[SeriesKey, Case],
    of_job: Sequence[Case],
    base: BaseRange,
    is_base_named: bool,
) -> tuple[list[Measured], list[Reason]]:
    """Gather the evidence on each case, and what is to be said of the check as a whole."""
    controls = job_controls.Controls(of_job)
    tested = {key: significance.against_history(case, len(cases), controls) for key, case in cases.items()}
    plain = {key: test.uncontrolled for key, test in tested.items() if test.uncontrolled and not cases[key].rule.mute}
    slowdowns = {key: slowdown(judgement.change, cases[key].metric.better) or 0 for key, judgement in plain.items()}
    all_moved, in_slow_jobs = job_controls.slow_jobs(slowdowns, {key for key in plain if plain[key].is_unusual})

    reasons = [base.assumed] if base.assumed else []
    if base.is_own_branch:
        reasons.append(Reason.of("own branch", ref=base.span.ref))
    # After pairs, they have told whether it was the machine, or each series says why not.
    if not any(case.metric.proof for case in cases.values()):
        reasons += all_moved

    base_commit = base.named or (base.span.last if base.span.last != commit else "")
    evidence = []
    for key, case in cases.items():
        judgement = tested[key].judgement
        # A base that the user named sets aside what was proven against another.
        proof = pair_evidence.stored_proof(case, base_commit if is_base_named else "")
        is_notable = judgement.suspect or judgement.verdict == "improved" or key in in_slow_jobs
        measured = Measured(
            case,
            tested[key],
            proof,
            is_in_slow_job=key in in_slow_jobs,
            unmeasured_commits=_unmeasured_commits(sources, case, commit, base),
            reaches_base=not base_commit or any(point.commit == base_commit for point in reversed(case.history)),
            is_repeatable=not is_notable or _is_repeatable(sources, case.run),
        )
        if base.assumed:
            measured = replace(measured, guessed_base="shallow clone" if sources.git.is_shallow() else "without git")
        if judgement.verdict in ("unchanged", "improved") and (tail := tails.moved(sources, case)):
            measured = replace(measured, remarks=(tail,))
        if base.named and case.rule.accept:
            steps = accepted_steps.since_base(sources, case, base.named, proof, len(cases))
            measured = replace(measured, accepted_steps=steps)
        evidence.append(measured)
    return evidence, reasons


def _is_repeatable(sources: Sources, run: Run) -> bool:
    """Say whether this store or benchlog.yaml has a command for the run, and git its commit."""
    has_command = run.benchmark.partition("[")[0] in sources.config.benchmarks
    if launch := launches.of_run(sources.store, run.id):
        has_command = bool(launch.command or launch.variant)
    return has_command and bool(sources.git.commit(run.commit))


def _unmeasured_commits(sources: Sources, case: Case, commit: str, base: BaseRange) -> int:
    """Count the base's commits after the series' last run. A merge counts as one commit, and a few count as none."""
    last = case.history[-1].commit if case.history else ""
    if not base.span.last or last not in base.span.order.positions:
        return 0
    later = sources.git.commits_in(f"{last}..{base.span.last}", first_parents=True)
    count = len(later) - (commit in later[:1])
    return count if count >= STALE_COMMITS else 0


def _stale_baselines(evidence: Sequence[Measured], results: Sequence[Result]) -> Iterator[Reason]:
    ends = Counter(
        (measured.case.history[-1].commit, measured.unmeasured_commits)
        for measured, result in zip(evidence, results, strict=True)
        if measured.unmeasured_commits and not result.method and not measured.case.rule.mute
    )
    for (last, commits), series in ends.most_common(3):
        yield Reason.of("stale baseline", series=series, last=last, commits=commits)


def _why_nothing_was_judged(
    sources: Sources, cases: Mapping[SeriesKey, Case], base: BaseRange, expected: Sequence[set[SeriesKey]]
) -> Reason:
    if not any(case.history for case in cases.values()):
        benchmarks = {key.benchmark for key in cases} - {key.benchmark for keys in expected for key in keys}
        if failed := sum(series_history.failed_runs(sources.store, name, base.span) for name in benchmarks):
            return Reason.of("base failed", runs=failed, ref=base.span.ref)
    machines, obstacle = {key.machine for key in cases}, "no history"
    if any(case.metric.proof for case in cases.values()):
        obstacle = "no pairs"
    elif any(key.machine not in machines for keys in expected for key in keys):
        obstacle = "other machines"
    needed = 1 if all(case.is_count for case in cases.values()) else MIN_HISTORY
    return Reason.of("nothing judged", needed=needed, ref=base.span.ref, obstacle=obstacle)


def in_doubt(examined: Examination) -> list[Case]:
    """List the series that neither pass nor are proven to fail: suspects first, and then those with no history."""
    results = [result for result in examined.check.results if result.key in examined.cases]
    doubtful = [each for each in results if not (each.passed_by or _is_proven(examined.cases[each.key], each))]
    doubtful.sort(key=lambda result: (not result.suspect, result.verdict != "new"))
    return [examined.cases[result.key] for result in doubtful]


def _is_proven(case: Case, result: Result) -> bool:
    if result.evidence == "limit" or result.verdict == "missing":
        return True
    is_counted = case.is_count and case.metric.proof and case.metric.proof.pairs
    return bool(result.method or is_counted) and not result.unproven


def base_of(sources: Sources, examined: Examination, case: Case) -> str:
    """Return where the commit's branch left the base. On the base's own ref, it is the last commit that was measured.

    It is "" for a repository's first commit. Raises BenchlogError if git cannot tell.
    """
    git, run, span = sources.git, case.run, examined.base.span
    if examined.base.named:
        base = examined.base.named
    elif span.last not in ("", run.commit):
        base = span.last
    elif run.ref != span.ref and not span.last:
        raise BenchlogError(f"git has no merge base with {span.ref}; fetch more history")
    elif case.history:
        base = case.history[-1].commit
    else:
        # With nothing stored, the base ref is only a guess, so a branch's fork point is better than its parent.
        base = "" if examined.base.is_own_branch else git.fork_from_default(run.commit)
        if not base and run.dirty:
            base = run.commit
        elif not base:
            base = next(iter(git.parents(run.commit)), "")
    if base and not git.commit(base):
        raise BenchlogError(f"git does not have the base {short(base)}; fetch more history")
    return base
