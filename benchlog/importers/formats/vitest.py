"""Reads the JSON of `vitest bench --outputJson`."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.runs import NewRun


def recognizes(document: Any) -> bool:
    return any("benchmarks" in group for file in document["files"] for group in file["groups"])


def read(document: Any, source: Source) -> Iterator[NewRun]:
    """Yield a run for each benchmark. A benchmark that threw has no mean."""
    for group in (group for file in document["files"] for group in file["groups"]):
        for entry in group["benchmarks"]:
            metrics = []
            if entry.get("mean") is not None:
                metrics.append(reader.summary(reader.WALL, entry["mean"], "ms", n=entry.get("sampleCount", 1)))
                if "hz" in entry:
                    metrics.append(reader.value("throughput", entry["hz"], "ops/s"))
            name = " > ".join(filter(None, map(fields.text, (group.get("fullName", ""), entry["name"]))))
            yield reader.run(name, metrics, device="CPU")


FORMAT = Format("vitest", recognizes_json=recognizes, read_json=read)
