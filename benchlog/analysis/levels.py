"""Finds where a series changes level. It takes costs, one for each commit.

1. Spikes are clipped to a band around a running median, as in Hampel's filter.
2. Neighbouring stretches are merged, the most alike first. This is bottom-up segmentation (Keogh et al., "An online
   algorithm for segmenting time series", 2001).
3. Of the boundaries that remain, the set with the best penalised likelihood is kept. The penalty is Schwarz's, and
   the likelihood allows for first-order autocorrelation, as asv's step detection does.
4. Each boundary is put in its exact place by the unclipped values.

A bump is two or three commits in a row at another level, after which the series came back: a change and its revert.
That is too short for those steps, and it must not count as noise, so `find_bumps` looks for it apart.

A constant that is marked "tuned" was chosen with `benchmarks/change_points.py`.
"""

import functools
import heapq
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul, sub
from statistics import median

SHORTEST_LEVEL = 4
"""Fewer commits than this at another level are a spike. A choice: a revert usually lands within three commits."""
CLIP_SIGMAS = 2.7
"""Half the width of the band. It is Tukey's fence for normal noise."""
CANDIDATE_GAIN = 7.0
"""In variances, what a boundary must explain to be considered at all. It only saves time in step 3. Tuned."""
STEP_PENALTY = 3.4
"""The price of a boundary, times the logarithm of the length. Schwarz's is 3 for a place, mean and variance. Tuned."""
SHORTEST_FOR_PENALTY = 100
"""A shorter series pays as much as one of this length, since Schwarz's penalty is too mild for few values. Tuned."""
MAX_AUTOCORRELATION = 0.7
"""Above this, real steps would pass for slowly wandering noise. Tuned."""
VARIANCE_PRIOR_COMMITS = 10
"""A level's variance is drawn toward that of the whole series, as if by this many commits. Tuned."""
STEP_SIGMAS = 3.5
"""The standard errors by which two levels must differ. Otherwise only the noise has changed there. Tuned."""
BUMP_SIGMAS = 7.0
"""How far a bump of three commits lies from those around it. One of two lies twice as far. Tuned."""
COMMITS_FOR_EACH_BUMP = 20
"""Reverts are rare. A series with more bumps than one in so many commits has slow spells of its machine."""
_MEDIAN_WINDOW = 2 * SHORTEST_LEVEL - 1  # The shortest level is a majority of it, and so survives.
_SETTLE_REACH = 3 * SHORTEST_LEVEL  # How far a boundary may move when its neighbour has gone.
_TRIMMED_SHARE = 0.15
_TRIMMED_RMS = 0.73 * math.sqrt(2)  # Of the smallest 85% of the differences of two standard normal values.


def find_steps(costs: Sequence[float], min_step: float = 0.0) -> list[int]:
    """Return the index of the first commit at each new level. Levels that are closer than `min_step` are one."""
    if len(costs) < 2 * SHORTEST_LEVEL or min(costs) == max(costs):
        return []
    sigma = robust_noise(costs)
    if _is_plainly_one_level(costs, sigma):
        return []
    sums = _Sums(_clipped(costs, CLIP_SIGMAS * sigma))
    bounds = _best_subset(sums, _merged(sums, CANDIDATE_GAIN * sigma**2), sigma)
    return _placed(costs, _distinct(sums, bounds, costs, min_step), sigma)[1:-1]


def robust_noise(costs: Sequence[float], fewest_dropped: int = 1) -> float:
    """Estimate the standard deviation from the differences of neighbours, less the largest: steps and spikes."""
    gaps = sorted(map(abs, map(sub, costs[1:], costs)))
    kept = gaps[: len(gaps) - max(int(len(gaps) * _TRIMMED_SHARE), fewest_dropped)]
    # A count has no noise at all, and the likelihood needs some.
    return math.sqrt(sum(map(mul, kept, kept)) / len(kept)) / _TRIMMED_RMS + 1e-7


def _price(commits: int) -> float:
    return STEP_PENALTY * math.log(max(commits, SHORTEST_FOR_PENALTY))


def _is_plainly_one_level(costs: Sequence[float], sigma: float) -> bool:
    """Say whether no stretch stands out by nearly enough to pay for its boundaries. It saves the search its time."""
    count, mean = len(costs), sum(costs) / len(costs)
    if max(max(costs) - mean, mean - min(costs)) > 5 * sigma:
        return False  # A spike could cancel a level in these sums.
    sums = [0.0, *accumulate([cost - mean for cost in costs])]
    price = _price(count) * sigma**2
    splits = range(SHORTEST_LEVEL, count - SHORTEST_LEVEL + 1)
    if max([sums[at] ** 2 / (at * (count - at)) for at in splits]) * count > 0.6 * price:
        return False
    length = SHORTEST_LEVEL
    while length < count - SHORTEST_LEVEL:  # A stretch in the middle has two boundaries to pay for.
        if max(map(abs, map(sub, sums[length:], sums))) ** 2 * count / (length * (count - length)) > price:
            return False
        length *= 2
    return True


def _clipped(values: Sequence[float], reach: float) -> list[float]:
    """Return each value, brought to within `reach` of the median of its neighbours."""
    middles = [
        sorted(values[at : at + _MEDIAN_WINDOW])[_MEDIAN_WINDOW // 2] for at in range(len(values) - _MEDIAN_WINDOW + 1)
    ]
    middles = middles[:1] * (_MEDIAN_WINDOW // 2) + middles + middles[-1:] * (_MEDIAN_WINDOW // 2)
    centre = middles[len(middles) // 2]
    return [min(max(value, mid - reach), mid + reach) - centre for value, mid in zip(values, middles, strict=True)]


class _Sums:
    """Holds running sums, which give any stretch's statistics at once."""

    def __init__(self, values: list[float]) -> None:
        self.values = values
        self._plain = [0.0, *accumulate(values)]
        self._squares = [0.0, *accumulate(value * value for value in values)]
        self._lagged = [0.0, *accumulate(before * after for before, after in pairwise(values))]

    def mean(self, start: int, end: int) -> float:
        return (self._plain[end] - self._plain[start]) / (end - start)

    def gain(self, start: int, split: int, end: int) -> float:
        """Return by how much two levels fit the stretch better than one, in squared error."""
        left, right = split - start, end - split
        plain = self._plain
        gap = (plain[split] - plain[start]) / left - (plain[end] - plain[split]) / right
        return gap * gap * left * right / (left + right)

    def error(self, start: int, end: int) -> float:
        return max(self._squares[end] - self._squares[start] - (end - start) * self.mean(start, end) ** 2, 0.0)

    def lagged_error(self, start: int, end: int) -> float:
        mean = self.mean(start, end)
        ends = self.values[start] + self.values[end - 1]
        return self._lagged[end - 1] - self._lagged[start] + mean * ends - (end - start + 1) * mean * mean

    def best_split(self, start: int, split: int, end: int, reach: int) -> int:
        """Return the best place for a boundary, within reach of where it is."""
        first, last = max(split - reach, start + SHORTEST_LEVEL), min(split + reach, end - SHORTEST_LEVEL)
        return max(range(first, last + 1), key=lambda place: self.gain(start, place, end))


def _merged(sums: _Sums, least_gain: float) -> list[int]:
    """Return the boundaries, both ends included, that each gain enough and leave no level too short."""
    count = len(sums.values)
    bounds = [*range(0, count - 1, 2), count]  # Starting from pairs halves the work; the places are refined below.
    before, after = dict(zip(bounds[1:], bounds, strict=False)), dict(pairwise(bounds))

    def entry(split: int) -> tuple[bool, float, int, int, int]:
        start, end = before[split], after[split]
        gain = sums.gain(start, split, end)
        is_sound = gain >= least_gain and min(split - start, end - split) >= SHORTEST_LEVEL
        return is_sound, gain, split, start, end

    heap = [entry(split) for split in bounds[1:-1]]
    heapq.heapify(heap)
    left = set(bounds)
    while heap and not heap[0][0]:
        _, _, split, start, end = heapq.heappop(heap)
        if split in left and (before[split], after[split]) == (start, end):
            left.remove(split)
            after[start], before[end] = end, start
            for neighbour in (start, end):
                if 0 < neighbour < count:
                    heapq.heappush(heap, entry(neighbour))
    bounds = sorted(left)
    for index in range(1, len(bounds) - 1):
        bounds[index] = sums.best_split(bounds[index - 1], bounds[index], bounds[index + 1], count)
    return bounds


def _best_subset(sums: _Sums, bounds: list[int], sigma: float) -> list[int]:
    """Drop the weakest boundary again and again, and return the set that scored best on the way."""
    count = len(sums.values)

    @functools.cache
    def fit(start: int, end: int) -> tuple[float, float]:
        """Return how badly one level fits a stretch, and the stretch's share of the lag-1 correlation.

        Each stretch has a variance of its own, drawn toward the whole's, as real series have calm and rough periods.
        """
        error, length = sums.error(start, end), end - start
        variance = (error + VARIANCE_PRIOR_COMMITS * sigma**2) / (length + VARIANCE_PRIOR_COMMITS)
        misfit = (length + VARIANCE_PRIOR_COMMITS) * math.log(variance / sigma**2)
        return misfit, sums.lagged_error(start, end) / variance / count

    def worth(index: int) -> float:
        start, split, end = bounds[index : index + 3]
        return fit(start, end)[0] - fit(start, split)[0] - fit(split, end)[0]

    worths = [worth(index) for index in range(len(bounds) - 2)]
    fits = [fit(*stretch) for stretch in pairwise(bounds)]
    best, best_score = bounds, math.inf
    while True:
        misfits, correlations = zip(*fits, strict=True)
        misfit, rho = sum(misfits), min(max(sum(correlations), 0), MAX_AUTOCORRELATION)
        # What a first-order autoregression leaves unexplained, against the price of the boundaries.
        score = misfit + count * math.log(1 - rho * rho) + _price(count) * len(worths)
        if score <= best_score:
            best, best_score = list(bounds), score
        if not worths:
            return best
        weakest = worths.index(min(worths))
        del bounds[weakest + 1], worths[weakest], fits[weakest]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(worths))):
            bounds[index + 1] = sums.best_split(bounds[index], bounds[index + 1], bounds[index + 2], _SETTLE_REACH)
        for index in range(max(weakest - 1, 0), min(weakest + 2, len(fits))):
            fits[index] = fit(*bounds[index : index + 2])
        for index in range(max(weakest - 2, 0), min(weakest + 2, len(worths))):
            worths[index] = worth(index)


def _distinct(sums: _Sums, bounds: list[int], costs: Sequence[float], min_step: float) -> list[int]:
    """Drop boundaries that are too small to matter, or at which only the noise changes."""
    kept = bounds[:1]
    for split, end in pairwise(bounds[1:]):
        sides = ((kept[-1], split), (split, end))
        old, new = (median(costs[a:b]) for a, b in sides)
        error = math.sqrt(sum(sums.error(a, b) / (b - a - 1) / (b - a) for a, b in sides))
        gap = abs(sums.mean(*sides[1]) - sums.mean(*sides[0]))
        if abs(new - old) > min_step and gap > STEP_SIGMAS * error:
            kept.append(split)
    return [*kept, bounds[-1]]


def _placed(costs: Sequence[float], bounds: list[int], sigma: float) -> list[int]:
    """Move each boundary to where the fewest commits are on the wrong side of it.

    A spike beside a step shifts the running median, and with it the boundary. Here each value's squared error is
    capped, so a spike of any size counts as one misfit (Fearnhead and Rigaill's biweight loss, JASA 114, 2019).
    """
    placed = list(bounds)
    for index in range(1, len(placed) - 1):
        start, split, end = placed[index - 1 : index + 2]
        old, new = median(costs[start:split]), median(costs[split:end])
        cap = max(CLIP_SIGMAS * sigma, abs(new - old) / 2)
        first, last = max(split - SHORTEST_LEVEL, start + 1), min(split + SHORTEST_LEVEL, end - 1)
        extra_as_old = (min(abs(cost - old), cap) ** 2 - min(abs(cost - new), cap) ** 2 for cost in costs[first:last])
        misfits = [0.0, *accumulate(extra_as_old)]
        # Of equal places the last wins: a value that fits neither level is not the first of the new one.
        placed[index] = first + min(reversed(range(len(misfits))), key=misfits.__getitem__)
    return placed


def find_bumps(costs: Sequence[float], min_step: float = 0.0) -> list[range]:
    """Return the indexes of each bump's commits. It takes a cost for each commit.

    A series that also has single spikes of such a size is left alone, since two of those can come in a row.
    """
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
    spikes, in_bumps = [], {at for bump in bumps for at in bump}
    for at in range(1, len(costs) - 1):
        over_neighbours = costs[at] - costs[at - 1], costs[at] - costs[at + 1]
        if math.prod(over_neighbours) > 0 and at not in in_bumps:
            spikes.append(min(over_neighbours, key=abs))
    edges = {edge for bump in bumps for edge in (bump.start, bump.stop)}
    largest_other_jump = max((abs(costs[at] - costs[at - 1]) for at in jumps if at not in edges), default=0)

    def is_unlike_the_rest(bump: range) -> bool:
        is_like_a_spike = any(spike / heights[bump] > 1 / 2 for spike in spikes)
        return not is_like_a_spike and (len(bump) > 2 or largest_other_jump < abs(heights[bump]) / 2)

    return list(filter(is_unlike_the_rest, bumps))
