"""Chooses the series that a bisection follows, and the commit that it measures next.

It keeps a belief about which commit is the first slow one. Each pair of two commits is evidence on whether that commit
lies between them, and Bayes' rule weighs it. The next pair goes to the median of the belief. That is Horstein's
probabilistic bisection: a pair that misleads moves the belief a little, and the next ones move it back.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

from benchlog.analysis import pair_ratios
from benchlog.judging import series_cases
from benchlog.judging.paired_series import PairedTest, Round
from benchlog.judging.sources import Sources
from benchlog.model.runs import COMMAND, Better
from benchlog.model.series import SeriesKey
from benchlog.store import series_history
from benchlog.store.run_reader import Selection

_SURE_ENOUGH = 0.9
"""The belief in one commit at which it is tested against its parent. A wrong one costs only that test."""
_SMALLEST_STEP = 0.02  # Of a history, as pairs could prove it.
_RULED_OUT = -30.0
_LARGEST_SIZE = 10.0  # Stands for a value that has left 0.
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


@dataclass(frozen=True)
class Slowdown:
    """How a series differs between the ends of a range."""

    key: SeriesKey
    better: Better
    size: float
    """The logarithm of the factor by which its cost grew."""
    prior: Sequence[float] = ()
    """Where stored runs put the first slow commit, as `of_pairs` takes it."""

    @classmethod
    def of(cls, test: PairedTest) -> "Slowdown":
        return cls(test.key, test.case.metric.better, min(math.log1p(test.slowdown), _LARGEST_SIZE))

    @property
    def change(self) -> float:
        return math.expm1(self.size if self.better != "higher" else -self.size)


def clearest(regressed: Sequence[PairedTest]) -> PairedTest:
    """Return the series to follow: one of the program's own before one of the whole command, and then the surest."""
    return max(
        regressed,
        key=lambda test: (test.case.metric.event != COMMAND, test.tested.judgement.at_least, test.slowdown),
    )


def stored_slowdown(
    sources: Sources, commits: Sequence[str], selection: Selection, is_wanted: Callable[[SeriesKey], bool]
) -> Slowdown | None:
    """Return the clearest slowdown that stored runs show among these commits, of which the first is the good end."""
    values: dict[SeriesKey, dict[str, float]] = {}
    metrics = {}
    for commit in commits:
        runs = (run for run in series_history.runs_of(sources.store, commit, selection) if not run.dirty)
        for key, own in series_cases.by_series(runs).items():
            if is_wanted(key) and (value := median(series_cases.values_of(own))) > 0:
                values.setdefault(key, {})[commit], metrics[key] = value, own[-1][1]
    found = []
    for key, by_commit in values.items():
        better = metrics[key].better
        costs = [_cost(by_commit[commit], better) if commit in by_commit else None for commit in commits]
        if (step := _of_history(costs)) and step[1] > _SMALLEST_STEP:
            found.append(Slowdown(key, better, step[1], step[0]))
    return max(found, key=lambda each: (metrics[each.key].event != COMMAND, each.size), default=None)


class Range:
    """The commits after a good one, with the belief about which of them is the first slow one."""

    def __init__(self, good: str, commits: Sequence[str], slowdown: Slowdown, is_counted: bool) -> None:
        self._good, self._commits, self._slowdown, self._is_counted = good, commits, slowdown, is_counted
        self._places = {commit: place for place, commit in enumerate([good, *commits], -1)}
        self._prior = list(slowdown.prior or [0.0] * len(commits))
        self._probabilities: list[float] = []
        self._measurable: list[int] = []
        self.most_pairs_of_step = 0.0
        """A commit that is still in doubt after so many pairs lies between the two levels."""

    def update(self, rounds: Mapping[tuple[str, str], Sequence[Round]], unmeasurable: Mapping[str, str]) -> None:
        """Weigh all the pairs so far, which are given by their two commits."""
        comparisons = [
            Comparison(self._places[before], self._places[after], self._differences(own))
            for (before, after), own in rounds.items()
            if before in self._places and after in self._places
        ]
        size = self._slowdown.size
        self._probabilities = of_pairs(self._prior, comparisons, size, self._is_counted)
        self._measurable = [place for place, commit in enumerate(self._commits[:-1]) if commit not in unmeasurable]
        self.most_pairs_of_step = 1 if self._is_counted else 6 + 30 * (_noise(comparisons, size) / size) ** 2

    def likely_answer(self) -> tuple[str, list[str]] | None:
        """Return the last fast commit and those after it up to the first that runs, once the belief is sure enough."""
        for before, after in pairwise([-1, *self._measurable, len(self._commits) - 1]):
            if sum(self._probabilities[before + 1 : after + 1]) >= _SURE_ENOUGH:
                return self._commits[before] if before >= 0 else self._good, list(self._commits[before + 1 : after + 1])
        return None

    def next_commit(self) -> str:
        return self._commits[best_place(self._probabilities, self._measurable)]

    def plausible(self) -> Sequence[str]:
        """Return the stretch of commits that holds nearly all of the belief."""
        so_far, tail = list(accumulate(self._probabilities)), (1 - _SURE_ENOUGH) / 2
        return self._commits[bisect_left(so_far, tail) : bisect_left(so_far, 1 - tail) + 1]

    def rule_out(self, before: str, after: str) -> None:
        """Note that a full test has found no slowdown between the two commits."""
        for place in range(self._places[before] + 1, self._places[after] + 1):
            self._prior[place] += _RULED_OUT

    def _differences(self, rounds: Sequence[Round]) -> list[float]:
        better = self._slowdown.better
        metrics = list(filter(None, (round_.metrics(self._slowdown.key) for round_ in rounds)))
        ratios = [pair_ratios.turn_by_turn(old.samples, new.samples) for old, new in metrics]
        pairs = pair_ratios.steadiest([(old.value, new.value) for old, new in metrics], ratios)
        return [_cost(new, better) - _cost(old, better) for old, new in pairs]


def _cost(value: float, better: Better) -> float:
    return math.log(max(value, 1e-30)) * (1 if better != "higher" else -1)


def of_pairs(prior: Sequence[float], comparisons: Sequence[Comparison], size: float, is_exact: bool) -> list[float]:
    """Return each commit's probability of being the first slow one, for a slowdown of that logarithmic size.

    The `prior` has the logarithm of each commit's weight.
    """
    weights, most = list(prior), _MOST_ODDS_OF_COUNT if is_exact else _MOST_ODDS
    sigma = size / 100 if is_exact else _noise(comparisons, size)
    for comparison in comparisons:
        odds = sum(_odds(difference, size, sigma, most) for difference in comparison.differences)
        for place in range(comparison.before + 1, comparison.after + 1):
            weights[place] += odds
    top = max(weights)
    shares = [math.exp(weight - top) for weight in weights]
    total = sum(shares)
    return [share / total for share in shares]


def _of_history(costs: Sequence[float | None]) -> tuple[list[float], float] | None:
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


def _noise(comparisons: Sequence[Comparison], size: float) -> float:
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
