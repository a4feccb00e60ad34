"""The points of curves and samples as a page gets them: thinned, and finer for a part that a reader has zoomed to."""

import math
from collections.abc import Iterator, Sequence

from benchlog.api.store_view import Browser
from benchlog.board.answers import Json
from benchlog.errors import BenchlogError
from benchlog.model.outlines import MOST_POINTS, SAMPLES, Outline, Points, TrackKey, key_of, points_of
from benchlog.model.plain import number
from benchlog.model.runs import Curve, Run

_MOST_IN_SITE = 40_000
"""Points of a long curve that a static site has for zooming."""


def of_outline(outline: Outline) -> Json:
    assert outline.points
    return _track(outline.key, outline.count, outline.points)


def added(run: Run, tracks: Sequence[Curve], known: list[int]) -> Iterator[Json]:
    """Yield each track's points past those that are known, thinned as much as the whole would be."""
    for place, track in enumerate(tracks):
        count = min(len(track.values), len(track.steps))  # It may be growing.
        new = range(min(known[place] if place < len(known) else 0, count), count)
        yield _track(
            key_of(track), count, points_of(track, run.time_ns, max(MOST_POINTS * len(new) // max(count, 1), 16), new)
        )


def zoomed(browser: Browser, id: str, title: str, series: str, chart: str, axis: str, low: str, high: str) -> Json:
    """Return the points of a track between two steps, or with the axis "time" between two seconds."""
    run, track = _whole(browser, id, (title, series, chart))
    try:
        first, last = float(low), float(high)
    except ValueError:
        raise BenchlogError("the ends of a zoom are two numbers.") from None
    if axis == "time":
        first, last = (run.time_ns + seconds * 1e9 for seconds in (first, last))
    positions = _between(track.times_ns if axis == "time" else track.steps, len(track.values), first, last)
    return _track(key_of(track), len(track.values), points_of(track, run.time_ns, positions=positions))


def finer(browser: Browser, id: str, title: str, series: str, chart: str) -> Json:
    """Return the whole track with many more points, for a static site, which cannot answer each zoom."""
    run, track = _whole(browser, id, (title, series, chart))
    return _track(key_of(track), len(track.values), points_of(track, run.time_ns, _MOST_IN_SITE))


def _whole(browser: Browser, id: str, key: TrackKey) -> tuple[Run, Curve]:
    if (track := browser.track(id, key)) is None:
        raise BenchlogError("only the outline of these points is here.")
    return browser.live[id].run if id in browser.live else browser.bare_run(id), track


def _between(places: Sequence[float], count: int, low: float, high: float) -> range:
    """Return the positions from the first to the last that lies in the range, and one more at each end.

    Steps need not rise, as when a run is resumed from a checkpoint, so a binary search would not do.
    """
    stretches = [range(at, min(at + MOST_POINTS, count)) for at in range(0, min(count, len(places)), MOST_POINTS)]
    near = [own for own in stretches if min(part := places[own.start : own.stop]) <= high and max(part) >= low]
    if not near or math.isnan(low + high):
        return range(0)
    first = next((at for at in near[0] if places[at] >= low), near[0][0])
    last = next((at for at in reversed(near[-1]) if places[at] <= high), near[-1][-1])
    return range(max(min(first, last) - 1, 0), min(max(first, last) + 2, count))


def _track(key: TrackKey, count: int, points: Points) -> Json:
    title, series, chart = key
    names = {"name": title} if chart == SAMPLES else {"title": title, "series": series}
    drawn: Json = {"count": count, "x": points.x, "y": list(map(number, points.y))}
    drawn["levels"] = None if points.levels is None else list(map(number, points.levels))
    return names | drawn | ({} if chart == SAMPLES else {"chart": chart, "seconds": points.seconds})
