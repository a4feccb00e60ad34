"""Reads the result files of asv, in both versions of their format."""

import functools
import io
import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from benchlog.config.text import open_text
from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import MAX_DOCUMENT, Source
from benchlog.model.runs import NewRun

SIDE_FILES = ("benchmarks.json", "machine.json")
_UNITS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}


def recognizes(document: Any) -> bool:
    return "commit_hash" in document and isinstance(document.get("results"), dict)


def is_side_file(document: Any, source: Source) -> bool:
    """One that describes the benchmarks or a machine, and holds no results."""
    is_named = source.path is not None and source.path.name in SIDE_FILES
    return (
        is_named
        and isinstance(document, dict)
        and isinstance(document.get("version"), int)
        and "results" not in document
    )


def read(document: Any, source: Source) -> Iterator[NewRun]:
    if fields.count(document.get("version", 1)) > 2:
        raise ValueError(
            f"it has version {document['version']} of asv's format, and benchlog reads 1 and 2; upgrade benchlog"
        )
    about = {
        "commit": fields.text(document["commit_hash"]),
        "commit_time": reader.moment(document.get("date")),
        "machine": fields.text((document.get("params") or {}).get("machine", "")),
        "device": _environment(document),
    }
    known_units = (
        _units(source.path.resolve().parents[1] / SIDE_FILES[0])
        if source.path and source.path.resolve().parents[1:]
        else {}
    )
    for name, found in document["results"].items():
        entry = (
            dict(zip(document["result_columns"], found or (), strict=False))
            if "result_columns" in document
            else _of_version_1(document, name)
        )
        last = name.rpartition(".")[2]
        kind = next((kind for kind in _UNITS if last.lower().startswith(kind)), "track")
        unit = known_units.get(name, _UNITS.get(kind, ""))
        metric_name = {"time": reader.WALL, "mem": "memory", "peakmem": "peak_memory"}.get(kind, "value")
        choices, results = entry.get("params") or [], entry.get("result")
        count = math.prod(map(len, choices))
        if count > 100_000 or (results is not None and len(results) != count):
            raise ValueError(f"{name} has {count:,} sets of parameters and another number of results; run asv update")
        own = {
            "time": reader.moment(entry.get("started_at")),
            "versions": {"benchmark": fields.text(entry["version"])[:12]} if entry.get("version") else {},
        }
        for place, chosen in enumerate(product(*choices)):
            result, metric = results and results[place], None
            if isinstance(result, float) and math.isnan(result):
                continue  # It was skipped.
            if result is not None:
                metric = reader.value(metric_name, result, unit)
                if raw := reader.samples(metric_name, (entry.get("samples") or [None] * count)[place] or (), unit):
                    metric = replace(metric, samples=raw.samples, n=len(raw.samples))
            yield reader.run(f"{name}({', '.join(map(str, chosen))})" if chosen else name, [metric], **about, **own)


def _of_version_1(document: Any, name: str) -> dict[str, Any]:
    """A benchmark with no parameters may have a bare number for its entry, or for its result."""
    found = document["results"][name]
    entry = dict(found) if isinstance(found, dict) else {"result": found}
    if entry.get("result") is not None and not isinstance(entry["result"], list):
        entry["result"] = [entry["result"]]
    if entry.get("samples") and reader.is_number(entry["samples"][0]):
        entry["samples"] = [entry["samples"]]
    times, versions = (document.get(key) or {} for key in ("started_at", "benchmark_version"))
    return entry | {"started_at": times.get(name), "version": versions.get(name)}


def _environment(document: Any) -> str:
    """It stands for the device, so that each environment is a series of its own."""
    needs = sorted((document.get("requirements") or {}).items())
    parts = [f"py{document.get('python', '')}", *(f"{name}{version}" for name, version in needs if version is not None)]
    return "-".join(parts + [f"{name}={each}" for name, each in sorted((document.get("env_vars") or {}).items())])


@functools.lru_cache(maxsize=4)
def _units(path: Path) -> dict[str, str]:
    """Without this file the units follow from the names, but for those of track_ benchmarks."""
    try:
        described = (
            json.load(open_text(io.BytesIO(path.read_bytes())))
            if path.is_file() and path.stat().st_size < MAX_DOCUMENT
            else {}
        )
        found = {name: each["unit"] for name, each in described.items() if isinstance(each, dict) and "unit" in each}
    except (OSError, ValueError, RecursionError, AttributeError):
        return {}
    return {name: {"bytes": "B", "unit": ""}.get(str(unit), unit) for name, unit in found.items()}


FORMAT = Format("asv", recognizes_json=recognizes, read_json=read, is_side_file=is_side_file)
