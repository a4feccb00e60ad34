"""The data of the pages about runs: their list, a search, one run, and what is new in a live one."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import fields

from benchlog.api.browsing import Browser
from benchlog.api.finding import FIELDS
from benchlog.board.briefs import Json, brief
from benchlog.model.thinning import thin
from benchlog.model.metrics import Metric
from benchlog.model.plain import plain
from benchlog.model.profiles import Profile
from benchlog.model.runs import MACHINE, Run
from benchlog.model.stacks import SMALLEST_BOX, stacks
from benchlog.report import profiles

MOST_POINTS = 2000
"""Of one curve, as sent."""
_LISTED = 100
_Track = tuple[Json, Sequence[float], Sequence[float]]


def runs(browser: Browser) -> Json:
    """Those under way first, and then the newest."""
    listed = {run.id: brief(run) | {"has_curves": drew} for run, drew in browser.recent_runs(_LISTED)}
    listed |= {id: brief(run) | {"has_curves": _drew(run)} for id, (run, _) in browser.live.items()}
    return {"runs": sorted(listed.values(), key=lambda run: (run["status"] != "running", -run["time"]))}


def search(browser: Browser, words: str, page: str) -> Json:
    """A page of the runs that fit the words. The first begins with those that are still in journals."""
    start = (int(page) - 1) * _LISTED if page.isdecimal() and 0 < len(page) < 10 and int(page) else 0
    found = browser.memo.get(("search", words, start), lambda: browser.finder.search(words, start, _LISTED + 1))
    stored = [dict(zip(FIELDS, entry, strict=True)) for entry in found[:_LISTED]]
    live = [run for run, _ in browser.live.values() if not start and browser.finder.fits(run, words)]
    live.sort(key=lambda run: (run.status != "running", -run.time))
    return {
        "runs": [brief(run) | {"has_curves": _drew(run)} for run in live]
        + [run for run in stored if run["id"] not in browser.live],
        "has_more": len(found) > _LISTED,
        "stored": browser.count(),
    }


def _drew(run: Run) -> bool:
    return any(not curve.title.startswith(MACHINE) for curve in run.curves)


def run(browser: Browser, id: str) -> Json:
    """The id may be cut short."""
    live = [own for whole_id, own in browser.live.items() if id and whole_id.startswith(id.lower())]
    stored_run, edition = browser.live.get(id) or (live[0] if len(live) == 1 else (browser.run(id), ""))
    about = {name: getattr(stored_run, name) for name in ("attempt", "conditions")}
    return (
        brief(stored_run)
        | about
        | _progress(stored_run, edition, [])
        | {
            "title": browser.config.about(stored_run.benchmark).title or stored_run.benchmark,
            "knobs": dict(stored_run.knobs),
            "versions": dict(stored_run.versions),
            "kernel_tables": plain(stored_run.kernel_tables),
            "inspections": plain(stored_run.inspections),
            "profiles": [_flame_graph(profile) for profile in browser.profiles(stored_run) if profile.total],
            "previous": browser.previous(stored_run) if stored_run.status == "ok" and stored_run.metrics else None,
        }
    )


def _flame_graph(profile: Profile) -> Json:
    boxes = ((stack, profile.functions[stack[-1]], cost) for stack, cost in stacks(profile, SMALLEST_BOX).items())
    frames = [
        {"depth": len(stack) - 1, "name": function.name, "place": function.place, "after": cost}
        for stack, function, cost in boxes
    ]
    title = profiles.title(profile)
    return {"title": title[0].upper() + title[1:], "frames": frames}


def news(browser: Browser, id: str, edition: str, counts: str) -> Json:
    """What has been added to a live run, for a page that has so many points of each track, by the track's number."""
    if id not in browser.live or browser.live[id][1] != edition:
        return {"is_outdated": True}
    known = [int(count) if count.isdecimal() and len(count) < 15 else 0 for count in counts.split(",")]
    return _progress(*browser.live[id], known)


def _progress(run: Run, edition: str, known: list[int]) -> Json:
    """`known` has the counts of the metrics, then a 0, then those of the curves; a new one joins its own kind's end."""
    split = known.index(0) if 0 in known else len(known)
    metrics: list[_Track] = [
        ({"name": metric.name}, range(len(metric.samples)), metric.samples) for metric in run.metrics
    ]
    curves: list[_Track] = [({"title": c.title, "series": c.series}, c.steps, c.values) for c in run.curves]
    return {
        "status": run.status,
        "edition": edition,
        "metrics": [_summary(metric) for metric in run.metrics],
        "samples": list(_tracks(metrics, known[:split])),
        "curves": list(_tracks(curves, known[split + 1 :])),
    }


def _summary(metric: Metric) -> Json:
    own = {field.name: getattr(metric, field.name) for field in fields(metric)}
    return own | {"spread": plain(metric.spread), "proof": plain(metric.proof), "samples": (), "times_ns": ()}


def _tracks(tracks: list[_Track], known: list[int]) -> Iterator[Json]:
    for number, (names, steps, values) in enumerate(tracks):
        start = min(known[number] if number < len(known) else 0, len(values))
        # New points are thinned as much as the whole would be.
        kept = thin(values, max(MOST_POINTS * (len(values) - start) // max(len(values), 1), 16), start)
        yield names | {
            "count": len(values),
            "x": [steps[at] for at in kept.positions],
            "y": [_number(values[at]) for at in kept.positions],
            "levels": None if kept.levels is None else [_number(level) for level in kept.levels],
        }


def _number(value: float) -> float | str:
    """JSON has no NaN or infinity; JavaScript's `Number` reads these."""
    return value if math.isfinite(value) else json.dumps(value)  # "NaN", "Infinity" or "-Infinity"
