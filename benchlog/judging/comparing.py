"""Compares two sets of runs, series by series."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median
from typing import Literal

from benchlog.analysis.baseline import estimate, median_variance
from benchlog.analysis.differences import Difference, differences
from benchlog.analysis.student import upper_quantile
from benchlog.analysis.verdict import LEAST_HISTORY, smallest_change
from benchlog.analysis.why import Explanation, event_of, explain
from benchlog.judging.rules import MOST_HISTORY
from benchlog.model.metrics import Better
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, by_commit, points_of, values

CONFIDENCE = 0.95
Outcome = Literal["worse", "better", "same", "unknown"]


@dataclass(frozen=True)
class Pair:
    """One series on both sides. `ratio` is after / before; its `interval` is absent if the noise is unknown."""

    key: SeriesKey
    unit: str
    better: Better
    before: float
    after: float
    runs: tuple[int, int]
    ratio: float | None
    interval: tuple[float, float] | None
    outcome: Outcome
    warmup_costs: tuple[float | None, float | None]
    notes: tuple[str, ...] = ()

    @property
    def cost(self) -> float | None:
        """The ratio, turned so that above 1 is worse."""
        return None if self.ratio is None else self.ratio if self.better == "lower" else 1 / self.ratio


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    """Worst first."""
    geometric_mean: float | None
    """Of the costs, with each benchmark counting once."""
    differences: list[Difference]
    only_before: list[SeriesKey]
    only_after: list[SeriesKey]
    explanations: list[Explanation]
    """Of each timed phase, the largest difference first. Most have no causes."""


def compare(before: Sequence[Run], after: Sequence[Run], history: Callable[[SeriesKey], Sequence[Point]]) -> Comparison:
    old, new = points_of(before), points_of(after)
    matched = list(_matches(old, new, any_name=len(before) == len(after) == 1))
    matched = [(a, b) for a, b in matched if old[a][-1].unit == new[b][-1].unit]
    pairs = [_pair(b, old[a], new[b], history(a)) for a, b in matched]
    costs: dict[str, list[float]] = {}
    for pair in pairs:
        if pair.cost is not None:
            costs.setdefault(pair.key.benchmark, []).append(pair.cost)
    runs = {run.id: run for run in (*before, *after)}
    sides = {(old[a][-1].run_id, new[b][-1].run_id): None for a, b in matched}
    explanations = []
    for pair, (a, b) in zip(pairs, matched, strict=True):
        olds, news = ([runs[point.run_id] for point in side] for side in (old[a], new[b]))
        event = event_of(b.metric, news[-1])
        has_wall = b._replace(metric=f"{event}_wall") in new
        if event and b.metric == f"{event}_{'wall' if has_wall else 'kernel'}":
            explanations.append(
                explain(event, olds, news, None if pair.outcome == "unknown" else pair.outcome != "same")
            )
    return Comparison(
        explanations=sorted(filter(None, explanations), key=lambda why: (not why.causes, -abs(why.seconds))),
        pairs=sorted(pairs, key=lambda pair: (pair.outcome != "worse", -(pair.cost or 1), pair.key)),
        geometric_mean=geometric_mean(map(geometric_mean, costs.values())) if costs else None,
        differences=list(dict.fromkeys(each for a, b in sides for each in differences(runs[a], runs[b]))),
        only_before=sorted(set(old) - {a for a, _ in matched}),
        only_after=sorted(set(new) - {b for _, b in matched}),
    )


def _matches(
    old: Iterable[SeriesKey], new: Iterable[SeriesKey], any_name: bool
) -> Iterator[tuple[SeriesKey, SeriesKey]]:
    """The same series; else, where there is just one on each side, the same but for the machine, and so on."""
    left = [set(old), set(new)]
    for part in (slice(4), slice(3), slice(2), *[slice(1, 2)] * any_name):
        groups: dict[tuple[str, ...], tuple[list[SeriesKey], list[SeriesKey]]] = {}
        for side, keys in enumerate(left):
            for key in sorted(keys):
                groups.setdefault(tuple(key)[part], ([], []))[side].append(key)
        for olds, news in groups.values():
            if len(olds) == len(news) == 1:
                left[0].remove(olds[0])
                left[1].remove(news[0])
                yield olds[0], news[0]


def _pair(key: SeriesKey, old: list[Point], new: list[Point], history: Sequence[Point]) -> Pair:
    sides = values([old, new])
    before, after = map(median, sides)
    unit, better = new[-1].unit, new[-1].better
    ratio = after / before if min(before, after) > 0 and 1e-100 < after / before < 1e100 else None
    reach = None if ratio is None else _reach(sides, [point for point in history if point.unit == unit])
    interval = None if ratio is None or reach is None else (ratio / reach, ratio * reach)
    outcome: Outcome = "unknown" if interval is None and before != after else "same"
    is_clear = interval is not None and not interval[0] <= 1 <= interval[1]
    if is_clear and abs(after - before) > smallest_change(sides[0], sides[1], unit, None):
        outcome = "worse" if (after > before) == (better == "lower") else "better"
    methods = old[-1].method, new[-1].method
    notes = () if methods[0] == methods[1] else (f"computed as {methods[0]} before and as {methods[1]} after",)
    costs = _warmup_cost(old), _warmup_cost(new)
    return Pair(key, unit, better, before, after, (len(old), len(new)), ratio, interval, outcome, costs, notes)


def _reach(sides: list[list[float]], history: Sequence[Point]) -> float | None:
    """The factor by which noise between runs can move the ratio. Steps within a run say nothing of that."""
    tail = (1 - CONFIDENCE) / 2
    groups = values(by_commit(history)[-MOST_HISTORY:])
    if len(groups) >= LEAST_HISTORY and max(map(max, groups)) < 1e150 and (baseline := estimate(groups)).level > 0:
        error = math.sqrt(sum(baseline.variance(len(side)) for side in sides)) / baseline.level
        return math.exp(min(upper_quantile(tail, baseline.freedom) * error, 100))
    freedom = sum(map(len, sides)) - 2
    if freedom < 2 or min(map(min, sides)) <= 0:
        return None
    logs = [[math.log(value) for value in side] for side in sides]
    variance = sum((each - mean) ** 2 for side in logs for mean in [fmean(side)] for each in side) / freedom
    error = math.sqrt(variance * sum(median_variance(len(side)) for side in sides))
    return math.exp(min(upper_quantile(tail, freedom) * error, 100))


def _warmup_cost(points: list[Point]) -> float | None:
    costs = [point.warmup_cost for point in points if point.warmup_cost is not None]
    return median(costs) if costs else None
