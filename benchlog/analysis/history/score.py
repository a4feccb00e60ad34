"""One figure for a suite's speed over time, and each variant's speed against its baseline."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from benchlog.model.measurements.commit_order import CommitOrder
from benchlog.model.measurements.series import Point
from benchlog.model.results.reports import Score

START = 100.0
_SILENT_COMMITS = 5  # Commits for which a silent series still weighs in, at its last value.
_Code = tuple[str, bool]


def scores(all_series: Iterable[Sequence[Point]], order: CommitOrder, names: Sequence[str] = ()) -> list[Score]:
    """Return a chained geometric mean, in which higher is faster.

    At each commit it moves by the mean of how each series has moved since its own last value. So one that joins, fails
    or leaves moves nothing, and one that comes back brings only its own change. `names` are those of the series.
    """
    speeds: dict[_Code, dict[int, float]] = {}
    firsts: dict[_Code, Point] = {}
    for number, points in enumerate(all_series):
        for name, group in _by_code(p for p in points if p.value > 0 and p.unit == points[-1].unit).items():
            first = group[0]
            sign = -1 if first.better == "lower" else 1
            value = median(point.value for point in group) if group[1:] else first.value
            speeds.setdefault(name, {})[number] = sign * math.log(value)
            if name not in firsts or first.time < firsts[name].time:
                firsts[name] = first
    history, level = [], 0.0
    last: dict[int, tuple[int, float]] = {}
    for place, first in enumerate(_committed_first(order.sorted(firsts.values()))):
        now = speeds[first.commit or first.run_id, first.dirty]
        silent = [number for number, (seen, _) in last.items() if number not in now and place - seen <= _SILENT_COMMITS]
        weighing = len(silent) + len(now.keys() & last)
        level += sum(speed - last[number][1] for number, speed in now.items() if number in last) / max(weighing, 1)
        last |= {number: (place, speed) for number, speed in now.items()}
        unchanged = tuple(names[number] for number in silent) if names else ()
        figure = START * math.exp(min(level, 100))
        history.append(Score(first.commit, first.commit_time, figure, len(now), unchanged, first.dirty))
    return history


def speed_up(variant: Sequence[Point], baseline: Sequence[Point]) -> tuple[Point, float, float] | None:
    """Return a point of the variant, its value and the baseline's, for the last code that both ran."""
    bases = {(runs[0].commit, runs[0].dirty): runs for runs in _by_code(baseline).values()}
    for runs in reversed(_by_code(variant).values()):
        if base_runs := bases.get((runs[0].commit, runs[0].dirty)):
            value, base = (median(point.value for point in side) for side in (runs, base_runs))
            if min(value, base) > 0:
                return runs[-1], value, base
    return None


def _by_code(points: Iterable[Point]) -> dict[_Code, list[Point]]:
    """Group the points by their commit, with those of uncommitted work apart."""
    groups: dict[_Code, list[Point]] = {}
    for point in points:
        groups.setdefault((point.commit or point.run_id, point.dirty), []).append(point)
    return groups


def _committed_first(firsts: Sequence[Point]) -> list[Point]:
    """Put a commit before its edits, whichever ran first."""
    places = {first.commit or first.run_id: place for place, first in enumerate(firsts)}
    return sorted(firsts, key=lambda first: (places[first.commit or first.run_id], first.dirty))
