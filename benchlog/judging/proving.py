"""Weighs what `check --confirm` measured against what the history said. History nominates, and the pairs decide."""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.analysis import paired
from benchlog.judging import testing
from benchlog.judging.pairing import Round, metrics_in_pairs
from benchlog.judging.selecting import Case
from benchlog.judging.testing import Tested
from benchlog.model.metrics import Proof
from benchlog.model.series import slowdown
from benchlog.model.text import counted, listed, short
from benchlog.model.verdicts import LARGE_CHANGE, Result

CONFIRM_P_VALUE = 0.004
"""How often noise alone may fail a confirmed check, over all its series and looks. Under half of the 1% promised."""
LOOKS = (7, 10, 14, 20, 28, 40, 56, 80)
"""After how many pairs they are judged."""


def p_value_of_a_look(series: int) -> float:
    """Bonferroni's correction. A budget that runs out between two looks takes the later one's share."""
    return CONFIRM_P_VALUE / series / len(LOOKS)


def proof_of(
    case: Case, nominated: Tested, rounds: Sequence[Round], base: str, p_value: float, note: str = ""
) -> Proof:
    """Of the case's metric. With no `rounds`, the `note` says why nothing is proven."""
    key = case.key._replace(metric=case.metric.name)
    metrics = [(old, new) for old, new in metrics_in_pairs(rounds, key) if old.unit == new.unit == case.metric.unit]
    if case.is_total and not all(new.method == case.metric.method for _, new in metrics):
        metrics, note = [], note or "run again, it compiled another number of kernels"
    costs = ((old.warmup_cost or 0.0, new.warmup_cost or 0.0) for old, new in metrics)
    has_costs = case.is_warmup_cost or bool(case.rule.check_warmup_cost)
    pairs = tuple((old.value, new.value) for old, new in metrics)
    proof = Proof(base, pairs, p_value, note=note, warmup_cost_pairs=tuple(costs) if has_costs else ())
    weighed = weigh(case, nominated, proof)
    is_refuted = weighed.evidence == "paired" and weighed.judgement.verdict != "regressed"
    return replace(proof, is_cleared=is_refuted and nominated.judgement.suspect and not case.is_warmup_cost)


def weigh(case: Case, nominated: Tested, proof: Proof) -> Tested:
    """The pairs' verdict, unless they are too few or too noisy to contradict a regression that the history shows."""
    pairs = proof.warmup_cost_pairs if case.is_warmup_cost else proof.pairs
    history, criteria = nominated.judgement, testing.criteria_of(case, 1)
    if pairs and case.is_count:
        counted_again = testing.by_count(case, *zip(*pairs, strict=True))
        notes = (*counted_again.notes, f"counted beside {short(proof.base)}", proof.note)
        return replace(counted_again, notes=tuple(filter(None, notes)))
    if pairs:
        claimed = slowdown(history.change, case.metric.better) if history.suspect else None
        rule_out = LARGE_CHANGE if claimed is None else min(claimed / 2, LARGE_CHANGE)
        judgement = paired.judge_pairs(pairs, criteria, proof.p_value, rule_out)
        if judgement.more_runs and history.verdict == "regressed":
            is_decided = not paired.judge_pairs(pairs, criteria, proof.p_value, claimed or LARGE_CHANGE).more_runs
            judgement = replace(judgement, verdict="unchanged")
        else:
            is_decided = judgement.verdict != "new"
        if is_decided:
            against = f"{counted(len(pairs), 'pair')} against {short(proof.base)}"
            return Tested(judgement, len(pairs), tuple(filter(None, (against, proof.note))), "paired")
    reason = proof.note or f"{counted(len(pairs), 'pair')} did not settle it"
    return replace(nominated, notes=(*nominated.notes, f"not confirmed: {reason}"))


def weigh_stored(case: Case, nominated: Tested, base: str) -> Tested:
    """With the proof that the case's last run carries, unless a `base` is wanted and the proof is against another."""
    proof = case.metric.proof
    return weigh(case, nominated, proof) if proof and base in ("", proof.base) else nominated


def is_measured(weighed: Tested) -> bool:
    return weighed.evidence in ("paired", "count")


def is_settled(weighed: Tested) -> bool:
    return is_measured(weighed) and not weighed.judgement.more_runs


def summary(results: Sequence[Result]) -> list[str]:
    """What was proven and what was not, as sentences. None if nothing was measured again."""
    measured = [result for result in results if result.evidence == "paired" and not result.inconclusive]
    proven = [result for result in measured if result.verdict == "regressed"]
    unproven = [result for result in results if any(note.startswith("not confirmed") for note in result.notes)]
    unproven += [result for result in results if result.evidence == "paired" and result.inconclusive]
    sentences = []
    if proven:
        sentences.append(f"Proven by running the base and this commit in turns: {_named(proven)}.")
    if cleared := [result for result in measured if result.verdict != "regressed"]:
        sentences.append(f"Measured against the base in turns, with no regression: {_named(cleared)}.")
    if unproven:
        sentences.append(f"Left unproven: {_named(unproven)}. Each one's note says why.")
    return sentences


def _named(results: Sequence[Result], most: int = 5) -> str:
    names = [
        f"{result.benchmark} {result.metric}"
        + (f" ({counted(result.history, 'pair')})" if result.evidence == "paired" else "")
        for result in results
    ]
    return listed(names, most)
