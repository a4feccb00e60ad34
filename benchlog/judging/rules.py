"""Step 3: applies the team's rules to what the numbers say, and marks what is inconclusive."""

from dataclasses import astuple, replace
from statistics import fmean, pstdev

from benchlog.analysis.verdict import Judgement
from benchlog.config.settings import HighSD
from benchlog.judging.selecting import Case, sittings
from benchlog.model.figures import amount
from benchlog.model.series import relative
from benchlog.model.text import counted
from benchlog.model.verdicts import LARGE_CHANGE, Result, Verdict


def apply(result: Result, case: Case, judgement: Judgement) -> Result:
    """In this order, so that a limit outranks an acceptance, and muting outranks all."""
    rule = case.rule
    if rule.high_sd is not None:
        result = _high_sd(result, case, rule.high_sd)
    if result.verdict == "regressed" or result.suspect:
        # On a pull request a rule may name its own commit, and not the merge commit that ran.
        is_listed = any(commit.startswith(rule.accept) for commit in (case.run.commit, case.run.head))
        if is_listed or (rule.accept_up_to is not None and not _is_worse_than(result, rule.accept_up_to)):
            result = replace(_settled(result, "unchanged", "a regression that benchlog.yaml accepts"), accepted=True)
    limited = replace(result, value=_best_sample(case)) if rule.limit_on == "fastest" else result
    if rule.limit is not None and _is_worse_than(limited, rule.limit):
        subject = "" if limited is result else f"its fastest sample, {amount(limited.value or 0, result.unit)}, is "
        result = _settled(result, "regressed", f"{subject}past its limit of {rule.limit:g} {result.unit}".strip())
        result = replace(result, accepted=False, evidence="limit")
    if rule.mute:
        result = muted(result)
    if result.unproven:
        return replace(result, more_runs=0)  # Its note says what stood in the way, which is all the advice there is.
    if result.verdict == "unchanged" and not (result.accepted or result.muted):
        return _with_doubt(result, case, judgement)
    if result.verdict == "regressed" and result.more_runs:
        return _noting(result, "one run can be a spike: a second run would confirm it")
    return result


def _best_sample(case: Case) -> float:
    """Of the latest sitting, so that an earlier night's best step does not pass a commit for good."""
    metrics = [metric for _, metric in sittings(case.measurements)[-1]]
    spreads = [() if case.is_warmup_cost or not metric.spread else astuple(metric.spread) for metric in metrics]
    figures = [figure for metric, spread in zip(metrics, spreads, strict=True) for figure in (metric.value, *spread)]
    return min(figures) if case.metric.better == "lower" else max(figures)


def muted(result: Result) -> Result:
    if result.unproven and not result.fails:
        return replace(_settled(result, "unchanged", "muted"), muted=True, high_sd=False)
    if result.verdict in ("unchanged", "new") and not _is_large(result):
        return replace(result, suspect=False, unclear=False, more_runs=0)
    if result.verdict == "new":
        return result
    note = "muted" if result.verdict == "unchanged" else f"muted, or it would be {result.verdict}"
    return replace(_settled(result, "unchanged", note), muted=True, high_sd=False)


def _high_sd(result: Result, case: Case, rule: HighSD) -> Result:
    since = float("-inf") if rule.days is None else case.run.time - rule.days * 86400
    earlier = [point.value for point in case.history if point.time >= since]
    if len(earlier) < 2 or result.value is None:
        return result
    mean, sigma = fmean(earlier), pstdev(earlier)
    if abs(result.value - mean) <= rule.k * sigma + abs(mean) * 1e-12:
        return result
    note = f"High SD: over {rule.k:g} standard deviations from the mean of {counted(len(earlier), 'run')}"
    if result.verdict in ("regressed", "improved"):
        return replace(_noting(result, note), high_sd=True)
    settled = _settled(result, "regressed" if _is_worse_than(result, mean) else "improved", note)
    return replace(settled, baseline=mean, change=relative(result.value, mean), high_sd=True, evidence="history")


def _with_doubt(result: Result, case: Case, judgement: Judgement) -> Result:
    """Says why a value that moved is `unchanged` all the same, and what would settle it."""
    if not (result.suspect or result.more_runs or _is_large(result)):
        return result
    size = _size(result)
    if _is_large(result) and size <= (case.rule.min_change or 0):
        return replace(_noting(result, f"within its min_change of {case.rule.min_change:.0%}"), accepted=True)
    if case.is_total and size <= judgement.min_change:
        return _noting(result, "too short to matter")
    if _is_large(result) and size <= judgement.min_change:
        cure = "it is too short to be timed more finely; more work in each run would settle it"
    elif result.evidence == "paired":
        cure = "more pairs would settle it"
    elif result.more_runs:
        cure = f"{counted(result.more_runs, 'more run')} would settle it"
    elif result.runs > 1 and size > judgement.threshold:
        cure = "its runs disagree; another run would settle it"
    else:
        cure = 'its history cannot tell; "benchlog check --confirm" would settle it'
    return replace(_noting(result, cure), inconclusive=True)


def _size(result: Result) -> float:
    """The change as a share of the smaller side, so that a rate and its reciprocal have the same size."""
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
    return result.value > bound if result.better == "lower" else result.value < bound


def _noting(result: Result, note: str) -> Result:
    return replace(result, notes=(*result.notes, note))


def _settled(result: Result, verdict: Verdict, note: str) -> Result:
    """A rule's verdict, which more runs of history would not change."""
    noted = _noting(result, note)
    return replace(noted, verdict=verdict, more_runs=0, suspect=verdict == "regressed", unclear=False, unproven=False)
