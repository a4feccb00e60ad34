"""Weighs a series' pairs against what its history said. The pairs decide, if they are enough."""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.analysis import paired
from benchlog.analysis.scale import middle
from benchlog.analysis.verdict import Judgement
from benchlog.judging import selecting, testing
from benchlog.judging.selecting import Case
from benchlog.judging.testing import Tested
from benchlog.model.figures import percent
from benchlog.model.metrics import HOW_PAIRS_RAN, Proof
from benchlog.model.series import slowdown
from benchlog.model.text import counted, listed, short
from benchlog.model.verdicts import LARGE_CHANGE, Result


def without_history(case: Case) -> Tested:
    """Return what stands for the history's verdict where two sides are compared by their pairs alone."""
    return Tested(Judgement("new", middle(selecting.values_of(case.measurements))), 0)


def by_pairs(case: Case, proof: Proof) -> Tested | None:
    """Test the proof's pairs by themselves. Return None if it has none."""
    pairs = proof.warmup_cost_pairs if case.is_warmup_cost else proof.pairs
    if not pairs:
        return None
    if case.is_count:
        tested = testing.by_count(case, *zip(*pairs, strict=True))
        return replace(tested, notes=(*tested.notes, f"counted beside {short(proof.base)}"))
    judgement = paired.judge_pairs(pairs, testing.criteria_of(case, 1), proof.p_value)
    note = f"{counted(len(pairs), 'pair')} against {short(proof.base)}, {HOW_PAIRS_RAN[proof.method]}"
    return Tested(judgement, len(pairs), (note,), "paired", method=proof.method)


def weigh(case: Case, history: Tested, proof: Proof) -> Tested:
    """Return the pairs' verdict, or else the history's, marked as unproven.

    Pairs call a series unchanged only if they rule out a large slowdown, and the one that its history shows.
    """
    if proof.is_new:
        return replace(history, notes=(*history.notes, f"not confirmed: {proof.note}"))
    measured, reasons = by_pairs(case, proof), [proof.note] if proof.note else []
    if measured:
        judgement, bound = measured.judgement, LARGE_CHANGE
        if history.judgement.verdict == "regressed":
            bound = min(_claimed(case, history), bound)
        if case.is_count or judgement.verdict != "unchanged" or judgement.at_most <= max(bound, judgement.min_change):
            return replace(measured, notes=(*measured.notes, *reasons))
        shown = f"{measured.notes[0]}, gave {percent(judgement.change)}"
        reasons.append(f"{shown} and did not rule out {bound:.0%}")
    return replace(history, notes=(*history.notes, f"not confirmed: {'; '.join(reasons)}"), is_unproven=True)


def wanted_bound(case: Case, history: Tested) -> float:
    """Return the slowdown that the pairs should rule out before they stop, if there is time."""
    return min(_claimed(case, history) / 2, paired.RULED_OUT_CHANGE)


def _claimed(case: Case, history: Tested) -> float:
    size = slowdown(history.judgement.change, case.metric.better) if history.judgement.suspect else None
    return LARGE_CHANGE if size is None or size <= 0 else size


def weigh_stored(case: Case, history: Tested, base: str) -> Tested:
    """Weigh the proof that the case's last run carries, unless a `base` is wanted and the proof is against another."""
    proof = case.metric.proof
    return weigh(case, history, proof) if proof and (not base or proof.base in ("", base)) else history


def is_measured(weighed: Tested) -> bool:
    return weighed.evidence in ("paired", "count") and not weighed.is_unproven and weighed.judgement.verdict != "new"


def summary(results: Sequence[Result]) -> list[str]:
    """Say what was proven and what was not, as sentences. There are none if nothing was measured again."""
    measured = [result for result in results if result.evidence == "paired"]
    sentences = []
    if proven := [result for result in measured if result.verdict == "regressed"]:
        sentences.append(f"Proven by running the base and this commit in turns: {_named(proven)}.")
    if cleared := [result for result in measured if result.verdict != "regressed"]:
        sentences.append(f"Measured against the base in turns, with no regression: {_named(cleared)}.")
    if unproven := [result for result in results if result.unproven]:
        sentences.append(f"Left unproven: {_named(unproven)}. Each one's note says why.")
    return sentences


def _named(results: Sequence[Result], most: int = 5) -> str:
    names = [
        f"{result.benchmark} {result.metric}"
        + (f" ({counted(result.history, 'pair')})" if result.evidence == "paired" else "")
        for result in results
    ]
    return listed(names, most)
