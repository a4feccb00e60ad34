"""Feeds the store's series to the suite's score and its variants' speed-ups."""

from benchlog.analysis import score
from benchlog.config.settings import Config
from benchlog.model.series import Point, SeriesKey
from benchlog.store import browsing, history
from benchlog.store.database import Store

_RUNS = 2000


def main_series(store: Store, config: Config, ref: str) -> dict[SeriesKey, list[Point]]:
    """That of the main metric, for each benchmark of the suite, or for all if there is no suite."""
    has_suite = any(each.run for each in config.benchmarks.values())
    found = {}
    for name in browsing.benchmarks(store, ref):
        about = config.about(name)
        if has_suite and not about.run:
            continue
        for metric in browsing.metrics(store, name, ref, about.metric)[:1]:
            for place in browsing.places(store, name, ref):
                key = SeriesKey(name, metric, *place)
                found[key] = history.points(store, key, history.HistoryRange(ref), _RUNS)
    return {key: points for key, points in found.items() if points}


def scores(series: dict[SeriesKey, list[Point]]) -> dict[str, list[score.Score]]:
    """For each machine."""
    machines = sorted({key.machine for key in series})
    found = {each: score.scores(points for key, points in series.items() if key.machine == each) for each in machines}
    return {machine: each for machine, each in found.items() if each}


def speed_ups(series: dict[SeriesKey, list[Point]], config: Config) -> list[score.SpeedUp]:
    found = []
    for key, points in series.items():
        about, family = config.about(key.benchmark), config.entry(key.benchmark) or ""
        name = about.baseline and about.variant_name(family, about.baseline)
        # A matrix may vary the device, so the baseline need not have the variant's.
        bases = [
            each for each in series if (each.benchmark, each.metric, each.machine) == (name, key.metric, key.machine)
        ]
        base = max(bases, key=lambda each: each.device == key.device, default=None)
        if base and (shared := score.speed_up(points, series[base])):
            point, value, factor = shared
            found.append(
                score.SpeedUp(
                    key.benchmark, base.benchmark, key.metric, key.machine, point.commit, value, point.unit, factor
                )
            )
    return found
