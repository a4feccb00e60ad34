"""The data of the pages about runs: their list, one run, what is new in a live one, and a comparison."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import pairwise

from benchlog.api.browsing import Browser
from benchlog.board.briefs import Json, brief
from benchlog.board.thinning import thin
from benchlog.model.metrics import Metric
from benchlog.model.plain import plain
from benchlog.model.profiles import Profile
from benchlog.model.runs import MACHINE, Run
from benchlog.model.stacks import SMALLEST_BOX, stacks
from benchlog.report import comparison, profiles

MOST_POINTS = 2000
"""Of one curve, as sent."""
_LISTED = 100
_COMPARED = ("verdict", "outcome", "label", "before", "after", "unit", "ratio", "interval")
_Track = tuple[Json, Sequence[float], Sequence[float]]


def runs(browser: Browser) -> Json:
    """Those under way first, and then the newest."""
    listed = {run.id: brief(run) | {"has_curves": drew} for run, drew in browser.recent_runs(_LISTED)}
    listed |= {id: brief(run) | {"has_curves": _drew(run)} for id, (run, _) in browser.live.items()}
    return {"runs": sorted(listed.values(), key=lambda run: (run["status"] != "running", -run["time"]))}


def _drew(run: Run) -> bool:
    return any(not curve.title.startswith(MACHINE) for curve in run.curves)


def run(browser: Browser, id: str) -> Json:
    stored_run, edition = browser.live.get(id) or (browser.run(id), "")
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


def compare(browser: Browser, before: str, after: str) -> Json:
    compared = browser.compare(before, after)
    is_changed = any(result.outcome != "same" for result in compared.results)
    return {
        "sides": [brief(side[-1]) | {"runs": len(side)} for side in map(browser.side, (before, after))],
        "rows": [
            result.key._asdict()
            | {name: getattr(result, name) for name in _COMPARED}
            | {"note": comparison.row(result).note}
            for result in compared.results
        ],
        "remarks": comparison.remarks(replace(compared, why=[])),
        "why": plain([why for why in compared.why if why.causes or (why.frames and is_changed)]),
    }


def comparisons(browser: Browser) -> Json:
    """Pairs worth a look: the main ref's last commits, each against the one before, and each other ref against it."""
    main = browser.main_ref()
    commits = browser.commits(main, 11)[::-1]
    pairs = [{"before": old, "after": new, "ref": main} for new, old in pairwise(commits)]
    for ref in browser.refs(10) if commits else ():
        tips = [tip for tip in browser.commits(ref, 1) if tip not in commits]
        pairs += [{"before": commits[0], "after": tip, "ref": ref} for tip in tips]
    return {"pairs": pairs}
