"""Reads the JSON that pytest-codspeed leaves in `.codspeed/`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun, Spread


def recognizes(document: Any) -> bool:
    return bool(document["creator"]["name"] == "pytest-codspeed")


def read(document: Any, source: Source) -> Iterator[NewRun]:
    """Yield a run for each test.

    As for pytest-benchmark, the value is the median, and the store puts each Python in a series of its own.
    """
    if not document.get("benchmarks"):
        raise ValueError("pytest-codspeed wrote no times into it; run pytest with --codspeed-mode walltime")
    build = (document.get("python") or {}).get("sysconfig") or {}
    versions = {"python": fields.text(build["py_version"])} if build.get("py_version") else {}
    versions |= {"pypy": ""} if "pypy" in str(build.get("SOABI")) else {}
    versions |= {"free-threading": "1"} if build.get("Py_GIL_DISABLED") else {}
    for entry in document["benchmarks"]:
        stats = entry["stats"]
        metric = reader.summary(reader.WALL, stats["median_ns"], "ns", n=stats.get("rounds", 1))
        if all(map(reader.is_number, edges := [stats.get(f"{key}_ns") for key in ("min", "q1", "q3", "max")])):
            metric = replace(metric, spread=Spread(*(edge / 1e9 for edge in edges)))
        yield reader.run(entry.get("uri") or entry["name"], [metric], device="CPU", versions=versions)


FORMAT = Format("pytest-codspeed", recognizes_json=recognizes, read_json=read)
