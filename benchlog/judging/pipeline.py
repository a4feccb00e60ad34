"""Takes the evidence on one series to its result: the verdict, and then the explanation."""

from dataclasses import replace

from benchlog.judging import verdict
from benchlog.judging.evidence import cold_cache
from benchlog.judging.explanation import explainer
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import Measured
from benchlog.model.results.verdicts import Result


def judge(sources: Sources, evidence: Measured, *, always_explain: bool = False) -> Result:
    """Return the verdict. Regressions and proven speed-ups are explained, and with `always_explain` all."""
    case = evidence.case
    if evidence.history.judgement.verdict == "regressed" and not case.metric.output:
        evidence = replace(evidence, added_compiling=cold_cache.added_seconds(sources, case))
    if case.rule.accept_once is not None:
        evidence = replace(evidence, accepted_once=sources.accepted_once(case.key, evidence.base, case.run.commit))
    result = verdict.decide(evidence, case.rule)
    is_proven_faster = result.verdict == "improved" and evidence.proof is not None and not result.unproven
    if not (result.verdict == "regressed" or is_proven_faster or always_explain):
        return result
    if case.metric.output:
        return result
    by_numbers = verdict.by_numbers(evidence).judgement.verdict
    has_moved = result.verdict == "regressed" or by_numbers in ("regressed", "improved")
    is_known = has_moved or by_numbers != "new"
    return replace(result, why=explainer.explain(sources, case, result, has_moved if is_known else None))
