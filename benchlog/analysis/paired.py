"""Tests two versions by pairs of runs that were made back to back.

The test is Wilcoxon's signed-rank test, with its exact distribution. The estimate of the change is Hodges and
Lehmann's, the median of all the means of two differences, and the interval comes from the same means. The order
within each pair is random, so the rate of false alarms holds whatever the machine is doing meanwhile.
"""

import functools
from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement
from statistics import median

from benchlog.analysis.scale import Scale, middle
from benchlog.analysis.verdict import Criteria, Judgement
from benchlog.model.series import relative
from benchlog.model.verdicts import Verdict

PAIRED_MIN_CHANGE = 0.02
"""Two checkouts of one commit differ a little for good, in their paths and in where their files lie."""
RULED_OUT_CHANGE = 0.05
"""More pairs are asked for until a slowdown of this size is either shown or ruled out. A choice."""
_POWER_FACTOR = 1.3  # The margin is 2.8 standard errors or so, and 0.84 more catch a change four times in five.


def judge_pairs(pairs: Sequence[tuple[float, float]], criteria: Criteria, p_value: float) -> Judgement:
    """Each pair is (before, after). `more_runs` is 1 while a slowdown that matters is neither shown nor ruled out."""
    befores, afters = zip(*pairs, strict=True)
    before, after, scale = middle(befores), middle(afters), Scale.of(befores, criteria.better)
    differences = [scale.cost(new) - scale.cost(old) for old, new in pairs]
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(differences, 2))
    level, distance = scale.cost(before), median(means)
    change = relative(scale.value(level + distance), scale.value(level))
    critical = critical_rank_sum(len(pairs), p_value)
    if critical is None:
        return Judgement("new", after, before, change, more_runs=1, history=len(pairs))
    least, most = means[critical], means[-1 - critical]
    min_change = criteria.smallest_change([*befores, *afters], before, PAIRED_MIN_CHANGE)
    floor = scale.distance(min_change, level)
    verdict: Verdict = "unchanged"
    if least > 0 and distance > floor:
        verdict = "regressed"
    elif most < 0 and distance < -floor:
        verdict = "improved"
    is_open = verdict == "unchanged" and most > max(scale.distance(RULED_OUT_CHANGE, level), floor)
    return Judgement(
        verdict=verdict,
        value=after,
        baseline=before,
        change=change,
        detectable=scale.share(max(_POWER_FACTOR * (most - least) / 2, floor), level),
        more_runs=int(is_open),
        history=len(pairs),
        suspect=is_open,
        threshold=scale.share(max((most - least) / 2, floor), level) or 0.0,
        min_change=min_change,
    )


@functools.cache
def critical_rank_sum(pairs: int, p_value: float) -> int | None:
    """The largest sum of ranks that chance stays at or below with that probability. None if the pairs are too few."""
    ways = [1] + [0] * (pairs * (pairs + 1) // 2)  # For each sum, how many sets of ranks add up to it.
    for rank in range(1, pairs + 1):
        ways = ways[:rank] + [without + with_rank for without, with_rank in zip(ways[rank:], ways, strict=False)]
    unlikely_sums = sum(total / 2**pairs <= p_value for total in accumulate(ways))
    return unlikely_sums - 1 if unlikely_sums else None
