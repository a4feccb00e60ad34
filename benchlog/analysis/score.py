"""One figure for a suite's speed over time, and each variant's speed against its baseline."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from benchlog.model.order import CommitOrder
from benchlog.model.reports import Score
from benchlog.model.series import Point, by_commit

START = 100.0
_SILENT_COMMITS = 5  # Commits for which a silent series still weighs in, at its last value.


def scores(all_series: Iterable[Sequence[Point]], order: CommitOrder, names: Sequence[str] = ()) -> list[Score]:
    """A chained geometric mean, in which higher is faster.

    At each commit it moves by the mean of how each series has moved since its own last value. So one that joins, fails
    or leaves moves nothing, and one that comes back brings only its own change. `names` are those of the series.
    """
    speeds: dict[str, dict[int, float]] = {}
    firsts: dict[str, Point] = {}
    for number, points in enumerate(all_series):
        for group in by_commit([point for point in points if point.value > 0 and point.unit == points[-1].unit]):
            first = group[0]
            name, sign = first.commit or first.run_id, -1 if first.better == "lower" else 1
            value = median(point.value for point in group) if group[1:] else first.value
            speeds.setdefault(name, {})[number] = sign * math.log(value)
            if name not in firsts or first.time < firsts[name].time:
                firsts[name] = first
    history, level = [], 0.0
    last: dict[int, tuple[int, float]] = {}
    for place, first in enumerate(order.sorted(firsts.values())):
        now = speeds[first.commit or first.run_id]
        silent = [number for number, (seen, _) in last.items() if number not in now and place - seen <= _SILENT_COMMITS]
        weighing = len(silent) + len(now.keys() & last)
        level += sum(speed - last[number][1] for number, speed in now.items() if number in last) / max(weighing, 1)
        last |= {number: (place, speed) for number, speed in now.items()}
        unchanged = tuple(names[number] for number in silent) if names else ()
        history.append(Score(first.commit, first.commit_time, START * math.exp(min(level, 100)), len(now), unchanged))
    return history


def speed_up(variant: Sequence[Point], baseline: Sequence[Point]) -> tuple[Point, float, float] | None:
    """At the last commit that both ran at: a point of the variant, its value, and the baseline's."""
    bases = {group[0].commit: median(point.value for point in group) for group in by_commit(baseline)}
    for group in reversed(by_commit(variant)):
        value, base = median(point.value for point in group), bases.get(group[0].commit, 0)
        if min(value, base) > 0:
            return group[-1], value, base
    return None
