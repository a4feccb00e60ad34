"""Reads pyperf's and pyperformance's JSON."""

from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading
from benchlog.importers.source import Source
from benchlog.model.machine_names import cpu_name, python_name

_METRICS = {"second": (reader.WALL, "s"), "byte": ("memory", "B"), "integer": ("count", "")}


def recognizes(document: Any) -> bool:
    return any(key in document["benchmarks"][0]["runs"][0] for key in ("values", "warmups", "metadata"))


def read(document: Any, source: Source) -> Iterator[Reading]:
    for entry in document["benchmarks"]:
        # Metadata that all share is moved up: from runs to their benchmark, and from there to the file.
        levels = (document, entry, *entry["runs"][:1])
        metadata = {key: value for level in levels for key, value in (level.get("metadata") or {}).items()}
        name, unit = _METRICS[metadata.get("unit", "second")]
        model = metadata.get("cpu_model_name")
        # A run that only calibrates has warm-ups and no values.
        if metric := reader.samples(name, [value for run in entry["runs"] for value in run.get("values", ())], unit):
            versions = {"python": fields.text(metadata["python_version"])} if "python_version" in metadata else {}
            if metadata.get("python_implementation") == "pypy":
                versions["pypy"] = ""
            if "--disable-gil" in str(metadata.get("python_config_args")):
                versions["free-threading"] = "1"
            run = reader.run(
                metadata["name"],
                [metric],
                time=reader.moment(metadata.get("date") or metadata.get("start_date")),
                commit=metadata.get("commit_id"),
                commit_time=reader.moment(metadata.get("commit_date")),
                ref=metadata.get("commit_branch"),
                device="CPU",
                machine=cpu_name(model, metadata.get("cpu_count")) if model else reader.host(metadata.get("hostname")),
                versions=versions,
            )
            yield Reading(run, python_name(run.versions))
        else:
            source.note(f"it leaves out {fields.text(metadata['name'])}, which has no values")


FORMAT = Format("pyperf", recognizes_json=recognizes, read_json=read)
