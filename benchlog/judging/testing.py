"""Step 2: asks `analysis` what the numbers of a case say."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchlog.analysis import paired, verdict
from benchlog.analysis.scale import middle
from benchlog.analysis.verdict import Criteria, Judgement
from benchlog.judging.selecting import Case, points_of, sittings, values_of
from benchlog.model.figures import amount
from benchlog.model.metrics import COMMAND
from benchlog.model.series import Point, by_commit, relative, values
from benchlog.model.text import counted
from benchlog.model.verdicts import MIN_HISTORY, Evidence

MOST_HISTORY = 100
"""Commits of a series that a test looks back on."""


@dataclass(frozen=True)
class Tested:
    judgement: Judgement
    runs: int
    """How many runs, or pairs, the judgement is of."""
    notes: tuple[str, ...] = ()
    evidence: Evidence = "history"


def criteria_of(case: Case, series: int) -> Criteria:
    is_command = case.metric.event == COMMAND
    return Criteria(case.metric.better, case.metric.unit, series, case.rule.min_change, is_command)


def against_history(case: Case, series: int) -> Tested:
    """Re-runs of a commit are evidence on that commit, so they are tested together.

    A nightly job can run one commit for weeks, and a slowdown on the last night must not drown in the earlier ones.
    So the latest sitting is tested alone if it is clearly apart from several earlier ones.
    """
    criteria = criteria_of(case, series)
    commits, notes = comparable_history(case.history, case.metric.method)
    *earlier_sittings, latest = sittings(case.measurements)
    earlier = [measurement for sitting in earlier_sittings for measurement in sitting]
    if len(commits) < MIN_HISTORY <= len(case.history) + len(earlier):
        commits, notes = comparable_history([*case.history, *points_of(earlier)], case.metric.method)
        if len(commits) >= MIN_HISTORY:
            return Tested(verdict.judge(commits, values_of(latest), criteria), len(latest), notes)
    together = verdict.judge(commits, values_of(case.measurements), criteria)
    if len(earlier_sittings) >= 2 or (earlier and len(latest) >= 2):
        alone, usual = verdict.judge(commits, values_of(latest), criteria), middle(values_of(earlier))
        if alone.verdict != "new" and _are_apart(alone.value, usual, alone.threshold):
            note = f"{counted(len(earlier), 'earlier run')} of this commit gave {amount(usual, criteria.unit)}"
            return Tested(alone, len(latest), (*notes, note))
    return Tested(together, len(case.measurements), notes)


def between_sides(case: Case, series: int, noise: Sequence[Point]) -> Tested:
    """The test of `check`, where the side `before` is at the level of its history. Else that side is the baseline.

    `noise` is the series' history apart from both sides.
    """
    before, after = values_of(case.before), values_of(case.measurements)
    if case.history:
        tested = against_history(case, series)
        judgement = tested.judgement
        if judgement.verdict != "new" and not _are_apart(middle(before), judgement.baseline or 0, judgement.threshold):
            return tested
    commits = values(by_commit(noise)[-MOST_HISTORY:])
    return Tested(verdict.judge_sides(before, after, commits, criteria_of(case, series)), len(after))


def in_pairs(case: Case, series: int, p_value: float) -> Tested:
    """`p_value` is for all the series together."""
    pairs = list(zip(values_of(case.before), values_of(case.measurements), strict=False))
    if not pairs:
        return Tested(Judgement("new", middle(values_of(case.measurements))), 0, ("the base does not report it",))
    judgement = paired.judge_pairs(pairs, criteria_of(case, series), p_value / series)
    return Tested(judgement, len(pairs), (counted(len(pairs), "pair"),), "paired")


def comparable_history(history: Sequence[Point], method: str) -> tuple[list[list[float]], tuple[str, ...]]:
    """The values of each commit, and a note on whatever had to be left out or mixed."""
    commits, notes = by_commit(history), []
    if others := sorted({point.method for point in history} - {method}):
        alike = by_commit(point for point in history if point.method == method)
        if len(alike) >= MIN_HISTORY:
            commits = alike
            notes.append(f"history computed as {', '.join(others)} is left out")
        else:
            notes.append(f"the baseline was computed as {', '.join(others)}, and this value as {method}")
    if len(commits) < MIN_HISTORY <= sum(map(len, commits)):
        notes.append(f"the history is of {counted(len(commits), 'commit')}, so each run stands for one")
        commits = [[point] for runs in commits for point in runs]
    return values(commits[-MOST_HISTORY:]), tuple(notes)


def _are_apart(first: float, second: float, share: float) -> bool:
    change = relative(max(first, second), min(first, second))
    return change is None or change > share
