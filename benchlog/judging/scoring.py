"""Works out a suite's score, and its variants' speed-ups, from the store's series."""

from collections.abc import Sequence

from benchlog.analysis import score
from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model.reports import Score, SpeedUp
from benchlog.model.series import Point, SeriesKey
from benchlog.store import browsing, history

_MOST_RUNS = 2000


def main_series(sources: Sources, ref: str) -> list[SeriesKey]:
    """That of the main metric, for each benchmark of the suite, or for all if there is no suite."""
    store, config = sources.store, sources.config
    series = []
    for name in browsing.benchmarks(store, ref):
        about = config.about(name)
        if config.has_suite and not about.run:
            continue
        for metric in browsing.metrics(store, name, ref, about.metric)[:1]:
            series += [SeriesKey(name, metric, *place) for place in browsing.places(store, name, ref)]
    return [key for key in series if history.points(store, key, lineage.whole_ref(sources, ref), 1)]


def _points(sources: Sources, ref: str, key: SeriesKey) -> list[Point]:
    return history.points(sources.store, key, lineage.whole_ref(sources, ref), _MOST_RUNS)


def scores(sources: Sources, ref: str, series: Sequence[SeriesKey]) -> dict[str, list[Score]]:
    """For each machine that has any."""
    order = lineage.whole_ref(sources, ref).order
    by_machine = {}
    for machine in sorted({key.machine for key in series}):
        keys = [key for key in series if key.machine == machine]
        has_devices = len({key.device for key in keys}) > 1
        names = [f"{key.benchmark} on {key.device}" if has_devices else key.benchmark for key in keys]
        by_machine[machine] = score.scores((_points(sources, ref, key) for key in keys), order, names)
    return {machine: own for machine, own in by_machine.items() if own}


def speed_ups(sources: Sources, ref: str, series: Sequence[SeriesKey]) -> list[SpeedUp]:
    compared, config = [], sources.config
    for key in series:
        about = config.about(key.benchmark)
        if not about.baseline:
            continue
        wanted = (about.variant_name(config.entry(key.benchmark) or "", about.baseline), key.metric, key.machine)
        # A matrix may vary the device, so the baseline need not have the variant's.
        bases = [other for other in series if (other.benchmark, other.metric, other.machine) == wanted]
        base = max(bases, key=lambda other: other.device == key.device, default=None)
        if base and (shared := score.speed_up(_points(sources, ref, key), _points(sources, ref, base))):
            point, value, base_value = shared
            factor = base_value / value if point.better == "lower" else value / base_value
            names = (key.benchmark, base.benchmark, key.metric, key.machine)
            compared.append(SpeedUp(*names, point.commit, value, point.unit, factor, base_value))
    return compared
