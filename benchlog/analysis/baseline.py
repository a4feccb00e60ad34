"""What a series' history says of its present level, and of its noise between runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean, median

from benchlog.analysis.levels import find_steps
from benchlog.analysis.student import upper_quantile

_SHARED_BY_RERUNS = 0.4
"""The share of the variance that re-runs of a commit are taken to have in common, and so cannot average away."""
_SPIKE_SIGMAS = 6
_GROSS = 1.8  # A factor beyond which a rare value is a spike, and not a second mode.
_POOLED_BELOW = 30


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

    def variance(self, runs: int) -> float:
        """Of the median of so many runs of one commit."""
        return self.sigma**2 * (_SHARED_BY_RERUNS + (1 - _SHARED_BY_RERUNS) * median_variance(runs))

    def error(self, runs: int) -> float:
        """The standard deviation of that median's distance from the level, which is itself an estimate."""
        return math.sqrt(self.variance(runs) + self.sigma**2 / self.weight)

    def margin(self, runs: int, risk: float) -> float:
        """The distance that noise alone exceeds, in one direction, with probability `risk`."""
        return upper_quantile(risk, self.freedom) * self.error(runs)

    def moved_to(self, values: Sequence[float]) -> "Baseline":
        level = median(values)
        scale = level / self.level if level * self.level > 0 else 1
        return replace(self, level=level, sigma=self.sigma * scale, commits=len(values), weight=len(values))


def median_variance(count: int) -> float:
    """Of the median of so many independent values, in units of their own variance."""
    return (1.0 if count <= 2 else 1.4) / count


def estimate(commits: Sequence[Sequence[float]]) -> Baseline:
    """From the values of each commit's runs, oldest commit first. A commit counts once however often it ran."""
    values = [median(runs) for runs in commits]
    stretches = [values[start:end] for start, end in pairwise([0, *find_steps(values), len(values)])]
    level = median(stretches[-1])
    # A young level borrows the noise of earlier ones, scaled to its own size.
    residuals: list[list[float]] = []
    for stretch in reversed(stretches):
        if sum(map(len, residuals)) < _POOLED_BELOW:
            centre = median(stretch)
            scale = level / centre if level * centre > 0 else 1
            residuals.append([(value - centre) * scale for value in stretch])
    reach = _spike_reach([each for stretch in residuals for each in stretch], level)
    residuals = [kept for stretch in residuals if (kept := [each for each in stretch if abs(each) <= reach])]
    level += fmean(residuals[0])
    centred = [[each - mean for each in stretch] for stretch in residuals for mean in [fmean(stretch)]]

    freedom = max(sum(map(len, centred)) - len(centred), 1)
    error = sum(each * each for stretch in centred for each in stretch)
    lagged = sum(before * after for stretch in centred for before, after in pairwise(stretch))
    rho = min(max(lagged / error, 0), 0.7) if error else 0
    return Baseline(
        level=level,
        sigma=math.sqrt(error / freedom + _averaged_away(commits[-len(stretches[-1]) :])),
        commits=len(stretches[-1]),
        weight=max(len(centred[0]) * (1 - rho) / (1 + rho), 1),
        freedom=freedom * (1 - rho * rho) / (1 + rho * rho),
    )


def _spike_reach(residuals: list[float], level: float) -> float:
    """How far a value can be from the level and still be noise. Few may lie beyond, or they are a second mode."""
    sizes = sorted(map(abs, residuals))
    gross = (_GROSS - 1) * abs(level)
    for dropped in range(len(sizes) // 5, 0, -1):
        rest = sizes[:-dropped]
        spread = math.sqrt(fmean(size * size for size in rest))
        is_rare = dropped <= len(sizes) // 25 or sizes[-dropped] > gross > 0
        if is_rare and sizes[-dropped] > _SPIKE_SIGMAS * spread:
            return rest[-1]
    return math.inf


def _averaged_away(commits: Sequence[Sequence[float]]) -> float:
    """The variance of one run that the medians of re-run commits no longer show."""
    repeated = [runs for runs in commits if len(runs) > 1]
    if not repeated:
        return 0.0
    within = median(
        sum((run - mean) ** 2 for run in runs) / (len(runs) - 1) for runs in repeated for mean in [fmean(runs)]
    )
    # The median of small samples' variances is about two thirds of their mean, and one spike cannot move it.
    return 1.5 * within * (1 - fmean(1 / len(runs) for runs in commits))
