"""Reads benchlog's own JSON Lines, as `benchlog export` writes them or as people do."""

import json
import math
import re
import time
from array import array
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import Any, TypeVar, get_args

from benchlog.errors import BenchlogError
from benchlog.importers import fields
from benchlog.importers.definition import Format, passes
from benchlog.importers.reader import as_list, derived_id
from benchlog.importers.source import OWN_LINE, Source
from benchlog.model import directions
from benchlog.model.kernels import Inspection, KernelTable
from benchlog.model.outputs import Output
from benchlog.model.profiles import Profile
from benchlog.model.pytest_names import CALL, CALL_TIME
from benchlog.model.runs import (
    CHARTS,
    EXPORT_FORMAT,
    GIVEN,
    OUTPUT,
    RUN_TEXTS,
    Better,
    Curve,
    Metric,
    MetricKind,
    NewRun,
    Proof,
    RawMetric,
    Run,
    Spread,
    Status,
)
from benchlog.model.text import storable
from benchlog.model.validation import typed

T = TypeVar("T")
Line = dict[str, Any]
Text = Callable[[object], str]
_KINDS = get_args(MetricKind)
_NESTED_KEYS = {"samples", "spread", "knobs", "versions", "curves", "kernel_tables", "inspections", "profiles"}
_kernel_tables = partial(typed, tuple[KernelTable, ...])
_inspections = partial(typed, tuple[Inspection, ...])
_profiles = partial(typed, tuple[Profile, ...])


def recognizes(source: Source) -> bool:
    """Say whether the file is benchlog's JSON Lines. An empty file or list is the export of an empty store."""
    start = source.start()
    if not start or start.startswith(OWN_LINE):
        return True
    if start[0] not in "{[":
        return False
    try:
        _, first = next(source.json_documents())
    except BenchlogError:
        # The first line is broken. If it begins like one of ours, `read` gives the best error.
        return bool(re.match(r'\{[^{\[]*"(benchmark|metric)"', start))
    return first == [] or passes(_has_own_keys, as_list(first)[0])


def _has_own_keys(line: Line) -> bool:
    """Say whether a line is in benchlog's format.

    Other tools have the key "benchmark" too. One key alone counts only in a line that holds nothing unknown.
    """
    own = {key.strip().lower(): value for key, value in line.items()}
    names = [key for key in ("benchmark", "metric") if key in own and not isinstance(own[key], dict)]
    is_flat = not any(isinstance(value, dict | list) for key, value in own.items() if key not in _NESTED_KEYS)
    return len(names) == 2 or (bool(names) and (is_flat or own.keys() >= {"format", "id"}))


def read(source: Source) -> Iterator[NewRun]:
    for number, document in source.json_documents():
        for line in as_list(document):
            try:
                yield run_from(line)
            except ValueError as error:
                raise source.error(str(error), number) from None


def run_from(line: object) -> NewRun:
    """Return the run, with at most one metric, that a line stands for.

    Raises ValueError with the cause and the cure.
    """
    if not isinstance(line, dict):
        raise ValueError('it is not an object; write one like {"benchmark": "gpt2", "metric": "step", "value": 0.2}')
    named = zip(_usual_keys(tuple(line)), line.values(), strict=True)
    line = {key: value for key, value in named if value is not None and (value != "" or key == "unit")}
    if (version := _get(line, "format", fields.count, EXPORT_FORMAT)) > EXPORT_FORMAT:
        raise ValueError(f"it has format {version}, from a newer benchlog; upgrade benchlog")
    # Or the key is the user's own.
    has_profiles = "profiles" in line and passes(lambda profiles: "calls" in profiles[0], line["profiles"])
    is_exported = "format" in line and "id" in line
    has_no_figure = is_exported and not line.keys() & {"value", "samples"}
    text = _stored_text if is_exported else fields.text
    needs_no_metric = has_profiles or has_no_figure or line.keys() & {"curves", "inspections"}
    if "benchmark" not in line:
        raise ValueError('it has no "benchmark"; add that key')
    if "metric" not in line and not needs_no_metric:
        raise ValueError('it has no "metric"; add that key')
    commit_time = _get(line, "commit_time", _moment, None)
    started = _get(line, "time", _moment, round(time.time(), 6) if commit_time is None else commit_time)
    status: Status = _get(line, "status", _one_of("ok", "failed", "interrupted", "running"), "ok")
    benchmark = _get(line, "benchmark", text, "")
    if is_exported and "knobs" in line:  # The store that takes the run works out its variant again.
        benchmark = benchmark.removesuffix(_get(line, "variant", str, "")) or benchmark
    run: NewRun = Run(
        id=_get(line, "id", text, ""),
        metrics=(_metric(line, started, text),) if "metric" in line else (),
        benchmark=benchmark,
        time=started,
        commit_time=started if commit_time is None else commit_time,
        status="interrupted" if status == "running" else status,
        dirty=_get(line, "dirty", _one_of("true", "false"), "false") == "true",
        knobs=_get(line, "knobs", partial(_texts, text), {}),
        versions=_get(line, "versions", partial(_texts, text), {}),
        curves=_get(line, "curves", partial(_curves, text, started), ()),
        kernel_tables=_get(line, "kernel_tables", _kernel_tables, ()),
        inspections=_get(line, "inspections", _inspections, ()),
        profiles=_get(line, "profiles", _profiles, ()) if has_profiles else (),
        **{name: _get(line, name, text, "") for name in RUN_TEXTS if name in line},
    )
    if run.id:
        return run
    return run.changed({"id": derived_id(run, is_dated="time" in line or "commit_time" in line)})


@lru_cache(maxsize=16)
def _usual_keys(keys: tuple[str, ...]) -> list[str]:
    return [key.strip().lower() for key in keys]


def _metric(line: Line, started: float, text: Text) -> Metric | RawMetric:
    name = _get(line, "metric", text, "")
    unit = _get(line, "unit", text, "s")
    usual = directions.of(name, unit)
    if line.get("unit") is None and directions.of(name, "") == "higher":  # Seconds are only the default unit.
        usual = "higher"
    better: Better = _get(line, "better", _one_of("lower", "higher", "unknown"), usual)
    samples = _get(line, "samples", _numbers, array("d"))
    warmup = _get(line, "warmup", fields.count, None)
    times = _get(line, "offsets_ns", lambda offsets: _times(offsets, started, len(samples)), array("q"))
    shared: dict[str, Any] = {"samples": samples, "unit": unit, "better": better, "times_ns": times}
    # A user's file may have the keys event, kind, proof and output with meanings of its own.
    event, kind = line.get("event", ""), line.get("kind", "")
    if kind in _KINDS and (name == f"{event}_{kind}" or (name, event) == (CALL_TIME, CALL)):
        shared |= {"event": str(event), "kind": kind}
    if "value" in line:
        if isinstance(line.get("proof"), dict):
            shared["proof"] = _get(line, "proof", partial(typed, Proof), None)
        if isinstance(line.get("output"), dict) and line.get("method") == OUTPUT:
            shared["output"] = _get(line, "output", partial(typed, Output), None)
        return Metric(
            name,
            _get(line, "value", fields.number, 0.0),
            **shared,
            n=_get(line, "n", fields.count, len(samples) or 1),
            warmup=warmup or 0,
            method=_get(line, "method", fields.text, GIVEN),
            spread=_get(line, "spread", _spread, None),
            warmup_cost=_get(line, "warmup_cost", fields.number, None),
            caveat=_get(line, "caveat", _one_of("few samples", "drifts", "never settled", "device not awaited"), ""),
        )
    if not samples:
        raise ValueError('it has neither "value" nor "samples"; add one of them')
    return RawMetric(name, warmup=warmup, **shared)


def _get(line: Line, key: str, read: Callable[[Any], T], default: T) -> T:
    if key not in line:
        return default
    try:
        return read(line[key])
    except ValueError as error:
        shown = line[key] if not isinstance(line[key], list | dict) else None
        raise ValueError(f'"{key}" is {"wrong" if shown is None else json.dumps(shown)[:40]}; {error}') from None


@cache
def _one_of(*choices: str) -> Callable[[object], Any]:
    def read(value: object) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise ValueError(f"write {' or '.join(choices)}")
        return word

    return read


def _moment(value: object) -> float:
    return _known_moment(value) if isinstance(value, str) else fields.moment(value)


_known_moment = lru_cache(maxsize=64)(fields.moment)  # The runs of one job share their times.


def _numbers(value: object) -> "array[float]":
    if not isinstance(value, list):
        raise ValueError("write a list of numbers")
    if {float, int} >= set(map(type, value)):  # The same as below, and ten times as fast.
        with suppress(OverflowError):
            if all(map(math.isfinite, numbers := array("d", value))):
                return numbers
    return array("d", map(fields.number, value))


def _stored_text(value: object) -> str:
    """Read a text of any length. Recording sets no limit on a name's length, so an export has none."""
    return storable(value) if isinstance(value, str) else fields.text(value)


def _texts(text: Text, value: object) -> Mapping[str, str]:
    if not isinstance(value, dict):
        raise ValueError('write an object, such as {"BEAM": "2"}')
    return {text(key): text(str(item)) for key, item in value.items()}


def _spread(value: object) -> Spread:
    if not isinstance(value, dict):
        raise ValueError("write an object with min, p25, p75 and max")
    return Spread(*(fields.number(value.get(name)) for name in ("min", "p25", "p75", "max")))


def _times(offsets: object, started: float, count: int) -> "array[int]":
    if isinstance(offsets, list) and len(offsets) == count and all(abs(offset) < 2**62 for offset in _numbers(offsets)):
        start = round(started * 1e6) * 1000
        times = [start + int(offset if isinstance(offset, int) else float(offset)) for offset in offsets]
        # Those of several processes, which were stored one after the other, do not rise.
        is_distinct = all(earlier < later for earlier, later in pairwise(times)) or len(set(times)) == count
        if is_distinct and max(times, default=0) < 2**63:
            return array("q", times)
    raise ValueError("give each sample an offset of its own, or leave the key out")


def _curves(text: Text, started: float, value: Any) -> tuple[Curve, ...]:
    try:
        curves = tuple(
            Curve(
                text(entry["title"]),
                text(entry["series"]),
                _numbers(entry["steps"]),
                array("d", map(float, entry["values"])),
                _times(entry["offsets_ns"], started, len(entry["values"])) if "offsets_ns" in entry else (),
                entry["chart"] if entry.get("chart") in CHARTS else "line",
            )
            for entry in value
        )
        if curves and all(len(curve.steps) == len(curve.values) for curve in curves):
            return curves
    except (TypeError, KeyError, OverflowError):
        pass
    raise ValueError("give each curve a title, a series, and as many steps as values")


FORMAT = Format("jsonl", recognizes_file=recognizes, read_file=read, is_stored_as_it_is=True)
