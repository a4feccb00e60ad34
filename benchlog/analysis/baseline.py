"""What a series' history says of its present level, and of its noise between runs. All figures are costs.

The test that this serves is the normal prediction interval: a new value is compared with the mean of n earlier ones,
and its distance over s * sqrt(1 + 1/n) follows Student's t. Three things adjust it to benchmarks: spikes barely count
in s, neighbouring commits count for less where they are correlated, and re-runs of a commit are not independent.
A constant that is marked "tuned" was chosen with `benchmarks/verdicts.py` and `benchmarks/real_histories.py`.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from operator import mul
from statistics import fmean, median

from benchlog.analysis.levels import MAX_AUTOCORRELATION, find_steps
from benchlog.analysis.scale import MOST_SPIKES, medians
from benchlog.analysis.student_t import upper_quantile

RERUN_SHARED_VARIANCE = 0.4
"""The share of the variance that re-runs of a commit have in common, and so cannot average away. Tuned."""
SPIKE_SIGMAS = 8
"""A spike lies this far from the rest. Any nearer, and a short history's slower mode passes for one. Tuned."""
SPIKE_COUNTS_AS = 3.0
"""In the noise, a spike counts as a value this many standard deviations away: it is winsorised, not dropped. Tuned."""
RARE_SHARE = 0.1
"""Up to this share of the commits can be spikes of any size, and so can one commit of a short history. Tuned."""
GROSS_SPIKE = math.log(2)
"""A spike of over twice the level is an accident, such as a cold cache, and says nothing of the usual noise."""
ENOUGH_FOR_NOISE = 30
"""A level of fewer commits borrows the noise of earlier levels. With 30, Student's t is within 10% of the normal."""

# A site judges many pairs of commits against the same few histories, and the search is most of each test's time.
_steps_of = functools.lru_cache(maxsize=2048)(find_steps)


@dataclass(frozen=True)
class Baseline:
    level: float
    sigma: float
    """The standard deviation of one run."""
    commits: int
    """How many are at this level."""
    weight: float
    """How many independent commits those are worth."""
    freedom: float
    """The degrees of freedom of `sigma`."""
    recurring_spike: float = 0.0
    """How far above the level two or more commits have been. One slow run up to there may be another such spike."""

    def error(self, runs: int) -> float:
        """Return the standard deviation of the distance from the estimated level to the median of so many runs."""
        return self.sigma * math.sqrt(_rerun_variance(runs) + 1 / self.weight)

    def margin(self, runs: int, p_value: float) -> float:
        """Return the distance that noise alone exceeds, in one direction, with that probability."""
        return upper_quantile(p_value, self.freedom) * self.error(runs)

    def moved_to_runs(self, runs: Sequence[float]) -> "Baseline":
        """Return the same noise around the runs of one commit."""
        return replace(self, level=median(runs), commits=1, weight=1 / _rerun_variance(len(runs)))


def _rerun_variance(runs: int) -> float:
    """Return the variance of the median of a commit's runs, in units of one run's variance."""
    # The median of one or two values is their mean. Of more, it varies about pi / 2 times as much as the mean.
    independent = (1 if runs <= 2 else math.pi / 2) / runs
    return RERUN_SHARED_VARIANCE + (1 - RERUN_SHARED_VARIANCE) * min(independent, 1 / min(runs, 2))


def estimate(commits: Sequence[Sequence[float]]) -> Baseline:
    """Estimate a series' level and noise from the costs of each commit's runs, oldest commit first.

    A commit counts once however often it ran.
    """
    costs = medians(commits)
    levels = [costs[start:end] for start, end in pairwise([0, *_steps_of(tuple(costs)), len(costs)])]
    residuals: list[list[float]] = []  # Of each level that is used, the present one first.
    for level in reversed(levels):
        if sum(map(len, residuals)) < ENOUGH_FOR_NOISE:
            residuals.append(_less(level, median(level)))
    pooled = sorted(chain.from_iterable(residuals))
    largest = _largest_noise(pooled)
    moderate = [residual for residual in pooled if residual < GROSS_SPIKE]
    residuals = [kept for level in residuals if (kept := [residual for residual in level if abs(residual) <= largest])]
    centred = [_less(level, fmean(level)) for level in residuals]

    freedom = max(sum(map(len, centred)) - len(centred), 1)
    squares = sum(sum(map(mul, level, level)) for level in centred)
    products = sum(sum(map(mul, level, level[1:])) for level in centred)
    rho = min(max(products / squares, 0), MAX_AUTOCORRELATION) if squares else 0
    spikes = len(pooled) - sum(map(len, centred))
    variance = squares / freedom * (freedom + spikes * SPIKE_COUNTS_AS**2) / (freedom + spikes)
    # The effective sample sizes of a mean and of a variance under first-order autocorrelation.
    return Baseline(
        level=median(levels[-1]) + fmean(residuals[0]),
        sigma=math.sqrt(variance + _variance_between_reruns(commits[-len(levels[-1]) :])),
        commits=len(levels[-1]),
        weight=max(len(centred[0]) * (1 - rho) / (1 + rho), 1),
        freedom=freedom * (1 - rho * rho) / (1 + rho * rho),
        recurring_spike=moderate[-2] if moderate[1:] else 0.0,
    )


def estimate_from_reruns(*sides: Sequence[float]) -> Baseline | None:
    """Return the noise that the runs of each side show, for where there is no history. None if they are too few."""
    freedom = sum(map(len, sides)) - len(sides)
    if freedom < 2:
        return None
    return Baseline(0, math.sqrt(sum(map(_squared_error, sides)) / freedom), 1, 1, freedom)


def _less(costs: Sequence[float], centre: float) -> list[float]:
    return [cost - centre for cost in costs]


def _squared_error(costs: Sequence[float]) -> float:
    return sum(residual * residual for residual in _less(costs, fmean(costs)))


def _largest_noise(residuals: list[float]) -> float:
    """Return the largest distance from the level that is not a spike.

    As in Rosner's generalised ESD test, it tries the largest number of spikes first, so that they cannot mask each
    other. Values that are far but neither rare nor gross are a second mode of the noise, and stay.
    """
    sizes = sorted(map(abs, residuals))
    most = int(len(sizes) * MOST_SPIKES)
    if not most or sizes[-1] <= SPIKE_SIGMAS * _root_mean_square(sizes[:-most]):
        return math.inf
    for spikes in range(most, 0, -1):
        rest, smallest_spike = sizes[:-spikes], sizes[-spikes]
        is_rare = spikes <= max(len(sizes) * RARE_SHARE, 1)
        if (is_rare or smallest_spike > GROSS_SPIKE) and smallest_spike > SPIKE_SIGMAS * _root_mean_square(rest):
            return rest[-1]
    return math.inf


def _root_mean_square(sizes: Sequence[float]) -> float:
    return math.hypot(*sizes) / math.sqrt(len(sizes))


def _variance_between_reruns(commits: Sequence[Sequence[float]]) -> float:
    """Return the variance of one run that the medians of re-run commits no longer show."""
    if max(map(len, commits)) == 1:
        return 0.0
    variances = [_squared_error(runs) / (len(runs) - 1) for runs in commits if len(runs) > 1]
    # One spike cannot move the median of the variances. For three runs that median is ln 2 times their mean.
    return median(variances) / math.log(2) * (1 - fmean(1 / len(runs) for runs in commits))
