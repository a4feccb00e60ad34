"""Asks `analysis` what the numbers of a case say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from benchlog.analysis import change_points, history_judgement
from benchlog.analysis.history_judgement import Criteria, Judgement
from benchlog.analysis.scale import middle
from benchlog.judging.job_controls import Control, Controls
from benchlog.judging.series_cases import MOST_HISTORY, Case, points_of, sittings, values_of
from benchlog.model import outputs
from benchlog.model.notes import Kind, Reason
from benchlog.model.outputs import Output
from benchlog.model.runs import COMMAND, PairMethod, mean_the_same
from benchlog.model.series import Point, by_commit, relative, slowdown, values
from benchlog.model.verdicts import LARGE_CHANGE, MIN_HISTORY, Evidence

OUTPUT_RUNS = 3
"""Of each side, that must agree among themselves before a difference in an output fails a check."""
_MOST_COMPARED = 5


@dataclass(frozen=True)
class Tested:
    judgement: Judgement
    runs: int
    """How many runs, or pairs, the judgement is of."""
    reasons: tuple[Reason, ...] = ()
    evidence: Evidence = "history"
    uncontrolled: Judgement | None = None
    """Against the history as it is, with no control. It is absent where there is no baseline."""
    method: PairMethod | None = None
    is_unproven: bool = False

    def noting(self, reason: Reason, **changes: Any) -> "Tested":
        """Return it with one more reason, and with those fields of its judgement changed."""
        return replace(self, judgement=replace(self.judgement, **changes), reasons=(*self.reasons, reason))


def criteria_of(case: Case, series: int) -> Criteria:
    is_command = case.metric.event == COMMAND or case.is_side_figure
    return Criteria(
        case.metric.better, case.metric.unit, series, case.rule.min_change, is_command, case.is_total, case.tolerance
    )


def against_history(case: Case, series: int, controls: Controls) -> Tested:
    """Test the series as it is, and again with the effect of its jobs taken out."""
    if case.metric.output:
        return _by_output(case)
    if case.is_count:
        return by_count(case, next(reversed(values(by_commit(case.history))), []), values_of(case.measurements))
    criteria = criteria_of(case, series)
    return _with_control(case, criteria, _of_sittings(case, criteria), controls)


def _with_control(case: Case, criteria: Criteria, plain: Tested, controls: Controls) -> Tested:
    if plain.judgement.verdict == "new":
        return plain
    own = plain.judgement
    plain = replace(plain, uncontrolled=own)
    is_calm, size = own.verdict == "unchanged" and not own.suspect, slowdown(own.change, case.metric.better)
    if is_calm and size is not None and -LARGE_CHANGE < size <= own.min_change:
        return plain  # No control can alter that, since it convicts only a value that is slower as it is.
    has_nothing_to_excuse = is_calm and abs(own.change or 0) < LARGE_CHANGE
    if (control := controls.of(case.key, only_to_convict=has_nothing_to_excuse and not own.is_unusual)) is None:
        return plain
    # The timer's last digit no longer shows in values that have been scaled, so the floor is passed on.
    controlled = _of_sittings(control.case, replace(criteria, min_change=own.min_change)).judgement
    return plain if controlled.verdict == "new" else _reconciled(plain, controlled, control)


def by_count(case: Case, before: Sequence[float], after: Sequence[float]) -> Tested:
    judgement = history_judgement.judge_count(before, after, case.rule.min_change)
    tested = Tested(judgement, len(after), evidence="count")
    if judgement.threshold > judgement.min_change:
        return tested.noting(Reason.of("unsteady count", spread=judgement.threshold))
    return tested


def _reconciled(plain: Tested, controlled: Judgement, control: Control) -> Tested:
    """Make one result of the tests with and without the control. Where the two tests disagree:

    - The control can excuse one slow run, if the runners have been that slow before. The series stays a suspect,
      since the commit may have slowed its partners too. It never excuses several runs.
    - The control can convict, if the value is also slower as it is. With one run it must be a suspect as it is.
    """
    own, is_single = plain.judgement, plain.runs == 1
    is_excused = is_single and controlled.verdict != "regressed" and not control.is_slower_than_ever
    if own.verdict == "regressed" and not is_excused:
        return plain
    if controlled.suspect and (slowdown(own.change, control.case.metric.better) or 0) > own.min_change:
        can_convict = (own.suspect or not is_single) and not control.is_faster_than_ever
        judgement = replace(
            controlled,
            verdict=controlled.verdict if can_convict else "unchanged",
            value=own.value,
            baseline=own.value * (controlled.baseline or 0) / controlled.value,
            unclear=own.unclear,
        )
        return replace(plain, judgement=judgement).noting(Reason.of("job moved", effect=control.effect))
    is_improved = own.verdict == "improved" and (controlled.verdict == "improved" or control.is_faster_than_ever)
    judgement = replace(own, verdict="improved" if is_improved else "unchanged", suspect=own.suspect and own.is_unusual)
    change = own.change or 0
    if control.effect * change > change**2 / 2 and (own.is_unusual or abs(change) >= LARGE_CHANGE):
        plain = plain.noting(Reason.of("job moved too", effect=control.effect))
    return replace(plain, judgement=judgement)


def _of_sittings(case: Case, criteria: Criteria) -> Tested:
    """Test all of a commit's runs together, since each is evidence on that commit.

    A nightly job can run one commit for weeks, and a slowdown on the last night must not drown in the earlier ones. So
    the latest sitting is tested alone if it is clearly apart from several earlier ones.
    """
    commits, reasons = _comparable_history(case.history, case.metric.method)
    *earlier_sittings, latest = sittings(case.measurements)
    earlier = [measurement for sitting in earlier_sittings for measurement in sitting]
    if len(commits) < MIN_HISTORY <= len(case.history) + len(earlier):
        commits, reasons = _comparable_history([*case.history, *points_of(earlier)], case.metric.method)
        if len(commits) >= MIN_HISTORY:
            return Tested(history_judgement.judge(commits, values_of(latest), criteria), len(latest), reasons)
    together = history_judgement.judge(commits, values_of(case.measurements), criteria)
    if len(earlier_sittings) >= 2 or (earlier and len(latest) >= 2):
        alone, usual = history_judgement.judge(commits, values_of(latest), criteria), middle(values_of(earlier))
        if alone.verdict != "new" and _are_apart(alone.value, usual, alone.threshold):
            differ = Reason.of("earlier runs differ", runs=len(earlier), value=usual, unit=criteria.unit)
            return Tested(alone, len(latest), (*reasons, differ))
    return Tested(together, len(case.measurements), reasons)


def between_sides(case: Case, series: int, noise: Sequence[Point], controls: Controls) -> Tested:
    """Test as `check` does, where the side `before` is at the level of its history. Else that side is the baseline.

    `noise` is the series' history apart from both sides.
    """
    before, after = values_of(case.before), values_of(case.measurements)
    if case.metric.output:
        return _by_output(case)
    if case.is_count:
        return by_count(case, before, after)
    methods = case.before[-1][1].method, case.metric.method
    if not mean_the_same(*methods) or (case.is_total and methods[0] != methods[1]):
        return Tested(Judgement("new", middle(after)), len(after))
    if case.history:
        plain = _of_sittings(case, criteria := criteria_of(case, series))
        level = plain.judgement
        if level.verdict != "new" and not _are_apart(middle(before), level.baseline or 0, level.threshold):
            return _with_control(case, criteria, plain, controls)
    return between_values(case, before, after, series, noise)


def between_values(
    case: Case, before: Sequence[float], after: Sequence[float], series: int, noise: Sequence[Point]
) -> Tested:
    """Test some values of the case's series against others, with the noise of its history."""
    if case.is_count:
        return by_count(case, before, after)
    noise = [point for point in noise if mean_the_same(point.method, case.metric.method)]
    commits = values(by_commit(noise)[-MOST_HISTORY:])
    return Tested(history_judgement.judge_sides(before, after, commits, criteria_of(case, series)), len(after))


def _comparable_history(history: Sequence[Point], method: str) -> tuple[list[list[float]], tuple[Reason, ...]]:
    """Return the values of each commit, and the reasons why any were left out or mixed."""
    commits, reasons = by_commit(history), []
    if others := sorted({point.method for point in history} - {method}):
        alike = by_commit(point for point in history if point.method == method)
        if len(alike) >= MIN_HISTORY:
            commits = alike
            reasons.append(Reason.of("other methods left out", methods=others))
        else:
            reasons.append(Reason.of("methods mixed", methods=others, own=method))
    if len(commits) < MIN_HISTORY <= sum(map(len, commits)):
        reasons.append(Reason.of("runs stand for commits", commits=len(commits)))
        commits = [[point] for runs in commits for point in runs]
    return values(change_points.after_last_jumps(commits[-MOST_HISTORY:])), tuple(reasons)


def _are_apart(first: float, second: float, share: float) -> bool:
    change = relative(max(first, second), min(first, second))
    return change is None or change > share


def _by_output(case: Case) -> Tested:
    """Compare an output of the commit's runs with that of the last commit that has it."""
    news = [metric.output for _, metric in case.measurements[-_MOST_COMPARED:] if metric.output]
    olds = [metric.output for _, metric in case.before[-_MOST_COMPARED:] if metric.output] or case.base_outputs
    judgement, reasons = compare_outputs(olds, news)
    if judgement.verdict == "regressed" or (reasons and not _variation(news)):
        # That the base did not repeat then does not say that it would not now, so both sides are run again.
        judgement = replace(judgement, suspect=True)
    return Tested(judgement, len(case.measurements), reasons, "output")


def compare_outputs(olds: Sequence[Output], news: Sequence[Output]) -> tuple[Judgement, tuple[Reason, ...]]:
    """Say whether an output is the same, differs, or does not repeat. It has no noise to test."""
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
