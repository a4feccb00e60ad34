"""Reads github-action-benchmark's custom JSON, and the history in its `data.js`, which is parsed and never run."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, go, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.metrics import Better, Metric, RawMetric
from benchlog.model.runs import NewRun

_DIRECTIONS: dict[str, Better] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
_UNNAMED_SUITE = "Benchmark"
_Figures = dict[tuple[str, str], list[float]]
"""One benchmark's numbers, by metric and unit."""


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
    for name, figures in _figures_by_benchmark(benches, tool).items():
        yield reader.run(prefix + name, _metrics(figures, _DIRECTIONS.get(tool)), **about)


def _figures_by_benchmark(benches: Any, tool: str) -> dict[str, _Figures]:
    """A name that comes several times has several samples."""
    benchmarks: dict[str, _Figures] = {}
    go_names = {bench["name"] for bench in benches} if tool == "go" else set()
    for bench in benches:
        name, unit = fields.text(bench["name"] or ""), fields.text(bench.get("unit") or "")
        benchmark = name.removesuffix(f" - {unit}") if tool == "go" else name
        numbers = benchmarks.setdefault(benchmark, {})
        if bench["value"] in (None, "null"):  # The benchmark gave no result. A script that uses jq writes the word.
            continue
        value = reader.value(name, bench["value"], "").value
        figures = [("value", value, unit)]
        if tool == "go":
            # The action puts a Go line's other figures into the unit, as in "ns/op 64 B/op". Its later versions
            # also repeat each figure under the name "<benchmark> - <unit>".
            if benchmark != name and benchmark in go_names:
                continue
            figures = go.figures(f"{value!r} {unit}") or figures
        for metric, number, unit_text in figures:
            known = units.as_given(unit_text)
            numbers.setdefault((metric, known.name), []).append(known.of(number))
    return benchmarks


def _metrics(figures: _Figures, better: Better | None) -> Iterator[Metric | RawMetric | None]:
    if len({metric for metric, _ in figures}) < len(figures):
        # One name has figures in several units, so the units name the metrics.
        figures = {(unit or metric, unit): numbers for (metric, unit), numbers in figures.items()}
    for (metric, unit), numbers in figures.items():
        if len(numbers) > 1:
            yield reader.samples(metric, numbers, unit, better)
        else:
            yield reader.value(metric, numbers[0], unit, better)


HISTORY_FORMAT = Format("data.js", recognizes_json=recognizes_history, read_json=read_history)
CUSTOM_FORMAT = Format("custom-json", recognizes_json=recognizes_custom, read_json=read_custom)
