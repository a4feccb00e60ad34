"""Works out a suite's score, and its variants' speed-ups, from the store's series."""

from collections.abc import Sequence

from benchlog.analysis import score
from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model.series import Point, SeriesKey, direction
from benchlog.model.suites import Score, SpeedUp
from benchlog.store import listings, series_history
from benchlog.store.series_history import HistoryRange

_MOST_RUNS = 2000
Code = tuple[str, str]
"""A commit, and the digest of the uncommitted edits to it."""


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
        if own := score.scores((points[key] for key in keys), span.order, names):
            by_machine[machine] = own
    return by_machine, _speed_ups(sources, points, latest)


def _directed_points(sources: Sources, key: SeriesKey, span: HistoryRange) -> list[Point]:
    """Return a series' points, all with its direction. One whose direction is unknown has no part in a score."""
    points = series_history.points(sources.store, key, span, _MOST_RUNS)
    better = direction([point.better for point in score.committed_if_any(points)], sources.config.rule(*key).better)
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
        if shared := score.speed_up(just_run, series[base]) or score.speed_up(points, series[base]):
            point, value, base_value = shared
            factor = base_value / value if point.better == "lower" else value / base_value
            names = (key.benchmark, base.benchmark, key.metric, key.machine)
            compared.append(SpeedUp(*names, point.commit, value, point.unit, factor, base_value, point.dirty))
    return compared
