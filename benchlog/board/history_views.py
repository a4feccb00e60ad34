"""The data of the pages about many commits: the overview, its cards, and a benchmark's charts."""

from collections import Counter
from dataclasses import asdict

from benchlog.api.browsing import Browser
from benchlog.board.briefs import Json, brief
from benchlog.errors import BenchlogError
from benchlog.model.series import ChartPoint, SeriesKey
from benchlog.model.verdicts import Change, Check, Result
from benchlog.report import verdicts

CARD_RUNS = 300
PAGE_RUNS = 2000
_MOST_REFS = 50
_POINT = ("id", "run", "time", "status", "dirty", "conditions", "value", "p25", "p75")
_RESULT = ("verdict", "label", "fails", "value", "baseline", "change", "unit", "notes", "against")


def board(browser: Browser) -> Json:
    """What every page needs."""
    refs, main, last = browser.refs(_MOST_REFS), browser.main_ref(), browser.last_started()
    if browser.has_ref(main):
        refs = [main, *(ref for ref in refs if ref != main)]
    by_time = sorted(browser.config.deadlines.items(), key=lambda deadline: deadline[1].time)
    deadlines = [(title, due.time, due.day) for title, due in by_time]
    return {"title": browser.config.title, "refs": refs, "last": last and last.time, "deadlines": deadlines}


def overview(browser: Browser, ref: str) -> Json:
    newest = browser.newest(ref)
    check = browser.check(newest.commit) if newest else None
    cards = [{"name": name} | _labels(browser, name) for name in browser.benchmarks(ref)]
    cards.sort(key=lambda card: browser.config.place(card["name"]))
    return {"newest": newest and brief(newest), "cards": cards, "check": check and _check(check)}


def _labels(browser: Browser, name: str) -> Json:
    about = browser.config.about(name)
    return {"title": about.title or name, "group": about.group, "description": about.description}


def _check(check: Check) -> Json:
    """Less the results that call for no attention."""
    notable = (result for result in check.results if verdicts.is_notable(result) and result.verdict != "new")
    return {
        "tally": verdicts.tally(check),
        "subject": verdicts.subject(check),
        "has_baseline": check.has_baseline,
        "notes": check.notes if check.has_baseline else check.notes[:-1],  # The page has its own words for the last.
        "results": list(map(_result, notable)),
    }


def _result(result: Result) -> Json:
    why = result.why.summary if result.why and result.why.causes else None
    return result.key._asdict() | {name: getattr(result, name) for name in _RESULT} | {"why": why}


def scores(browser: Browser, ref: str) -> Json:
    by_machine, speed_ups = browser.scores(ref)
    return {
        "machines": [[machine, list(map(asdict, own))] for machine, own in by_machine.items()],
        "speed_ups": list(map(asdict, speed_ups)),
    }


def card(browser: Browser, ref: str, name: str) -> Json:
    """A benchmark's chart of its main metric."""
    metrics = browser.metrics(ref, name, CARD_RUNS)
    return {"chart": _chart(browser, ref, name, metrics[0], CARD_RUNS) if metrics else None}


def benchmark(browser: Browser, ref: str, name: str) -> Json:
    if not browser.places(ref, name):
        raise BenchlogError(f'"{name}" has no run on the ref "{ref}"; pick another ref, or go to the overview.')
    charts = [_chart(browser, ref, name, metric, PAGE_RUNS) for metric in browser.metrics(ref, name, PAGE_RUNS)]
    return _labels(browser, name) | {"charts": charts}


def _chart(browser: Browser, ref: str, name: str, metric: str, most: int) -> Json:
    """The lines share slots along the x axis: one for each commit, and one more for each time that it was re-run."""
    keys = [SeriesKey(name, metric, *place) for place in browser.places(ref, name)]
    series = {key: browser.series(ref, key, most) for key in keys}
    ordered = browser.order(ref).sorted(point for points in series.values() for point in points)
    unit, better = next(((p.unit, p.better) for p in reversed(ordered) if p.unit is not None), ("", "lower"))
    commits: dict[str, ChartPoint] = {}
    for point in ordered:
        commits.setdefault(point.commit or point.id, point)
    places = {commit: place for place, commit in enumerate(commits)}
    slotted = {key: _slotted(points, places, unit) for key, points in series.items()}
    slots = sorted({slot for by_slot in slotted.values() for slot in by_slot})[-most:]
    numbers = {slot: number for number, slot in enumerate(slots)}
    lines = []
    for key, by_slot in slotted.items():
        drawn = [
            {"slot": numbers[slot]} | {field: getattr(by_slot[slot], field) for field in _POINT}
            for slot in sorted(by_slot.keys() & numbers)
        ]
        if drawn:
            changes = list(map(_change, browser.changes(ref, key)))
            lines.append({"device": key.device, "machine": key.machine, "points": drawn, "changes": changes})
    firsts = list(commits.values())
    return {
        "metric": metric,
        "unit": unit,
        "better": better,
        "slots": [
            {field: getattr(firsts[place], field) for field in ("commit", "commit_time", "repository")}
            for place, _ in slots
        ],
        "lines": lines,
    }


def _slotted(points: list[ChartPoint], places: dict[str, int], unit: str | None) -> dict[tuple[int, int], ChartPoint]:
    """By the place of each point's commit, and which of that commit's runs it is."""
    runs: Counter[int] = Counter()
    slotted = {}
    for point in points:
        if point.unit in (None, unit):
            place = places[point.commit or point.id]
            runs[place] += 1
            slotted[place, runs[place]] = point
    return slotted


def _change(change: Change) -> Json:
    fields = ("id", "commit", "before", "after", "change", "is_worse")
    return {field: getattr(change, field) for field in fields} | {"previous": change.previous_id}
