"""Reads the counts of iai, iai-callgrind and its successor Gungraun, as they print them or as JSON."""

import re
from collections.abc import Iterator
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model.runs import Metric, NewRun

_COUNT = re.compile(r" +([A-Za-z][\w +-]{0,40}): +(\d[\d.]*)(\|.*| \(.*\))?")
_TOOL = re.compile(r" +={3,} (\w+) ={3,}")
_PATH = re.compile(r"\w+(::\w+)+( |$)")
_OF_IAI = {"Instructions", "L1 Accesses", "L2 Accesses", "RAM Accesses", "Estimated Cycles"}
_SYNONYMS = {"ir": "instructions", "l2_hits": "ll_hits", "total_read_write": "total_rw"}
_WORD_END = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=AtT)|(?<=^LL)(?=Miss|Hit)|(?<=^L[1L])(?=hits)|[ +-]+")
_MOST_NAME_LINES = 20


def _metric(tool: str, label: str, number: object) -> Metric:
    """Make the metric of one count.

    The printed "L1 Hits" and the JSON's "L1hits" are one metric. Hits count accesses, so fewer is better.
    """
    name = _WORD_END.sub("_", label).lower()
    name = _SYNONYMS.get(name, name)
    unit = next((unit for ending, unit in (("_rate", "%"), ("bytes", "B")) if name.endswith(ending)), "")
    prefix = "" if tool.lower() == "callgrind" else f"{tool.lower()}_"
    return reader.value(prefix + name, number, unit, "higher" if name.endswith("hit_rate") else "lower")


def read(source: Source) -> Iterator[NewRun]:
    """Yield a run for each benchmark that iai printed.

    A name may take several lines. Where each thread has its own counts, their total comes last.
    """
    benchmarks: list[tuple[str, dict[str, Metric]]] = []
    heading: list[str] = []
    tool = "callgrind"
    for line in source.printed_lines():
        if line[:1].strip():
            goes_on = heading and _PATH.match(heading[0]) and not _PATH.match(line) and len(heading) < _MOST_NAME_LINES
            heading, tool = [*heading, line] if goes_on else [line], "callgrind"
        elif named := _TOOL.fullmatch(line):
            tool = named[1]
        elif (count := _COUNT.fullmatch(line)) and ("|" in line or count[1] in _OF_IAI):
            if heading:
                benchmarks.append((" ".join(heading), {}))
                heading = []
            if benchmarks:
                metric = _metric(tool, count[1], count[2])
                benchmarks[-1][1][metric.name] = metric
                source.count_samples(1)
    for name, metrics in benchmarks:
        yield reader.run(name[: fields.MAX_TEXT], metrics.values(), time=source.stamp, device="CPU")


def recognizes_summary(document: Any) -> bool:
    return "module_path" in document and "benchmark_exe" in document


def read_summary(document: Any, source: Source) -> Iterator[NewRun]:
    if str(version := document["version"]) != "6":
        raise ValueError(
            f"it has version {str(version)[:9]} of iai-callgrind's JSON, and benchlog reads 6; import its printed text"
        )
    variant = ":".join(filter(None, (document.get("id"), document.get("details"))))
    name = " ".join(f"{fields.text(document['module_path'])} {variant}".split())
    metrics = []
    for profile in document["profiles"]:
        summary = profile["summaries"]["total"]["summary"]
        if not isinstance(summary, dict):
            continue
        for counts in summary.values():
            for label, sides in counts.items():
                # "Left" is this run, and "Right" the one that it was compared with.
                if own := (sides["metrics"].get("Both") or [sides["metrics"].get("Left")])[0]:
                    metrics.append(_metric(fields.text(profile["tool"]), label, own.get("Int", own.get("Float"))))
    if metrics:
        yield reader.run(name, metrics, device="CPU")
    else:
        source.note(f"it leaves out {name}, which has no new counts")


FORMAT = Format("iai", read_file=read, marks=("Instructions:", "|N/A", "  ======= ", "(No change)", "x]"))
JSON_FORMAT = Format("iai-json", recognizes_json=recognizes_summary, read_json=read_summary)
