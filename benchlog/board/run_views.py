"""The data of the pages about runs: a search, one run, what is new in a live one, and a zoom into its points."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import fields

from benchlog.api.store_view import Browser
from benchlog.board.answers import Json, brief
from benchlog.errors import BenchlogError
from benchlog.model.outlines import (
    MOST_POINTS,
    SAMPLES,
    LiveRun,
    Points,
    TrackKey,
    as_track,
    key_of,
    points_of,
)
from benchlog.model.plain import number, plain
from benchlog.model.profiles import SMALLEST_BOX, Profile, stacks
from benchlog.model.runs import MACHINE, Curve, Metric, Run
from benchlog.report import run_text

_LISTED = 100
_MOST_IN_SITE = 40_000
"""Points of a long curve that a static site has for zooming."""


def running(browser: Browser) -> Json:
    """List those that are under way, the newest first."""
    return {"runs": [brief(live.run) for live in _in_order(browser) if live.run.status == "running"]}


def search(browser: Browser, words: str, page: str, sort: str) -> Json:
    """Return a page of the runs that fit the words. The first also has those that are still in journals."""
    start = max(_whole_number(page) - 1, 0) * _LISTED
    finder = browser.finder
    found = browser.memo.get(("search", words, sort, start), lambda: finder.search(words, sort, start, _LISTED + 1))
    listed = [_entry(own) for own in _in_order(browser) if not start and finder.fits(own.run, words)]
    listed += [run for run in found[:_LISTED] if run["id"] not in browser.live]
    return {
        "runs": finder.first_by(sort, listed, len(listed)) if sort else listed,
        "has_more": len(found) > _LISTED,
        "stored": browser.count(),
    }


def _in_order(browser: Browser) -> list[LiveRun]:
    return sorted(browser.live.values(), key=lambda live: (live.run.status != "running", -live.run.time))


def _entry(live: LiveRun) -> Json:
    """Return for a live run what the catalogue has for a stored one."""
    curves = [outline.listed() for outline in live.outlines if not outline.title.startswith(MACHINE)]
    figures = [(metric.name, metric.value, metric.unit) for metric in live.run.metrics]
    listed = {"has_curves": bool(curves), "knobs": dict(live.run.knobs), "duration": live.duration}
    return brief(live.run) | listed | {"curves": curves, "figures": figures}


def run(browser: Browser, id: str) -> Json:
    """Return all that a run's page shows. The id may be cut short."""
    fitting = [own for whole_id, own in browser.live.items() if id and whole_id.startswith(id.lower())]
    if live := browser.live.get(id) or (fitting[0] if len(fitting) == 1 else None):
        return _about(browser, live.run) | _progress(live, [])
    stored, outlines = browser.run(id)
    drawn = [_track(outline.key, outline.count, outline.points) for outline in outlines if outline.points]
    return _about(browser, stored) | {
        "status": stored.status,
        "edition": "",
        "metrics": _summaries(stored.metrics),
        "samples": [track for track in drawn if "chart" not in track],
        "curves": [track for track in drawn if "chart" in track],
        "is_summary": (stored.id, None) in browser.lacking,
    }


def _about(browser: Browser, run: Run) -> Json:
    return brief(run) | {
        "attempt": run.attempt,
        "conditions": run.conditions,
        "title": browser.config.about(run.benchmark).title or run.benchmark,
        "knobs": dict(run.knobs),
        "versions": dict(run.versions),
        "kernel_tables": plain(run.kernel_tables),
        "inspections": plain(run.inspections),
        "profiles": [_flame_graph(profile) for profile in run.profiles if profile.total],
        "previous": browser.previous(run) if run.status == "ok" and run.metrics else None,
    }


def _flame_graph(profile: Profile) -> Json:
    boxes = ((stack, profile.functions[stack[-1]], cost) for stack, cost in stacks(profile, SMALLEST_BOX).items())
    frames = [
        {"depth": len(stack) - 1, "name": function.name, "place": function.place, "after": cost}
        for stack, function, cost in boxes
    ]
    title = run_text.title(profile)
    return {"title": title[0].upper() + title[1:], "frames": frames}


def _whole_number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 15 else 0


def all_news(browser: Browser, asked: str) -> Json:
    """Return what has been added to live runs, for a page that has so many points of each track."""
    try:
        calls = [(str(id), str(edition), str(counts)) for id, edition, counts in json.loads(asked)]
    except (ValueError, TypeError, RecursionError):
        raise BenchlogError("all_news takes a JSON list of [id, edition, counts].") from None
    news = []
    for id, edition, counts in calls:
        live = browser.live.get(id)
        if live and live.shown_edition == edition:
            news.append(_progress(live, list(map(_whole_number, counts.split(",")))))
        else:
            news.append({"is_outdated": True})
    return {"runs": news}


def _progress(live: LiveRun, known: list[int]) -> Json:
    """Return a live run's state and its new points.

    `known` has the counts of the metrics, then a 0, then those of the curves; a new one joins its own kind's end.
    """
    run, split = live.run, known.index(0) if 0 in known else len(known)
    samples = [as_track(metric) for metric in run.metrics if metric.samples]
    return {
        "status": run.status,
        "edition": live.shown_edition,
        "metrics": _summaries(run.metrics),
        "samples": list(_added(run, samples, known[:split])),
        "curves": list(_added(run, run.curves, known[split + 1 :])),
        "attached": [len(run.inspections), *(table.steps for table in run.kernel_tables)],
    }


def _summaries(metrics: Sequence[Metric]) -> list[Json]:
    """Return the metrics without their samples.

    They go by name, since a store that pulled them does not know in which order they were recorded.
    """
    return [
        {field.name: getattr(metric, field.name) for field in fields(metric)}
        | {"spread": plain(metric.spread), "proof": plain(metric.proof), "samples": (), "times_ns": ()}
        for metric in sorted(metrics, key=lambda metric: metric.name)
    ]


def _added(run: Run, tracks: Sequence[Curve], known: list[int]) -> Iterator[Json]:
    """Yield each track's points past those that are known, thinned as much as the whole would be."""
    for place, track in enumerate(tracks):
        count = min(len(track.values), len(track.steps))  # It may be growing.
        new = range(min(known[place] if place < len(known) else 0, count), count)
        most = max(MOST_POINTS * len(new) // max(count, 1), 16)
        yield _track(key_of(track), count, points_of(track, run.time_ns, most, new))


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
    drawn: Json = {"count": count, "x": points.x, "y": list(map(number, points.y))}
    drawn["levels"] = None if points.levels is None else list(map(number, points.levels))
    if chart == SAMPLES:
        return drawn | {"name": title}
    return drawn | {"title": title, "series": series, "chart": chart, "seconds": points.seconds}
