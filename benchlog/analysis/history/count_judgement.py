"""Tests an instruction count. It repeats almost exactly, so one earlier commit is baseline enough."""

from collections.abc import Sequence

from benchlog.analysis.history.history_judgement import Judgement
from benchlog.analysis.scale import middle
from benchlog.model.measurements.series import relative
from benchlog.model.results.verdicts import Verdict

COUNT_MIN_CHANGE = 0.005
"""A choice: well above what addresses and paths move a count by. The rule `min_change` replaces it."""


def judge_count(before: Sequence[float], after: Sequence[float], min_change: float | None) -> Judgement:
    """Test one commit's instruction counts against another's. Each side has the values of one commit's runs."""
    if not before:
        return Judgement("new", middle(after))
    baseline, value = middle(before), middle(after)
    change, threshold = relative(value, baseline), _threshold(before, after, min_change)
    verdict: Verdict = "unchanged"
    if change is None or abs(change) > threshold:
        verdict = "regressed" if value > baseline else "improved"
    return Judgement(
        verdict,
        value,
        baseline,
        change,
        detectable=threshold,
        history=1,
        suspect=verdict == "regressed",
        threshold=threshold,
        min_change=COUNT_MIN_CHANGE if min_change is None else min_change,
    )


def _threshold(before: Sequence[float], after: Sequence[float], min_change: float | None) -> float:
    """Return the smallest change in a count that matters.

    A program that does other work each time shows that in its re-runs, and a change must then be beyond them.
    """
    spreads = (relative(max(runs), min(runs)) or 0.0 for runs in (before, after))
    return max(COUNT_MIN_CHANGE if min_change is None else min_change, *spreads)
