"""Keeps a belief about which commit of a range is the first slow one, and says where a pair would tell most.

Each pair of two commits is evidence on whether the slow commit lies between them, and Bayes' rule weighs it. The next
pair goes to the median of the belief. That is Horstein's probabilistic bisection: a pair that misleads moves the
belief a little, and the next ones move it back.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import median

_MOST_ODDS = math.log(20)
"""One pair can be a spike, so it counts for no more than 20 to 1."""
_MOST_ODDS_OF_COUNT = math.log(1e6)
_MOST_ODDS_OF_HISTORY = math.log(1e4)
_USUAL_NOISE = 1 / 3
"""As a share of the slowdown. It stands in until repeated pairs have shown the real noise."""
_USUAL_NOISE_OF_RUNS = 0.04
_MEDIAN_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Comparison:
    """The pairs of two commits, which are given by their places. The good end is at -1."""

    before: int
    after: int
    differences: Sequence[float]
    """Of each pair, as logarithms. Above 0, the later commit was slower."""


def of_pairs(prior: Sequence[float], comparisons: Sequence[Comparison], size: float, is_exact: bool) -> list[float]:
    """Return each commit's probability of being the first slow one, for a slowdown of that logarithmic size.

    The `prior` has the logarithm of each commit's weight.
    """
    weights, most = list(prior), _MOST_ODDS_OF_COUNT if is_exact else _MOST_ODDS
    sigma = size / 100 if is_exact else noise(comparisons, size)
    for comparison in comparisons:
        odds = sum(_odds(difference, size, sigma, most) for difference in comparison.differences)
        for place in range(comparison.before + 1, comparison.after + 1):
            weights[place] += odds
    top = max(weights)
    shares = [math.exp(weight - top) for weight in weights]
    total = sum(shares)
    return [share / total for share in shares]


def of_history(costs: Sequence[float | None]) -> tuple[list[float], float] | None:
    """Return a prior and the slowdown's size, from the stored cost of the good end and of each commit after it.

    A commit with no run has None. The result is None if the costs show no step up.
    """
    known = [cost for cost in costs if cost is not None]
    if len(known) < 2:
        return None
    split = min(range(1, len(known)), key=lambda at: _spread(known[:at]) + _spread(known[at:]))
    fast, slow = median(known[:split]), median(known[split:])
    if (size := slow - fast) <= 0:
        return None
    residuals = [abs(cost - (fast if at < split else slow)) for at, cost in enumerate(known)]
    sigma = _with_usual_noise(residuals, len(known) - 2, max(_USUAL_NOISE * size, _USUAL_NOISE_OF_RUNS))
    if size < 2 * sigma:
        return None
    # If a commit is the first slow one, it and all after it are slow.
    odds = [0.0 if cost is None else _odds(cost - fast, size, sigma, _MOST_ODDS) for cost in costs[1:]]
    weights = list(accumulate(reversed(odds)))[::-1]
    top = max(weights)
    return [max(weight - top, -_MOST_ODDS_OF_HISTORY) for weight in weights], size


def best_place(probabilities: Sequence[float], measurable: Sequence[int]) -> int:
    """Return the one of these places at which it is most in doubt whether the commit is slow yet."""
    is_slow = list(accumulate(probabilities))
    return min(measurable, key=lambda place: abs(is_slow[place] - 0.5))


def _odds(difference: float, size: float, sigma: float, most: float) -> float:
    """Return the logarithm of how much likelier the difference is with the slowdown than without, in normal noise."""
    return max(min(size * (difference - size / 2) / sigma**2, most), -most)


def noise(comparisons: Sequence[Comparison], size: float) -> float:
    """Estimate the standard deviation of one pair's difference."""
    repeated = [comparison.differences for comparison in comparisons if len(comparison.differences) > 2]
    residuals = [abs(each - median(differences)) for differences in repeated for each in differences]
    return _with_usual_noise(residuals, len(residuals) - len(repeated), _USUAL_NOISE * size)


def _with_usual_noise(residuals: Sequence[float], freedom: int, usual: float) -> float:
    """Estimate the standard deviation, with the usual one counting as two values more."""
    seen = _MEDIAN_TO_SIGMA * median(residuals) if residuals else 0.0
    return math.sqrt((freedom * seen**2 + 2 * usual**2) / (freedom + 2))


def _spread(costs: Sequence[float]) -> float:
    level = median(costs)
    return sum(abs(cost - level) for cost in costs)
