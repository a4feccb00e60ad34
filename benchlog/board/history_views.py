"""The data of the pages about many commits: the overview, its cards, and a benchmark's charts."""

from collections import Counter
from dataclasses import asdict
from sqlite3 import Row

from benchlog.board.context import Json, ViewContext, brief
from benchlog.errors import BenchlogError
from benchlog.judging import checking as judging
from benchlog.judging import scoring
from benchlog.model.series import SeriesKey
from benchlog.report import verdicts, why
from benchlog.store import browsing, history
from benchlog.store.reading import Selection

CARD_RUNS = 300
PAGE_RUNS = 2000
_MOST_REFS = 50
_POINT = ("id", "run", "time", "status", "dirty", "conditions", "value", "p25", "p75")


def board(context: ViewContext) -> Json:
    """What every page needs."""
    refs, newest = browsing.refs(context.store, _MOST_REFS), history.newest(context.store)
    main = context.main_ref()
    if history.has_ref(context.store, main):
        refs = [main, *(ref for ref in refs if ref != main)]
    deadlines = sorted(context.config.deadlines.items(), key=lambda each: each[1])
    return {"title": context.config.title, "refs": refs, "last": newest and newest.time, "deadlines": deadlines}


def overview(context: ViewContext, ref: str) -> Json:
    newest = history.newest(context.store, ref)
    cards = [{"name": name} | _labels(context, name) for name in browsing.benchmarks(context.store, ref)]
    cards.sort(key=lambda card: context.config.place(card["name"]))
    return {"newest": newest and brief(newest), "cards": cards, "check": newest and _check(context, newest.commit)}


def _labels(context: ViewContext, name: str) -> Json:
    about = context.config.about(name)
    return {"title": about.title or name, "group": about.group, "description": about.description}


def _check(context: ViewContext, commit: str) -> Json | None:
    """As `benchlog check --commit` judges it, less the rows that call for no attention."""
    try:
        check = judging.check(context.store, context.git, context.config, commit, Selection())
    except BenchlogError:
        return None  # Its runs have curves and no metrics.
    results = [
        each.key._asdict()
        | {"verdict": each.judgement.verdict, "fails": each.fails}
        | {"cells": verdicts.cells(each), "against": each.against}
        | {"why": why.one_line(each.why) if each.why and each.why.causes else None}
        for each in check.results
        if verdicts.is_notable(each) and each.judgement.verdict != "new"
    ]
    return {
        "tally": verdicts.tally(check),
        "subject": verdicts.subject(check),
        "has_baseline": check.has_baseline,
        "notes": check.notes,
        "results": results,
    }


def scores(context: ViewContext, ref: str) -> Json:
    series = scoring.main_series(context.store, context.config, ref)
    return {
        "machines": [[machine, list(map(asdict, found))] for machine, found in scoring.scores(series).items()],
        "speed_ups": list(map(asdict, scoring.speed_ups(series, context.config))),
    }


def card(context: ViewContext, ref: str, name: str) -> Json:
    """A benchmark's chart of its main metric."""
    metrics = browsing.metrics(context.store, name, ref, context.config.about(name).metric, CARD_RUNS)
    return {"chart": _chart(context, ref, name, metrics[0], CARD_RUNS) if metrics else None}


def benchmark(context: ViewContext, ref: str, name: str) -> Json:
    if not browsing.places(context.store, name, ref):
        raise BenchlogError(f'"{name}" has no run on the ref "{ref}"; pick another ref, or go to the overview.')
    metrics = browsing.metrics(context.store, name, ref, context.config.about(name).metric, PAGE_RUNS)
    charts = [_chart(context, ref, name, metric, PAGE_RUNS) for metric in metrics]
    return _labels(context, name) | {"charts": charts}


def _chart(context: ViewContext, ref: str, name: str, metric: str, most: int) -> Json:
    """The lines share slots along the x axis: one for each commit, and one more for each time that it was re-run."""
    found = {
        SeriesKey(name, metric, *place): rows
        for place in browsing.places(context.store, name, ref)
        if (rows := browsing.series(context.store, name, place, ref, metric, most))
    }
    measured = [row for rows in found.values() for row in rows if row["unit"] is not None]
    latest = max(measured, key=lambda row: (row["commit_time"], row["time"]), default={"unit": "", "better": "lower"})
    commits: dict[str, Row] = {}
    for row in sorted((row for rows in found.values() for row in rows), key=lambda r: (r["commit_time"], r["time"])):
        commits.setdefault(row["commit"] or row["id"], row)
    order = {commit: place for place, commit in enumerate(commits)}
    slotted = {key: _slotted(rows, order, latest["unit"]) for key, rows in found.items()}
    slots = sorted({slot for rows in slotted.values() for slot in rows})[-most:]
    numbers = {slot: number for number, slot in enumerate(slots)}
    firsts = list(commits.values())
    lines = []
    for key, by_slot in slotted.items():
        points = [
            {"slot": numbers[slot]} | {field: row[field] for field in _POINT}
            for slot, row in sorted(by_slot.items())
            if slot in numbers
        ]
        if points:
            lines.append({"device": key.device, "machine": key.machine, "points": points})
            lines[-1]["changes"] = _changes(context, ref, key)
    return {
        "metric": metric,
        "unit": latest["unit"],
        "better": latest["better"],
        "slots": [{key: firsts[place][key] for key in ("commit", "commit_time", "repository")} for place, _ in slots],
        "lines": lines,
    }


def _slotted(rows: list[Row], order: dict[str, int], unit: str) -> dict[tuple[int, int], Row]:
    seen: Counter[int] = Counter()
    slotted = {}
    for row in rows:
        if row["unit"] in (None, unit):
            seen[place := order[row["commit"] or row["id"]]] += 1
            slotted[place, seen[place]] = row
    return slotted


def _changes(context: ViewContext, ref: str, key: SeriesKey) -> list[Json]:
    """From the whole series, so that they are those of `benchlog changes`."""
    return [
        {"id": each.first.run_id, "commit": each.first.commit, "previous": each.previous.run_id}
        | {"before": each.before, "after": each.after, "change": each.change, "is_worse": each.is_worse}
        for each in judging.changes_of(context.store, context.config, key, ref)
    ]
