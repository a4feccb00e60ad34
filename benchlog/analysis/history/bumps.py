"""Finds two or three commits in a row at another level, after which a series came back: a change and its revert.

That is too short for `levels.py`, and it must not count as noise. A series that also has single spikes of such a size
is left alone, since two of those can come in a row.
"""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from benchlog.analysis.history.levels import SHORTEST_LEVEL, robust_noise

BUMP_SIGMAS = 7.0
"""How far a bump of three commits lies from those around it. One of two lies twice as far. Tuned."""
COMMITS_FOR_EACH_BUMP = 20
"""Reverts are rare. A series with more bumps than one in so many commits has slow spells of its machine."""


def find_bumps(costs: Sequence[float], min_step: float = 0.0) -> list[range]:
    """Return the indexes of each bump's commits. It takes a cost for each commit."""
    if len(costs) < 2 * SHORTEST_LEVEL:
        return []
    sigma = robust_noise(costs, fewest_dropped=2)
    least = max(BUMP_SIGMAS * sigma, min_step)
    if max(costs) - min(costs) <= least:
        return []
    jumps = [at for at, (before, after) in enumerate(pairwise(costs), 1) if abs(after - before) > least]
    heights: dict[range, float] = {}
    for start, end in pairwise(jumps):
        if end - start < SHORTEST_LEVEL and start >= SHORTEST_LEVEL:
            before = median(costs[start - SHORTEST_LEVEL : start])
            height = min((cost - before for cost in costs[start:end]), key=abs)
            # Code that is slower is so at each commit alike. Two slow runners in a row are more common than three.
            is_level = max(costs[start:end]) - min(costs[start:end]) < max(4 * sigma, abs(height) / 10)
            is_high = abs(height) > (2 * least if end - start == 2 else least)
            if is_level and is_high and abs(median(costs[end : end + SHORTEST_LEVEL]) - before) < abs(height) / 4:
                heights[range(start, end)] = height
    bumps = [bump for bump in heights if len(bump) > 1]
    if not bumps or len(bumps) > 1 + len(costs) // COMMITS_FOR_EACH_BUMP:
        return []
    spikes = _spikes(costs, {at for bump in bumps for at in bump})
    edges = {edge for bump in bumps for edge in (bump.start, bump.stop)}
    largest_other_jump = max((abs(costs[at] - costs[at - 1]) for at in jumps if at not in edges), default=0)

    def is_unlike_the_rest(bump: range) -> bool:
        is_like_a_spike = any(spike / heights[bump] > 1 / 2 for spike in spikes)
        return not is_like_a_spike and (len(bump) > 2 or largest_other_jump < abs(heights[bump]) / 2)

    return list(filter(is_unlike_the_rest, bumps))


def _spikes(costs: Sequence[float], in_bumps: set[int]) -> list[float]:
    """Return by how much each other commit stands out from both of its neighbours."""
    rises = [after - before for before, after in pairwise(costs)]
    return [
        min(rise, -fall, key=abs)
        for at, (rise, fall) in enumerate(pairwise(rises), 1)
        if rise * fall < 0 and at not in in_bumps
    ]
