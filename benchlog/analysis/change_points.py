"""Finds the commits at which a series changed level, and the jumps between two runs of one commit.

At a jump the code was the same, so the machine or a dependency has changed.
"""

from collections.abc import Sequence
from itertools import pairwise

from benchlog.analysis.history_judgement import DEFAULT_MIN_CHANGE, Criteria, judge, judge_count
from benchlog.analysis.levels import SHORTEST_LEVEL, find_bumps, find_steps, robust_noise
from benchlog.analysis.scale import Scale, middle
from benchlog.model.runs import is_instruction_count
from benchlog.model.series import SITTING_GAP, Point, SeriesKey, by_commit, relative, values
from benchlog.model.verdicts import MIN_HISTORY, Change

JUMP_SIGMAS = 4.0
"""The gap between all the runs before a jump and all those after it. A choice: noise alone seldom leaves such a gap."""
_Commits = Sequence[Sequence[Point]]
_NEAREST_COMMITS, _NEAREST_RUNS = 3, 5  # As many as explain a verdict of `check`.
_RECENT_HISTORY = 100


def find_changes(key: SeriesKey, points: Sequence[Point], criteria: Criteria) -> list[Change]:
    """Return the lasting changes, and those that were soon reverted. `points` are oldest first."""
    commits: _Commits = by_commit(point for point in points if point.unit == criteria.unit)
    if is_instruction_count(key.metric, criteria.unit, criteria.better):
        return [
            _change(key, [old], [new], middle(before), middle(after))
            for (old, new), (before, after) in zip(pairwise(commits), pairwise(values(commits)), strict=True)
            if judge_count(before, after, criteria.min_change).verdict != "unchanged"
        ]
    commits = _split_at_jumps(commits)
    levels = [middle(runs) for runs in values(commits)]
    scale = Scale.of(levels)
    costs, least = scale.costs(levels), scale.distance(criteria.smallest_change(levels, scale.reference), 0)
    # A few runs of one commit are no change and revert, however they differ.
    bumps = find_bumps(costs, least)
    bumps = [bump for bump in bumps if _count(commits[bump.start - 1 : bump.stop + 1]) > len(bump) + 1]
    rest = [at for at in range(len(costs)) if not any(at in bump for bump in bumps)]
    steps = {rest[at] for at in find_steps([costs[at] for at in rest], least)}
    bounds = sorted({0, *steps, *(edge for bump in bumps for edge in (bump.start, bump.stop)), len(levels)})
    changes = []
    for (start, split), (_, end) in pairwise(pairwise(bounds)):
        before, after = middle(levels[start:split]), middle(levels[split:end])
        floor = scale.distance(criteria.smallest_change(levels[start:end], before), scale.cost(before))
        if abs(scale.cost(after) - scale.cost(before)) > floor:
            changes.append(_change(key, commits[start:split], commits[split:end], before, after))
    return changes


def _count(commits: _Commits) -> int:
    return len({runs[0].commit or runs[0].run_id for runs in commits})


def find_recent_change(key: SeriesKey, points: Sequence[Point], criteria: Criteria, since_run: str) -> Change | None:
    """Find a change that is too recent for `find_changes`: each of the last two or three commits shows it alone.

    `since_run` is the id of the first run after the last change that is known, if there is one.
    """
    if is_instruction_count(key.metric, criteria.unit, criteria.better):
        return None
    first = next((at for at, point in enumerate(points) if point.run_id == since_run), 0)
    commits: _Commits = by_commit(point for point in points[first:] if point.unit == criteria.unit)
    commits = _split_at_jumps(commits[-_RECENT_HISTORY:])
    runs = values(commits)
    for recent in range(min(SHORTEST_LEVEL - 1, len(commits) - MIN_HISTORY), 1, -1):
        last, before = (list(map(middle, part)) for part in (runs[-recent:], runs[-recent - MIN_HISTORY : -recent]))
        if min(last) <= max(before) and max(last) >= min(before):
            continue  # They overlap, which is much quicker to see than the test below.
        judged = [judge(runs[:-recent], own, criteria) for own in runs[-recent:]]
        if {judgement.verdict for judgement in judged} in ({"regressed"}, {"improved"}):
            old = commits[-recent - judged[0].history : -recent]
            return _change(key, old, commits[-recent:], judged[0].baseline or 0, middle(last))
    return None


def _change(key: SeriesKey, old: _Commits, new: _Commits, before: float, after: float) -> Change:
    previous, first = old[-1][-1], new[0][0]
    earlier = [point.run_id for runs in old[-_NEAREST_COMMITS:] for point in runs]
    later = [point.run_id for runs in new[:_NEAREST_COMMITS] for point in runs]
    notes = []
    if first.commit == previous.commit != "":
        notes.append("between two runs of this commit, so the machine or a dependency changed")
    if previous.method != first.method:
        notes.append(f"the method also changed, from {previous.method} to {first.method}")
    return Change(
        *key,
        commit=first.commit,
        previous_commit=previous.commit,
        before=before,
        after=after,
        change=relative(after, before),
        unit=first.unit,
        better=first.better,
        id=first.run_id,
        note="; ".join(notes),
        previous_id=previous.run_id,
        time=first.time,
        commit_time=first.commit_time,
        commits=(_count(old), _count(new)),
        nearest_ids=(tuple(earlier[-_NEAREST_RUNS:]), tuple(reversed(later[:_NEAREST_RUNS]))),
    )


def _find_jumps(commits: _Commits) -> dict[int, int]:
    """Return, by the index of each commit whose runs jump, the index of its first run after the jump."""
    if max(map(len, commits), default=0) < 2:
        return {}
    scale = Scale.of([point.value for runs in commits for point in runs])
    costs = [scale.costs([point.value for point in runs]) for runs in commits]
    if len(flat := [cost for runs in costs for cost in runs]) < 5:
        return {}
    # Runs of one job are more alike than those of two, and it is two jobs that are compared.
    firsts = [runs[0] for runs in costs]
    sigma = max(robust_noise(flat), robust_noise(firsts) if len(firsts) >= 5 else 0)
    least = max(JUMP_SIGMAS * sigma, DEFAULT_MIN_CHANGE)
    found = ((at, _jump(commits[at], costs[at], least)) for at in range(len(commits)))
    return {at: first_after for at, first_after in found if first_after}


def after_last_jumps(commits: _Commits) -> _Commits:
    """Return the commits without their runs from before a jump, so that the next commit is not blamed for it."""
    if not (jumps := _find_jumps(commits)):
        return commits
    return [runs[jumps.get(at, 0) :] for at, runs in enumerate(commits)]


def _jump(runs: Sequence[Point], costs: Sequence[float], least: float) -> int:
    """Return the index of the first run after the last jump, or 0."""
    at = max((at for at in range(1, len(runs)) if abs(costs[at] - costs[at - 1]) > least), default=0)
    if not at or max(min(costs[at:]) - max(costs[:at]), min(costs[:at]) - max(costs[at:])) <= least:
        return 0
    # The later runs must have been made apart from the earlier ones. One odd run at the end of a job is a spike.
    before, after = runs[at - 1], runs[at]
    is_apart = at + 1 < len(runs) or after.time - before.time > SITTING_GAP
    if before.job or after.job:
        is_apart = before.job != after.job
    return at if is_apart else 0


def _split_at_jumps(commits: _Commits) -> _Commits:
    """Let each run of a commit whose runs jump to a new level stand by itself, so that a change can lie between two."""
    jumps = _find_jumps(commits)
    split: list[Sequence[Point]] = []
    for at, runs in enumerate(commits):
        if at in jumps and _is_between_levels(commits, at, jumps[at]):
            split += [[point] for point in runs]
        else:
            split.append(runs)
    return split


def _is_between_levels(commits: _Commits, at: int, first_after: int) -> bool:
    """Say whether the values on the two sides of a jump differ by at least half of it.

    Otherwise one run was odd. Its commit's median hides that, while by itself it would add to the series' noise.
    """
    (runs,) = values([commits[at]])
    earlier = [*map(middle, values(commits[max(at - SHORTEST_LEVEL, 0) : at])), *runs[:first_after]]
    later = [*runs[first_after:], *map(middle, values(commits[at + 1 : at + SHORTEST_LEVEL]))]
    step = middle(later[:SHORTEST_LEVEL]) - middle(earlier[-SHORTEST_LEVEL:])
    return len(later) > 1 and step / (runs[first_after] - runs[first_after - 1]) >= 1 / 2
