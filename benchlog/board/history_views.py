"""The data of the pages about many commits: the overview, its cards, and a benchmark's charts."""

from collections import Counter
from dataclasses import asdict
from itertools import pairwise

from benchlog.api.store_view import Browser
from benchlog.board import verdict_views
from benchlog.board.answers import Json, brief, picked
from benchlog.errors import BenchlogError
from benchlog.model import units
from benchlog.model.series import ChartPoint, SeriesKey, direction

CARD_RUNS = 300
PAGE_RUNS = 2000
_MOST_REFS = 50
_RECENT_RUNS = 20
_POINT = ("id", "run", "time", "status", "dirty", "conditions", "value", "p25", "p75")


def board(browser: Browser) -> Json:
    """Return what every page needs."""
    refs, main, last = browser.refs(_MOST_REFS), browser.main_ref(), browser.last_started()
    if browser.has_ref(main):
        refs = [main, *(ref for ref in refs if ref != main)]
    by_time = sorted(browser.config.deadlines.items(), key=lambda deadline: deadline[1].time)
    deadlines = [(title, due.time, due.day) for title, due in by_time]
    named = browser.names("benchmark") if browser.config.benchmarks else []
    titles = [(name, title) for name in named if (title := browser.config.about(name).title)]
    about = {"title": browser.config.title, "titles": titles, "deadlines": deadlines}
    return about | {"refs": refs, "last": last and last.time}


def overview(browser: Browser, ref: str) -> Json:
    newest, check = browser.newest(ref), browser.last_check(ref)
    marks = verdict_views.marks(browser, check) if check else {}
    names = sorted(browser.benchmarks(ref), key=browser.config.place)
    return {
        "newest": newest and brief(newest),
        "lacks_commit": bool(newest and newest.commit and not browser.knows_commit(newest.commit)),
        "cards": [{"name": name, "mark": marks.get(name)} | _labels(browser, name) for name in names],
        "check": check and verdict_views.of_check(check),
    }


def _labels(browser: Browser, name: str) -> Json:
    about = browser.config.about(name)
    return {"title": about.title or name, "group": about.group, "description": about.description}


def scores(browser: Browser, ref: str) -> Json:
    by_machine, speed_ups = browser.scores(ref)
    return {
        "machines": [[machine, list(map(asdict, own))] for machine, own in by_machine.items()],
        "speed_ups": list(map(asdict, speed_ups)),
    }


def card(browser: Browser, ref: str, name: str) -> Json:
    """Return a benchmark's chart of its main metric, or of another if only that one regressed at the last commit."""
    if not (metrics := browser.metrics(ref, name, CARD_RUNS)):
        return {"chart": None}
    chart = _chart(browser, ref, name, _regressed_first(browser, ref, name, metrics)[0], CARD_RUNS)
    return {"chart": chart, "stopped": _stopped(browser, ref, chart)}


def _stopped(browser: Browser, ref: str, chart: Json) -> list[Json]:
    """List the lines that lack more of the ref's last commits than they ever did between two of their own runs."""
    commits = browser.memo.get(("commits", ref), lambda: browser.commits(ref, CARD_RUNS))
    places, stopped = {commit: place for place, commit in enumerate(commits)}, []
    for line in chart["lines"]:
        own = (chart["slots"][point["slot"]]["commit"] for point in line["points"])
        reported = sorted(places[commit] for commit in own if commit in places)
        missed = len(commits) - 1 - (reported[-1] if reported else -1)
        longest_gap = max((later - earlier - 1 for earlier, later in pairwise(reported[-_RECENT_RUNS:])), default=0)
        if missed > max(longest_gap, 1):  # The last commit's job may still be running.
            last = max(point["time"] for point in line["points"])
            stopped.append({"device": line["device"], "machine": line["machine"], "commits": missed, "time": last})
    return stopped


def benchmark(browser: Browser, ref: str, name: str) -> Json:
    if not browser.places(ref, name):
        raise BenchlogError(f'"{name}" has no run on the ref "{ref}"; pick another ref, or go to the overview.')
    metrics = _regressed_first(browser, ref, name, browser.metrics(ref, name, PAGE_RUNS))
    check = browser.last_check(ref)
    return _labels(browser, name) | {
        "charts": [_chart(browser, ref, name, metric, PAGE_RUNS) for metric in metrics],
        "check": check and verdict_views.of_check(check, name),
        "changes": list(map(verdict_views.of_change, browser.order(ref).sorted(browser.changes(ref, name))[::-1])),
    }


def _regressed_first(browser: Browser, ref: str, name: str, metrics: list[str]) -> list[str]:
    check = browser.last_check(ref)
    results = check.results if check else ()
    regressed = {result.metric for result in results if result.benchmark == name and result.verdict == "regressed"}
    return sorted(metrics, key=lambda metric: metric not in regressed)


def _chart(browser: Browser, ref: str, name: str, metric: str, most: int) -> Json:
    """Return a metric's chart.

    Its lines share slots along the x axis: one for each commit, and one more for each time that it was re-run.
    """
    keys = [SeriesKey(name, metric, *place) for place in browser.places(ref, name)]
    series = {key: browser.series(ref, key, most) for key in keys}
    ordered = browser.order(ref).sorted(point for points in series.values() for point in points)
    unit = next((point.unit for point in reversed(ordered) if point.unit is not None), "")
    ruled = browser.config.rule(*keys[0]).better if keys else None
    better = direction([point.better for point in ordered], ruled)
    commits: dict[str, ChartPoint] = {}
    for point in ordered:
        commits.setdefault(point.commit or point.id, point)
    places = {commit: place for place, commit in enumerate(commits)}
    slotted = {key: _slotted(points, places, unit) for key, points in series.items()}
    slots = sorted({slot for by_slot in slotted.values() for slot in by_slot})[-most:]
    numbers = {slot: number for number, slot in enumerate(slots)}
    lines, settled = [], [change for change in browser.changes(ref, name) if change.is_settled]
    for key, by_slot in slotted.items():
        drawn = [picked(by_slot[slot], _POINT) | {"slot": numbers[slot]} for slot in sorted(by_slot.keys() & numbers)]
        changes = [verdict_views.of_change(change) for change in settled if change.key == key]
        if drawn:
            lines.append({"device": key.device, "machine": key.machine, "points": drawn, "changes": changes})
    firsts = [picked(first, ("commit", "commit_time", "repository")) for first in commits.values()]
    about_slots = [firsts[place] for place, _ in slots]
    return {"metric": metric, "unit": unit, "better": better, "slots": about_slots, "lines": lines}


def _slotted(points: list[ChartPoint], places: dict[str, int], unit: str) -> dict[tuple[int, int], ChartPoint]:
    """Return the points by the place of their commit, and by which of that commit's runs each is."""
    runs: Counter[int] = Counter()
    slotted = {}
    for point in points:
        shown = point
        if point.unit is not None and point.unit != unit:
            if not units.factor(point.unit, unit):
                continue
            figures = (point.value, point.p25, point.p75)
            value, p25, p75 = (figure and units.converted(figure, point.unit, unit) for figure in figures)
            shown = point._replace(value=value, p25=p25, p75=p75, unit=unit)
        place = places[point.commit or point.id]
        runs[place] += 1
        slotted[place, runs[place]] = shown
    return slotted
