"""Reads the result files of asv, in both versions of their format, and what `asv run` prints."""

import functools
import json
import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from benchlog.config.text_files import text_of
from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import MAX_DOCUMENT, Source
from benchlog.model import asv_names, units
from benchlog.model.runs import NewRun

_MAX_PARAMETER_SETS = 100_000
_LINE = re.compile(r"\[ *[\d.]+%\] (\W{1,6}) (.*)")
_COMMIT = re.compile(r"For \S+ commit (?:hash )?([0-9a-f]{7,40})\b")
_PYTHON = re.compile(r"Benchmarking \w+-(py\S*)")
_RESULT = re.compile(r"([\w.]+) {2,}(.*)")
_FIGURE = re.compile(r"(-?\d[\d.]*(?:e[-+]\d+)?)(?:(?:±|\+/-|~)[\d.]+)? ?([^\W\d]*)")
_SIZES = {"": "B", "k": "kB", "M": "MB", "G": "GB"}


def recognizes(document: Any) -> bool:
    return "commit_hash" in document and isinstance(document.get("results"), dict)


def is_side_file(document: Any, source: Source) -> bool:
    """Say whether the document describes the benchmarks or a machine. It holds no results, and is skipped."""
    if source.path is None or source.path.name not in ("benchmarks.json", "machine.json"):
        return False
    return isinstance(document, dict) and isinstance(document.get("version"), int) and "results" not in document


def read(document: Any, source: Source) -> Iterator[NewRun]:
    if (version := fields.count(document.get("version", 1))) > 2:
        raise ValueError(f"it has version {version} of asv's format, and benchlog reads 1 and 2; upgrade benchlog")
    about: dict[str, Any] = {
        "commit": fields.text(document["commit_hash"]),
        "commit_time": reader.moment(document.get("date")),
        "machine": fields.text((document.get("params") or {}).get("machine", "")),
        "device": asv_names.device_name(
            document.get("python", ""), document.get("requirements") or {}, document.get("env_vars") or {}
        ),
    }
    known_units = _declared_units(source)
    for name, row in document["results"].items():
        if "result_columns" in document:
            entry = dict(zip(document["result_columns"], row or (), strict=False))
        else:
            entry = _of_version_1(document, name)
        unit = asv_names.unit_of(name, known_units.get(name))
        choices, results = entry.get("params") or [], entry.get("result")
        count = math.prod(map(len, choices))
        if count > _MAX_PARAMETER_SETS or (results is not None and len(results) != count):
            raise ValueError(f"{name} has {count:,} sets of parameters and another number of results; run asv update")
        about["time"] = reader.moment(entry.get("started_at"))
        code = entry.get("version")
        about["versions"] = {asv_names.VERSION: asv_names.short_version(fields.text(code))} if code else {}
        for place, parameters in enumerate(product(*choices)):
            result = results[place] if results else None
            metric = None
            if isinstance(result, float) and math.isnan(result):
                continue  # It was skipped.
            if result is not None:
                samples = (entry.get("samples") or [None] * count)[place] or ()
                metric = reader.summary(asv_names.metric_of(name), result, unit, samples)
            yield reader.run(asv_names.benchmark_name(name, parameters), [metric], **about)


def _of_version_1(document: Any, name: str) -> dict[str, Any]:
    """Read a benchmark's entry in version 1. With no parameters, the entry or its result may be a bare number."""
    stored = document["results"][name]
    entry = dict(stored) if isinstance(stored, dict) else {"result": stored}
    if entry.get("result") is not None and not isinstance(entry["result"], list):
        entry["result"] = [entry["result"]]
    if entry.get("samples") and reader.is_number(entry["samples"][0]):
        entry["samples"] = [entry["samples"]]
    times, versions = (document.get(key) or {} for key in ("started_at", "benchmark_version"))
    return entry | {"started_at": times.get(name), "version": versions.get(name)}


def _declared_units(source: Source) -> dict[str, str]:
    """Read the units from benchmarks.json, one folder above the results. Only `track_` benchmarks need them."""
    folders = source.path.resolve().parents if source.path else ()
    return _units_in(folders[1] / "benchmarks.json") if len(folders) > 1 else {}


@functools.lru_cache(maxsize=4)
def _units_in(path: Path) -> dict[str, str]:
    try:
        if not path.is_file() or path.stat().st_size >= MAX_DOCUMENT:
            return {}
        entries = json.loads(text_of(path.read_bytes()))
        return {name: entry["unit"] for name, entry in entries.items() if isinstance(entry, dict) and "unit" in entry}
    except (OSError, ValueError, RecursionError, AttributeError):
        return {}


def read_log(source: Source) -> Iterator[NewRun]:
    """Read what asv printed. The series are the same, but the results folder has more digits and samples."""
    commit = device = ""
    for line in source.printed_lines():
        text = progress[2] if (progress := _LINE.match(line)) else ""
        if at_commit := _COMMIT.match(text):
            commit = at_commit[1]
        elif python := _PYTHON.match(text):
            device = python[1]
        elif result := _RESULT.fullmatch(text):
            name, outcome = result.groups()
            kind = asv_names.kind_of(name)
            about = {"commit": commit, "device": device, "time": source.stamp}
            if figure := _FIGURE.fullmatch(outcome):
                unit = units.unit(_SIZES.get(figure[2], figure[2]) if kind.endswith("mem") else figure[2])
                metric = reader.value(asv_names.metric_of(name), unit.of(fields.number(figure[1])), unit.name)
                yield reader.run(name, [metric], **about)
            elif outcome == "failed":
                yield reader.run(name, [], **about)
            elif outcome != "n/a":
                source.note(f"it leaves out {name}, which has parameters; import asv's results folder instead")


FORMAT = Format("asv", recognizes_json=recognizes, read_json=read, guesses_direction=True)
LOG_FORMAT = Format("asv-log", read_file=read_log, marks=("%] ",), guesses_direction=True)
