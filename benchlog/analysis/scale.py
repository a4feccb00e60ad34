"""Puts a series' values on the scale on which they are tested.

Speeds multiply: a machine that is 10% slower makes every time 10% longer. So values are tested as logarithms, as
Fleming and Wallace argue for benchmarks (CACM 29(3), 1986). A rate is then the mirror image of its reciprocal, and a
fall to a thousandth is as far away as a rise to a thousand times.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from statistics import median, median_low

from benchlog.model.runs import Better
from benchlog.model.series import relative, slowdown

MOST_SPIKES = 0.2
"""The share of a series that can be spikes. More than that is a second mode of its noise."""
_LARGEST_COST = 1e100  # Its square is still a float.
_LARGEST_LOG = 700.0  # Its exponential is still a float. A zero among positive values lies this far away.


@dataclass(frozen=True)
class Scale:
    """Turns a value into a cost, which is 0 at the `reference` and larger where the value is worse."""

    reference: float
    is_logarithmic: bool
    worse_sign: int
    offset: float = 0.0
    """Is added before the logarithm is taken, so that values far below it count by their differences."""

    @classmethod
    def of(cls, values: Sequence[float], better: Better = "lower", offset: float = 0.0) -> "Scale":
        """Choose the scale for these values: logarithmic, unless more are zero or negative than could be spikes."""
        is_logarithmic = min(values) + offset > 0 or sum(v + offset <= 0 for v in values) <= MOST_SPIKES * len(values)
        return cls(median_low(values), is_logarithmic, 1 if better != "higher" else -1, offset)

    def cost(self, value: float) -> float:
        if not self.is_logarithmic:
            distance = (value - self.reference) / (abs(self.reference) or 1)
            return self.worse_sign * max(min(distance, _LARGEST_COST), -_LARGEST_COST)
        if value + self.offset <= 0:
            return -self.worse_sign * _LARGEST_LOG
        return self.worse_sign * (math.log(value + self.offset) - math.log(self.reference + self.offset))

    def costs(self, values: Sequence[float]) -> list[float]:
        if not (self.is_logarithmic and values and min(values) + self.offset > 0):
            return [self.cost(value) for value in values]
        sign, offset, zero, log = self.worse_sign, self.offset, math.log(self.reference + self.offset), math.log
        return [sign * (log(value + offset) - zero) for value in values]

    def costs_by_commit(self, commits: Sequence[Sequence[float]]) -> list[list[float]]:
        costs = self.costs(list(chain.from_iterable(commits)))
        if len(costs) == len(commits):
            return [[cost] for cost in costs]
        return [costs[start:end] for start, end in pairwise([0, *accumulate(map(len, commits))])]

    def value(self, cost: float) -> float:
        if self.is_logarithmic:
            factor = math.exp(min(self.worse_sign * cost, _LARGEST_LOG))
            return _finite(self.reference * factor + self.offset * (factor - 1))
        return _finite(self.reference + self.worse_sign * cost * (abs(self.reference) or 1))

    def distance(self, share: float, level: float) -> float:
        """Return the cost of being worse than the cost `level` by a share of its value."""
        if self.is_logarithmic and self.offset:
            value = max(self.value(level), 0)
            return math.log1p(share * value / (value + self.offset))
        if self.is_logarithmic:
            return math.log1p(share)
        return share * abs(self.value(level)) / (abs(self.reference) or 1)

    def share(self, distance: float, level: float) -> float | None:
        """Return by what share a value moves when it gets worse than the cost `level` by `distance`."""
        change = relative(self.value(level + distance), self.value(level))
        return None if change is None else abs(change)

    def slowdown(self, distance: float, level: float) -> float:
        """Return by what share the cost grows from the cost `level` by `distance`. It is infinite from a value of 0."""
        if not distance:
            return 0.0
        change = relative(self.value(level + distance), self.value(level)) if math.isfinite(distance) else None
        size = slowdown(change, "lower" if self.worse_sign > 0 else "higher")
        return math.copysign(math.inf, distance) if size is None else size


def middle(values: Sequence[float]) -> float:
    """Return the median. Of an even count of positive values it is the geometric mean of the middle two."""
    if len(values) == 1:
        return values[0]
    ordered = sorted(values)
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    if low == high:
        return low
    return math.sqrt(low) * math.sqrt(high) if low > 0 else low / 2 + high / 2


def medians(commits: Sequence[Sequence[float]]) -> list[float]:
    """Return the median of each commit's costs."""
    return [runs[0] if len(runs) == 1 else median(runs) for runs in commits]


def _finite(number: float) -> float:
    return number if math.isfinite(number) else math.copysign(sys.float_info.max, number)
