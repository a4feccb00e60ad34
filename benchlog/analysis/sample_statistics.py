"""Works out the statistics of a run's samples."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, islice

from benchlog.model.runs import Better
from benchlog.model.statistics import PERCENTILES, samples_needed

_SETTLED_SHARE = 0.8  # Of the samples that a percentile needs. The warm-up may take the rest.
_MOST_SORTED = 500_000
_GUIDE, _MARGIN, _PIECE = 50_000, 600, 4096  # A share of the guide is off by at most 112 places, as one sigma.


def quantiles(samples: Sequence[float], shares: Sequence[float]) -> list[float]:
    """Return the samples' exact quantiles, even of more samples than should be in memory at once.

    Each lies between the two samples around its share of the way, as numpy's does by default.
    """
    places = [divmod((len(samples) - 1) * share, 1) for share in shares]
    ranks = sorted({int(index) + extra for index, part in places for extra in range(1 + bool(part))})
    found = (_by_brackets(samples, ranks) if len(samples) > _MOST_SORTED else None) or sorted(samples)
    return [found[int(at)] * (1 - part) + found[int(at) + 1] * part if part else found[int(at)] for at, part in places]


def _by_brackets(samples: Sequence[float], ranks: Sequence[int]) -> dict[int, float] | None:
    """Find the values at these ranks without sorting all the samples.

    A thinned copy brackets each rank, and one pass counts what is below and within. None if a bracket was wrong.
    """
    guide = [float("-inf"), *sorted(samples[:: len(samples) // _GUIDE | 1]), float("inf")]
    middles = {rank: round(rank / len(samples) * len(guide) / 100) * 100 for rank in ranks}
    brackets = {at: (guide[max(at - _MARGIN, 0)], guide[min(at + _MARGIN, len(guide) - 1)]) for at in middles.values()}
    below, within = dict.fromkeys(brackets, 0), {at: Counter[float]() for at in brackets}
    remaining = iter(samples)
    while piece := sorted(islice(remaining, _PIECE)):
        for at, (low, high) in brackets.items():
            below[at] += (start := bisect_left(piece, low))
            within[at].update(piece[start : bisect_right(piece, high)])
    found = {}
    for rank, at in middles.items():
        values = sorted(within[at])
        ends = list(accumulate((within[at][value] for value in values), initial=below[at]))
        if not ends[0] <= rank < ends[-1]:
            return None
        found[rank] = values[bisect_right(ends, rank) - 1]
    return found


def of_samples(statistic: str, samples: Sequence[float], warmup: int) -> float | None:
    """Return the statistic of the samples after the warm-up, or None if they are too few."""
    settled, needed = samples[warmup:], samples_needed(statistic)
    if len(samples) < needed or len(settled) < _SETTLED_SHARE * needed:
        return None
    if statistic in PERCENTILES:
        return quantiles(settled, [PERCENTILES[statistic]])[0]
    if statistic == "last":
        return samples[-1]
    if statistic in ("min", "max"):
        return min(settled) if statistic == "min" else max(settled)
    if not math.isfinite(total := sum(settled)):
        return None
    return total / len(settled) if statistic == "mean" else total


def first_as_good(samples: Sequence[float], target: float, better: Better) -> int | None:
    """Return the position of the first sample that is as good as the target."""
    sign = 1 if better != "higher" else -1
    return next((at for at, sample in enumerate(samples) if sign * sample <= sign * target), None)
