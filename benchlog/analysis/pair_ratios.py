"""Tests two versions by pairs of runs that were made back to back.

Two exact tests share the risk. Wilcoxon's signed-rank test is the stronger in even noise, and the sign test where
the machine changes its speed in the middle of many pairs. The estimate of the change is Hodges and Lehmann's, the
median of all the means of two differences. The order within each pair is random, so the rate of false alarms holds
whatever the machine is doing meanwhile.

A pass needs an upper bound. That is Student's, which three close pairs can give, or the ranks' where a few pairs stray.

A test that is repeated after every pair would succeed by chance sooner or later. So each look spends only a part of
the risk, which depends on nothing but the number of pairs. The bounds then hold wherever the measuring stops.
"""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate, combinations_with_replacement
from statistics import fmean, median

from benchlog.analysis.history_judgement import Criteria, Judgement
from benchlog.analysis.scale import middle
from benchlog.analysis.student_t import upper_quantile
from benchlog.model.series import relative
from benchlog.model.verdicts import Verdict

_GROWTH = 1.35  # From the pairs of one look to those of the next.
_SHARE_OF_REST = 0.3
NO_LOOK = 1e-100
"""The risk between two looks, which no number of pairs here can reach."""
_RANK_LOOKS = (11, 15, 20, 27, 36, 49, 66, 89, 120, 162, 240)
_FLOOR_OF_TOLERANCE = 0.4
"""The smallest change that pairs report, as a share of the tolerance: 2% by default, and the bound must be past half
of that. Two checkouts of one commit differ a little for good, in their paths and in where their files lie."""
_NOTABLE_GAP = 0.02
FEWEST_PAIRS = 3
_POWER_FACTOR = 1.3  # The margin is 2.8 standard errors or so, and 0.84 more catch a change four times in five.


def first_look(error_rate: float) -> int:
    """Return the fewest pairs that prove a change with half of the rate, if they all agree."""
    return math.ceil(math.log2(2 / error_rate))


def alarm_risk(pairs: int, error_rate: float) -> float:
    """Return the part of the rate of false alarms that a test of so many pairs may spend. The parts add up to it."""
    look = first_look(error_rate)
    rest, share = error_rate, 2.0**-look
    while look < pairs:
        rest -= share
        look, share = math.ceil(look * _GROWTH), rest * _SHARE_OF_REST
    return share if look == pairs else NO_LOOK


def clearing_risks(pairs: int) -> tuple[float, float]:
    """Return how often the upper bounds of so many pairs may be too low: Student's, and that of the ranks.

    Looks at nearly the same pairs fail together, so these add up to far more than their joint risk, which is under 5%.
    `benchmarks/sequential_test.py` measures that. The first looks get more, since most series end there.
    A pass needs no correction for the number of series, since every one of them must be cleared.
    """
    return 0.007 if pairs <= 6 else 0.0025, 0.001 if pairs in _RANK_LOOKS else NO_LOOK


def judge_pairs(pairs: Sequence[tuple[float, float]], criteria: Criteria, p_value: float) -> Judgement:
    """Test pairs of (before, after). `unchanged` says only that none is proven; `is_ruled_out` says the rest."""
    befores, afters = zip(*pairs, strict=True)
    before, scale = middle(befores), criteria.scale(befores)
    differences = sorted(scale.cost(new) - scale.cost(old) for old, new in pairs)
    means = sorted((a + b) / 2 for a, b in combinations_with_replacement(differences, 2))
    least, most = _interval(differences, means, p_value)
    low, high = _bounds(differences, means)
    level, distance = scale.cost(before), median([least, median(means), most])
    low, high = min(low, distance), max(high, distance)
    min_change = criteria.smallest_change([*befores, *afters], before, _FLOOR_OF_TOLERANCE * criteria.tolerance)
    floor = scale.distance(min_change, level)

    verdict: Verdict = "unchanged"
    if least > floor / 2 and distance > floor:
        verdict = "regressed"
    elif most < -floor / 2 and distance < -floor:
        verdict = "improved"
    margin = high if verdict == "unchanged" else _POWER_FACTOR * (most - least) / 2

    # The sides' own medians can come from different spells of a busy machine, so the value follows from the pairs.
    value = float(f"{scale.value(level + distance):.12g}")  # Without what the logarithms have rounded.
    return Judgement(
        verdict=verdict,
        value=value,
        baseline=before,
        change=relative(value, before) if distance else 0.0,
        detectable=scale.share(max(margin, floor), level) if math.isfinite(margin) else None,
        history=len(pairs),
        suspect=verdict == "regressed",
        min_change=min_change,
        interval=(scale.slowdown(low, level), scale.slowdown(high, level)),
        tolerance=max(criteria.tolerance, min_change),
    )


def turn_by_turn(before: Sequence[float], after: Sequence[float]) -> float | None:
    """Return the median ratio of samples that were taken in neighbouring turns, or None if they have no ratios.

    A shared machine has a fast and a slow state. If it spends half of a run in each, either side's median can fall
    in either state, while two neighbouring turns are nearly always in the same one.
    """
    if len(before) != len(after) or not before or min(*before, *after) <= 0:
        return None
    return middle([new / old for old, new in zip(before, after, strict=True)])


def steadiest(pairs: Sequence[tuple[float, float]], ratios: Sequence[float | None]) -> list[tuple[float, float]]:
    """Return the pairs with each later value following from its turn-by-turn ratio, where it has one.

    Unlike steps can move a run's median and not most of the ratios. That shows in every pair, and the values then stay.
    """
    gaps = [new / (old * ratio) - 1 for (old, new), ratio in zip(pairs, ratios, strict=True) if ratio and old]
    if len(gaps) >= FEWEST_PAIRS and (min(gaps) > _NOTABLE_GAP or max(gaps) < -_NOTABLE_GAP):
        return list(pairs)
    return [(old, old * ratio if ratio else new) for (old, new), ratio in zip(pairs, ratios, strict=True)]


def _bounds(differences: Sequence[float], means: Sequence[float]) -> tuple[float, float]:
    """Return bounds on the distance between the sides, which hold at whatever look the measuring stops."""
    if (count := len(differences)) < FEWEST_PAIRS:
        return -math.inf, math.inf
    of_student, of_ranks = clearing_risks(count)
    mean = fmean(differences)
    error = math.dist(differences, [mean] * count) / math.sqrt(count * (count - 1))
    margin = upper_quantile(of_student, count - 1) * error
    low, high = _interval(differences, means, of_ranks)
    return max(low, mean - margin), min(high, mean + margin)


def _interval(differences: Sequence[float], means: Sequence[float], p_value: float) -> tuple[float, float]:
    """Return the confidence interval of the distance between the sides.

    The true distance lies beyond each end with that probability. With too few pairs it has no ends.
    """
    if 2.0 ** -len(differences) > p_value:
        return -math.inf, math.inf
    signs = critical_sign_count(len(differences), p_value / 2)
    # Where the sign test needs every pair to agree, it adds nothing to the other, which then takes all the risk.
    ranks = critical_rank_sum(len(differences), p_value / 2 if signs else p_value)
    low, high = -math.inf, math.inf
    if ranks is not None:
        low, high = means[ranks], means[-1 - ranks]
    if signs:
        low, high = max(low, differences[signs]), min(high, differences[-1 - signs])
    return low, high


@functools.cache
def critical_sign_count(pairs: int, p_value: float) -> int | None:
    """Return the most pairs that may go the other way, with chance at or below that probability.

    None if they are too few.
    """
    ways = (math.comb(pairs, count) for count in range(pairs + 1))
    unlikely_counts = sum(total / 2**pairs <= p_value for total in accumulate(ways))
    return unlikely_counts - 1 if unlikely_counts else None


@functools.cache
def critical_rank_sum(pairs: int, p_value: float) -> int | None:
    """Return the largest sum of ranks that chance stays at or below with that probability.

    None if the pairs are too few.
    """
    ways = [1] + [0] * (pairs * (pairs + 1) // 2)  # For each sum, how many sets of ranks add up to it.
    for rank in range(1, pairs + 1):
        ways = ways[:rank] + [without + with_rank for without, with_rank in zip(ways[rank:], ways, strict=False)]
    unlikely_sums = sum(total / 2**pairs <= p_value for total in accumulate(ways))
    return unlikely_sums - 1 if unlikely_sums else None
