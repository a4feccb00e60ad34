"""Reads JMH's JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import HISTORY_METRIC, Format, InHistory, Reading, with_parameters
from benchlog.importers.source import Source
from benchlog.model.runs import Metric

_MODES = {"sample": "sampled_time", "ss": "single_shot_time"}
_JAVA = re.compile(r"(?:1\.)?(\d+)")


def recognizes(document: Any) -> bool:
    return isinstance(document, list) and "primaryMetric" in document[0]


def read(document: Any, source: Source) -> Iterator[Reading]:
    """Yield a run for each variant. The entries of one variant in several modes are one run."""
    variants: dict[tuple[str, str], list[Any]] = {}
    for entry in document:
        variants.setdefault((_name(entry), _java(entry)), []).append(entry)
    for (name, java), entries in variants.items():
        first = entries[0]
        scored = [metric for entry in entries if (metric := _score(entry))]
        scores = {metric.name: metric for metric in scored}
        if len(scores) < len(scored):
            raise ValueError(f"it has several results for {name} in one mode; import each run of JMH by itself")
        shared = Counter(key for entry in entries for key in entry.get("secondaryMetrics") or ())
        others = {metric.name: metric for entry in entries for metric in _secondary(entry, shared, source)}
        knobs = reader.texts(first.get("params")) | {"threads": reader.parameter(first.get("threads", 1))}
        run = reader.run(name, [*scores.values(), *others.values()], knobs=knobs | ({"java": java} if java else {}))
        # github-action-benchmark names a metric after its unit where a benchmark has several.
        kept = {key: replace(score, name=HISTORY_METRIC) for key, score in scores.items()}
        if len(scores) > 1:
            kept = {key: replace(score, name=score.unit) for key, score in scores.items()}
        written = json.dumps(first.get("params"), separators=(",", ":"), ensure_ascii=False)
        kept_name = first["benchmark"] + (f" ( {written} )" if first.get("params") else "")
        yield Reading(run, java and f"java{java}", in_history=(InHistory(fields.text(kept_name), kept),))


def _name(entry: Any) -> str:
    threads = fields.count(entry.get("threads", 1))
    parameters = reader.texts(entry.get("params"))
    if threads != 1:
        parameters["jmh threads" if "threads" in parameters else "threads"] = str(threads)
    return with_parameters(fields.text(entry["benchmark"]), parameters)


def _java(entry: Any) -> str:
    return match[1] if (match := _JAVA.match(fields.text(entry.get("jdkVersion", "")))) else ""


def _score(entry: Any) -> Metric | None:
    result = entry["primaryMetric"]
    if result["score"] == "NaN":
        return None
    unit = fields.text(result["scoreUnit"])
    name = "throughput" if unit.startswith("ops/") else _MODES.get(entry.get("mode", ""), reader.WALL)
    return reader.summary(name, result["score"], unit, (n for fork in result.get("rawData") or () for n in fork))


def _secondary(entry: Any, modes: Counter[str], source: Source) -> Iterator[Metric]:
    """Yield an entry's secondary metrics. `modes` counts the modes in which the benchmark has each of these metrics."""
    for key, result in (entry.get("secondaryMetrics") or {}).items():
        name = key.rpartition("·")[2]
        if name.startswith("gc.") and not name.endswith(".norm"):
            source.note("of JMH's figures on garbage it keeps those for each operation; the rest rise with the speed")
        elif result["score"] != "NaN":
            if modes[key] > 1:
                name += f" ({entry['mode']})"
            yield reader.value(name, result["score"], result["scoreUnit"])


FORMAT = Format("jmh", recognizes_json=recognizes, read_json=read, guesses_direction=True)
