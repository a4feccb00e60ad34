"""Reads what `asv run` prints. It names series as `asv` does, but the results folder has more digits and samples."""

import re
from collections.abc import Iterator

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import asv_names, units
from benchlog.model.runs import NewRun

_LINE = re.compile(r"\[ *[\d.]+%\] (\W{1,6}) (.*)")
_COMMIT = re.compile(r"For \S+ commit (?:hash )?([0-9a-f]{7,40})\b")
_PYTHON = re.compile(r"Benchmarking \w+-(py\S*)")
_RESULT = re.compile(r"([\w.]+) {2,}(.*)")
_FIGURE = re.compile(r"(-?\d[\d.]*(?:e[-+]\d+)?)(?:(?:±|\+/-|~)[\d.]+)? ?([^\W\d]*)")
_SIZES = {"": "B", "k": "kB", "M": "MB", "G": "GB"}


def read(source: Source) -> Iterator[NewRun]:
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


FORMAT = Format("asv-log", read_file=read, marks=("%] ",), guesses_direction=True)
