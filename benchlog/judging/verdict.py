"""Decides a series' verdict, and whether it passes. Only `decide` does so, for every command and page.

It goes from the weakest evidence to the strongest: the history, then the pairs, then the team's rules. `_passed_by`
has all the reasons for a pass, and `Check.status` turns the results into an exit status.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from statistics import fmean, pstdev
from typing import Any, Literal

from benchlog.analysis.history_judgement import Judgement
from benchlog.analysis.scale import middle
from benchlog.config.settings import HighSD, Rule
from benchlog.judging import explainer, pair_evidence
from benchlog.judging.accepted_steps import AcceptedSteps
from benchlog.judging.series_cases import Case, sittings
from benchlog.judging.significance import Tested
from benchlog.judging.sources import Sources
from benchlog.model import statistics
from benchlog.model.metric_names import CACHED_ON_DISK
from benchlog.model.notes import Reason
from benchlog.model.runs import Better, Proof, Run, Status
from benchlog.model.series import Point, SeriesKey, relative, slowdown
from benchlog.model.verdicts import LARGE_CHANGE, MIN_HISTORY, PassedBy, Result, State, Verdict
from benchlog.store import run_reader

Absence = Literal["absent", "waiting", "not at the base", "cannot be measured", "not finite"]
"""Why a series has no value to judge."""
_EXACT = ("limit", "output")
"""The evidence that needs no direction."""
_FEW_SAMPLES = 3  # With more, the compiling is in the warm-up and not in the value.
_FROM_JUDGEMENT = ("verdict", "value", "baseline", "change", "detectable", "more_runs", "history", "suspect", "unclear")


@dataclass(frozen=True)
class Measured:
    """All the evidence on a series that has a value."""

    case: Case
    history: Tested
    """The test against its history, or against the other side of a comparison."""
    proof: Proof | None = None
    is_in_slow_job: bool = False
    """Whether nearly all the benchmarks of its job got slower with it."""
    guessed_base: Literal["", "without git", "shallow clone"] = ""
    unmeasured_commits: int = 0
    """How many commits with no run lie between its baseline and the base, if they are many."""
    reaches_base: bool = True
    """Whether its history has a run of the base commit itself."""
    is_repeatable: bool = True
    """Whether a command may repeat its run here."""
    added_compiling: float | None = None
    """The seconds that a colder compile cache has added to its value."""
    is_waiting: bool = False
    """Whether its run is still going on in another job."""
    remarks: tuple[Reason, ...] = ()
    accepted_steps: AcceptedSteps | None = None
    """The commits that a rule accepts, between a comparison's sides or since the commit that `--base` named."""
    accepted_once: float | None = None
    """The regression that a rule accepts which the commit has added."""

    @property
    def base(self) -> str:
        """The commit that it is judged against, or ""."""
        if self.proof and self.proof.base:
            return self.proof.base
        if self.case.before:
            return self.case.before[-1][0].commit
        return self.case.history[-1].commit if self.case.history else ""

    @cached_property
    def by_numbers(self) -> Tested:
        """What the history and the pairs say together, before any rule."""
        tested = by_history(self)
        if self.proof:
            tested = by_pairs(self.case, tested, self.proof)
        judgement, added = tested.judgement, self.added_compiling
        if judgement.verdict == "new" and self.case.unlike:
            return tested.noting(Reason.of("few like totals"))
        if judgement.verdict != "regressed" or tested.evidence != "history" or added is None:
            return tested
        if judgement.value - added > (judgement.baseline or 0) * (1 + judgement.threshold):
            return tested
        # A cold cache accounts for it. It stays a suspect, since compiling may hide a slowdown, or the cache be broken.
        return tested.noting(Reason.of("colder cache", added=added), verdict="unchanged", suspect=True)


@dataclass(frozen=True)
class Unmeasured:
    """All the evidence on a series that has no value to judge."""

    key: SeriesKey
    reason: Reason
    earlier: Sequence[Point] = ()
    status: Status = "ok"
    """That of a run which did not end well, if one is to blame."""
    state: Absence = "absent"


def judge(sources: Sources, evidence: Measured, *, always_explain: bool = False) -> Result:
    """Complete the evidence, decide, and explain a regression or a proven speed-up, or with `always_explain` any."""
    case = evidence.case
    if evidence.history.judgement.verdict == "regressed" and not case.metric.output:
        evidence = replace(evidence, added_compiling=_added_compiling(sources, case))
    if case.rule.accept_once is not None:
        evidence = replace(evidence, accepted_once=sources.accepted_once(case.key, evidence.base, case.run.commit))
    result = decide(evidence, case.rule)
    is_proven_faster = result.verdict == "improved" and evidence.proof is not None and not result.unproven
    if case.metric.output or not (result.verdict == "regressed" or is_proven_faster or always_explain):
        return result
    by_numbers = evidence.by_numbers.judgement.verdict
    has_moved = result.verdict == "regressed" or by_numbers in ("regressed", "improved")
    is_known = has_moved or by_numbers != "new"
    return replace(result, why=explainer.explain(sources, case, result, has_moved if is_known else None))


def decide(evidence: Measured | Unmeasured, rule: Rule) -> Result:
    """Return the verdict on one series."""
    result = _of_unmeasured(evidence, rule) if isinstance(evidence, Unmeasured) else _of_measured(evidence, rule)
    if rule.mute:
        result = _muted(result)
    if isinstance(evidence, Measured):
        result = _with_advice(result, evidence)
    passed_by, tolerance = _passed_by(result, evidence, rule), None
    if isinstance(evidence, Measured) and passed_by in ("history", "pairs"):
        judgement = evidence.by_numbers.judgement
        tolerance = judgement.tolerance or max(judgement.threshold, judgement.min_change)  # A count has only these.
    return replace(result, passed_by=passed_by, tolerance=tolerance or None)


def _passed_by(result: Result, evidence: Measured | Unmeasured, rule: Rule) -> PassedBy | None:
    """Say why a series passes, if it does. These are all the reasons, and `check` measures whatever has none."""
    if result.needs_action or result.waiting:
        return None
    if rule.mute or result.accepted:
        return "rule"
    if isinstance(evidence, Unmeasured):
        return "new" if evidence.state == "not at the base" else None
    if evidence.proof and evidence.proof.is_new:
        return "new"
    if result.evidence == "identical":
        return "identical"
    if evidence.proof and result.verdict != "new":
        return "pairs"  # Had they not ruled out the tolerance, `by_pairs` would have left it unproven.
    return "history" if _history_rules_out(evidence) else None


def _history_rules_out(evidence: Measured) -> bool:
    """Say whether the history rules out the tolerance. It must reach the base, which may be faster than its past."""
    case, judgement = evidence.case, evidence.by_numbers.judgement
    if judgement.verdict == "new" or judgement.suspect or evidence.guessed_base or not evidence.reaches_base:
        return False
    if case.metric.output:
        return True
    if case.is_count:
        return judgement.threshold <= max(case.tolerance, judgement.min_change)
    last = case.history[-1].value if case.history else judgement.baseline or 0
    from_base = slowdown(relative(judgement.value, last), case.metric.better)
    return judgement.is_ruled_out and (from_base or 0) < judgement.tolerance


def by_history(evidence: Measured) -> Tested:
    """Return what the history says, given how its base was found and how its job went."""
    case, tested = evidence.case, evidence.history
    judgement = tested.judgement
    if evidence.is_in_slow_job:
        tested = replace(tested, judgement=replace(judgement, suspect=True))
    if judgement.verdict != "regressed" or not evidence.guessed_base:
        return tested
    # The branch may have left the base before a speed-up. Without git, a value past all history is still slower.
    gaps = (slowdown(relative(judgement.value, point.value), case.metric.better) for point in case.history)
    is_past_all = case.metric.output or all(gap is None or gap > judgement.min_change for gap in gaps)
    if evidence.guessed_base == "without git" and is_past_all:
        return tested
    return tested.noting(Reason.of("guessed base"), verdict="unchanged", suspect=True)


def by_pairs(case: Case, history: Tested, proof: Proof) -> Tested:
    """Return what the pairs say if they settle the series, and else what its history says, marked as unproven."""
    unconfirmed = Reason.of("not confirmed", note=proof.note)
    if proof.is_new:
        return history.noting(unconfirmed)
    if proof.is_identical:
        same = Judgement("unchanged", history.judgement.value, history.judgement.baseline, history.judgement.change)
        return Tested(same, history.runs, (Reason.of("identical", base=proof.base),), "identical")
    if pairs := pair_evidence.by_pairs(case, proof):
        judgement = pairs.judgement
        if case.is_count or case.metric.output or judgement.verdict != "unchanged" or judgement.is_ruled_out:
            return pairs.noting(Reason.of("about the pairs", note=proof.note)) if proof.note else pairs
        shown: dict[str, object] = {"pairs": pairs.reasons[0], "change": judgement.change, "bound": judgement.tolerance}
        shown["bounds"] = pair_evidence.bounds_of(judgement, case)
        unconfirmed = Reason.of("not ruled out", note=proof.note, **shown)
    return replace(history.noting(unconfirmed), is_unproven=True)


def _of_unmeasured(evidence: Unmeasured, rule: Rule) -> Result:
    result = Result(*evidence.key, verdict="missing", reasons=(evidence.reason,), status=evidence.status)
    if evidence.state == "not at the base":
        return replace(result, verdict="new")
    if evidence.state == "cannot be measured":
        return replace(result, verdict="new", state=State.UNPROVEN)
    if recent := evidence.earlier[-MIN_HISTORY:]:
        level = middle([point.value for point in recent])
        result = replace(result, baseline=level, unit=recent[-1].unit, better=recent[-1].better)
    if evidence.state == "not finite" and rule.limit is not None:
        return replace(result, verdict="regressed", evidence="limit")
    if evidence.state == "not finite" and statistics.split(evidence.key.metric)[1] == "last":
        return replace(result, verdict="regressed")
    if evidence.state == "not finite" and not evidence.earlier:
        return replace(result, verdict="new")
    return replace(result, state=State.WAITING) if evidence.state == "waiting" else result


def _of_measured(evidence: Measured, rule: Rule) -> Result:
    case, tested = evidence.case, evidence.by_numbers
    earlier_id = case.history[-1].run_id if case.history else None
    if case.before:
        earlier_id = case.before[-1][0].id
    result = Result(
        *case.key,
        **{name: getattr(tested.judgement, name) for name in _FROM_JUDGEMENT},
        unit=case.metric.unit,
        better=case.direction,
        runs=tested.runs,
        reasons=(*evidence.remarks, *tested.reasons),
        evidence=tested.evidence,
        method=tested.method,
        bounds=pair_evidence.bounds_of(tested.judgement, case) if tested.evidence == "paired" else None,
        state=State.UNPROVEN if tested.is_unproven else State.PLAIN,
        against=(earlier_id, case.run.id) if earlier_id else None,
        status=case.run.status,
    )
    result = _by_rules(result, evidence, rule)
    # What a run that did not end well had recorded can be `regressed`. Otherwise it is `missing`, with its figures.
    if result.status == "running" or (result.status != "ok" and result.verdict != "regressed"):
        state = State.WAITING if evidence.is_waiting else State.PLAIN
        return replace(result, verdict="missing", state=state, reasons=(), more_runs=0, suspect=False, unclear=False)
    if not case.has_direction and result.verdict in ("regressed", "improved") and result.evidence not in _EXACT:
        state = State.UNPROVEN if result.unproven else State.CHANGED
        return _noting(result, Reason.of("unknown direction"), verdict="unchanged", state=state)
    return result


def is_within(accepted: float | None, change: float | None, better: Better) -> bool:
    """Say whether a change is no larger than a rule's `accept_once`. Only "any" covers one that has no size."""
    size = slowdown(change, better)
    return accepted is not None and accepted >= (float("inf") if size is None else size)


def _by_rules(result: Result, evidence: Measured, rule: Rule) -> Result:
    """Apply the rules in this order, so that a limit outranks an acceptance."""
    case = evidence.case
    if rule.high_sd is not None:
        result = _high_sd(result, case, rule.high_sd)
    if result.verdict == "regressed" or result.suspect:
        if _is_accepted(result, evidence, rule):
            result = _settled(result, "unchanged", Reason.of("accepted"), State.ACCEPTED)
        elif (steps := evidence.accepted_steps) and steps.mixed_with:
            result = _noting(result, Reason.of("not told from accepted", other=steps.mixed_with))
        elif steps and steps.commits:
            result = _noting(result, Reason.of("partly accepted", commits=steps.commits))
    if not_finite := case.run.not_finite.get(case.key.metric):
        result = _noting(result, Reason.of("not finite", metric=case.key.metric, what=str(not_finite)))
    if rule.limit is None:
        return result
    ends_not_finite = not_finite is not None and not_finite.is_last
    fastest, limited = None, result
    if rule.limit_on == "fastest" and not ends_not_finite:
        fastest = _best_sample(case)
        limited = replace(result, value=fastest)
    if ends_not_finite or _is_worse_than(limited, rule.limit):
        past = Reason.of("past limit", limit=rule.limit, unit=result.unit, fastest=fastest)
        return replace(_settled(result, "regressed", past), evidence="limit")
    return result


def _is_accepted(result: Result, evidence: Measured, rule: Rule) -> bool:
    """Say whether the rule's `accept_up_to`, `accept_once` or `accept` covers a regression."""
    case = evidence.case
    if rule.accept_up_to is not None and not _is_worse_than(result, rule.accept_up_to):
        return True
    if is_within(evidence.accepted_once, None if case.metric.output else result.change, case.metric.better):
        return True
    if evidence.accepted_steps:
        return not evidence.accepted_steps.is_worse_without
    # On a pull request a rule may name its own commit, and not the merge commit that ran.
    return any(commit.startswith(rule.accept) for commit in (case.run.commit, case.run.head))


def _with_advice(result: Result, evidence: Measured) -> Result:
    """Add what would settle a doubtful verdict, and what a reader should know of its runs."""
    case = evidence.case
    if result.unproven:
        result = replace(result, more_runs=0)  # Its reason says what stood in the way, and there is no other advice.
    elif result.label == "unchanged" and not case.metric.output:
        result = _with_doubt(result, case, evidence.by_numbers.judgement)
    elif result.verdict == "regressed" and result.evidence == "history" and evidence.unmeasured_commits:
        last = case.history[-1].commit
        result = _noting(result, Reason.of("unmeasured commits", commits=evidence.unmeasured_commits, last=last))
    elif result.verdict == "regressed" and result.more_runs:
        result = _noting(result, Reason.of("second run"))
    is_notable = result.suspect or result.verdict in ("regressed", "improved")
    rests_on_one_run = result.runs == 1 and result.evidence == "history" and not evidence.proof
    if is_notable and rests_on_one_run and not evidence.is_repeatable:
        result = _noting(result, Reason.of("not repeatable"))
    caveats = {}  # Each as of the last run that showed it.
    for run, metric in case.measurements:
        if run.status != "ok":
            caveats["status"] = Reason.of("run status", status=run.status)
        if run.conditions:
            caveats["machine"] = Reason.of("machine conditions", conditions=run.conditions)
        if metric.shown_caveat and not case.is_side_figure:
            caveats["samples"] = Reason.of("samples", caveat=metric.caveat)
    return replace(result, reasons=(*result.reasons, *caveats.values())) if caveats else result


def _best_sample(case: Case) -> float:
    """Return the best sample of the latest sitting, so that an earlier night's does not pass a commit for good."""
    metrics = [metric for _, metric in sittings(case.measurements)[-1]]
    figures = [metric.value for metric in metrics]
    if not case.is_warmup_cost:
        figures += [figure for metric in metrics if metric.spread for figure in astuple(metric.spread)]
    return max(figures) if case.direction == "higher" else min(figures)


def _muted(result: Result) -> Result:
    """Mute a result that would be shown. Its note says what it would have been."""
    if result.changed:
        would_be = "changed"
    elif result.unproven and not result.fails:
        would_be = "unchanged"
    elif result.verdict in ("unchanged", "new") and not _is_large(result):
        return replace(result, suspect=False, unclear=False, more_runs=0)
    elif result.verdict == "new":
        return result
    else:
        would_be = result.verdict
    return _settled(result, "unchanged", Reason.of("muted", verdict=would_be), State.MUTED)


def _high_sd(result: Result, case: Case, rule: HighSD) -> Result:
    since = float("-inf") if rule.days is None else case.run.time - rule.days * 86400
    earlier = [point.value for point in case.history if point.time >= since]
    if len(earlier) < 2 or result.value is None:
        return result
    mean, sigma = fmean(earlier), pstdev(earlier)
    if abs(result.value - mean) <= rule.k * sigma + abs(mean) * 1e-12:
        return result
    reason = Reason.of("high sd", k=rule.k, runs=len(earlier))
    if result.verdict in ("regressed", "improved"):
        return _noting(result, reason)
    settled = _settled(result, "regressed" if _is_worse_than(result, mean) else "improved", reason)
    return replace(settled, baseline=mean, change=relative(result.value, mean), evidence="history")


def _with_doubt(result: Result, case: Case, judgement: Judgement) -> Result:
    """Say why a value that moved is `unchanged` all the same, and what would settle it."""
    if result.evidence == "identical" or not (result.suspect or result.more_runs or _is_large(result)):
        return result
    size = _size(result)
    if result.evidence == "paired" and case.tolerance > LARGE_CHANGE and size < case.tolerance:
        return result
    if _is_large(result) and size <= (case.rule.min_change or 0):
        return _noting(result, Reason.of("within min_change", share=case.rule.min_change), state=State.ACCEPTED)
    if case.is_total and size <= judgement.min_change:
        return _noting(result, Reason.of("too short"))
    if _is_large(result) and size <= judgement.min_change:
        cure = Reason.of("coarse timer")
    elif result.evidence == "paired":
        cure = Reason.of("more pairs")
    elif result.more_runs:
        cure = Reason.of("more runs", runs=result.more_runs)
    elif result.runs > 1 and size > judgement.threshold:
        cure = Reason.of("runs disagree")
    else:
        cure = Reason.of("confirm")
    return _noting(result, cure, state=State.INCONCLUSIVE)


def _size(result: Result) -> float:
    """Return the change as a share of the smaller side, so that a rate and its reciprocal have the same size."""
    if result.change is None:
        return 0.0 if result.baseline is None else float("inf")
    if result.change >= 0:
        return result.change
    return 1 / (1 + result.change) - 1 if result.change > -1 else float("inf")


def _is_large(result: Result) -> bool:
    return round(_size(result), 3) >= LARGE_CHANGE  # As it is printed.


def _is_worse_than(result: Result, bound: float) -> bool:
    if result.value is None:
        return False
    return result.value < bound if result.better == "higher" else result.value > bound


def _noting(result: Result, reason: Reason, **changes: Any) -> Result:
    return replace(result, reasons=(*result.reasons, reason), **changes)


def _settled(result: Result, verdict: Verdict, reason: Reason, state: State = State.PLAIN) -> Result:
    """Give the result a rule's verdict, which more runs of history would not change."""
    noted = _noting(result, reason)
    return replace(noted, verdict=verdict, state=state, more_runs=0, suspect=verdict == "regressed", unclear=False)


def _added_compiling(sources: Sources, case: Case) -> float | None:
    """Return the time by which the run compiled longer than the one before, if it compiled more kernels."""
    holds_compiling = case.is_warmup_cost or (case.metric.n <= _FEW_SAMPLES and case.metric.kind in ("wall", "cpu"))
    if not holds_compiling or not (case.before or case.history) or not _compiling(case.run)[0]:
        return None
    earlier = case.before[-1][0] if case.before else run_reader.by_id(sources.store, case.history[-1].run_id)
    (old_samples, old_seconds), (new_samples, new_seconds) = _compiling(earlier), _compiling(case.run)
    return new_seconds - old_seconds if new_samples > old_samples else None


def _compiling(run: Run) -> tuple[int, float]:
    cached = [metric for metric in run.metrics if metric.name in CACHED_ON_DISK]
    return sum(metric.n for metric in cached), sum(metric.value for metric in cached)
