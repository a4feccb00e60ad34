"""Finds a jump between two runs of one commit. The code was the same, so the machine or a dependency has changed."""

from collections.abc import Sequence

from benchlog.analysis.history_judgement import DEFAULT_MIN_CHANGE
from benchlog.analysis.levels import robust_noise
from benchlog.analysis.scale import Scale
from benchlog.model.series import SITTING_GAP, Point

JUMP_SIGMAS = 4.0
"""The gap between all the runs before a jump and all those after it. A choice: noise alone seldom leaves such a gap."""


def find_jumps(commits: Sequence[Sequence[Point]]) -> dict[int, int]:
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


def after_last_jumps(commits: Sequence[Sequence[Point]]) -> list[Sequence[Point]]:
    """Return the commits without their runs from before a jump, so that the next commit is not blamed for it."""
    kept = list(commits)
    for at, first_after in find_jumps(commits).items():
        kept[at] = kept[at][first_after:]
    return kept


def _jump(runs: Sequence[Point], costs: Sequence[float], least: float) -> int:
    for at in range(len(runs) - 1, 0, -1):
        if abs(costs[at] - costs[at - 1]) > least:
            before, after = costs[:at], costs[at:]
            gap = max(min(after) - max(before), min(before) - max(after))
            return at if gap > least and _is_new_sitting(runs[at - 1], runs[at:]) else 0
    return 0


def _is_new_sitting(before: Point, after: Sequence[Point]) -> bool:
    """Say whether the later runs were made apart from the earlier ones. One odd run at the end of a job is a spike."""
    if before.job or after[0].job:
        return before.job != after[0].job
    return len(after) > 1 or after[0].time - before.time > SITTING_GAP
