"""Takes one case from its test to its result. Every verdict that has a value is made here."""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.analysis.scale import middle
from benchlog.config.settings import Rule
from benchlog.judging import cold_cache, explaining, rules
from benchlog.judging.selecting import Case
from benchlog.judging.sources import Sources
from benchlog.judging.testing import Tested
from benchlog.model.runs import Status
from benchlog.model.series import Point, SeriesKey
from benchlog.model.verdicts import MIN_HISTORY, Result

_FROM_JUDGEMENT = ("verdict", "value", "baseline", "change", "detectable", "more_runs", "history", "suspect", "unclear")


def judge(sources: Sources, case: Case, tested: Tested, *, always_explain: bool = False) -> Result:
    """A regression is explained, and with `always_explain` any verdict is."""
    tested = cold_cache.allow_for(sources, case, tested)
    judgement = tested.judgement
    earlier_id = case.before[-1][0].id if case.before else case.history[-1].run_id if case.history else None
    result = Result(
        *case.key,
        **{name: getattr(judgement, name) for name in _FROM_JUDGEMENT},
        unit=case.metric.unit,
        better=case.metric.better,
        runs=tested.runs,
        notes=tested.notes,
        evidence=tested.evidence,
        method=tested.method,
        unproven=tested.is_unproven,
        against=(earlier_id, case.run.id) if earlier_id else None,
    )
    result = rules.apply(result, case, judgement)
    result = replace(result, notes=(*result.notes, *_caveats(case)), status=case.run.status)
    if result.verdict != "regressed" and not always_explain:
        return result
    has_moved = result.verdict == "regressed" or judgement.verdict in ("regressed", "improved")
    is_known = has_moved or judgement.verdict != "new"
    return replace(result, why=explaining.explain(sources, case, result, has_moved if is_known else None))


def _caveats(case: Case) -> list[str]:
    """What the runner or the samples showed that a reader should know, each as of the last run that showed it."""
    caveats = {}
    for run, metric in case.measurements:
        if run.status != "ok":
            caveats["status"] = f"its run is marked {run.status}"
        if run.conditions:
            caveats["machine"] = f"the machine was {run.conditions}"
        if metric.caveat and metric.n > 1:
            caveats["samples"] = f"within the run: {metric.caveat}"
    return list(caveats.values())


def of_bad_run(sources: Sources, case: Case, tested: Tested) -> Result:
    """What a run that did not end well had recorded. It can be `regressed`, and is else `missing` with its figures."""
    result = judge(sources, case, tested)
    if result.verdict == "regressed" or case.rule.mute:
        return result
    unsettled = {"unproven": False, "suspect": False, "unclear": False, "inconclusive": False, "accepted": False}
    return replace(result, verdict="missing", notes=tuple(_caveats(case)), more_runs=0, **unsettled)  # type: ignore[arg-type]


def missing(key: SeriesKey, earlier: Sequence[Point], rule: Rule, reason: str, status: Status = "ok") -> Result:
    """The result of a series that has no value. `status` is that of a run that did not end well, if one is to blame."""
    result = Result(*key, verdict="missing", notes=(reason,), status=status)
    if recent := earlier[-MIN_HISTORY:]:
        level = middle([point.value for point in recent])
        result = replace(result, baseline=level, unit=recent[-1].unit, better=recent[-1].better)
    return rules.muted(result) if rule.mute else result


def unmeasured(key: SeriesKey, rule: Rule, reason: str, is_unproven: bool) -> Result:
    """Return the result of a benchmark that has nothing to be compared with."""
    result = Result(*key, verdict="new", notes=(reason,), unproven=is_unproven)
    return rules.muted(result) if rule.mute else result
