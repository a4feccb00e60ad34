"""Finds where a series changes level.

Spikes are clipped to a band around a running median. Neighbouring stretches are then merged, the most alike first,
and the boundaries that remain are kept as far as they pay for themselves under noise that may be autocorrelated.
"""

import functools
import heapq
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

SHORTEST_LEVEL = 4
"""Fewer runs than this at another level are a spike."""

_WINDOW = 2 * SHORTEST_LEVEL - 1
_CLIP_SIGMAS = 2.7
_CANDIDATE_GAIN = 7.0  # In variances: low enough to keep every real boundary.
_PENALTY = 3.4  # For each boundary, times the logarithm of the length.
_MOST_CORRELATION = 0.7
_PRIOR_RUNS = 10
_LOCAL_SIGMAS = 3.5


def find_steps(values: Sequence[float], min_change: float = 0.0) -> list[int]:
    """The index of the first value at each new level. Levels closer than the share `min_change` are one."""
    if len(values) < 2 * SHORTEST_LEVEL or min(values) == max(values):
        return []
    is_positive = min(values) > 0
    largest = max(map(abs, values))
    scaled = [math.log(value) for value in values] if is_positive else [value / largest for value in values]
    sigma = _noise(scaled)
    sums = _Sums(_clipped(scaled, _CLIP_SIGMAS * sigma))
    bounds = _best_subset(sums, _merged(sums, _CANDIDATE_GAIN * sigma**2), sigma)
    return _distinct(sums, bounds, values, min_change)[1:-1]


def _noise(values: Sequence[float]) -> float:
    """The standard deviation, from the differences of neighbours, less the largest, which are steps and spikes."""
    gaps = sorted(abs(after - before) for before, after in pairwise(values))
    kept = gaps[: len(gaps) - max(len(gaps) * 15 // 100, 1)]
    return 0.97 * math.sqrt(sum(gap * gap for gap in kept) / len(kept)) + 1e-7


def _clipped(values: Sequence[float], reach: float) -> list[float]:
    middles = [sorted(values[at : at + _WINDOW])[_WINDOW // 2] for at in range(len(values) - _WINDOW + 1)]
    middles = middles[:1] * (_WINDOW // 2) + middles + middles[-1:] * (_WINDOW // 2)
    centre = middles[len(middles) // 2]
    return [min(max(value, mid - reach), mid + reach) - centre for value, mid in zip(values, middles, strict=True)]


class _Sums:
    """Running sums, which give any stretch's statistics at once."""

    def __init__(self, values: list[float]) -> None:
        self.values = values
        self._plain = [0.0, *accumulate(values)]
        self._squares = [0.0, *accumulate(value * value for value in values)]
        self._lagged = [0.0, *accumulate(before * after for before, after in pairwise(values))]

    def mean(self, start: int, end: int) -> float:
        return (self._plain[end] - self._plain[start]) / (end - start)

    def gain(self, start: int, split: int, end: int) -> float:
        """By how much two levels fit the stretch better than one, in squared error."""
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

    def best_split(self, start: int, end: int) -> int:
        splits = range(start + SHORTEST_LEVEL, end - SHORTEST_LEVEL + 1)
        return max(splits, key=lambda split: self.gain(start, split, end))


def _merged(sums: _Sums, least_gain: float) -> list[int]:
    """Boundaries, both ends included, that each gain enough and leave no level too short."""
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
        bounds[index] = sums.best_split(bounds[index - 1], bounds[index + 1])
    return bounds


def _best_subset(sums: _Sums, bounds: list[int], sigma: float) -> list[int]:
    """Drop the weakest boundary again and again, and return the set that scored best on the way."""
    count = len(sums.values)

    @functools.cache
    def fit(start: int, end: int) -> tuple[float, float]:
        """How badly one level fits a stretch, and the stretch's share of the lag-1 correlation.

        Each stretch has a variance of its own, drawn toward the whole's, as real series have calm and rough periods.
        """
        error, length = sums.error(start, end), end - start
        variance = (error + _PRIOR_RUNS * sigma**2) / (length + _PRIOR_RUNS)
        misfit = (length + _PRIOR_RUNS) * math.log(variance / sigma**2)
        return misfit, sums.lagged_error(start, end) / variance / count

    def worth(index: int) -> float:
        start, split, end = bounds[index : index + 3]
        return fit(start, end)[0] - fit(start, split)[0] - fit(split, end)[0]

    worths = [worth(index) for index in range(len(bounds) - 2)]
    fits = [fit(*stretch) for stretch in pairwise(bounds)]
    best, best_score = bounds, math.inf
    while True:
        misfits, correlations = zip(*fits, strict=True)
        misfit, rho = sum(misfits), min(max(sum(correlations), 0), _MOST_CORRELATION)
        # What a first-order autoregression leaves unexplained, against the price of the boundaries.
        score = misfit + count * math.log(1 - rho * rho) + _PENALTY * math.log(max(count, 100)) * len(worths)
        if score <= best_score:
            best, best_score = list(bounds), score
        if not worths:
            return best
        weakest = worths.index(min(worths))
        del bounds[weakest + 1], worths[weakest], fits[weakest]
        for index in range(max(weakest - 1, 0), min(weakest + 1, len(worths))):
            _settle(sums, bounds, index + 1)
        for index in range(max(weakest - 1, 0), min(weakest + 2, len(fits))):
            fits[index] = fit(*bounds[index : index + 2])
        for index in range(max(weakest - 2, 0), min(weakest + 2, len(worths))):
            worths[index] = worth(index)


def _settle(sums: _Sums, bounds: list[int], index: int) -> None:
    """Move a boundary to the best place nearby, now that its neighbour has gone."""
    start, split, end = bounds[index - 1 : index + 2]
    nearby = range(max(split - 12, start + SHORTEST_LEVEL), min(split + 12, end - SHORTEST_LEVEL) + 1)
    bounds[index] = max(nearby, key=lambda place: sums.gain(start, place, end))


def _distinct(sums: _Sums, bounds: list[int], values: Sequence[float], min_change: float) -> list[int]:
    """Drop boundaries that are too small to matter, or at which only the noise changes."""
    kept = bounds[:1]
    for split, end in pairwise(bounds[1:]):
        sides = ((kept[-1], split), (split, end))
        old, new = (median(values[a:b]) for a, b in sides)
        error = math.sqrt(sum(sums.error(a, b) / (b - a - 1) / (b - a) for a, b in sides))
        gap = abs(sums.mean(*sides[1]) - sums.mean(*sides[0]))
        if abs(new - old) > min_change * abs(old) and gap > _LOCAL_SIGMAS * error:
            kept.append(split)
    return [*kept, bounds[-1]]
