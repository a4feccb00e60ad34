"""Reads github-action-benchmark's custom JSON, and the history in its `data.js`, which is parsed and never run."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import HISTORY_METRIC, Format, InHistory, Reading
from benchlog.importers.formats import go
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import Better, Metric, NewRun, RawMetric

_DIRECTIONS: dict[str, Better] = {"customBiggerIsBetter": "higher", "customSmallerIsBetter": "lower"}
_UNNAMED_SUITE = "Benchmark"
_PULL_REQUEST = re.compile(r"/pull/(\d+)/commits/")
_SETTINGS = {
    "python": re.compile(r"\b(?:c?python|py)(?:[ _]version)?[\s:=]*(\d\.\d+)", re.I),
    "threads": re.compile(r"\bthreads?\s*[:=]\s*(\d+)|\b(\d{1,9}) threads?\b", re.I),
    go.PROCS: re.compile(r"\b(\d{1,9}) procs\b"),
    "cpus": re.compile(r"\b(?:cpus|cores)\s*[:=]\s*(\d+)|\b(\d{1,9}) (?:cpus|cores)\b", re.I),
}
"""What an entry's free text may say that makes it a series of its own."""
_SUFFIXES = {"python": "py", "threads": "threads", go.PROCS: "cpu", "cpus": "cpu"}
_Figures = dict[tuple[str, str], list[float]]
"""One benchmark's numbers, by metric and unit."""


def recognizes_custom(document: Any) -> bool:
    return isinstance(document, list) and "name" in document[0] and "value" in document[0]


def read_custom(document: Any, source: Source) -> Iterator[Reading]:
    for reading in _readings(document, "", "", source):
        kept = {metric.name: metric for metric in reading.run.metrics}
        yield reading._replace(in_history=(InHistory(reading.run.benchmark, kept),))


def recognizes_history(document: Any) -> bool:
    suites = document["entries"].values()
    return all("benches" in entries[0] for entries in suites if entries)


def read_history(document: Any, source: Source) -> Iterator[Reading]:
    for suite, entries in document["entries"].items():
        commits = Counter(fields.text(entry["commit"]["id"]) for entry in entries)
        if len(commits) > 1 and 2 * sum(count > 1 for count in commits.values()) > len(commits):
            source.note(f'most commits have several entries in "{suite}", which count as re-runs if they look alike')
        prefix = "" if suite == _UNNAMED_SUITE else f"{suite}/"
        for entry in entries:
            commit, tool = entry["commit"], entry.get("tool", "")
            about = {
                "time": reader.moment(entry.get("date")),
                "commit_time": reader.moment(commit.get("timestamp")),
                "commit": fields.text(commit["id"]),
                "repository": document.get("repoUrl") or (commit.get("url") or "").rpartition("/commit/")[0],
            }
            if tool in _DIRECTIONS:
                source.stated_directions.add(HISTORY_METRIC)
            pull_request = _PULL_REQUEST.search(commit.get("url") or "")
            if pull_request:
                source.note("it puts the entries of pull requests on refs of their own, such as 7/merge")
            for reading in _readings(entry["benches"], prefix, tool, source, **about):
                if pull_request:
                    # The action dates such a commit by when its repository last changed. The run's time is nearer.
                    run = replace(reading.run, ref=f"{pull_request[1]}/merge", commit_time=reading.run.time)
                    yield reading._replace(run=run, id_source=reading.id_source or reading.run)
                else:
                    yield reading


def _readings(benches: Any, prefix: str, tool: str, source: Source, **about: Any) -> Iterator[Reading]:
    def runs(some: Any) -> dict[str, NewRun]:
        by_name = _figures_by_benchmark(some, tool).items()
        return {name: reader.run(prefix + name, _metrics(own, _DIRECTIONS.get(tool)), **about) for name, own in by_name}

    together = runs(benches)
    groups: dict[tuple[tuple[str, str], ...], list[Any]] = {}
    for bench in benches:
        if tool == "benchmarkluau":  # The action leaves the first digit of a time under 10 ms in its unit.
            bench["unit"] = fields.text(bench.get("unit") or "").lstrip("0123456789")
        groups.setdefault(_settings(str(bench.get("extra") or "")[:1000], tool), []).append(bench)
    for settings, group in groups.items():
        knobs = {name: value for name, value in settings if name != "python"}
        versions = {name: value for name, value in settings if name == "python"}
        suffix = "+".join(_SUFFIXES[name] + value for name, value in settings)
        own = runs(group) if len(groups) > 1 or tool == "benchmarkluau" else together
        for name, run in own.items():
            if tool not in ("go", "googlecpp") and any(metric.samples for metric in run.metrics):
                source.note(f"{run.benchmark} comes several times in one list, and those are taken as its samples")
            changed = replace(run, knobs=knobs, versions=versions) if settings else run
            yield Reading(changed, suffix, id_source=None if changed == together.get(name) else together.get(name))


@functools.lru_cache(maxsize=1024)
def _settings(extra: str, tool: str) -> tuple[tuple[str, str], ...]:
    """Read the settings from a result's `extra`. Google Benchmark has its threads in the name already."""
    matches = {name: pattern.search(extra) for name, pattern in _SETTINGS.items() if tool != "googlecpp"}
    settings = {name: match[match.lastindex or 1] for name, match in matches.items() if match}
    if tool == "go" and extra:
        settings.setdefault(go.PROCS, "1")
    return tuple(settings.items())


def _figures_by_benchmark(benches: Any, tool: str) -> dict[str, _Figures]:
    """Group one commit's figures by benchmark. A name that comes several times has several samples."""
    benchmarks: dict[str, _Figures] = {}
    go_names = {bench["name"] for bench in benches} if tool == "go" else set()
    for bench in benches:
        name, unit = fields.text(bench["name"] or ""), fields.text(bench.get("unit") or "")
        benchmark = name.removesuffix(f" - {unit}") if tool == "go" else name
        numbers = benchmarks.setdefault(benchmark, {})
        if bench["value"] in (None, "null"):  # The benchmark gave no result. A script that uses jq writes the word.
            continue
        value = reader.value(name, bench["value"], "").value
        figures = [(HISTORY_METRIC, value, unit)]
        if tool == "go":
            # The action puts a Go line's other figures into the unit, as in "ns/op 64 B/op". Its later versions
            # also repeat each figure under the name "<benchmark> - <unit>".
            if benchmark != name and benchmark in go_names:
                continue
            figures = [figure for figure in go.figures(f"{value!r} {unit}") if math.isfinite(figure[1])] or figures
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


HISTORY_FORMAT = Format("data.js", recognizes_json=recognizes_history, read_json=read_history, guesses_direction=True)
CUSTOM_FORMAT = Format("custom-json", recognizes_json=recognizes_custom, read_json=read_custom, guesses_direction=True)
