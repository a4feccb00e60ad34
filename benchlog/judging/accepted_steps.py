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
from benchlog.model.runs import Proof, mean_the_same
from benchlog.model.series import Point, by_commit, in_unit, slowdown, values
from benchlog.store import series_history

Values = Sequence[float]
Path = list[tuple[str, Values]]
"""Commits with their values, oldest first."""


@dataclass(frozen=True)
class AcceptedSteps:
    commits: tuple[str, ...]
    """The first commit that was measured at or after each accepted one."""
    is_worse_without: bool
    """Whether the other commits between the sides made the series worse too."""


def between_sides(sources: Sources, case: Case, series: int, noise: Sequence[Point]) -> AcceptedSteps | None:
    """Return the accepted steps between a comparison's sides, if the first is of an ancestor of the second."""
    first, points = case.before[-1][0].commit, _points_up_to(sources, case)
    if not first or first not in {point.commit for point in points}:
        return None
    return _steps(sources, case, _path(case, first, values_of(case.before), points), case.rule.accept, series, noise)


def since_base(sources: Sources, case: Case, base: str, proof: Proof | None, series: int) -> AcceptedSteps | None:
    """Return the accepted steps between the commit that `--base` named and the one that is judged."""
    spanned = sources.git.commits_in(f"{base}..{case.run.commit}")
    accepted = [name for name in case.rule.accept if any(commit.startswith(name) for commit in spanned)]
    if not accepted or case.metric.output:  # An output's values do not show whether other commits changed it too.
        return None
    at_base = [point.value for point in case.history if point.commit == base]
    if not at_base and proof:
        at_base = [before for before, _ in proof.pairs]
    if not at_base:
        return None
    inside = set(spanned)
    points = [point for point in _points_up_to(sources, case) if point.commit in inside]
    return _steps(sources, case, _path(case, base, at_base, points), accepted, series, case.history)


def _steps(
    sources: Sources, case: Case, path: Path, accepted: Sequence[str], series: int, noise: Sequence[Point]
) -> AcceptedSteps | None:
    """Find the accepted steps on a path, and test the rest.

    The rest is worse if a stretch between those steps is, and no other stretch has made up for it.
    """

    def is_worse(old: Values, new: Values) -> bool:
        judgement = significance.between_values(case, old, new, series, noise).judgement
        if judgement.verdict == "new":  # The noise is unknown, so it excuses nothing.
            return (slowdown(judgement.change, case.metric.better) or 0) > case.tolerance
        return judgement.verdict == "regressed"

    commits, runs = zip(*path, strict=True)
    if case.is_warmup_cost or not (steps := _accepted_places(sources, commits, accepted)):
        return None
    stretches = [(first, after - 1) for first, after in pairwise([0, *steps, len(runs)]) if first < after - 1]
    is_worse_without = any(is_worse(runs[first], runs[last]) for first, last in stretches)
    if is_worse_without and all(middle(own) > 0 for own in runs):
        factor = math.prod(middle(runs[step]) / middle(runs[step - 1]) for step in steps)
        is_worse_without = is_worse([value * factor for value in runs[0]], runs[-1])
    return AcceptedSteps(tuple(commits[step] for step in steps), is_worse_without)


def _points_up_to(sources: Sources, case: Case) -> list[Point]:
    """List the series' points at the judged commit and its ancestors, less those of parallel branches."""
    if (span := lineage.up_to(sources, case.run.ref, case.run.commit)) is None:
        return []
    points = in_unit(series_history.points(sources.store, case.key, span, None), case.metric.unit)
    sides = {run.commit for run, _ in case.before}
    return [point for point in points if point.commit in sides or point.commit not in span.parallel]


def _path(case: Case, first: str, at_first: Values, points: Sequence[Point]) -> Path:
    """List the commit `first`, the measured commits after it among the points, and the judged one."""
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
    measured = zip((own[0].commit for own in between), values(between), strict=True)
    return [(first, at_first), *measured, (last.commit, values_of(case.measurements))]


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
