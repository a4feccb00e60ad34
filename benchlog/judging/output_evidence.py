"""Compares an output with the base's. It has no noise to test: it is the same, it differs, or it does not repeat."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from benchlog.analysis.history_judgement import Judgement
from benchlog.judging.series_cases import Case
from benchlog.model import outputs
from benchlog.model.notes import Kind, Reason
from benchlog.model.outputs import Output
from benchlog.model.series import relative

RUNS = 3
"""Of each side, that must agree among themselves before a difference between the sides fails a check."""
_MOST_COMPARED = 5

Finding = tuple[Judgement, tuple[Reason, ...]]


def by_runs(case: Case) -> Finding:
    """Compare the commit's runs with those of the last commit that has the output."""
    news = [metric.output for _, metric in case.measurements[-_MOST_COMPARED:] if metric.output]
    olds = [metric.output for _, metric in case.before[-_MOST_COMPARED:] if metric.output] or case.base_outputs
    judgement, reasons = _compared(olds, news)
    if judgement.verdict == "regressed" or (reasons and not _variation(news)):
        # That the base did not repeat then does not say that it would not now, so both sides are run again.
        return replace(judgement, suspect=True), reasons
    return judgement, reasons


def by_sides(pairs: Sequence[tuple[Output, Output]]) -> Finding | None:
    """Compare what both sides gave. Return None for a difference that has not been seen twice."""
    olds, news = zip(*pairs, strict=True)
    judgement, reasons = _compared(olds, news)
    return None if judgement.verdict == "regressed" and len(pairs) < 2 else (judgement, reasons)


def _compared(olds: Sequence[Output], news: Sequence[Output]) -> Finding:
    new = news[-1]
    judgement = Judgement("new", new.value)
    if olds:
        judgement = Judgement("unchanged", new.value, olds[-1].value, relative(new.value, olds[-1].value), history=1)
    if varied := _variation(news):
        return replace(judgement, verdict="unchanged"), (_reason("output varies", *varied),)
    if not olds or all(outputs.is_same(old, new) for old in olds):
        return judgement, ()
    if varied := _variation(olds):
        return judgement, (_reason("output varies", *varied),)
    return replace(judgement, verdict="regressed"), (_reason("output differs", olds[-1], new),)


def _variation(runs: Sequence[Output]) -> tuple[Output, Output] | None:
    return next((two for two in combinations(runs, 2) if not outputs.is_same(*two)), None)


def _reason(kind: Kind, old: Output, new: Output) -> Reason:
    """Return the reason, with the first thing in which the outputs differ and its figure on both sides."""
    keys = ("kind", "calls", "shape", "size", "not_finite", "not_finite_places")
    what = next((key for key in keys if getattr(old, key) != getattr(new, key)), "value" if new.is_number else "digest")
    before, after = (getattr(output, what) for output in (old, new))
    about = {"of": new.kind, "distance": outputs.distance(old, new), "rtol": new.rtol, "atol": new.atol}
    return Reason.of(kind, what=what, before=before, after=after, **about)
