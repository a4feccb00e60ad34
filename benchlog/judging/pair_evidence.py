"""Tests a series' pairs, and says how much they must rule out."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchlog.analysis import pair_ratios
from benchlog.analysis.history_judgement import Judgement
from benchlog.analysis.scale import middle
from benchlog.judging import series_cases, significance
from benchlog.judging.series_cases import Case
from benchlog.judging.significance import Tested
from benchlog.model.notes import Kind, Reason
from benchlog.model.runs import Proof
from benchlog.model.series import SeriesKey, slowdown
from benchlog.model.verdicts import Check, Result


def without_history(case: Case) -> Tested:
    """Return what stands for the history's verdict where two sides are compared by their pairs alone."""
    return Tested(Judgement("new", middle(series_cases.values_of(case.measurements))), 0)


def by_pairs(case: Case, proof: Proof) -> Tested | None:
    """Test the proof's pairs by themselves. Return None if it has none."""
    if case.metric.output:
        if not proof.outputs:
            return None
        judgement, reasons = significance.compare_outputs(*zip(*proof.outputs, strict=True))
        if judgement.verdict == "regressed" and len(proof.outputs) < 2:
            return None  # A difference must be seen twice.
        how = Reason.of("pairs", pairs=len(proof.outputs), base=proof.base, method=proof.method)
        return Tested(judgement, len(proof.outputs), (*reasons, how), "output", method=proof.method)
    pairs = proof.warmup_cost_pairs if case.is_warmup_cost else proof.pairs
    if not pairs:
        return None
    if case.is_count:
        return significance.by_count(case, *zip(*pairs, strict=True)).noting(Reason.of("counted", base=proof.base))
    judgement = pair_ratios.judge_pairs(pairs, significance.criteria_of(case, 1), proof.p_value)
    reason = Reason.of("pairs", pairs=len(pairs), base=proof.base, method=proof.method)
    return Tested(judgement, len(pairs), (reason,), "paired", method=proof.method)


def bounds_of(judgement: Judgement, case: Case) -> tuple[float, float] | None:
    """Return the interval around the change that pairs have measured, or None if it has no ends."""
    if not judgement.interval or not all(map(math.isfinite, judgement.interval)):
        return None
    # A judgement's interval is of the slowdown, and the same function turns that back into a change.
    low, high = sorted(slowdown(end, case.metric.better) or 0.0 for end in judgement.interval)
    return (low, high) if math.isfinite(high) else None


def stored_proof(case: Case, base: str) -> Proof | None:
    """Return the proof that the case's last run carries, unless a `base` is wanted and the proof is against another."""
    proof = case.metric.proof
    return proof if proof and (not base or proof.base in ("", base)) else None


def is_measured(weighed: Tested) -> bool:
    is_of_sides = weighed.evidence == "count" or weighed.method is not None
    return is_of_sides and not weighed.is_unproven and weighed.judgement.verdict != "new"


def summary(results: Sequence[Result]) -> list[Reason]:
    """Say what was proven and what was not. The list is empty if nothing was measured again."""
    measured = [result for result in results if result.evidence == "paired"]
    groups: dict[Kind, list[Result]] = {
        "proven": [result for result in measured if result.verdict == "regressed"],
        "cleared": [result for result in measured if result.verdict != "regressed" and not result.changed],
        "all identical": [result for result in results if result.evidence == "identical"],
        "left unproven": [result for result in results if result.unproven],
    }
    return [Reason.of(kind, series=list(map(_with_pairs, group))) for kind, group in groups.items() if group]


def narrowed(check: Check, is_wanted: Callable[[SeriesKey], bool]) -> Check:
    """Return the check with only some of its results, and with a summary that names no others."""
    results = [result for result in check.results if is_wanted(result.key)]
    if len(results) == len(check.results):
        return check
    of_all = summary(check.results)
    reasons = (*summary(results), *(reason for reason in check.reasons if reason not in of_all))
    return replace(check, results=results, reasons=reasons)


def of_benchmarks(changes: Sequence[str]) -> list[Reason]:
    """Say how the commit has changed the benchmarks themselves, once for commands that share them."""
    return [Reason.of("benchmarks changed", changes=words) for words in dict.fromkeys(changes) if words]


def _with_pairs(result: Result) -> tuple[str, str, int]:
    return result.benchmark, result.metric, result.history if result.evidence == "paired" else 0
