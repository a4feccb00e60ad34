"""Finds where a run's samples settle, and sums up the rest as the metric's value."""

import math
from collections.abc import Sequence
from statistics import median

from benchlog.analysis.sample_statistics import quantiles
from benchlog.model.metric_names import SUMMED, method_of_total
from benchlog.model.runs import WITH_DEVICE, Better, Caveat, Metric, RawMetric, Spread

AUTOMATIC = "median-after-warmup-1"
"""The method's name. A change that moves values needs a new one, so that baselines do not mix the two."""

# These are choices that were tried on tinygrad's benchmarks. They belong to the method, and change only with its name.
_MIN_FOR_NOISE = 5  # With fewer samples, their noise cannot be told.
_SETTLED_IN_A_ROW = 3  # A JIT can be fast, slow to capture, and fast again, so one settled sample is not the end.
_BAND_SIGMAS = 4  # Normal noise exceeds this once in 30,000 samples.
_NARROWEST_BAND = 0.02
_BAND_WITHOUT_NOISE = 0.25
_SMALLEST_DRIFT = 0.05
_MOST_SORTED = 4096  # A longer metric's level and noise come from every n-th sample, to save time.
_MAD_TO_SIGMA = 1.4826  # The median absolute deviation of normal noise is 1 / 1.4826 standard deviations.
_MEDIAN_ERROR = 1.25  # The standard error of a median is sqrt(pi / 2) times that of a mean.


def summarize(raw: RawMetric) -> Metric:
    """Return the metric that the samples make, less the samples themselves. A fixed warm-up leaves at least one."""
    samples, unit, better, warmup = raw.samples, raw.unit, raw.better, raw.warmup
    if raw.name in SUMMED:
        return Metric(raw.name, math.fsum(samples), unit, better, len(samples), method=method_of_total(len(samples)))
    count = find_warmup(samples, better) if warmup is None else min(warmup, len(samples) - 1)
    settled = samples[count:]
    least, lower, value, upper, most = quantiles(settled, (0, 0.25, 0.5, 0.75, 1))
    method = AUTOMATIC if warmup is None else f"median-after-{warmup}"
    cost = sum(samples[:count]) - count * value
    return Metric(
        name=raw.name,
        event=raw.event,
        kind=raw.kind,
        value=value,
        unit=unit,
        better=better,
        n=len(samples),
        warmup=count,
        method=method + WITH_DEVICE if raw.is_awaited else method,
        spread=Spread(least, lower, upper, most),
        warmup_cost=cost if unit == "s" and count and math.isfinite(cost) else None,
        caveat="device not awaited" if raw.misses_device else _caveat(settled, better, is_warming=count > 0),
    )


def find_warmup(samples: Sequence[float], better: Better) -> int:
    """Return how many leading samples are worse than the band in which the later half lies."""
    sign = 1 if better != "higher" else -1
    later = _thinned(samples[-max(len(samples) // 2, 1) :])
    if len(later) >= _MIN_FOR_NOISE:
        level, noise = _level_and_noise(later)
        limit = sign * level + max(_BAND_SIGMAS * noise, _NARROWEST_BAND * abs(level))
    else:
        # So few that the later half may itself be warming up: its best sample is the only sure level.
        best = min(sign * sample for sample in later)
        limit = best + _BAND_WITHOUT_NOISE * abs(best)
    start = 0
    for index, sample in enumerate(samples):
        if sign * sample <= limit:
            if index - start + 1 >= _SETTLED_IN_A_ROW:
                break
        elif index == start or (start and 2 * index < len(samples)):
            start = index + 1
        else:
            break  # A spike after a settled first sample, or late in the run, is noise and not warm-up.
    return start


def _caveat(settled: Sequence[float], better: Better, is_warming: bool) -> Caveat:
    if len(settled) < _MIN_FOR_NOISE:
        return "few samples"
    third = max(len(settled) // 3, 2)
    early, early_noise = _level_and_noise(_thinned(settled[:third]))
    late, late_noise = _level_and_noise(_thinned(settled[-third:]))
    error = math.hypot(early_noise, late_noise) * (_MEDIAN_ERROR / math.sqrt(third) if third >= _MIN_FOR_NOISE else 1)
    if abs(late - early) <= max(_SMALLEST_DRIFT * abs(late), _BAND_SIGMAS * error):
        return ""
    still_improves = (late < early) == (better != "higher")
    return "never settled" if is_warming and still_improves else "drifts"


def _level_and_noise(samples: Sequence[float]) -> tuple[float, float]:
    level = median(samples)
    return level, _MAD_TO_SIGMA * median(abs(sample - level) for sample in samples)


def _thinned(samples: Sequence[float]) -> Sequence[float]:
    return samples[:: (len(samples) // _MOST_SORTED) | 1]  # An odd stride sees both halves of an alternating pattern.
