"""Writes runs for other programs: as a CSV for a spreadsheet, or as profiles for speedscope."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO, Any

from benchlog.errors import BenchlogError
from benchlog.model.profiles import Function, Profile, stacks
from benchlog.model.runs import Run
from benchlog.model.text import short

_METRIC = ("value", "unit", "better", "n", "warmup")
_RUN = ("commit", "ref", "device", "machine", "status", "dirty", "run", "attempt", "repository", "id")
_MOST_PROFILES = 200
_SMALLEST_SHARE = 1e-4


def speedscope(runs: Iterable[Run]) -> dict[str, Any]:
    """Return the runs' profiles as speedscope's JSON. It opens at the newest profile."""
    frames: dict[Function, int] = {}
    profiles = []
    for run in runs:
        for profile in sorted(run.profiles, key=lambda profile: not profile.base):
            profiles.append(_profile(run, profile, frames))
        if len(profiles) > _MOST_PROFILES:
            raise BenchlogError(f"these runs have over {_MOST_PROFILES} profiles; narrow them with --commit or --id.")
    if not profiles:
        raise BenchlogError("none of these runs has a profile; record one with BENCHLOG_PROFILE=1.")
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "benchlog",
        "activeProfileIndex": len(profiles) - 1,
        "shared": {"frames": list(map(_frame, frames))},
        "profiles": profiles,
    }


def _profile(run: Run, profile: Profile, frames: dict[Function, int]) -> dict[str, Any]:
    totals = stacks(profile, _SMALLEST_SHARE)
    own = dict(totals)
    for stack, cost in totals.items():
        if stack[:-1]:
            own[stack[:-1]] -= cost
    weights = [max(cost, 0.0) for cost in own.values()]
    commit = f"the base {short(profile.base)}" if profile.base else short(run.commit)
    kind = "" if profile.language == "python" else profile.language
    return {
        "type": "sampled",
        "name": ", ".join(filter(None, [f"{run.benchmark} {profile.event}", kind, commit, f"run {run.id[:8]}"])),
        "unit": {"s": "seconds", "B": "bytes"}.get(profile.unit, "none"),
        "startValue": 0,
        "endValue": sum(weights),
        "samples": [[frames.setdefault(profile.functions[index], len(frames)) for index in stack] for stack in own],
        "weights": weights,
    }


def _frame(function: Function) -> dict[str, Any]:
    return {key: value for key in ("name", "file", "line") if (value := getattr(function, key))}


def write_csv(runs: Iterable[Run], file: IO[str], with_samples: bool) -> None:
    """Write a row for each metric of each run, or for each sample."""
    file.write("\ufeff")  # Without it Excel does not take the file for UTF-8.
    writer = csv.writer(file)
    of_sample = ["position", "sample"] if with_samples else []
    writer.writerow(["benchmark", "metric", *_METRIC, "time", "commit_time", *_RUN, *of_sample])
    for run in runs:
        about = [_time(run.time), _time(run.commit_time), *(getattr(run, name) for name in _RUN)]
        for metric in run.metrics:
            row = list(map(_cell, [run.benchmark, metric.name, *(getattr(metric, name) for name in _METRIC), *about]))
            writer.writerows([*row, *sample] for sample in enumerate(metric.samples))
            if not metric.samples:
                writer.writerow(row + [""] * len(of_sample))


def _time(seconds: float) -> str:
    """Write a time in UTC, and in the form that spreadsheets take for a date."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def _cell(value: object) -> object:
    """Put an apostrophe before text that would be run as a formula. `benchlog import` takes it off again."""
    is_risky = isinstance(value, str) and (value.lstrip().startswith(tuple("=+-@'")) or value.startswith(("\t", "\r")))
    return f"'{value}" if is_risky else value
