"""Writes runs as a CSV that a spreadsheet opens rightly: a row for each metric of each run, or for each sample."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO

from benchlog.model.runs import Run

_METRIC = ("value", "unit", "better", "n", "warmup")
_RUN = ("commit", "ref", "device", "machine", "status", "dirty", "run", "attempt", "repository", "id")


def write(runs: Iterable[Run], file: IO[str], *, with_samples: bool = False) -> None:
    file.write("\ufeff")  # Without it Excel does not take the file for UTF-8.
    writer = csv.writer(file)
    writer.writerow(
        ["benchmark", "metric", *_METRIC, "time", "commit_time", *_RUN, *["position", "sample"] * with_samples]
    )
    for run in runs:
        about = [_time(run.time), _time(run.commit_time), *(getattr(run, name) for name in _RUN)]
        for metric in run.metrics:
            row = list(map(_cell, [run.benchmark, metric.name, *(getattr(metric, name) for name in _METRIC), *about]))
            ends: Iterable[Iterable[object]] = (
                enumerate(metric.samples) if metric.samples else [("", "") * with_samples]
            )
            writer.writerows([*row, *end] for end in ends)


def _time(seconds: float) -> str:
    """Write a time in UTC, and in the form that spreadsheets take for a date."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _cell(value: object) -> object:
    """Return a value for a cell.

    An apostrophe keeps text from being run as a formula. `benchlog import` takes it off again.
    """
    is_risky = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@'")) or value.startswith(("\t", "\r")))
    return f"'{value}" if is_risky else value
