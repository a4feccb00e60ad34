"""Works out how much of the difference between two sides came with commits that a rule accepts."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from benchlog.analysis.scale import middle
from benchlog.judging import lineage, significance
from benchlog.judging.series_cases import Case, values_of
from benchlog.judging.sources import Sources
from benchlog.model.runs import Proof, Run, mean_the_same
from benchlog.model.series import Point, by_commit, in_unit, slowdown, values
from benchlog.model.text import short
from benchlog.store import series_history

Values = Sequence[float]


@dataclass(frozen=True)
class AcceptedSteps:
    commits: Sequence[str]
    """The first commit that was measured at or after each accepted one."""
    is_worse_without: bool
    """Whether the other commits between the sides made the series worse too, or may have."""
    mixed_with: str = ""
    """A change that no rule accepts, if no run lies between it and an accepted commit."""


def between_sides(sources: Sources, case: Case, series: int, noise: Sequence[Point]) -> AcceptedSteps | None:
    """Return the accepted steps between a comparison's sides, if the first is of an ancestor of the second.

    A rule that names a measured commit accepts the step that `changes` shows at it.
    """
    first, points = case.before[-1][0].commit, _points_up_to(sources, case)
    if not first or first not in {point.commit for point in points} or case.is_warmup_cost:
        return None
    commits, runs = _path(case, first, values_of(case.before), points)
    steps, mixed_with = _accepted_steps(sources, case, commits, trusted=case.rule.accept)
    if not (steps or mixed_with):
        return None
    is_worse = not steps or _is_worse_without(case, runs, steps, series, noise)
    return AcceptedSteps([commits[step] for step in steps], is_worse, mixed_with)


def since_base(sources: Sources, case: Case, base: str, proof: Proof | None, series: int) -> AcceptedSteps:
    """Return the accepted steps between the commit that `--base` named and the one that is judged."""
    spanned = set(sources.git.commits_in(f"{base}..{case.run.commit}"))
    if not any(commit.startswith(case.rule.accept) for commit in spanned):
        return AcceptedSteps((), is_worse_without=True)
    at_base = [point.value for point in case.history if point.commit == base]
    if not at_base and proof:
        at_base = [before for before, _ in proof.pairs]
    # An output's values do not show how much each commit changed it.
    has_values = bool(at_base) and not (case.metric.output or case.is_warmup_cost)
    points = [point for point in _points_up_to(sources, case) if has_values and point.commit in spanned]
    commits, runs = _path(case, base, at_base, points)
    steps, mixed_with = _accepted_steps(sources, case, commits)
    is_worse = not steps or (has_values and _is_worse_without(case, runs, steps, series, case.history))
    return AcceptedSteps([commits[step] for step in steps], is_worse, mixed_with)


def _accepted_steps(
    sources: Sources, case: Case, commits: Sequence[str], trusted: tuple[str, ...] = ()
) -> tuple[list[int], str]:
    """Return the places of the steps that are excused, and a change that keeps another step from being so.

    A step from one measured commit to the next is excused only if all the changes in it are accepted, or if it ends at
    a `trusted` commit. Otherwise there is no telling whose slowdown it is.
    """
    steps, mixed_with = [], ""
    for step in _accepted_places(sources, commits, case.rule.accept):
        other = ""
        if not commits[step].startswith(trusted):
            other = _other_commit(sources, commits[step], (commits[0], commits[step - 1]), case.rule.accept)
            if not other and step == len(commits) - 1 and _has_edited_code(sources, case.run):
                other = "the uncommitted edits"
        if other:
            mixed_with = other
        else:
            steps.append(step)
    return steps, mixed_with


def _other_commit(sources: Sources, last: str, earlier: Sequence[str], accepted: Sequence[str]) -> str:
    """Name a commit up to `last` that the earlier ones lack and that is not accepted, or return "".

    An accepted merge stands for the commits that it brings. A change of benchlog.yaml alone, which is how a commit
    gets accepted, does not count.
    """
    git = sources.git
    excused = {commit for name in accepted for commit in git.commits_in(f"{name}^..{name}")}
    question = (last, tuple(filter(git.commit, earlier)), sources.config_file)
    changing = sources.once(("changing", question), lambda: git.commits_changing(*question))
    others = [commit for commit in changing if commit not in excused]
    return short(others[-1]) if others else ""


def _has_edited_code(sources: Sources, run: Run) -> bool:
    """Say whether the run may be of uncommitted edits to more than benchlog.yaml."""
    if not run.dirty or sources.working_tree() != (run.commit, run.edits):
        return run.dirty
    return sources.once("edited files", lambda: sources.git.differing_files(run.commit)) != [sources.config_file]


def _is_worse_without(case: Case, runs: list[Values], steps: list[int], series: int, noise: Sequence[Point]) -> bool:
    """Say whether a stretch between the accepted steps is worse, and no other stretch has made up for it."""

    def is_worse(old: Values, new: Values) -> bool:
        judgement = significance.between_values(case, old, new, series, noise).judgement
        if judgement.verdict == "new":  # The noise is unknown, so it excuses nothing.
            return (slowdown(judgement.change, case.metric.better) or 0) > case.tolerance
        return judgement.verdict == "regressed"

    stretches = [(first, after - 1) for first, after in pairwise([0, *steps, len(runs)]) if first < after - 1]
    if not any(is_worse(runs[first], runs[last]) for first, last in stretches):
        return False
    if any(middle(own) <= 0 for own in runs):
        return True
    factor = math.prod(middle(runs[step]) / middle(runs[step - 1]) for step in steps)
    return is_worse([value * factor for value in runs[0]], runs[-1])


def _points_up_to(sources: Sources, case: Case) -> list[Point]:
    """List the series' points at the judged commit and its ancestors, less those of parallel branches."""
    if (span := lineage.up_to(sources, case.run.ref, case.run.commit)) is None:
        return []
    points = in_unit(series_history.points(sources.store, case.key, span, None), case.metric.unit)
    sides = {run.commit for run, _ in case.before}
    return [point for point in points if point.commit in sides or point.commit not in span.parallel]


def _path(case: Case, first: str, at_first: Values, points: Sequence[Point]) -> tuple[list[str], list[Values]]:
    """List the commit `first`, the measured commits after it among the points and the judged one, and their values."""
    start, last = next((at for at, point in enumerate(points) if point.commit == first), 0), case.run
    between = by_commit(
        point
        for point in points[start:]
        if point.commit != first
        and (point.commit != last.commit or last.dirty)
        and not point.dirty
        and point.unit == case.metric.unit
        and mean_the_same(point.method, case.metric.method)
    )
    commits = [first, *(own[0].commit for own in between), last.commit]
    return commits, [at_first, *values(between), values_of(case.measurements)]


def _accepted_places(sources: Sources, commits: Sequence[str], accepted: Sequence[str]) -> list[int]:
    """Return the place of each accepted commit, or of its first descendant where it was not measured itself."""
    git, places = sources.git, set()
    for name in accepted:
        place = next((at for at, commit in enumerate(commits) if commit.startswith(name)), None)
        if place is None and (whole := git.commit(name)):
            place = bisect_left(commits, True, key=lambda commit: git.merge_base(whole, commit) == whole)
        if place and place < len(commits):
            places.add(place)
    return sorted(places)
