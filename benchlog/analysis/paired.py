"""Judges two versions from pairs of runs made back to back, with Wilcoxon's signed ranks.

The order within each pair is random, so the rate of false alarms holds whatever the machine is doing meanwhile.
"""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement
from statistics import median

from benchlog.analysis.verdict import Judgement, is_count
from benchlog.model.metrics import Better

RISK = 0.02
"""Of any false alarm in one comparison, over all its series and all its looks."""
MIN_CHANGE = 0.02
"""Two checkouts of one commit differ a little for good, in their paths and in where their files lie."""
_SETTLED = 0.05


def judge_pairs(
    pairs: Sequence[tuple[float, float]], *, better: Better, unit: str, risk: float, min_change: float | None = None
) -> Judgement:
    """Each pair is (before, after). `more_runs` is 1 while a slowdown that matters is neither shown nor ruled out."""
    before, after = (median(side) for side in zip(*pairs, strict=True))
    if min_change is None:
        min_change = 0 if is_count([value for pair in pairs for value in pair], unit) else MIN_CHANGE
    is_positive = min(map(min, pairs)) > 0
    gaps = [math.log(new / old) if is_positive else (new - old) / (abs(before) or 1) for old, new in pairs]
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(gaps, 2))
    means = [math.expm1(min(each, 100)) for each in means] if is_positive else means
    change, beyond = median(means), _beyond(len(pairs), risk)
    shown = change if is_positive or before else None
    if beyond < 0:
        return Judgement("new", after, before, shown, more_runs=1, history=len(pairs))
    sign = 1 if better == "lower" else -1
    least, most = sorted((sign * means[beyond], sign * means[-1 - beyond]))
    has_moved = abs(change) > min_change and (least > 0 or most < 0)
    return Judgement(
        verdict="unchanged" if not has_moved else "regressed" if least > 0 else "improved",
        value=after,
        baseline=before,
        change=shown,
        detectable=max(0.65 * (most - least), min_change),  # The margin, and a bit more to be caught most times.
        more_runs=int(not has_moved and most > max(_SETTLED, min_change)),
        history=len(pairs),
    )


@functools.cache
def _beyond(count: int, risk: float) -> int:
    """The largest sum of ranks that chance stays at or below with probability `risk`; -1 if there is none."""
    ways = [1] + [0] * (count * (count + 1) // 2)
    for rank in range(1, count + 1):
        ways = ways[:rank] + [own + less for own, less in zip(ways[rank:], ways, strict=False)]
    return sum(total / 2**count <= risk for total in accumulate(ways)) - 1
