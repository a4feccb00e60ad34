"""Takes the evidence on one series to its result: the verdict, and then the explanation."""

from dataclasses import replace

from benchlog.judging import explainer, verdict
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import Measured
from benchlog.model.metric_names import CACHED_ON_DISK
from benchlog.model.runs import Run
from benchlog.model.verdicts import Result
from benchlog.store import run_reader

_FEW_SAMPLES = 3  # With more, the compiling is in the warm-up and not in the value.


def added_seconds(sources: Sources, case: Case) -> float | None:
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


def judge(sources: Sources, evidence: Measured, *, always_explain: bool = False) -> Result:
    """Return the verdict. Regressions and proven speed-ups are explained, and with `always_explain` all."""
    case = evidence.case
    if evidence.history.judgement.verdict == "regressed" and not case.metric.output:
        evidence = replace(evidence, added_compiling=added_seconds(sources, case))
    if case.rule.accept_once is not None:
        evidence = replace(evidence, accepted_once=sources.accepted_once(case.key, evidence.base, case.run.commit))
    result = verdict.decide(evidence, case.rule)
    is_proven_faster = result.verdict == "improved" and evidence.proof is not None and not result.unproven
    if case.metric.output or not (result.verdict == "regressed" or is_proven_faster or always_explain):
        return result
    by_numbers = evidence.by_numbers.judgement.verdict
    has_moved = result.verdict == "regressed" or by_numbers in ("regressed", "improved")
    is_known = has_moved or by_numbers != "new"
    return replace(result, why=explainer.explain(sources, case, result, has_moved if is_known else None))
