"""Reads pyperf's and pyperformance's JSON."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.hardware import cpu_name
from benchlog.model.runs import NewRun

_METRICS = {"second": (reader.WALL, "s"), "byte": ("memory", "B"), "integer": ("count", "")}


def recognizes(document: Any) -> bool:
    return "benchmarks" in document and "runs" in document["benchmarks"][0]


def read(document: Any, source: Source) -> Iterator[NewRun]:
    for entry in document["benchmarks"]:
        # Metadata that all share is moved up: from runs to their benchmark, and from there to the file.
        levels = (document, entry, *entry["runs"][:1])
        facts = {key: each for level in levels for key, each in (level.get("metadata") or {}).items()}
        name, unit = _METRICS[facts.get("unit", "second")]
        model = facts.get("cpu_model_name")
        # A run that only calibrates has warm-ups and no values.
        if metric := reader.samples(name, [each for run in entry["runs"] for each in run.get("values", ())], unit):
            yield reader.run(
                facts["name"],
                [metric],
                time=reader.moment(facts.get("date") or facts.get("start_date")),
                commit=fields.text(facts.get("commit_id", "")),
                commit_time=reader.moment(facts.get("commit_date")),
                ref=fields.text(facts.get("commit_branch", "")),
                device="CPU",
                machine=cpu_name(model, facts.get("cpu_count")) if model else reader.host(facts.get("hostname")),
                versions={"python": fields.text(facts["python_version"])} if "python_version" in facts else {},
            )


FORMAT = Format("pyperf", recognizes_json=recognizes, read_json=read)
