"""Reads github-action-benchmark's custom JSON, and the history in its `data.js`, which is parsed and never run."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, go, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.metrics import Better
from benchlog.model.runs import NewRun

_DIRECTIONS: dict[str, Better] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
_UNNAMED_SUITE = "Benchmark"


def recognizes_custom(document: Any) -> bool:
    return isinstance(document, list) and "name" in document[0] and "value" in document[0]


def read_custom(document: Any, source: Source) -> Iterator[NewRun]:
    return _runs(document, "", "")


def recognizes_history(document: Any) -> bool:
    return isinstance(document.get("entries"), dict)


def read_history(document: Any, source: Source) -> Iterator[NewRun]:
    for suite, entries in document["entries"].items():
        for entry in entries:
            commit = entry["commit"]
            yield from _runs(
                entry["benches"],
                "" if suite == _UNNAMED_SUITE else f"{suite}/",
                entry.get("tool", ""),
                time=reader.moment(entry.get("date")),
                commit_time=reader.moment(commit.get("timestamp")),
                commit=fields.text(commit["id"]),
                repository=document.get("repoUrl") or (commit.get("url") or "").rpartition("/commit/")[0],
            )


def _runs(benches: Any, prefix: str, tool: str, **about: Any) -> Iterator[NewRun]:
    """A name that comes several times has several samples."""
    found: dict[str, dict[tuple[str, str], list[float]]] = {}
    whole = {bench["name"] for bench in benches} if tool == "go" else set()
    for bench in benches:
        name, unit = fields.text(bench["name"] or ""), fields.text(bench.get("unit") or "")
        metrics = found.setdefault(name.removesuffix(f" - {unit}") if tool == "go" else name, {})
        if bench["value"] is None:
            continue
        figures = [("value", reader.value(name, bench["value"], "").value, unit)]
        if tool == "go":
            # It puts a line's other figures into the unit, and in later versions also repeats each under its own name.
            is_repeat = name.endswith(f" - {unit}") and name.removesuffix(f" - {unit}") in whole
            figures = [] if is_repeat else go.figures(f"{figures[0][1]!r} {unit}") or figures
        for metric, number, each in figures:
            known = units.as_given(each)
            metrics.setdefault((metric, known.name), []).append(known.of(number))
    for name, metrics in found.items():
        if len({metric for metric, _ in metrics}) < len(metrics):  # One name with several units.
            metrics = {(unit or metric, unit): numbers for (metric, unit), numbers in metrics.items()}  # noqa: PLW2901
        better = _DIRECTIONS.get(tool)
        made = (
            reader.samples(metric, numbers, unit, better)
            if numbers[1:]
            else reader.value(metric, numbers[0], unit, better)
            for (metric, unit), numbers in metrics.items()
        )
        yield reader.run(prefix + name, made, **about)


HISTORY_FORMAT = Format("data.js", recognizes_json=recognizes_history, read_json=read_history)
CUSTOM_FORMAT = Format("custom-json", recognizes_json=recognizes_custom, read_json=read_custom)
