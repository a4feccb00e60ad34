"""Keeps a cold compile cache from failing a check through a time that contains the compiling."""

from dataclasses import replace

from benchlog.judging.selecting import Case
from benchlog.judging.sources import Sources
from benchlog.judging.testing import Tested
from benchlog.model.figures import amount
from benchlog.model.phases import CACHED_ON_DISK
from benchlog.model.runs import Run
from benchlog.store import reading

_FEW_SAMPLES = 3  # With more, the compiling is in the warm-up and not in the value.


def allow_for(sources: Sources, case: Case, tested: Tested) -> Tested:
    """The series stays a suspect, since the compiling may have hidden a slowdown or come from a broken cache."""
    judgement = tested.judgement
    if judgement.verdict == "new" and case.unlike:
        return replace(tested, notes=(*tested.notes, "too few earlier runs had their cache in the same state"))
    holds_compiling = case.is_warmup_cost or (case.metric.n <= _FEW_SAMPLES and case.metric.kind in ("wall", "cpu"))
    if judgement.verdict != "regressed" or tested.evidence != "history" or not holds_compiling:
        return tested
    if not (case.before or case.history) or not _compiling(case.run)[0]:
        return tested
    earlier = case.before[-1][0] if case.before else reading.by_id(sources.store, case.history[-1].run_id)
    (old_samples, old_seconds), (new_samples, new_seconds) = _compiling(earlier), _compiling(case.run)
    added = new_seconds - old_seconds
    if new_samples <= old_samples or judgement.value - added > (judgement.baseline or 0) * (1 + judgement.threshold):
        return tested
    note = f"its compile cache was colder than the baseline's, which took {amount(added, 's')}"
    return replace(tested, judgement=replace(judgement, verdict="unchanged", suspect=True), notes=(*tested.notes, note))


def _compiling(run: Run) -> tuple[int, float]:
    cached = [metric for metric in run.metrics if metric.name in CACHED_ON_DISK]
    return sum(metric.n for metric in cached), sum(metric.value for metric in cached)
