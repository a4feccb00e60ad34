"""Puts changes of level into words and JSON."""

from collections.abc import Sequence
from typing import Any

from benchlog.analysis.changes import Change
from benchlog.model.figures import amount, percent, place, when
from benchlog.model.text import short

HEADER = ("committed", "commit", "after", "benchmark", "metric", "on", ">before", ">now", ">change", "", "note")
NAME_COLUMNS = (1, 2, 3, 4, 5)


def cells(change: Change) -> list[str]:
    key, first = change.key, change.first
    commits = [short(point.commit) or f"run {point.run_id[:8]}" for point in (first, change.previous)]
    sizes = [amount(change.before, first.unit), amount(change.after, first.unit), percent(change.change)]
    names = [key.benchmark, key.metric, place(key.device, key.machine)]
    return [
        when(first.commit_time)[:10],
        *commits,
        *names,
        *sizes,
        "worse" if change.is_worse else "better",
        _note(change),
    ]


def sentence(change: Change) -> str:
    _, commit, _, benchmark, metric, place, before, after, size, word, _ = cells(change)
    return f"{benchmark} {metric} on {place} got {word} at {commit}: {before} to {after} {size}".strip()


def as_json(changes: Sequence[Change]) -> list[dict[str, Any]]:
    return [
        each.key._asdict()
        | {"commit": each.first.commit, "previous_commit": each.previous.commit}
        | {"before": each.before, "after": each.after, "change": each.change}
        | {"unit": each.first.unit, "better": each.first.better, "id": each.first.run_id, "note": _note(each)}
        for each in changes
    ]


def _note(change: Change) -> str:
    methods = change.previous.method, change.first.method
    return "" if methods[0] == methods[1] else f"the method also changed, from {methods[0]} to {methods[1]}"
