"""Works out a suite's score, which is one figure for its speed over time, and its variants' speed-ups."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model.series import CommitOrder, Point, SeriesKey, direction
from benchlog.model.suites import Score, SpeedUp
from benchlog.store import listings, series_history
from benchlog.store.series_history import HistoryRange

START = 100.0
_SILENT_COMMITS = 5  # Commits for which a silent series still weighs in, at its last value.
_MOST_RUNS = 2000
Code = tuple[str, str]
"""A commit, and the digest of the uncommitted edits to it."""
_Work = tuple[str, bool]
"""A commit, and whether it has uncommitted edits."""


@dataclass(frozen=True)
class _Chain:
    """A score so far. Levels and speeds are logarithms."""

    level: float = 0.0
    length: int = 0
    last: Mapping[int, tuple[int, float]] = field(default_factory=dict)
    """By each series' number, the chain's length when it last had a value, and its speed then."""
    silent: Sequence[int] = ()
    """The series that had no value in the last step, and counted as unchanged."""

    def extended(self, speeds: Mapping[int, float]) -> "_Chain":
        recent = (number for number, (seen, _) in self.last.items() if self.length - seen <= _SILENT_COMMITS)
        silent = [number for number in recent if number not in speeds]
        moves = [speed - self.last[number][1] for number, speed in speeds.items() if number in self.last]
        last = {**self.last, **{number: (self.length, speed) for number, speed in speeds.items()}}
        return _Chain(self.level + sum(moves) / max(len(moves) + len(silent), 1), self.length + 1, last, silent)


def main_series(sources: Sources, ref: str) -> list[SeriesKey]:
    """List the series of the main metric, for each benchmark of the suite, or for all if there is no suite."""
    store, config, span = sources.store, sources.config, lineage.whole_ref(sources, ref)
    series = []
    for name in listings.benchmarks(store, span):
        about = config.about(name)
        if config.has_suite and not about.run:
            continue
        committed = listings.metrics(store, name, span, about.metric, only_committed=True)
        for metric in (committed or listings.metrics(store, name, span, about.metric))[:1]:
            series += [SeriesKey(name, metric, *place) for place in listings.places(store, name, span)]
    return [key for key in series if series_history.points(store, key, span, 1)]


def scores_and_speed_ups(
    sources: Sources, ref: str, series: Sequence[SeriesKey], latest: Code | None = None
) -> tuple[dict[str, list[Score]], list[SpeedUp]]:
    """Return each machine's scores, and each variant's speed-up. `latest` is the code that just ran."""
    span = lineage.whole_ref(sources, ref)
    points = _without_other_edits({key: _directed_points(sources, key, span) for key in series}, latest)
    by_machine = {}
    for machine in sorted({key.machine for key in series}):
        keys = [key for key in series if key.machine == machine]
        has_devices = len({key.device for key in keys}) > 1
        names = [f"{key.benchmark} on {key.device}" if has_devices else key.benchmark for key in keys]
        if own := scores((points[key] for key in keys), span.order, names):
            by_machine[machine] = own
    return by_machine, _speed_ups(sources, points, latest)


def _directed_points(sources: Sources, key: SeriesKey, span: HistoryRange) -> list[Point]:
    """Return a series' points, all with its direction. One whose direction is unknown has no part in a score."""
    points = series_history.points(sources.store, key, span, _MOST_RUNS)
    better = direction([point.better for point in _committed_if_any(points)], sources.config.rule(*key).better)
    if better == "unknown":
        return []
    return [point if point.better == better else point._replace(better=better) for point in points]


def _without_other_edits(series: dict[SeriesKey, list[Point]], latest: Code | None) -> dict[SeriesKey, list[Point]]:
    """Keep uncommitted work only if it is the `latest`, or the last edit of a commit that never ran as it is."""
    everything = [point for points in series.values() for point in points]
    committed = {point.commit for point in everything if not point.dirty}
    edited = sorted((point for point in everything if point.dirty), key=lambda point: point.time)
    kept = {point.commit: point.edits for point in edited if point.commit not in committed}
    if latest:
        kept[latest[0]] = latest[1]
    return {
        key: [point for point in points if not point.dirty or kept.get(point.commit) == point.edits]
        for key, points in series.items()
    }


def _speed_ups(sources: Sources, series: dict[SeriesKey, list[Point]], latest: Code | None) -> list[SpeedUp]:
    compared, config = [], sources.config
    for key, points in series.items():
        about = config.about(key.benchmark)
        if not about.baseline:
            continue
        wanted = (about.variant_name(config.entry(key.benchmark) or "", about.baseline), key.metric, key.machine)
        # A matrix may vary the device, so the baseline need not have the variant's.
        bases = [other for other in series if (other.benchmark, other.metric, other.machine) == wanted]
        if not (base := max(bases, key=lambda other: other.device == key.device, default=None)):
            continue
        just_run = [point for point in points if (point.commit, point.edits) == latest]
        if shared := _last_shared(just_run, series[base]) or _last_shared(points, series[base]):
            point, value, base_value = shared
            factor = base_value / value if point.better == "lower" else value / base_value
            names = (key.benchmark, base.benchmark, key.metric, key.machine)
            compared.append(SpeedUp(*names, point.commit, value, point.unit, factor, base_value, point.dirty))
    return compared


def scores(all_series: Iterable[Sequence[Point]], order: CommitOrder, names: Sequence[str] = ()) -> list[Score]:
    """Return a chained geometric mean, in which higher is faster.

    At each commit it moves by the mean of how each series has moved since its own last value. So one that joins, fails
    or leaves moves nothing, and one that comes back brings only its own change. `names` are those of the series.

    The score of uncommitted work goes on from the one before it. That of a commit goes on from the last commit's.
    """
    speeds: dict[_Work, dict[int, float]] = {}
    firsts: dict[_Work, Point] = {}
    for number, points in enumerate(all_series):
        deciding = _committed_if_any(points)
        for name, group in _by_code(p for p in points if p.value > 0 and p.unit == deciding[-1].unit).items():
            first = group[0]
            sign = -1 if first.better == "lower" else 1
            value = median(point.value for point in group) if group[1:] else first.value
            speeds.setdefault(name, {})[number] = sign * math.log(value)
            if name not in firsts or first.time < firsts[name].time:
                firsts[name] = first
    history = []
    chain = committed = _Chain()
    places = {first.commit or first.run_id: place for place, first in enumerate(order.sorted(firsts.values()))}
    for name in sorted(firsts, key=lambda name: (places[name[0]], name[1])):  # A commit comes before its edits.
        first, now = firsts[name], speeds[name]
        earlier = chain if first.dirty else committed
        chain = earlier.extended(now)
        if not first.dirty:
            committed = chain
        unchanged = tuple(names[number] for number in chain.silent) if names else ()
        figure = START * math.exp(min(chain.level, 100))
        change = math.expm1(min(chain.level - earlier.level, 100)) if earlier.length else None
        history.append(Score(first.commit, first.commit_time, figure, len(now), unchanged, first.dirty, change))
    return history


def _committed_if_any(points: Sequence[Point]) -> Sequence[Point]:
    """Return the points that decide a series' unit and direction. An edit that changes those may yet be undone."""
    return [point for point in points if not point.dirty] or points


def _last_shared(variant: Sequence[Point], baseline: Sequence[Point]) -> tuple[Point, float, float] | None:
    """Return a point of the variant, its value and the baseline's, for the last code that both ran."""
    bases = {(runs[0].commit, runs[0].dirty): runs for runs in _by_code(baseline).values()}
    for runs in reversed(_by_code(variant).values()):
        if base_runs := bases.get((runs[0].commit, runs[0].dirty)):
            value, base = (median(point.value for point in side) for side in (runs, base_runs))
            if min(value, base) > 0:
                return runs[-1], value, base
    return None


def _by_code(points: Iterable[Point]) -> dict[_Work, list[Point]]:
    """Group the points by their commit, with those of uncommitted work apart."""
    groups: dict[_Work, list[Point]] = {}
    for point in points:
        groups.setdefault((point.commit or point.run_id, point.dirty), []).append(point)
    return groups
